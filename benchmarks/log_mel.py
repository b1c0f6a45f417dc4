"""Times log-mel batches against Lhotse's `Fbank`, on one thread each.

    python benchmarks/log_mel.py FOLDER

FOLDER holds FLAC files at 16 kHz, such as a LibriSpeech chapter. `lhotse` and `torch` must be
importable. The exit status is 1 if a ratio misses its target.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import torch
from lhotse import CutSet, Fbank, Recording
from lhotse.dataset import OnTheFlyFeatures

from utterset import Batching, SpeechRecognitionProblem
from utterset.audio.features import Features
from utterset.audio.log_mel import LogMel
from utterset.audio.transform import AudioTransform

RATE = 16_000
BATCH_SIZE = 8
BATCHES_TARGET = 2.0
ARRAYS_TARGET = 1.0

Work = Callable[[], Any]


class Files(SpeechRecognitionProblem):
    is_generate_per_split = True
    dataset_splits = ({"split": "train", "shards": 1},)
    audio_format = "log_mel"

    def generate_samples(self, data_dir: str, tmp_dir: str, dataset_split: str) -> Any:
        for path in sorted(Path(self.source).glob("*.wav")):
            yield {"inputs": path, "targets": path.stem}


def seconds(work: Work) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def compare(name: str, ours: Work, theirs: Work, target: float, repeats: int) -> bool:
    """The first pair of runs warms both up."""
    ratios = [seconds(theirs) / seconds(ours) for _ in range(repeats + 1)][1:]
    median = statistics.median(ratios)
    print(
        f"{name}: {median:.2f} times Lhotse ({min(ratios):.2f} to {max(ratios):.2f}), "
        f"target {target}"
    )
    return median >= target


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=7)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    clips = [
        soundfile.read(p, dtype="float32")[0] for p in sorted(arguments.folder.rglob("*.flac"))
    ]
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{i:06d}.wav") for i in range(len(clips))]
        for path, clip in zip(paths, clips, strict=True):
            soundfile.write(path, clip, RATE, "PCM_16")
        problem = Files()
        problem.prepare(Path(folder, "data"), folder)
        batching = Batching(batch_size=BATCH_SIZE, epochs=1)
        batches = partial(problem.numpy_batches, "train", batching=batching)
        # Lhotse gets the same batches, and so the same padding.
        groups = [batch["example_index"] for batch in batches()]
        cuts = [CutSet([Recording.from_file(paths[i]).to_cut() for i in rows]) for rows in groups]
        fbank = Fbank()
        from_files = OnTheFlyFeatures(fbank)
        met = compare(
            "From disk to padded batches",
            lambda: sum(1 for _ in batches()),
            lambda: sum(1 for _ in map(from_files, cuts)),
            *(BATCHES_TARGET, arguments.repeats),
        )
    transform = AudioTransform(features=Features(LogMel(RATE)))
    met &= compare(
        "From arrays, a clip at a time",
        lambda: sum(1 for x in clips if transform(x[None], np.array([len(x)], np.int32), None)),
        lambda: sum(len(fbank.extract(x, RATE)) for x in clips),
        *(ARRAYS_TARGET, arguments.repeats),
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
