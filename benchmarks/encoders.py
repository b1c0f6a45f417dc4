"""Times BPE against bare `tokenizers`, and character batches against a dictionary loop.

    python benchmarks/encoders.py FOLDER

FOLDER holds `austen_*.txt`. The exit status is 1 if a ratio misses its target.
"""

import argparse
import gc
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tokenizers
from huggingface_hub import hf_hub_download

from utterset.encoders import BpeEncoder, CharTokenizer

BPE_TARGET = 0.9
CHARACTER_TARGET = 5.0
BATCH_LINES = 256

Work = Callable[[list[str]], Any]


def seconds(work: Work, batches: list[list[str]]) -> float:
    gc.collect()
    start = time.perf_counter()
    for batch in batches:
        work(batch)
    return time.perf_counter() - start


def compare(ours: Work, theirs: Work, batches: list[list[str]], repeats: int) -> list[float]:
    """How many times faster ours is, in each pair of runs. The two take turns to go first."""
    ratios = []
    for turn in range(repeats):
        order = (ours, theirs) if turn % 2 else (theirs, ours)
        taken = {work: seconds(work, batches) for work in order}
        ratios.append(taken[theirs] / taken[ours])
    return ratios


def bare_tokenizers(path: str) -> Work:
    """The library's fastest call that gives lists of ids."""
    tokenizer: Any = tokenizers.Tokenizer.from_file(path)
    compiles = hasattr(tokenizer, "compile")
    encode = tokenizer.compile().encode_batch if compiles else tokenizer.encode_batch_fast
    return lambda lines: [row.ids for row in encode(lines, add_special_tokens=False)]


def time_bpe(batches: list[list[str]], model: str, repeats: int) -> list[float]:
    path = hf_hub_download(model, "tokenizer.json")
    ours, bare = BpeEncoder(path).encode_batch, bare_tokenizers(path)
    if any(ours(batch) != bare(batch) for batch in batches):
        sys.exit("BpeEncoder's ids differ from those of tokenizers.")
    return compare(ours, bare, batches, repeats)


def time_characters(batches: list[list[str]], repeats: int) -> list[float]:
    tokenizer = CharTokenizer(unk_token="<unk>").train(line for batch in batches for line in batch)
    ids = {token: i for i, token in enumerate(tokenizer.ids_to_tokens(range(tokenizer.vocab_size)))}

    # To the loop's advantage, it neither checks for unknown characters nor makes an array.
    def loop(lines: list[str]) -> list[list[int]]:
        return [[ids[char] for char in line] for line in lines]

    if any(tokenizer.encode_batch(batch) != loop(batch) for batch in batches):
        sys.exit("CharTokenizer's ids differ from those of the loop.")
    return compare(tokenizer.encode_arrays, loop, batches, repeats)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="holds austen_*.txt")
    parser.add_argument("--model", default="FacebookAI/roberta-base", help="BPE from the hub")
    parser.add_argument("--repeats", type=int, default=11)
    args = parser.parse_args()
    files = sorted(args.folder.glob("austen_*.txt"))
    if not files:
        parser.error(f"{args.folder} holds no austen_*.txt")
    lines = [line for file in files for line in file.read_text("utf-8").splitlines()]
    batches = [lines[start : start + BATCH_LINES] for start in range(0, len(lines), BATCH_LINES)]

    print(f"{len(lines):,} lines, in batches of {BATCH_LINES}; the median of {args.repeats} runs")
    results = [
        (
            f"BpeEncoder.encode_batch / bare tokenizers {tokenizers.__version__}",
            time_bpe(batches, args.model, args.repeats),
            BPE_TARGET,
        ),
        (
            "CharTokenizer.encode_arrays / dictionary loop",
            time_characters(batches, args.repeats),
            CHARACTER_TARGET,
        ),
    ]
    missed = False
    for name, ratios, target in results:
        ratio = statistics.median(ratios)
        missed |= ratio < target
        print(
            f"{name}: {ratio:.2f} ({min(ratios):.2f} to {max(ratios):.2f}), target {target}: "
            f"{'MISSED' if ratio < target else 'met'}"
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
