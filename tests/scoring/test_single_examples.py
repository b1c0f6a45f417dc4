import json
import random

import jiwer
import pytest
from metric_samples import LengthRatio, RankCorrelation, Within

from utterset import ConfigError
from utterset.scoring import score

KINDS = ("substitutions", "deletions", "insertions")


@pytest.mark.parametrize(
    ("metric", "process", "gap"),
    [("wer", jiwer.process_words, " "), ("cer", jiwer.process_characters, "")],
)
def test_errors_are_jiwers_and_the_worst_have_most(metric, process, gap):
    draw = random.Random(0)
    references, output = (
        [" ".join(draw.choices(["a", "bb", "c"], k=draw.randint(1, 9))) for _ in range(60)]
        for _ in "ab"
    )
    output[:5] = references[:5]
    scores = score(references, output, metric, per_example=True, worst=60, resamples=0)
    edits = [
        [getattr(process(*pair), k) for k in KINDS] for pair in zip(references, output, strict=True)
    ]
    assert [[e["details"][metric][k] for k in KINDS] for e in scores["per_example"]] == edits
    wrong = sorted((row for row in range(60) if any(edits[row])), key=lambda row: -sum(edits[row]))
    assert [example["example_index"] for example in scores["worst"]] == wrong
    assert sum(example["cost"] for example in scores["worst"]) == pytest.approx(scores[metric])
    for example in scores["worst"]:
        row, (wanted, given) = example["example_index"], zip(*example["alignment"], strict=True)
        assert gap.join(filter(None, wanted)) == references[row]
        assert gap.join(filter(None, given)) == output[row]
        changed = sum(a != b and None not in (a, b) for a, b in example["alignment"])
        assert [changed, given.count(None), wanted.count(None)] == edits[row]
    assert json.loads(json.dumps(scores)) == scores


def test_an_alignment_is_printed_in_columns():
    scores = score(["ok", "so we rowed 猫 out"], ["ok", "we rode 猫 out now"], "wer", worst=5)
    assert str(scores).split("Worst examples by WER:\n")[1].splitlines()[1:5] == [
        "    ref: so we rowed 猫 out ***",
        "    hyp: ** we rode  猫 out now",
        "         D     S            I",
    ]


def test_a_long_alignment_is_wrapped():
    lines = str(score(["word " * 50], ["ward " * 50], "wer", worst=1)).splitlines()
    upper = [line for line in lines if line.startswith("    ref:")]
    assert [line.count("word") for line in upper] == [17, 17, 16]


def test_where_more_is_better_the_worst_are_still_the_worst():
    references = [["we rowed out", "we sailed"], ["the boat left us"], ["good morning"]]
    scores = score(references, ["we sailed", "the boat left", None], "chrf", worst=3)
    assert [example["example_index"] for example in scores["worst"]] == [2, 1]
    assert "ref: good morning\n" in str(scores)


def test_an_example_may_have_no_value():
    scores = score(["", "ab"], ["a", "a"], LengthRatio, per_example=True, resamples=0)
    assert [example["length_ratio"] for example in scores["per_example"]] == [None, 50]


def test_a_metric_that_is_no_sum_has_no_worst_example():
    with pytest.raises(ConfigError, match="rank_correlation has a value only for a corpus"):
        score([1, 2], [1, 3], RankCorrelation, worst=1, resamples=0)
    scores = score([1, 2], [1, 3], [RankCorrelation, Within], worst=1, resamples=0)
    assert (scores["worst"][0]["reference"], scores["worst"][0]["hypothesis"]) == (2, 3)
