"""A made-up Penn Treebank, from a small grammar."""

import os
import random
from collections.abc import Iterator
from pathlib import Path

from utterset.testing.folders import write_corpus

_FILE_TREES = 50
_SECTIONS = 25
# Model-labelled. A rule's symbols are written with what follows a slash left out.
_RULES = {
    "S": ["NP-SBJ VP .", "NP-SBJ VP .", "PP-LOC , NP-SBJ VP .", "NP-SBJ-1 VP/passive ."],
    "NP": ["DT NN", "DT JJ NN", "CD NNS", "JJ NNS", "NNP", "NP/plain PP", "NP/plain PRN"],
    "NP/plain": ["DT NN", "DT JJ NN", "NNP"],
    "NP/trace": ["-NONE-"],
    "PRN": ["-LRB- NP/plain -RRB-"],
    "PP": ["IN NP/plain"],
    "VP": ["VBD NP", "VBD PRT NP", "VBD NP ADVP-TMP", "VBD NP/plain PP-LOC"],
    "VP/passive": ["VBD/be VP/participle"],
    "VP/participle": ["VBN NP/trace PP-LOC"],
    "PRT": ["RP"],
    "ADVP": ["RB"],
}
_WORDS = {
    "DT": "the a every that",
    "NN": "ferry harbor pilot rope lantern crate tide gull ledger anchor mast cargo",
    "NNS": "sailors barrels nets charts buoys oars",
    "NNP": "Marlow Ines Okafor Bergen Tamsin",
    "JJ": "old wet narrow heavy quiet northern",
    "CD": "two nine 40 1\\/2",
    "VBD": "hauled found moved signaled counted weighed",
    "VBD/be": "was got",
    "VBN": "seen moored hidden",
    "IN": "near under behind at",
    "RP": "up out",
    "RB": "yesterday early again",
    **{",": ",", ".": ".", "-LRB-": "-LRB-", "-RRB-": "-RRB-", "-NONE-": "*-1"},
}


def write_treebank(folder: str | os.PathLike[str], *, full: bool = False, seed: int = 0) -> Path:
    """Writes `parsed/mrg/wsj/00/wsj_0001.mrg` and so on into a new `folder`, and returns that.

    The trees take many lines, and have traces and function tags. Train, dev and test get 80, 16
    and 16 of them. With `full`, they get 39,832, 1,700 and 2,416.
    """
    sizes = dict.fromkeys(range(_SECTIONS), 4) | {22: 16, 23: 16}
    if full:
        sizes |= dict.fromkeys(range(2, 21), 1992) | {21: 1984, 22: 1700, 23: 2416}
    return write_corpus(folder, _files(sizes, random.Random(seed)))


def _files(sizes: dict[int, int], draw: random.Random) -> Iterator[tuple[str, bytes]]:
    used: set[str] = set()

    def new_tree() -> str:
        while (tree := _phrase("S", 2, draw)) in used:
            pass
        used.add(tree)
        return f"( {tree})\n"

    for section, size in sizes.items():
        for number, start in enumerate(range(0, size, _FILE_TREES), 1):
            trees = "".join(new_tree() for _ in range(min(_FILE_TREES, size - start)))
            name = f"parsed/mrg/wsj/{section:02d}/wsj_{section:02d}{number:02d}.mrg"
            yield name, f"\n{trees}".encode()


def _phrase(symbol: str, depth: int, draw: random.Random) -> str:
    label = symbol.partition("/")[0]
    if symbol in _WORDS:
        return f"({label} {draw.choice(_WORDS[symbol].split())}) "
    children = draw.choice(_RULES[symbol.partition("-")[0]]).split()
    is_flat = all(child in _WORDS for child in children)
    gap = "" if is_flat else "\n" + "  " * depth
    return f"({label} {''.join(gap + _phrase(child, depth + 1, draw) for child in children)})"
