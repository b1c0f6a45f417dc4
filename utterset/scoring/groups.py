"""Sorts examples into groups by their metadata."""

import math
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from utterset.errors import ConfigError, DataError
from utterset.scoring.kinds import listed
from utterset.scoring.references import References

By = str | Iterable[str] | Mapping[str, Iterable[Any]]
Groups = dict[str, list[int]]
"""The rows of each value, in the order of the values."""

ALWAYS = ("language", "member")
"""Reported unasked, wherever the examples differ in them."""
_ABSENT = "unknown"


def groupings(
    by: By | None, references: References, languages: Sequence[str | None]
) -> dict[str, Groups]:
    """By the key of the metadata."""
    usual = dict(zip(ALWAYS, (languages, references.members), strict=True))
    usual = {key: values for key, values in usual.items() if any(values)}
    found = {key: _groups(key, values) for key, values in usual.items()}
    found = {key: groups for key, groups in found.items() if len(groups) > 1}
    for key, values in _asked(by, {**usual, **references.metadata}).items():
        found[key] = _groups(key, listed(f"by[{key!r}]", values, len(references)))
    return found


def _asked(by: By | None, known: Mapping[str, Any]) -> Mapping[str, Any]:
    if by is None:
        return {}
    keys: list[Any] = list(by) if isinstance(by, Iterable) and not isinstance(by, str) else [by]
    if not all(isinstance(key, str) for key in keys):
        raise ConfigError(
            "by is a key of the metadata, a list of keys, or a dict like {'speaker': [...]} with "
            f"a value for each example, not {reprlib.repr(by)}."
        )
    if isinstance(by, Mapping):
        return by
    for key in keys:
        if key not in known:
            offer = f"Known keys: {', '.join(sorted(known))}." if known else "They have none."
            raise ConfigError(
                f"The examples have no metadata {key!r} to score by. {offer} In Python, you can "
                f"give a value for each example, as in by={{{key!r}: [...]}}."
            )
    return {key: known[key] for key in keys}


def _groups(key: str, values: Iterable[Any]) -> Groups:
    groups: Groups = {}
    order: dict[str, tuple[bool, Any]] = {}
    absent = []
    for row, given in enumerate(values):
        value = given.item() if isinstance(given, np.generic) else given
        if not isinstance(value, str | int | float | None):
            raise DataError(
                f"The {key} of example {row} is {reprlib.repr(value)}. "
                "To score by it, give a string, a number or None."
            )
        # pandas writes NaN for what is absent.
        if value is None or value == "" or (isinstance(value, float) and math.isnan(value)):
            absent.append(row)
        else:
            groups.setdefault(str(value), []).append(row)
            order[str(value)] = isinstance(value, str), value
    if absent:
        groups[_ABSENT] = sorted(groups.get(_ABSENT, []) + absent)
        order[_ABSENT] = True, _ABSENT
    return {name: groups[name] for name in sorted(groups, key=order.__getitem__)}
