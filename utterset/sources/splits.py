"""Splits: those that file names state, and the fixed one for a source with none of its own."""

import os
import re
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from utterset.sources.corpus import Corpus, counted
from utterset.sources.sample import SPLITS, Note

Unit = TypeVar("Unit", bound=Hashable)

_WORDS = {
    **dict.fromkeys(("train", "training", "trn"), "train"),
    **dict.fromkeys(("dev", "devel", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing", "tst"), "test"),
    **dict.fromkeys(("eval", "evaluation"), "eval"),
}


def fixed_split(units: Iterable[Unit], noun: str, every: int = 10) -> tuple[dict[Unit, str], Note]:
    """The split of each unit, and a note that states the rule.

    One unit in `every` is dev, starting with the first, and the others are train. A lone unit
    is train. Nothing is drawn at random, so the order of `units` alone decides.
    """
    distinct = list(dict.fromkeys(units))
    if len(distinct) < 2:
        note = f"With {counted(len(distinct), noun)} to split, all is train and there is no dev."
        return dict.fromkeys(distinct, "train"), Note(note)
    splits = {unit: "train" if i % every else "dev" for i, unit in enumerate(distinct)}
    held_out = len(distinct[::every])
    return splits, Note(
        f"Fixed split by {noun}: one {noun} in {every} is dev, in order from the first "
        f"({held_out:,} of {len(distinct):,}), and the rest are train."
    )


def split_named(name: str) -> str | None:
    """The split that a word of the name states, or `eval`. Of several, the last counts."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    found = (_WORDS.get(word.removesuffix("set")) for word in reversed(words))
    return next(filter(None, found), None)


def named_splits(corpus: Corpus, files: Sequence[Path]) -> tuple[dict[Path, str], list[Note]]:
    """The split of each file to read, by its name or else its nearest folder's, with notes.

    There are none unless the names tell two splits apart. A file that names no split is train,
    or is left out where others are named train: it often holds all the splits once more.
    """
    # Folders that all the files share say where the corpus lies, not what a file is.
    shared = os.path.commonpath([path.parent for path in files])
    stated = {
        path: next(filter(None, map(split_named, reversed(path.relative_to(shared).parts))), None)
        for path in files
    }
    eval_means = "test" if "dev" in stated.values() else "dev"
    splits = {path: eval_means if s == "eval" else s for path, s in stated.items() if s}
    unnamed = [path for path in files if path not in splits]
    if "train" not in splits.values():
        splits |= dict.fromkeys(unnamed, "train")
    if len(set(splits.values())) < 2:
        if not any(stated.values()):
            return {}, [Note("The source has no splits of its own.")]
        return {}, [Note("The file names state only one split, so they are not used.")]
    groups = {split: [path for path in files if splits.get(path) == split] for split in SPLITS}
    parts = (f"{s} is {corpus.listing(g)}" if g else f"there is no {s}" for s, g in groups.items())
    notes = [Note(f"Splits follow the file names: {'; '.join(parts)}.")]
    if left_out := [path for path in unnamed if path not in splits]:
        notes.append(
            Note(
                f"Passed over {counted(len(left_out), 'file')} named for no split: "
                f"{corpus.listing(left_out)}. Put train, dev or test in a name to have it read."
            )
        )
    return {path: splits[path] for path in files if path in splits}, notes
