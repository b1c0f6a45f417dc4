"""chrF, from sacrebleu."""

from typing import Any

from utterset import registry
from utterset.scoring.metric import Counts
from utterset.scoring.metrics.sacrebleu_base import SacrebleuMetric


@registry.register_metric("chrf")
class ChrfMetric(SacrebleuMetric):
    """The F-score of character n-grams, as sacrebleu computes it."""

    title = "chrF"

    def _new_peer(self) -> Any:
        from sacrebleu.metrics import CHRF

        return CHRF()

    # sacrebleu has no public call for a sentence's chrF counts. Its paired tests use these two.
    def count(self, reference: list[str], hypothesis: str) -> list[int]:
        (row,) = self._peer._extract_corpus_statistics([hypothesis], [[one] for one in reference])
        return list(row)

    def value(self, totals: Counts) -> float:
        return float(self._peer._compute_score_from_stats(list(map(int, totals))).score)
