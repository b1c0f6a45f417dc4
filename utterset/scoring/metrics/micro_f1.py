"""F1 for examples that have any number of labels."""

from collections.abc import Mapping
from typing import Any

from utterset import registry
from utterset.scoring.metric import Counts, Metric, per_cent


@registry.register_metric("micro_f1")
class MicroF1Metric(Metric):
    """F1 over all the labels of all examples. Their order, and any repeats, do not count."""

    title = "Micro F1"
    compares = "labels"
    also = ("precision", "recall")

    def count(self, reference: list[str], hypothesis: list[str]) -> tuple[int, int, int]:
        wanted, given = set(reference), set(hypothesis)
        return len(wanted & given), len(wanted), len(given)

    def value(self, totals: Counts) -> float:
        matched, wanted, given = totals
        return float(200 * matched / (wanted + given))

    def details(self, totals: Counts) -> dict[str, Any]:
        matched, wanted, given = map(int, totals)
        return {
            "precision": per_cent(matched, given),
            "recall": per_cent(matched, wanted),
            "matched": matched,
            "reference_labels": wanted,
            "hypothesis_labels": given,
        }

    def describe(self, details: Mapping[str, Any]) -> list[str]:
        return [
            f"precision {details['precision']:.2f}, recall {details['recall']:.2f}, "
            f"{details['matched']:,} of {details['reference_labels']:,} labels found"
        ]
