"""The shards that Lhotse and WebDataset wrote, and what those libraries read back from them."""

import hashlib
import io
import json
import shutil
import tarfile
from pathlib import Path

import numpy as np

from utterset import Batching, registry
from utterset.audio.clip import read_clip

WRITTEN = Path(__file__).parent / "shards"
READ_BACK = json.loads((WRITTEN / "read_back.json").read_text())
RATE = 8000


def copied(name, tmp_path):
    return shutil.copytree(WRITTEN / name, tmp_path / name)


def digest(pcm):
    return hashlib.sha256(pcm.astype("<i2").tobytes()).hexdigest()[:16]


def facts(result):
    """As `read_back.json` has them."""
    found = {}
    for each in result.samples:
        pcm = read_clip(each.fields["inputs"], RATE, (0, 1) if each.id == "both" else "average")
        rest = each.fields["targets"], each.lang, each.extras["speaker"]
        found[each.id] = [len(pcm), digest(pcm), *rest]
    return found


def write_tar(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w") as tar:
        for name, content in files:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return path


def prepared_and_streamed(source, data_dir):
    """The digests of the training audio by id, and those of a stream in sorted order."""
    problem = registry.problem("speech_to_text", sample_rate=RATE)
    problem.prepare(data_dir, source)
    examples = problem.examples("train")
    stored = {examples.id(i): digest(np.rint(e["inputs"] * 32768)) for i, e in enumerate(examples)}
    batches = problem.stream("eval", source, Batching(batch_size=1), dataset_split="train")
    return stored, sorted(digest(np.rint(batch["inputs"] * 32768)) for batch in batches)
