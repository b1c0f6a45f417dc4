"""Prepares and reads some data, and ten times as much, each in a process of its own.

The larger may take 12 times the processor time, and must stay under 1.5 times the peak memory,
mapped files aside. Imports count towards the memory, but not the time. Linux only.

    python benchmarks/scaling.py [LAYOUT ...]
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

MOST_TIME, MOST_MEMORY = 12, 1.5
# The smaller size already fills more than one shard.
CASES = {
    "nemo": ("speech_to_text", 5_000),
    "kaldi": ("speech_to_text", 5_000),
    "sidecar": ("speech_to_text", 5_000),
    "tsv": ("text_to_text", 40_000),
    "parquet": ("text_to_text", 40_000),
}
_LINKS_A_FILE = 10_000


def sentences(count: int, seed: int) -> Iterator[str]:
    random = np.random.default_rng(0)
    words = ["".join(map(chr, random.integers(97, 123, 2 + i % 7))) for i in range(2000)]
    random = np.random.default_rng(seed)
    for i in range(count):
        yield " ".join(words[n] for n in random.integers(len(words), size=3 + i % 20))


def write_text(folder: Path, layout: str, count: int) -> None:
    import pyarrow
    from pyarrow import parquet

    columns = {"source": list(sentences(count, 1)), "target": list(sentences(count, 2))}
    if layout == "parquet":
        parquet.write_table(pyarrow.table(columns), folder / "pairs.parquet", 10_000)
    else:
        rows = [tuple(columns), *zip(*columns.values(), strict=True)]
        (folder / "pairs.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in rows))


def write_speech(folder: Path, layout: str, count: int) -> None:
    import soundfile

    samples = np.random.default_rng(0).integers(-999, 999, 4000, dtype=np.int16)
    rows = [(f"{i // 1000}/take{i}.wav", text) for i, text in enumerate(sentences(count, 1))]
    for i, (name, text) in enumerate(rows):
        (folder / name).parent.mkdir(exist_ok=True)
        if i % _LINKS_A_FILE:
            (folder / name).hardlink_to(folder / rows[i - 1][0])
        else:
            soundfile.write(folder / name, samples, 16000)
        if layout == "sidecar":
            (folder / name).with_suffix(".txt").write_text(text)
    if layout == "nemo":
        lines = (json.dumps({"audio_filepath": name, "text": text}) for name, text in rows)
        (folder / "manifest.json").write_text("\n".join(lines))
    elif layout == "kaldi":
        for file, column in (("wav.scp", 0), ("text", 1)):
            (folder / file).write_text("\n".join(f"u{i} {r[column]}" for i, r in enumerate(rows)))


def work(job: str, name: str, source: str, data_dir: str) -> None:
    """Runs in the child, and prints the number of examples and the seconds taken."""
    import soundfile  # noqa: F401 (so that its import is not timed)

    from utterset import Batching, registry

    problem = registry.problem(name)
    if name == "text_to_text":
        problem.approx_vocab_size = 1000
    start = time.process_time()
    if job == "prepare":
        summary = problem.prepare(data_dir, source, workers=1)
        count = sum(split["examples"] for split in summary["splits"].values())
    else:
        batching = Batching(batch_size=32, epochs=1)
        passes = (problem.numpy_batches(mode, data_dir, batching) for mode in ("train", "eval"))
        count = sum(len(batch["inputs"]) for batches in passes for batch in batches)
    print(json.dumps([count, time.process_time() - start]))


def measure(*arguments: object) -> tuple[int, float, float]:
    """Examples, seconds and megabytes. The kernel keeps no peak that leaves out mapped files."""
    command = [sys.executable, __file__, "--child", *map(str, arguments)]
    quiet = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=quiet) as child:
        while child.poll() is None:
            for line in Path(f"/proc/{child.pid}/status").read_text().splitlines():
                if line.startswith("RssAnon"):
                    peak = max(peak, int(line.split()[1]))
            time.sleep(0.01)
        if child.returncode:
            sys.exit(f"{command} failed.")
        count, seconds = json.load(child.stdout)
    return count, seconds, peak / 1024


def side_by_side(job: str, name: str, small: Path, large: Path) -> list[list[tuple]]:
    """The runs of each size. They share the same stretch of time, since machines drift."""

    def run(source: Path) -> tuple[int, float, float]:
        data_dir = source.with_suffix(".data")
        if job == "prepare":
            shutil.rmtree(data_dir, ignore_errors=True)
        return measure(job, name, source, data_dir)

    with ThreadPoolExecutor(1) as pool:
        # A read takes some hundredths of a second, too few for one run to tell.
        long = pool.submit(lambda: [run(large) for _ in range(7 if job == "read" else 1)])
        short = [run(small)]
        while not long.done():
            short.append(run(small))
    return [short, long.result()]


def main(layouts: list[str]) -> int:
    missed = False
    for layout in layouts or CASES:
        name, count = CASES[layout]
        results: dict[str, list[tuple[float, float]]] = {"prepare": [], "read": []}
        with tempfile.TemporaryDirectory() as scratch:
            sources = {size: Path(scratch, str(size)) for size in (count, 10 * count)}
            for size, source in sources.items():
                source.mkdir()
                (write_speech if name == "speech_to_text" else write_text)(source, layout, size)
            for job, figures in results.items():
                both = side_by_side(job, name, *sources.values())
                for size, runs in zip(sources, both, strict=True):
                    examples, seconds, megabytes = zip(*runs, strict=True)
                    missed |= set(examples) != {size}
                    figures.append((statistics.mean(seconds), max(megabytes)))
        for job, ((short, small), (long, large)) in results.items():
            missed |= long > MOST_TIME * short or large >= MOST_MEMORY * small
            print(
                f"{layout}, {job}: time x{long / short:.1f} (at most {MOST_TIME}; "
                f"{10 * count / long:,.0f} examples/s), memory x{large / small:.2f} "
                f"(under {MOST_MEMORY}; {small:.0f} to {large:.0f} MB)",
                flush=True,
            )
    return int(missed)


if __name__ == "__main__":
    sys.exit(work(*sys.argv[2:]) if sys.argv[1:2] == ["--child"] else main(sys.argv[1:]))
