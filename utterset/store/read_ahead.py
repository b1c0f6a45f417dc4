"""Asks the disk for all of a batch's rows at once.

Left to page faults, a mapped file is read one stretch after another, with much that lies around.
"""

import ctypes
import mmap
import sys
from collections.abc import Iterable
from typing import Any

from numpy.typing import NDArray

if sys.platform == "linux":
    import resource

    _madvise = ctypes.CDLL(None).madvise
    _madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


class ReadAhead:
    """Only advice: it changes no result. It does nothing but on Linux."""

    def __init__(self) -> None:
        self._blocks_read = -1

    def __call__(self, rows: Iterable[NDArray[Any]]) -> None:
        if sys.platform != "linux":
            return
        before, self._blocks_read = (
            self._blocks_read,
            resource.getrusage(resource.RUSAGE_SELF).ru_inblock,
        )
        # Where nothing came from the disk since the last batch, asking would only cost time.
        if self._blocks_read != before:
            for row in rows:
                page, into = divmod(row.ctypes.data, mmap.PAGESIZE)
                _madvise(page * mmap.PAGESIZE, into + row.nbytes, mmap.MADV_WILLNEED)
