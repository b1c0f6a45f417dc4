"""One system's output under one metric, from which any choice of examples can be scored."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from utterset.errors import DataError
from utterset.scoring.guard import Guarded
from utterset.scoring.metric import Counts

Rows = slice | list[int]
ALL = slice(None)


class Sums:
    """For a metric with `count` and `value`. Everything is a sum of rows."""

    def __init__(self, metric: Guarded, hypotheses: list[Any]) -> None:
        self.metric, self.hypotheses = metric, hypotheses
        self.counts = metric.counts(hypotheses)
        self.totals: Counts = self.counts.sum(0)

    def value(self, rows: Rows) -> float:
        return self.metric.value(self.counts[rows].sum(0))

    def details(self, rows: Rows) -> dict[str, Any]:
        return self.metric.details(self.counts[rows].sum(0))

    def resampled(self, times: NDArray[np.int64]) -> float:
        """The value with each example taken so many times."""
        return self.metric.value(times.astype(np.float64) @ self.counts)

    def swapped_difference(self, other: Self, swaps: NDArray[np.int64]) -> float:
        """Its value less the other's, once they have traded the hypotheses where `swaps` is 1."""
        chosen = swaps.astype(np.float64)
        gained = chosen @ other.counts - chosen @ self.counts
        return self.metric.value(self.totals + gained) - self.metric.value(other.totals - gained)


class Whole:
    """For a metric with `corpus_value`, which is run again on each choice of examples."""

    def __init__(self, metric: Guarded, hypotheses: list[Any]) -> None:
        self.metric, self.hypotheses = metric, hypotheses
        self.totals: Counts = np.zeros(0)
        self._wanted, self._given = _objects(metric.references), _objects(hypotheses)

    def value(self, rows: Rows) -> float:
        return self._value(self._wanted[rows], self._given[rows])

    def details(self, rows: Rows) -> dict[str, Any]:
        return {}

    def resampled(self, times: NDArray[np.int64]) -> float:
        return self._value(self._wanted.repeat(times), self._given.repeat(times))

    def swapped_difference(self, other: Self, swaps: NDArray[np.int64]) -> float:
        ours = np.where(swaps, other._given, self._given)
        theirs = np.where(swaps, self._given, other._given)
        return self._value(self._wanted, ours) - self._value(self._wanted, theirs)

    def _value(self, wanted: NDArray[Any], given: NDArray[Any]) -> float:
        return self.metric.corpus_value(wanted.tolist(), given.tolist())


Tally = Sums | Whole


def tally(metric: Guarded, hypotheses: list[Any]) -> Tally:
    return Sums(metric, hypotheses) if metric.is_sum else Whole(metric, hypotheses)


def whole_value(counted: Tally, system: str) -> float:
    """A part of the corpus may have no value, but the whole must have one."""
    if math.isnan(value := counted.value(ALL)):
        metric = counted.metric
        hook = f"value({counted.totals.tolist()})" if metric.is_sum else "corpus_value"
        raise DataError(
            f"The metric {metric.metric.name} has no value for the {system}: {hook} divides by "
            "zero, or gives NaN or infinity. Expected a finite number."
        )
    return value


def summary(tallies: Sequence[Tally], rows: Rows) -> dict[str, Any]:
    """Each metric's value on some examples, which is None where it has none, and its details."""
    values: dict[str, Any] = {}
    details = {}
    for counted in tallies:
        key, value = counted.metric.key, counted.value(rows)
        values[key], details[key] = None if math.isnan(value) else value, counted.details(rows)
        if counted.metric.is_sum:
            values |= {name: details[key][name] for name in counted.metric.metric.also}
    size = len(rows) if isinstance(rows, list) else len(tallies[0].hypotheses[rows])
    return values | {"examples": size, "details": details}


def _objects(values: list[Any]) -> NDArray[Any]:
    """One element for each, even where they are lists of one length."""
    return np.fromiter(values, object, len(values))
