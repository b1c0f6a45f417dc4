"""Times subword building and encoding against Tensor2Tensor's own code.

    pip install --no-deps --target .peers/t2t tensor2tensor==1.15.7
    PYTHONPATH=.peers/t2t python benchmarks/subwords.py FOLDER

FOLDER holds austen_train.txt and austen_heldout.txt. Tensor2Tensor's other dependencies are not
needed, and would displace ours. The exit status is 1 if a ratio is missed or the results differ.
"""

import argparse
import gc
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from utterset.encoders.text_encoder import SubwordTextEncoder

VOCAB_SIZE = 8192
BUILD_TARGET = 20
ENCODE_TARGET = 2
ENCODE_REPEATS = 7


def timed(job: Callable[[], Any]) -> tuple[float, Any]:
    """CPU seconds and the result. Both sides use one core, so a busy machine matters less."""
    gc.collect()
    start = time.process_time()
    result = job()
    return time.process_time() - start, result


def build(kind: Any, lines: list[str], path: Path) -> float:
    """Seconds from the lines to an encoder, counting the words included."""
    seconds, encoder = timed(lambda: kind.build_from_generator(iter(lines), VOCAB_SIZE))
    encoder.store_to_file(str(path))
    return seconds


def encode(kind: Any, lines: list[str], path: Path) -> tuple[float, list[list[int]]]:
    """Seconds and ids, a line a call, from a newly loaded encoder whose cache is empty."""
    encoder = kind(str(path))
    return timed(lambda: [encoder.encode(line) for line in lines])


def report(job: str, theirs: float, ours: float, target: float, is_same: bool) -> bool:
    is_met = is_same and theirs / ours >= target
    print(
        f"{job}: Tensor2Tensor {theirs:.3f} s, utterset {ours:.3f} s, {theirs / ours:.1f} times "
        f"as fast (target {target}), {'identical' if is_same else 'DIFFERENT'} output: "
        f"{'met' if is_met else 'MISSED'}"
    )
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    try:
        train, heldout = (
            (folder / f"austen_{name}.txt").read_text("utf-8").removesuffix("\n").split("\n")
            for name in ("train", "heldout")
        )
        baseline = import_module("tensor2tensor.data_generators.text_encoder").SubwordTextEncoder
    except (OSError, ImportError) as error:
        parser.error(f"{error}. See --help for what is needed.")

    with tempfile.TemporaryDirectory() as scratch:
        their_file, our_file = Path(scratch, "theirs"), Path(scratch, "ours")
        # One run each, so that ours gains nothing from a best of several.
        theirs = build(baseline, train, their_file)
        ours = build(SubwordTextEncoder, train, our_file)
        is_same = their_file.read_bytes() == our_file.read_bytes()
        builds = report(f"Building {VOCAB_SIZE} pieces", theirs, ours, BUILD_TARGET, is_same)

        # The two take turns, so that a slow spell of the machine falls on both.
        run = partial(encode, lines=heldout, path=their_file)
        turns = [(run(baseline), run(SubwordTextEncoder)) for _ in range(ENCODE_REPEATS)]
        (theirs, their_ids), (ours, our_ids) = (min(side) for side in zip(*turns, strict=True))
        encodes = report("Encoding, cold cache", theirs, ours, ENCODE_TARGET, their_ids == our_ids)
    return 0 if builds and encodes else 1


if __name__ == "__main__":
    sys.exit(main())
