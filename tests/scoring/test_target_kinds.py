"""The metrics for numbers, several labels and tags, alone and as a problem's defaults."""

import json

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk
from sklearn.preprocessing import MultiLabelBinarizer

from utterset import ConfigError, DataError, Problem, features, registry
from utterset.scoring import Metric, score
from utterset.testing import check_metric

TOPICS = ["world news", "world", "news", "arts"]


@pytest.mark.parametrize("offset", [0, 1e9])
def test_numbers_agree_with_scipy_and_scikit_learn(offset):
    rng = np.random.default_rng(0)
    gold = rng.integers(6, size=60) + offset
    given = np.round(gold + rng.normal(size=60), 1)
    check_metric("pearson", gold, given, expected=100 * stats.pearsonr(gold, given).statistic)
    check_metric("spearman", gold, -given, expected=100 * stats.spearmanr(gold, -given).statistic)
    scores = check_metric("mse", gold, given, expected=sk.mean_squared_error(gold, given))
    assert scores["details"]["mse"]["rmse"] == pytest.approx(np.mean((gold - given) ** 2) ** 0.5)


@pytest.mark.parametrize("name", ["pearson", "spearman"])
def test_a_side_that_never_varies(name):
    scores = score([1, 2, 3], [0.1] * 3, name, resamples=0)
    assert scores[name] == 0 and "Every hypothesis is 0.1" in scores["notes"][0]
    with pytest.raises(DataError, match=r"Every reference is 2.0, .* ask for mse"):
        score([2, 2], [1, 3], name)
    groups = score([1, 1, 2, 3], [1, 2, 3, 4], name, by={"half": list("aabb")})["by_half"]
    assert groups["a"][name] is None and groups["b"][name] == pytest.approx(100)


def test_micro_f1_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    sides = [[rng.choice(TOPICS, rng.integers(4)).tolist() for _ in range(50)] for _ in range(2)]
    marks = map(MultiLabelBinarizer(classes=TOPICS).fit_transform, sides)
    precision, recall, f1, _ = sk.precision_recall_fscore_support(*marks, average="micro")
    scores = check_metric("micro_f1", *sides, expected=100 * f1)
    assert (scores["precision"], scores["recall"]) == pytest.approx((100 * precision, 100 * recall))


def test_tag_accuracy_counts_words_and_not_sentences():
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 9, size=30)
    sides = [[rng.choice(TOPICS, n).tolist() for n in lengths] for _ in range(2)]
    expected = 100 * sk.accuracy_score(*map(np.concatenate, sides))
    assert check_metric("tag_accuracy", *sides, expected=expected)["notes"] == []


def test_tags_that_are_lacking_or_too_many_are_wrong():
    gold = [["A", "B"], ["A"], ["B"]]
    scores = score(gold, [["A"], ["A", "B"], None], "tag_accuracy", worst=1)
    assert scores["tag_accuracy"] == 100 * 2 / 5
    assert scores["worst"][0]["alignment"] == [["A", "A"], ["B", None]]
    assert any(note.startswith("In 2 of the hypotheses") for note in scores["notes"])


def prepared(folder, feature, targets):
    @registry.register_problem
    class Kinds(Problem):
        def features(self):
            return {"inputs": features.Words(), "targets": feature}

        def read(self, corpus):
            for split in ("train", "dev"):
                for value in targets:
                    yield {"split": split, "inputs": ["in", "town"], "targets": value}

    problem = Kinds()
    problem.prepare(folder, workers=1)
    return problem


@pytest.mark.parametrize(
    ("feature", "targets", "given", "expected"),
    [
        (
            features.Number(),
            [0.1, "1.1", 2.1],
            [0.1, 2.1, 1.1],
            {"pearson": 50, "spearman": 50, "mse": 2 / 3},
        ),
        (
            features.Label(multiple=True),
            [["world news", "arts"], ["world", "news"], []],
            [["arts", "world", "news"], ["news", "world"], []],
            {"micro_f1": 200 * 3 / (4 + 5)},
        ),
        (
            features.Tags(),
            [["O", "big city"], ["O", "O"]],
            [["O", "big city"], ["O", "big city"]],
            {"tag_accuracy": 75},
        ),
    ],
    ids=["number", "labels", "tags"],
)
def test_a_problem_has_the_metrics_of_its_targets(feature, targets, given, expected, tmp_path, cli):
    scores = prepared(tmp_path, feature, targets).score(given)
    assert list(scores["details"]) == list(expected)
    assert {key: scores[key] for key in expected} == pytest.approx(expected, rel=1e-12)
    lines = "\n".join(json.dumps({"example_index": i, "text": h}) for i, h in enumerate(given))
    flags = ["--problem=kinds", f"--data_dir={tmp_path}", "--hypotheses=-", "--json"]
    assert cli("score", *flags, stdin=lines.encode()).json == [scores]


def test_several_labels_are_never_scored_as_text(tmp_path, own_registry):
    problem = prepared(tmp_path, features.Label(multiple=True), [["world news"], ["world", "news"]])
    with pytest.raises(ConfigError, match=r"lists of labels .* such as micro_f1"):
        problem.score(["world news"] * 2, metrics="accuracy")


class Equal(Metric):
    compares = "any"

    def count(self, reference, hypothesis):
        return reference == hypothesis, 1

    def value(self, totals):
        return 100 * totals[0] / totals[1]


class Span(features.Feature):
    shape = (2,)

    def encode(self, value):
        return [value["start"], value["end"]]

    def decode(self, array):
        return f"{array[0]}-{array[1]}"


@pytest.mark.parametrize(
    ("feature", "value", "reference"),
    [
        (features.Array("int32"), [4, 5], [4, 5]),
        (features.Array(), [0.5], [0.5]),
        (features.Label(multiple=True), ["b c", "a"], ["a", "b c"]),
        (features.Label(), "b c", "b c"),
        (Span(), {"start": 1, "end": 2.5}, "1.0-2.5"),
    ],
)
def test_a_reference_is_what_its_feature_decodes(feature, value, reference, tmp_path, own_registry):
    assert prepared(tmp_path, feature, [value]).score([reference], metrics=Equal())["equal"] == 100
