import itertools

import pytest
from metric_samples import LengthRatio, Overlap, RankCorrelation

from utterset.scoring import Metric
from utterset.testing import check_metric

TEXTS = ["we rowed out at dawn", "the boat left"], ["we rowed at dawn", "a boat left us"]
TREES = ["(S (NP (PRP We)) (VP (VBD rowed)))"] * 2, ["(S XX XX )S", "(S (NP XX )NP XX )S"]


@pytest.mark.parametrize("name", ["wer", "cer", "per", "bleu", "chrf", "accuracy", "evalb"])
def test_the_built_in_metrics_pass(name):
    assert check_metric(name, *(TREES if name == "evalb" else TEXTS))["examples"] == 2


def test_a_users_metrics_pass():
    assert check_metric(LengthRatio, ["ab", "cd"], ["a", "cd"], expected=75)["length_ratio"] == 75
    assert check_metric(RankCorrelation(), [1, 2, 3], [1, 3, 2], expected=0.5)["examples"] == 3


class Counting(LengthRatio):
    calls = itertools.count()

    def count(self, reference, hypothesis):
        return next(self.calls), 1


class Ordered(Metric):
    def corpus_value(self, references, hypotheses):
        return len(hypotheses[0])


class Popping(Overlap):
    def count(self, reference, hypothesis):
        hypothesis.clear()
        return 1, 1


class FirstLetter(LengthRatio):
    def count(self, reference, hypothesis):
        return reference[0] == hypothesis[0], 1


@pytest.mark.parametrize(
    ("metric", "sides", "expected", "words"),
    [
        (LengthRatio, TEXTS, 50, "and 50 was expected"),
        (Counting, TEXTS, None, "Keep no state"),
        (Ordered, TEXTS, None, "16.0, but 14.0 in reverse"),
        (Popping, ([["a"]], [["b"]]), None, "in place"),
        (FirstLetter, TEXTS, None, "with a missing hypothesis: .*IndexError"),
    ],
)
def test_what_scoring_once_would_not_show(metric, sides, expected, words):
    with pytest.raises(AssertionError, match=f"{metric.name} is not fit for scoring:\n.*{words}"):
        check_metric(metric, *sides, expected=expected)
