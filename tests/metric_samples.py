"""Metrics as a user would write them. None is registered, so that a test can do that."""

from dataclasses import dataclass

from scipy import stats

from utterset.scoring import Metric


class LengthRatio(Metric):
    def count(self, reference, hypothesis):
        return len(hypothesis), len(reference)

    def value(self, totals):
        return 100 * totals[0] / totals[1]


@dataclass(frozen=True)
class Within(Metric):
    margin: float = 0.5
    compares = "number"

    def count(self, reference, hypothesis):
        return abs(reference - hypothesis) <= self.margin, 1

    def value(self, totals):
        return 100 * totals[0] / totals[1]


class RankCorrelation(Metric):
    compares = "number"

    def corpus_value(self, references, hypotheses):
        if len(set(references)) < 2 or len(set(hypotheses)) < 2:
            return float("nan")
        return stats.spearmanr(references, hypotheses).statistic


class Overlap(Metric):
    compares = "labels"
    also = ("shared",)

    def count(self, reference, hypothesis):
        return len({*reference} & {*hypothesis}), len({*reference} | {*hypothesis})

    def value(self, totals):
        return 100 * totals[0] / totals[1]

    def details(self, totals):
        return {"shared": totals[0]}
