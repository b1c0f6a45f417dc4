"""Counts the examples of each class, and finds classes that are probably not meant."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from utterset.encoders.class_label import ClassLabelEncoder
from utterset.preparing.scan import Scan
from utterset.sources.sample import SPLITS
from utterset.store.table import Table, read_rows

LabelCounts = dict[str, dict[str, int]]
"""By label, and then by each split that has it."""

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_SIGN = re.compile(r"[-+](?=[\d.])|(?<=\d)[.,](?=\d)|(?<=\w)[-+#]+$")
"""What tells -1 from 1, 1.5 from 15, and A- or C# from A and C."""
_MOST_NAMED = 5
_MOST_GRADES = 11
"""Ratings go from 0 to 10, or from 0 to 5 by halves."""


def count_labels(splits: Mapping[str, Table], feature: str, names: Sequence[str]) -> LabelCounts:
    """`names` are the labels in the order of their ids."""
    counts: LabelCounts = {name: {} for name in names}
    for split, stored in splits.items():
        rows = np.arange(len(stored) if feature in stored.features else 0)
        held = read_rows(stored, rows, [feature]) if len(rows) else ()
        for i, count in Counter(i for _, row in held for i in row[feature].tolist()).items():
            if 0 <= i < len(names):
                counts[names[i]][split] = count
    return counts


def count_given_labels(found: Scan, feature: str, names: Sequence[str]) -> LabelCounts:
    """As the source gave them, so also those that are not among the `names`."""
    counts: LabelCounts = {}
    for split in SPLITS:
        given = (row.fields.get(feature) for row in found.rows(split))
        for label, count in Counter(x for x in given if isinstance(x, str | int)).items():
            name = names[label] if isinstance(label, int) and 0 <= label < len(names) else label
            counts.setdefault(str(name), {})[split] = count
    return counts


def label_names(encoders: Mapping[str, Any]) -> dict[str, list[str]]:
    """Of each feature that holds a class."""
    return {
        feature: encoder.decode_list(range(encoder.vocab_size))
        for feature, encoder in encoders.items()
        if isinstance(encoder, ClassLabelEncoder)
    }


def label_warnings(counts: LabelCounts) -> Iterator[str]:
    """Yields sentences that say what is suspect, and what to do."""
    used = {label: by_split for label, by_split in counts.items() if by_split}
    totals = {label: sum(by_split.values()) for label, by_split in used.items()}
    if _are_amounts(list(used), sum(totals.values())):
        yield (
            f"The {len(used):,} labels are numbers, such as {_some(list(used))}, and look like a "
            "regression target. Each is a class here: bin them, or store them as a float feature."
        )
        return
    alike = defaultdict(list)
    for label in used:
        alike[_bare(label)].append(label)
    for labels in [labels for labels in alike.values() if len(labels) > 1][:_MOST_NAMED]:
        named = " and ".join(f"{label!r} ({totals[label]:,})" for label in labels)
        yield (
            f"The labels {named} differ only in case, width or punctuation, and each is a class. "
            "If they are one, spell them alike."
        )
    splits = dict.fromkeys(split for by_split in used.values() for split in by_split)
    for split in splits if len(splits) > 1 else ():
        if lone := [label for label, by_split in used.items() if list(by_split) == [split]]:
            lone.sort(key=lambda label: -totals[label])
            yield (
                f"Only {split} has {'the class' if len(lone) == 1 else f'{len(lone):,} classes:'} "
                f"{_some(lone)}, with {sum(map(totals.__getitem__, lone)):,} of the examples. "
                "If that is a slip, or stands for no label, take those examples out of the source."
            )


def _are_amounts(labels: Sequence[str], examples: int) -> bool:
    """Whether they are amounts. Whole numbers may be the ids of many classes, if each recurs."""
    if len(labels) < 3 or not all(map(_NUMBER.fullmatch, labels)):
        return False
    has_fractions = any(not float(label.replace(",", ".")).is_integer() for label in labels)
    return has_fractions or (len(labels) > _MOST_GRADES and examples < 3 * len(labels))


def _bare(label: str) -> tuple[str, ...]:
    text = unicodedata.normalize("NFKC", label).casefold()
    if _NUMBER.fullmatch(text):
        return (repr(float(text.replace(",", "."))),)
    letters = "".join(char for char in text if unicodedata.category(char)[0] not in "PZC")
    return letters or text, *_SIGN.findall(text)


def _some(labels: Sequence[str]) -> str:
    return ", ".join(map(repr, labels[:_MOST_NAMED])) + (" ..." if labels[_MOST_NAMED:] else "")
