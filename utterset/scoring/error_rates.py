"""Word, character and phone error rates: total edits over the references' total length."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, ClassVar

import numpy as np
from rapidfuzz.distance import Levenshtein

from utterset.errors import DataError
from utterset.scoring import unspaced
from utterset.scoring.metric import Counts, Metric, Task, per_cent
from utterset.sources.timit_phones import PHONES, SILENCE, fold

_EDITS = {"replace": "substitutions", "delete": "deletions", "insert": "insertions"}
_TIMIT_PHONES = frozenset().union(*PHONES.values())


class _ErrorRate(Metric):
    unit: ClassVar[str]

    def units(self, text: str) -> Sequence[str]:
        return text.split()

    def count(self, hypotheses: Sequence[str | None]) -> Counts:
        # rapidfuzz would compare words by their hashes, which can collide.
        numbers: dict[str, int] = {}

        def numbered(text: str) -> Sequence[Any]:
            units = self.units(text)
            if isinstance(units, str):
                return units
            return [numbers.setdefault(unit, len(numbers)) for unit in units]

        rows = []
        given = self.task.normalized(hypotheses)
        for reference, hypothesis in zip(self.references, given, strict=True):
            wanted = numbered(reference)
            edits = Levenshtein.editops(wanted, numbered(hypothesis)).as_list()
            kinds = Counter(edit[0] for edit in edits)
            rows.append([*(kinds[kind] for kind in _EDITS), len(wanted)])
        counts = np.array(rows, np.float64)
        if not counts[:, -1].any():
            raise DataError(
                f"The references hold no {self.unit}, so there is no {self.title}. "
                f"Check them, and the normalizer ({self.task.normalizer})."
            )
        return counts

    def value(self, totals: Counts) -> float:
        return per_cent(totals[:-1].sum(), totals[-1])

    def details(self, totals: Counts) -> dict[str, Any]:
        return dict(zip([*_EDITS.values(), "reference_length"], map(int, totals), strict=True))

    def describe(self, details: dict[str, Any]) -> list[str]:
        edits = ", ".join(f"{name} {details[name]:,}" for name in _EDITS.values())
        return [f"{edits}, in {details['reference_length']:,} {self.unit}"]

    def signature(self, totals: Counts) -> dict[str, Any]:
        return {self.unit: int(totals[-1]), **super().signature(totals)}


class WordErrorRate(_ErrorRate):
    key, title, unit = "wer", "WER", "words"

    def notes(self, hypotheses: Sequence[str]) -> Iterator[str]:
        if scripts := unspaced.unspaced(self.references, hypotheses):
            yield (
                f"The {unspaced.names(scripts)} text has no spaces between its words, so WER "
                "counts a whole clause as one word. Use the metric cer (--metric=cer)."
            )


class CharacterErrorRate(_ErrorRate):
    """Code points, with the spaces between words. As in jiwer, two spaces are two."""

    key, title, unit = "cer", "CER", "characters"

    def units(self, text: str) -> str:
        return text.strip()

    def notes(self, hypotheses: Sequence[str]) -> Iterator[str]:
        wanted, given = unspaced.spacing(self.references), unspaced.spacing(hypotheses)
        if scripts := [s for s, spaced in wanted.items() if given.get(s, spaced) != spaced]:
            yield (
                f"One side has spaces between its {unspaced.names(scripts)} words, and the other "
                "does not, so CER counts each space as an error. Take the spaces out of both, or "
                "use the metric chrf (--metric=chrf), which ignores them."
            )


class PhoneErrorRate(_ErrorRate):
    key, title, unit = "per", "PER", "phones"
    options = ("normalizer", "fold_phones", "count_silence", "merge_repeats")

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.folds = task.fold_phones
        if self.folds is None:
            # In another alphabet, `q` and `ao` are phones like any other.
            self.folds = all(_TIMIT_PHONES.issuperset(text.split()) for text in self.references)

    def units(self, text: str) -> list[str]:
        phones = fold(text.split(), 39) if self.folds else text.split()
        if self.task.merge_repeats:
            phones = [phone for phone, _ in groupby(phones)]
        return [phone for phone in phones if self.task.count_silence or phone != SILENCE]

    def signature(self, totals: Counts) -> dict[str, Any]:
        return super().signature(totals) | {
            "folding": 39 if self.folds else "none",
            "sil": "counted" if self.task.count_silence else "dropped",
            "repeats": "merged" if self.task.merge_repeats else "kept",
        }
