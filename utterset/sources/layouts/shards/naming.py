"""What the names of shards say: their splits, and whether one is missing."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from utterset.sources.corpus import Corpus, counted, name_in
from utterset.sources.patterns import is_pattern
from utterset.sources.sample import Fault, Note, Omission, role_of
from utterset.sources.splits import (
    settled_roles,
    shard_faults,
    split_named,
    splits_note,
    with_own_names,
)

_ENDING = re.compile(r"\.(tar|tgz|jsonl?)(\.\w+)?$", re.IGNORECASE)
_NUMBERED = re.compile(r"(.*?)(\d+)")
_SHARD_NUMBER = re.compile(r"[-_.]\d+-of-\d+$|[-_.](0\d*|\d{1,2}|\d{4,})$")
"""Not the hours of `train-clean-100`."""


def is_hand_picked(corpus: Corpus) -> bool:
    """Whether the user named each file, so that others are left out on purpose."""
    return corpus.is_one_file or is_pattern(corpus.source)


def stem(name: str) -> str:
    return _ENDING.sub("", name)


def splits_of(corpus: Corpus, paths: Sequence[Path]) -> tuple[dict[Path, str], list[Note]]:
    """The split of each file to read, by its name or else its nearest folder's."""
    parts = {
        path: next(filter(split_named, reversed(name_in(corpus, path).split("/"))), "")
        for path in paths
    }
    if not any(parts.values()):
        text = "No name of a shard or its folder states a split, so all is train, with no dev."
        return dict.fromkeys(paths, "train"), [Note(text)]
    stated = {path: split_named(part) for path, part in parts.items()}
    roles = settled_roles(stated, keep_all=is_hand_picked(corpus))
    notes = [splits_note(roles, "Splits follow the names", corpus.listing)]
    if left_out := [path for path in paths if path not in roles]:
        notes.append(
            Omission(
                f"Passed over {counted(len(left_out), 'file')} named for no split: "
                f"{corpus.listing(left_out)}. Put train, dev or test in a name to have it read."
            )
        )
    return with_own_names(roles, {path: _own_name(parts[path]) for path in roles}), notes


def _own_name(part: str) -> str:
    """`test-clean`, of `libri_cuts_test-clean.jsonl.gz` and of `test-clean-0003.tar`."""
    name = _SHARD_NUMBER.sub("", stem(part))
    tails = (name[word.start() :] for word in re.finditer(r"[^\W_]+", name))
    return next(filter(role_of, tails), "")


def gaps(corpus: Corpus, paths: Sequence[Path]) -> Iterator[Fault]:
    """Yields a fault for each run of numbered files in a folder that lacks some."""
    if is_hand_picked(corpus):
        return
    yield from shard_faults(corpus, paths)
    runs: dict[tuple[Path, str], dict[str, Path]] = defaultdict(dict)
    for path in paths:
        if (match := _NUMBERED.fullmatch(stem(path.name))) and not match[1].endswith("-of-"):
            runs[path.parent, match[1]][match[2]] = path
    for run in runs.values():
        numbers = sorted({int(digits) for digits in run})
        # Years and sizes are no count. Some writers count from 1.
        is_counted = numbers[0] <= 1 or any(digits.startswith("0") for digits in run)
        first = min(numbers[0], 1)
        if is_counted and (lacking := numbers[-1] + 1 - first - len(numbers)):
            gap = next(n for n, found in enumerate(numbers, first) if n != found)
            yield Fault(
                corpus.place(next(iter(run.values()))),
                f"the files that are numbered like this lack {counted(lacking, 'shard')}, from "
                f"number {gap}. If that is meant, name the others with a brace pattern.",
            )
