from utterset import registry
from utterset.scoring import Metric


@registry.register_metric
class SentenceAccuracy(Metric):
    """The share of sentences in which every tag is right."""

    title = "Sentence accuracy"
    compares = "labels"

    def count(self, reference, hypothesis):
        return hypothesis == reference, 1

    def value(self, totals):
        return 100 * totals[0] / totals[1]
