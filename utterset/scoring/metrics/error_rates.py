"""Word, character and phone error rates: total edits over the references' total length."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, zip_longest
from typing import Any, ClassVar

from rapidfuzz.distance import Levenshtein

from utterset import registry
from utterset.errors import DataError
from utterset.scoring import unspaced
from utterset.scoring.metric import Alignment, Counts, Metric, per_cent
from utterset.sources.timit_phones import PHONES, SILENCE, fold

_EDITS = {"replace": "substitutions", "delete": "deletions", "insert": "insertions"}
_TIMIT_PHONES = frozenset().union(*PHONES.values())


class _ErrorRate(Metric):
    unit: ClassVar[str]

    def units(self, text: str) -> Sequence[str]:
        return text.split()

    def for_references(self, references: Sequence[str]) -> Metric:
        if not any(map(self.units, references)):
            raise DataError(
                f"The references hold no {self.unit}, so there is no {self.title}. "
                "Check them, and the normalizer."
            )
        return self

    def count(self, reference: str, hypothesis: str) -> list[int]:
        wanted = self.units(reference)
        edits = [edit[0] for edit in _edits(wanted, self.units(hypothesis)).as_list()]
        return [*map(edits.count, _EDITS), len(wanted)]

    def align(self, reference: str, hypothesis: str) -> Alignment:
        wanted, given = self.units(reference), self.units(hypothesis)
        return [
            pair
            for _, start, end, given_start, given_end in _edits(wanted, given).as_opcodes()
            for pair in zip_longest(wanted[start:end], given[given_start:given_end])
        ]

    def value(self, totals: Counts) -> float:
        return per_cent(totals[:-1].sum(), totals[-1])

    def details(self, totals: Counts) -> dict[str, Any]:
        return dict(zip([*_EDITS.values(), "reference_length"], map(int, totals), strict=True))

    def describe(self, details: Mapping[str, Any]) -> list[str]:
        edits = ", ".join(f"{name} {details[name]:,}" for name in _EDITS.values())
        return [f"{edits}, in {details['reference_length']:,} {self.unit}"]

    def signature(self, totals: Counts) -> dict[str, Any]:
        return {self.unit: int(totals[-1]), "normalizer": None}


def _edits(wanted: Sequence[str], given: Sequence[str]) -> Any:
    if isinstance(wanted, str):
        return Levenshtein.editops(wanted, given)
    # rapidfuzz would compare words by their hashes, which can collide.
    numbers = {unit: number for number, unit in enumerate([*wanted, *given])}
    return Levenshtein.editops([numbers[u] for u in wanted], [numbers[u] for u in given])


@registry.register_metric("wer")
class WerMetric(_ErrorRate):
    """Word error rate: edits over the references' words."""

    title, unit = "WER", "words"

    def notes(self, references: Sequence[str], hypotheses: Sequence[str]) -> Iterator[str]:
        if scripts := unspaced.unspaced(references, hypotheses):
            yield (
                f"The {unspaced.names(scripts)} text has no spaces between its words, so WER "
                "counts a whole clause as one word. Use the metric cer (--metric=cer)."
            )


@registry.register_metric("cer")
class CerMetric(_ErrorRate):
    """Character error rate, over code points with the spaces. As in jiwer, two spaces are two."""

    title, unit = "CER", "characters"

    def units(self, text: str) -> str:
        return text.strip()

    def notes(self, references: Sequence[str], hypotheses: Sequence[str]) -> Iterator[str]:
        wanted, given = unspaced.spacing(references), unspaced.spacing(hypotheses)
        if scripts := [s for s, spaced in wanted.items() if given.get(s, spaced) != spaced]:
            yield (
                f"One side has spaces between its {unspaced.names(scripts)} words, and the other "
                "does not, so CER counts each space as an error. Take the spaces out of both, or "
                "use the metric chrf (--metric=chrf), which ignores them."
            )


@registry.register_metric("per")
@dataclass(frozen=True)
class PerMetric(_ErrorRate):
    """Phone error rate, which folds TIMIT's phones to 39."""

    fold_phones: bool | None = None
    count_silence: bool = True
    merge_repeats: bool = False

    title, unit = "PER", "phones"

    def for_references(self, references: Sequence[str]) -> Metric:
        if self.fold_phones is not None:
            return super().for_references(references)
        # In another alphabet, `q` and `ao` are phones like any other.
        are_timits = all(_TIMIT_PHONES.issuperset(text.split()) for text in references)
        return replace(self, fold_phones=are_timits).for_references(references)

    def units(self, text: str) -> list[str]:
        phones = fold(text.split(), 39) if self.fold_phones else text.split()
        if self.merge_repeats:
            phones = [phone for phone, _ in groupby(phones)]
        return [phone for phone in phones if self.count_silence or phone != SILENCE]

    def signature(self, totals: Counts) -> dict[str, Any]:
        return super().signature(totals) | {
            "folding": 39 if self.fold_phones else "none",
            "sil": "counted" if self.count_silence else "dropped",
            "repeats": "merged" if self.merge_repeats else "kept",
        }
