"""Metrics for targets that are numbers."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from utterset import registry
from utterset.errors import DataError
from utterset.scoring.metric import Counts, Metric


@registry.register_metric("mse")
class MseMetric(Metric):
    """The mean squared error, in the square of the targets' unit."""

    title = "MSE"
    compares = "number"

    def count(self, reference: float, hypothesis: float) -> tuple[float, int]:
        error = hypothesis - reference
        return error * error, 1

    def value(self, totals: Counts) -> float:
        return float(totals[0] / totals[1])

    def details(self, totals: Counts) -> dict[str, Any]:
        return {"rmse": math.sqrt(self.value(totals))}

    def describe(self, details: Mapping[str, Any]) -> list[str]:
        # The report's two decimals show nothing of a small error.
        return [f"root {details['rmse']:.4g}"]


class _Correlation(Metric):
    compares = "number"

    def positions(self, values: list[float]) -> NDArray[np.float64]:
        return np.array(values)

    def for_references(self, references: Sequence[float]) -> Metric:
        if _are_equal(references):
            raise DataError(
                f"Every reference is {references[0]}, so nothing can correlate with them. "
                "Score more examples, or ask for mse."
            )
        return self

    def corpus_value(self, references: list[float], hypotheses: list[float]) -> float:
        if _are_equal(references):
            return math.nan
        # A model may give one number for all early in training, which must not end the run.
        if _are_equal(hypotheses):
            return 0.0
        matrix = np.corrcoef(self.positions(references), self.positions(hypotheses))
        return float(100 * matrix[0, 1])

    def notes(self, references: Sequence[float], hypotheses: Sequence[float]) -> Iterator[str]:
        if _are_equal(hypotheses):
            yield f"Every hypothesis is {hypotheses[0]}, so {self.title} is given as 0."


@registry.register_metric("pearson")
class PearsonMetric(_Correlation):
    """Pearson's correlation, from -100 to 100."""

    title = "Pearson"


@registry.register_metric("spearman")
class SpearmanMetric(_Correlation):
    """Spearman's rank correlation, from -100 to 100. Equal values share their mean rank."""

    title = "Spearman"

    def positions(self, values: list[float]) -> NDArray[np.float64]:
        _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
        return np.asarray((counts.cumsum() - (counts - 1) / 2)[places])


def _are_equal(values: Sequence[float]) -> bool:
    return all(value == values[0] for value in values)
