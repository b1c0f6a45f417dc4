import mmap
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from utterset.store import read_ahead


@pytest.mark.skipif(sys.platform != "linux", reason="It does nothing elsewhere.")
def test_rows_are_asked_for_by_whole_pages_and_only_while_the_disk_is_read(tmp_path, monkeypatch):
    np.arange(50_000, dtype=np.int32).tofile(tmp_path / "file")
    mapped = np.memmap(tmp_path / "file", np.int32, "r")
    row, usage, asked, madvise = mapped[20_001:30_000], SimpleNamespace(), [], read_ahead._madvise
    monkeypatch.setattr(read_ahead.resource, "getrusage", lambda who: usage)
    monkeypatch.setattr(read_ahead, "_madvise", lambda *a: asked.append((*a[:2], madvise(*a))))
    ahead = read_ahead.ReadAhead()
    for usage.ru_inblock in (8, 8, 8, 16):
        ahead([row])
    first = 80_004 - 80_004 % mmap.PAGESIZE
    assert asked == [(mapped.ctypes.data + first, 120_000 - first, 0)] * 2
