import json
import math
import random
import tracemalloc

import gin
import numpy as np
import pytest
import sacrebleu
from metric_samples import LengthRatio, Overlap, RankCorrelation, Within
from scipy import stats

from utterset import ConfigError, DataError, read_gin, registry
from utterset.scoring import Metric, score


class Same(Metric):
    def count(self, reference, hypothesis):
        return reference == hypothesis, 1

    def value(self, totals):
        return 100 * totals[0] / totals[1]


class SameAsAWhole(Metric):
    def corpus_value(self, references, hypotheses):
        return 100 * np.mean(np.equal(references, hypotheses))


@pytest.mark.parametrize("metric", [Same, SameAsAWhole])
def test_either_form_gets_all_that_a_built_in_metric_gets(metric):
    draw = random.Random(0)
    references, ours, theirs, languages = (draw.choices(["a", "b"], k=80) for _ in range(4))
    options = {"baseline": theirs, "languages": languages, "resamples": 100, "normalizer": "lower"}
    scores = score(references, [text.upper() for text in ours], ["accuracy", metric], **options)
    own, built_in = scores["details"][metric.name], scores["details"]["accuracy"]
    assert scores[metric.name] == pytest.approx(scores["accuracy"])
    assert own["interval"] == pytest.approx(built_in["interval"])
    for key in ("difference", "interval", "p_value"):
        assert own["baseline"][key] == pytest.approx(built_in["baseline"][key])
    for part in scores["by_language"].values():
        assert part[metric.name] == pytest.approx(part["accuracy"])
    assert own["signature"] == built_in["signature"].replace("accuracy", metric.name)


def test_a_rank_correlation_and_its_interval_are_scipys():
    rng = np.random.default_rng(0)
    gold = rng.integers(6, size=200).astype(np.float32)
    output = gold + rng.normal(scale=2, size=200)
    scores = score(gold, output[:, None], RankCorrelation())
    assert scores["rank_correlation"] == pytest.approx(stats.spearmanr(gold, output).statistic)
    theirs = stats.bootstrap(
        (gold, output),
        lambda a, b: stats.spearmanr(a, b).statistic,
        paired=True,
        method="percentile",
        n_resamples=1000,
        random_state=1,
    )
    interval = scores["details"]["rank_correlation"]["interval"]
    assert interval == pytest.approx(theirs.confidence_interval, abs=0.02)


def test_a_part_with_no_value_says_so():
    scores = score([1, 2, 3], [1, 3, 2], RankCorrelation, by={"set": [0, 0, 1]}, resamples=90)
    assert scores["by_set"]["1"]["rank_correlation"] is None
    assert "set 1: no value" in str(scores)
    assert "of the 90 resamples" in scores["notes"][0]
    assert json.loads(json.dumps(scores, allow_nan=False)) == scores


def test_lists_of_labels():
    references = [["jazz", "live music"], {"rock"}, [], ["pop"]]
    scores = score(references, [["jazz"], np.array(["rock", "pop"]), [], None], Overlap)
    assert (scores["overlap"], scores["shared"], scores["missing"]) == (40, 2, 1)


def test_any_values_are_passed_on_as_they_are():
    class Perplexity(Metric):
        compares = "any"

        def count(self, reference, hypothesis):
            return hypothesis["log_probability"], len(reference)

        def value(self, totals):
            return math.exp(-totals[0] / totals[1])

    output = [{"log_probability": -n * math.log(7)} for n in (2, 1)]
    assert score([["a", "b"], ["c"]], output, Perplexity)["perplexity"] == pytest.approx(7)


@pytest.mark.parametrize(("least", "signed"), [(3, "nrefs:3"), (1, "nrefs:var")])
def test_several_references_count_as_in_sacrebleu(least, signed):
    draw = random.Random(0)

    def sentence():
        return " ".join(draw.choices(["we", "row", "out", "now"], k=draw.randint(2, 9)))

    references = [[sentence() for _ in range(draw.randint(least, 3))] for _ in range(40)]
    output = [references[0][-1], *(sentence() for _ in range(39))]
    streams = [[[*several, None, None][i] for several in references] for i in range(3)]
    scores = score(references, output, ["bleu", "chrf", "accuracy"], resamples=0)
    assert scores["bleu"] == pytest.approx(sacrebleu.corpus_bleu(output, streams).score)
    assert scores["chrf"] == pytest.approx(sacrebleu.corpus_chrf(output, streams).score)
    assert scores["details"]["accuracy"]["correct"] == sum(
        map(list.__contains__, references, output)
    )
    assert signed in scores["signature"] and signed in scores["details"]["chrf"]["signature"]


def test_a_name_finds_the_metric_with_its_gin_bindings(own_registry):
    registry.register_metric("Near")(type("Close", (Within,), {}))
    assert score([1, 5], [2, 5], "Near")["Near"] == 50
    read_gin(params=["Close.margin = 1"])
    scores = score([1, 5], [2, 5], "Near")
    assert scores["Near"] == 100 and "|margin:1|" in scores["signature"]
    assert score([1, 5], [2, 5], registry.metric("Near")(margin=0))["Near"] == 50


