"""What every metric is: counts for each example, and a value from their totals.

Corpus totals, totals by language, the bootstrap and the paired test all just add up rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.float64]
"""Whole numbers, held as floats since NumPy multiplies those matrices much faster."""


@dataclass(frozen=True)
class Task:
    """What a metric is made from."""

    references: Sequence[str]
    """As they were written."""
    place: Callable[[int], str]
    """Where a reference is, for messages."""
    normalizer: str
    normalize: Callable[[str], str]
    fold_phones: bool | None
    count_silence: bool
    merge_repeats: bool
    tokenizer: str


class Metric:
    key: ClassVar[str]
    """The name of its value in the results."""
    title: ClassVar[str]
    also: ClassVar[tuple[str, ...]] = ()
    """Details that are scores in their own right."""
    options: ClassVar[tuple[str, ...]] = ("normalizer",)
    """The options of `score` that it reads from its task."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.references = [task.normalize(text) for text in task.references]

    def count(self, hypotheses: Sequence[str | None]) -> Counts:
        """A row for each example. None is a hypothesis that is missing."""
        raise NotImplementedError

    def value(self, totals: Counts) -> float:
        """In per cent."""
        raise NotImplementedError

    def details(self, totals: Counts) -> dict[str, Any]:
        return {}

    def describe(self, details: dict[str, Any]) -> list[str]:
        """The details, as lines for people."""
        return []

    def signature(self, totals: Counts) -> dict[str, Any]:
        """All that the value depends on, beside the texts."""
        return {"normalizer": self.task.normalizer}

    def normalized(self, hypotheses: Sequence[str | None]) -> list[str]:
        return [self.task.normalize(text or "") for text in hypotheses]


def per_cent(part: float, whole: float) -> float:
    return float(100 * part / max(whole, 1))
