"""`Subset`: a part of the prepared data, chosen as it is read."""

import logging
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from utterset.errors import ConfigError, suggestion
from utterset.permutation import derive_keys
from utterset.registry import gin_names
from utterset.store.table import Rows, Table

_ORDER = 7
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Subset:
    """Chooses some of a split's examples, with no new `prepare`. It is the setting `subset`.

    The chosen examples keep their order, and `example_index` counts them from 0, as
    `problem.examples` does.

    Args:
        where: For each metadata key, a value or a list of values, as in `{"speaker": ["ana"]}`.
            An example must match every key. The key `split` is the name of its split.
        min_seconds: Leaves out shorter audio.
        max_seconds: Leaves out longer audio.
        hours: Keeps a random part of the rest, of at most this much audio.
        examples: Keeps at most this many, at random. A smaller part lies within a larger one.
        splits: The roles, or named splits, that it applies to. Others stay whole.
        seed: Chooses another random part.
    """

    where: Mapping[str, Any] | None = None
    min_seconds: float | None = None
    max_seconds: float | None = None
    hours: float | None = None
    examples: int | None = None
    splits: Sequence[str] = ("train",)
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("min_seconds", "max_seconds", "hours", "examples", "seed"):
            value, is_count = getattr(self, name), name in ("examples", "seed")
            kind = numbers.Integral if is_count else numbers.Real
            is_number = isinstance(value, kind) and not isinstance(value, bool)
            if not (is_number and 0 <= value < 2**62) and (value is not None or name == "seed"):
                wanted = "a whole number" if is_count else "a number"
                raise ConfigError(f"Subset.{name} must be {wanted} from 0, not {value!r}.")
        where = {} if self.where is None else self.where
        if not isinstance(where, Mapping) or not all(
            isinstance(value, str | numbers.Real) for v in where.values() for value in _listed(v)
        ):
            raise ConfigError(
                f"Subset.where must be like {{'speaker': ['ana', 'bo']}}, not {self.where!r}."
            )
        if not _listed(self.splits) or not all(isinstance(s, str) for s in _listed(self.splits)):
            raise ConfigError(f"Subset.splits must be a list of names, not {self.splits!r}.")


gin_names.expose(Subset, "Subset", by_mode=True)


def named_splits(subset: Subset) -> list[str]:
    return ["dev" if name == "eval" else name for name in _listed(subset.splits)]


def chosen_rows(
    subset: Subset,
    table: Table,
    parts: Sequence[tuple[str, str, int]],
    metadata: Callable[[Table, str], Sequence[Any]],
    label: str,
    is_whole: bool = True,
) -> Rows | None:
    """None where the subset applies to none of the table's `parts`: a name, its role, its rows.

    A table that `is_whole` is all of a split, so whatever matches nothing in it is reported.
    """
    named, counts = set(named_splits(subset)), [count for _, _, count in parts]
    applies = np.repeat([bool(named & {name, role}) for name, role, _ in parts], counts)
    if not applies.any():
        return None
    keep = applies.copy()
    for key, given in (subset.where or {}).items():
        if key == "split":
            values: Sequence[Any] = [name for name, _, count in parts for _ in range(count)]
        else:
            values = metadata(table, key)
        keep &= _matching(key, _listed(given), values, label if is_whole else None)
    needs_audio = (subset.min_seconds, subset.max_seconds, subset.hours) != (None, None, None)
    seconds = _seconds(table, label) if needs_audio else np.zeros(len(table))
    most = math.inf if subset.max_seconds is None else subset.max_seconds
    rows = np.flatnonzero(keep & (seconds >= (subset.min_seconds or 0)) & (seconds <= most))
    if subset.hours is not None or subset.examples is not None:
        rows = _random_part(subset, rows, seconds, label)
    if is_whole and not len(rows):
        raise ConfigError(f"{label}: {subset} leaves no example. Widen it.")
    return np.union1d(rows, np.flatnonzero(~applies))


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | set | frozenset | range) else [value]


def _matching(key: str, wanted: list[Any], values: Sequence[Any], label: str | None) -> Any:
    """A table's cells are strings, so the speaker 19 is the speaker "19"."""
    present, spelt = set(values) - {None}, set(map(str, wanted))
    matching = {value for value in present if value in wanted or str(value) in spelt}
    if label and not present:
        raise ConfigError(f"{label} has no metadata {key!r}, which Subset.where names.")
    found = {*matching, *map(str, matching)}
    if label and (lost := [v for v in wanted if v not in found and str(v) not in found]):
        offer = suggestion(str(lost[0]), map(str, present))[:200]
        _log.warning("%s: no example has the %s %r. %s", label, key, lost[0], offer)
    return np.fromiter((value in matching for value in values), bool, len(values))


def _seconds(table: Table, label: str) -> NDArray[np.float64]:
    """Of each example's longest audio."""
    audio = [f.lengths / rate for f in table.features.values() if (rate := f.column.sample_rate)]
    if not audio:
        raise ConfigError(f"{label} has no audio for a Subset's seconds or hours. Use examples.")
    return reduce(np.maximum, audio)


def _random_part(subset: Subset, rows: Rows, seconds: NDArray[Any], label: str) -> Rows:
    order = rows[np.argsort(derive_keys(subset.seed, _ORDER, rows), kind="stable")]
    part = order[: subset.examples]
    if subset.hours is not None:
        part = part[: np.cumsum(seconds[part]).searchsorted(subset.hours * 3600 + 1e-6, "right")]
    is_short = len(rows) < (subset.examples or math.inf)
    if len(part) == len(rows) > 0 and is_short:
        _log.warning("%s has less than %s asks for, so all of it is used.", label, subset)
    return np.sort(part)
