"""What every metric is: counts for each example, and a value from their totals.

Corpus totals, totals by language, the bootstrap and the paired test all just add up rows.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from utterset.encoders.casing import has_dotless_i
from utterset.scoring.normalizers import Normalize

Counts = NDArray[np.float64]
"""Whole numbers, held as floats since NumPy multiplies those matrices much faster."""


@dataclass(frozen=True)
class Task:
    """What a metric is made from."""

    references: Sequence[str]
    """As they were written."""
    place: Callable[[int], str]
    """Where a reference is, for messages."""
    languages: Sequence[str | None]
    """One for each reference."""
    normalizer: str
    normalize: Normalize
    fold_phones: bool | None
    count_silence: bool
    merge_repeats: bool
    tokenizer: str

    def normalized(self, texts: Sequence[str | None]) -> list[str]:
        """The references, or their hypotheses. A missing one is empty."""
        pairs = zip(texts, self.languages, strict=True)
        return [self.normalize(text or "", lang) for text, lang in pairs]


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
        self.references = task.normalized(task.references)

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
        name = self.task.normalizer
        dotless = ",".join(sorted({str(x) for x in self.task.languages if has_dotless_i(x)}))
        return {"normalizer": name, "lang": dotless if dotless and name != "none" else None}

    def notes(self, hypotheses: Sequence[str]) -> Iterator[str]:
        """Why its value would mislead on these hypotheses, which are normalized."""
        yield from ()


def per_cent(part: float, whole: float) -> float:
    return float(100 * part / max(whole, 1))
