"""Times the first batch of ten million examples, and measures how well packing fills its rows.

    python benchmarks/plan.py FOLDER

FOLDER holds Penn Treebank files, whose sentences are packed. The exit status is 1 if a figure
misses its target.
"""

import argparse
import itertools
import os
import statistics
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from utterset import Batching, Text2TextProblem, registry
from utterset.pipeline.sharing import FOLDER_VARIABLE
from utterset.store.manifest import MANIFEST_FILE
from utterset.store.ragged import Ragged
from utterset.store.writing import write_index, write_shard

FIRST_BATCH_TARGET = 1.0
LATE_START_TARGET = 1.5
BYTES_TARGET = 24
FILL_TARGET = 0.98
LATE_STEP = 1_000_000
PACKED_LENGTH = 512


class Sentences(Text2TextProblem):
    vocab_type = "character"
    has_inputs = False

    def generate_samples(self, data_dir: str, tmp_dir: str, dataset_split: str) -> Any:
        return [{"targets": "a"}, {"targets": "b"}]


def write_store(lengths: Any, data_dir: Path) -> None:
    """A real store. Its training shard is written directly, which is far quicker than `prepare`."""
    problem = Sentences()
    problem.prepare(data_dir, workers=1)
    store = problem._open_data(data_dir).prepared
    ids = list(map(str, range(len(lengths))))
    data = {"targets": Ragged.from_lengths(np.full(lengths.sum(), 7, np.uint8), lengths)}
    shard = write_shard(store.files / "large", ids, data, store.manifest.columns)
    splits = {"train": [shard]}
    index = write_index(store.files, splits, store.manifest.columns)
    manifest = replace(store.manifest, splits=splits, index=index)
    (store.folder / MANIFEST_FILE).write_text(manifest.to_json())


def first_batch(data_dir: Path, step: int) -> Any:
    """From nothing: a new problem opens its store, and plans, with no other rank's plan to take."""
    os.environ[FOLDER_VARIABLE] = tempfile.mkdtemp(dir=data_dir)
    batches = Sentences().numpy_batches("train", data_dir, Batching(start_step=step))
    next(batches)
    return batches


def seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    kept = work()
    taken = time.perf_counter() - start
    del kept
    return taken


def packing(source: Path, data_dir: Path) -> tuple[float, float]:
    """The fill of an epoch's rows, and the share of neighbours that the next epoch changes."""
    problem = registry.problem("parsing_english_ptb8k_copy", packed_length=PACKED_LENGTH)
    problem.prepare(data_dir, source=source)
    plan = problem.batch_plan("train", batching=Batching(batch_size=8, epochs=2))
    batches = list(plan)
    used = sum(int((batch["inputs_segmentation"] > 0).sum()) for batch in batches)
    first, second = (
        {
            frozenset(pair)
            for batch in epoch
            for row in batch["example_index"].tolist()
            for pair in itertools.pairwise(index for index in row if index >= 0)
        }
        for epoch in (batches[: plan.steps_per_epoch], batches[plan.steps_per_epoch :])
    )
    return used / sum(batch["inputs"].size for batch in batches), len(second - first) / len(second)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--examples", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    lengths = np.random.default_rng(0).lognormal(3.1, 0.6, args.examples).astype(np.int32) + 1
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_store(lengths, folder)
        works = (
            lambda: np.argsort(lengths),
            lambda: first_batch(folder, 0),
            lambda: first_batch(folder, LATE_STEP),
        )
        runs = [[seconds(work) for work in works] for _ in range(args.repeats)]
        tracemalloc.start()
        batches = first_batch(folder, LATE_STEP)
        peak = tracemalloc.get_traced_memory()[1] / args.examples
        tracemalloc.stop()
        del batches
        fill, renewed = packing(args.folder, folder)

    first = statistics.median(start / argsort for argsort, start, _ in runs)
    late = statistics.median(late / start for _, start, late in runs)
    print(f"{args.examples:,} examples")
    print(f"first batch  {first:.2f} of one argsort; target {FIRST_BATCH_TARGET}")
    print(f"late start   {late:.2f} of the time at step 0; target {LATE_START_TARGET}")
    print(f"memory       {peak:.1f} bytes an example at most; target {BYTES_TARGET}")
    print(f"packing      {fill:.1%} full, {renewed:.1%} new neighbours; target {FILL_TARGET:.0%}")
    fast = first <= FIRST_BATCH_TARGET and late <= LATE_START_TARGET
    return 0 if fast and peak < BYTES_TARGET and min(fill, renewed) >= FILL_TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
