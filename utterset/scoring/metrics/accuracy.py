"""The share of hypotheses that are exactly right."""

from collections.abc import Mapping
from typing import Any

from utterset import registry
from utterset.scoring.metric import Counts, Metric, per_cent


@registry.register_metric("accuracy")
class AccuracyMetric(Metric):
    """Whole texts that equal a reference, without the white space around them."""

    title = "Accuracy"
    several_references = True
    takes_missing = True  # No output is wrong, even where the reference is empty.

    def count(self, reference: list[str], hypothesis: str | None) -> tuple[bool, int]:
        return hypothesis is not None and hypothesis.strip() in map(str.strip, reference), 1

    def value(self, totals: Counts) -> float:
        return per_cent(totals[0], totals[1])

    def details(self, totals: Counts) -> dict[str, Any]:
        return {"correct": int(totals[0])}

    def describe(self, details: Mapping[str, Any]) -> list[str]:
        return [f"{details['correct']:,} correct"]