def test_an_option_comes_before_gin_and_reaches_an_object():
    texts = ["we rowed out at dawn"]
    gin.parse_config("BleuMetric.tokenizer = 'char'")
    assert "tok:char" in score(texts, texts, "BLEU", resamples=0)["signature"]
    for metric in ("bleu", registry.metric("bleu")()):
        assert "tok:intl" in score(texts, texts, metric, tokenizer="intl")["signature"]


def test_two_settings_of_a_metric_need_keys_of_their_own():
    class Keyed(Within):
        key = property(lambda self: f"within_{self.margin}")

    scores = score([1, 5], [2, 5], [Keyed(0), Keyed(1), Keyed(1)])
    assert (scores["within_0"], scores["within_1"]) == (50, 100)
    with pytest.raises(ConfigError, match="under 'within', and so does the metric within"):
        score([1], [2], [Within(0), Within(1)])


@pytest.mark.parametrize(
    ("members", "words"),
    [
        (
            {"count": lambda s, r, h: "many"},
            "count gave 'many' for references[0]. Expected a tuple",
        ),
        ({"count": lambda s, r, h: None}, "count gave None for references[0]"),
        ({"count": lambda s, r, h: ()}, "count gave () for references[0]"),
        ({"count": lambda s, r, h: (r, 1)}, "count gave ('a', 1) for references[0]"),
        ({"count": lambda s, r, h: [1] * (len(r) + 1)}, "references[1]. Expected 2 numbers"),
        ({"count": lambda s, r, h: (1, 1 if h else math.nan)}, "(1, nan) for references[1]"),
        ({"count": lambda s, r, h: (ord(h[0]), 1)}, "references[1], with IndexError"),
        ({"value": lambda s, totals: totals}, "value gave array("),
        ({"value": lambda s, totals: totals[2]}, "value failed, with IndexError"),
        ({"value": lambda s, totals: totals[0] / 0}, "value([1.0, 3.0]) divides by zero"),
        ({"value": Metric.value}, "must define count and value"),
        ({"corpus_value": lambda s, r, h: 1}, "or else corpus_value alone"),
        ({"compares": "texts"}, "Expected one of text, tree"),
        ({"key": "notes"}, "and so does score itself"),
        ({"also": ("recall",)}, "Expected the key 'recall'"),
        ({"details": lambda s, totals: {"a": {1}}}, "Expected a dict of JSON values"),
        ({"details": lambda s, totals: {"interval": 1}}, "no key interval"),
        ({"describe": lambda s, details: "a line"}, "Expected a list of strings"),
        ({"notes": lambda s, r, h: (text[0] for text in h)}, "notes failed, with IndexError"),
        ({"signature": lambda s, totals: "v1"}, "signature gave 'v1'"),
        ({"for_references": lambda s, references: None}, "Expected a Metric"),
        ({"align": lambda s, r, h: [r]}, "align gave ['bb'] for references[1]"),
        ({"__init__": lambda s, order: None}, "cannot be made"),
    ],
)
def test_a_mistake_names_the_metric_the_example_and_what_was_expected(members, words):
    with pytest.raises((ConfigError, DataError), match="The metric faulty") as caught:
        score(["a", "bb"], ["a", ""], type("Faulty", (LengthRatio,), members), worst=1)
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("references", "hypotheses", "metric", "words"),
    [
        ([["a", "b"]], ["a"], "wer", "list of 2 references.*take several: accuracy, bleu, chrf"),
        ([[]], ["a"], "bleu", r"references\[0\] is \[\]"),
        ([1.5], ["a"], "wer", r"references\[0\] is 1.5. Decode it"),
        ([1, 2], [1, "two"], Within, r"hypotheses\[1\] is 'two'. Give a finite number"),
        ([1, 2], [1, math.nan], Within, r"hypotheses\[1\] is nan"),
        ([1, 2], [1, None], Within, r"needs output for every example.*references\[1\]"),
        ([["a"]], ["a"], Overlap, "list of the labels' names"),
        ([["a"]], [[0, 1]], Overlap, "list of the labels' names"),
    ],
)
def test_values_of_another_kind_are_refused(references, hypotheses, metric, words):
    with pytest.raises(DataError, match=words):
        score(references, hypotheses, metric)


def test_scoring_holds_under_two_kilobytes_a_sentence():
    draw = random.Random(0)
    words = [f"word{number}" for number in range(500)]
    references, output = ([" ".join(draw.choices(words, k=15)) for _ in range(300)] for _ in "ab")
    score(references[:1], output[:1], "chrf", resamples=0)  # Imports are no part of it.
    tracemalloc.start()
    try:
        score(references, output, ["chrf", "wer"], resamples=5)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak / len(references) < 2000
