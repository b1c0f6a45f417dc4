"""Streams some data, and ten times as much, each in a process of its own.

The larger may take 12 times the CPU time, and must stay under 1.5 times the peak memory. The
memory that a stream adds to that of its imports is shown too. Linux only.

    python benchmarks/stream_scaling.py
"""

import io
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import soundfile

MOST_TIME, MOST_MEMORY = 12, 1.5
# Each fills its window twice at the smaller size.
CASES = {
    "speech, Hugging Face": ("speech_to_text", "hf:{}", 2_000),
    "speech, Parquet": ("speech_to_text", "{}", 2_000),
    "text, Hugging Face": ("text_to_text", "hf:{}", 20_000),
    "text, Parquet": ("text_to_text", "{}", 20_000),
}


def write_shard(path: Path, problem: str, count: int) -> None:
    random = np.random.default_rng(0)
    texts = [" ".join(map(str, random.integers(1e5, size=3 + i % 20))) for i in range(count)]
    columns = {"inputs": texts, "targets": texts[::-1]}
    if problem == "speech_to_text":
        clips = []
        for i in range(count):
            samples = random.integers(-999, 999, 4000 + i % 4000, dtype=np.int16)
            soundfile.write(file := io.BytesIO(), samples, 16000, format="WAV")
            clips.append({"bytes": file.getvalue(), "path": f"{i}.wav"})
        columns = {"audio": clips, "text": texts}
    pq.write_table(pa.table(columns), path, row_group_size=count // 10)


def peak_megabytes() -> float:
    # getrusage would count the parent's peak too, which a child inherits.
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


def measure(name: str, source: str) -> None:
    from utterset import Batching, registry
    from utterset.encoders import ByteTextEncoder

    problem = registry.problem(name, shared_encoder=ByteTextEncoder())
    stream = problem.stream("train", source, Batching(batch_size=32, epochs=1))
    before, start = peak_megabytes(), time.process_time()
    count = sum(len(batch["inputs"]) for batch in stream)
    print(json.dumps([count, time.process_time() - start, peak_megabytes(), before]))


def main() -> int:
    missed = False
    for title, (problem, pattern, count) in CASES.items():
        results = []
        with tempfile.TemporaryDirectory() as scratch:
            write_shard(shard := Path(scratch, "shard"), problem, count)
            for copies in (1, 10):
                (folder := Path(scratch, str(copies))).mkdir()
                for i in range(copies):
                    (folder / f"train-{i:05d}-of-{copies:05d}.parquet").hardlink_to(shard)
                command = [sys.executable, __file__, problem, pattern.format(folder)]
                # A short run is the noisier, so it is the median of three.
                outputs = [subprocess.check_output(command) for _ in range(3 if copies == 1 else 1)]
                examples, *figures = np.median([json.loads(output) for output in outputs], axis=0)
                missed |= examples != count * copies
                results.append(figures)
        (short, small, base), (long, large, other_base) = results
        missed |= long > MOST_TIME * short or large >= MOST_MEMORY * small
        print(
            f"{title}: time x{long / short:.1f} (at most {MOST_TIME}; {examples / long:,.0f} "
            f"examples/s), memory x{large / small:.2f} (under {MOST_MEMORY}; {small:.0f} to "
            f"{large:.0f} MB, of which streaming {small - base:.0f} to {large - other_base:.0f})"
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(measure(*sys.argv[1:]) if sys.argv[1:] else main())
