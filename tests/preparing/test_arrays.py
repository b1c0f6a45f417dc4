import json
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from spoken import write_clips

from utterset import registry
from utterset.preparing import scan

PEAK = """
import sys
from utterset import registry
from utterset.preparing import scan
from utterset.store import packs
scan._ROOM, packs._WRITTEN_BYTES = 0.25, 1 << 20
for name in "few", "many":
    problem = registry.problem("speech_to_text")
    problem.prepare(f"{sys.argv[1]}/{name}", f"{sys.argv[1]}/{name}.jsonl", workers=1)
    print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.parametrize("other_rate", [16000, 8000])
def test_audio_that_waits_on_disk_gives_the_same_shards(tmp_path, monkeypatch, other_rate):
    manifest, clips = write_clips(tmp_path / "corpus", 20)
    soundfile.write(tmp_path / "corpus/clip0012.wav", clips["clip0012"][0], other_rate)
    (tmp_path / "corpus/clip0015.wav").write_bytes(b"")
    shards = []
    for name, most_bytes in (("memory", scan._TASK_BYTES), ("disk", 4000)):
        monkeypatch.setattr(scan, "_ROOM", most_bytes / scan._TASK_BYTES)
        problem = registry.problem("speech_to_text", min_duration=0.027)
        problem.prepare(tmp_path / name, manifest, workers=1, on_error="skip")
        shards.append([path.read_bytes() for path in sorted((tmp_path / name).rglob("*.audio"))])
    assert shards[0] and shards[0] == shards[1]


def test_memory_does_not_grow_with_well_compressed_clips(tmp_path):
    soundfile.write(tmp_path / "a.flac", np.zeros(2_000_000, np.int16), 16000)
    for name, count in (("few", 3), ("many", 30)):
        rows = ({"audio_filepath": "a.flac", "text": "a", "id": f"u{i}"} for i in range(count))
        (tmp_path / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    output = subprocess.check_output([sys.executable, "-c", PEAK, tmp_path], text=True)
    few, many = (int(kilobytes) << 10 for kilobytes in output.split())
    assert many - few < 10 * 4_000_000
