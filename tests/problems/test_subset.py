import json

import numpy as np
import pytest
from batch_samples import assert_same
from hooked_problems import prepared
from hypothesis import given
from hypothesis import strategies as st

from utterset import Batching, ConfigError, MismatchError, Problem, Subset, read_gin, registry
from utterset.features import Audio, Label, Text

NAMES = ["train-a", "train-b", "train-a", "test-a", "test-b"]
FACTS = [
    {"id": f"n{i}", "split": NAMES[i % 5], "speaker": i % 7, "seconds": 1 + i % 9}
    for i in range(60)
]


class Clips(Problem):
    def features(self):
        return {"inputs": Audio(10), "targets": Label()}

    def read(self, corpus):
        for i, facts in enumerate(FACTS):
            audio = np.full(10 * facts["seconds"], i / 128, np.float32)
            yield facts | {"inputs": audio, "targets": "ab"[i % 2]}


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    Clips().prepare(folder)
    return folder


def heard(batches):
    """Each clip's samples say which example it is."""
    rows = ((b["inputs"][b["example_index"] >= 0, 0] * 128).tolist() for b in batches)
    return sorted(int(number) for row in rows for number in row)


def chosen(data_dir, split="train", **options):
    examples = Clips(subset=Subset(**options)).examples(split, data_dir)
    return [int(examples.id(i)[1:]) for i in range(len(examples))]


@given(st.sets(st.integers(0, 6), min_size=2), st.integers(1, 4), st.integers(7, 9), st.booleans())
def test_batches_streams_and_examples_hold_just_what_matches(data_dir, who, least, most, spelt):
    options = {"where": {"speaker": list(map(str, who)) if spelt else who}}
    options |= {"min_seconds": least, "max_seconds": most}
    wanted = [
        i
        for i, facts in enumerate(FACTS)
        if i % 5 < 3 and facts["speaker"] in who and least <= facts["seconds"] <= most
    ]
    problem, numbers = Clips(subset=Subset(**options)), chosen(data_dir, **options)
    ranks = [Batching(max_seconds=30, epochs=1, rank=rank, world_size=2) for rank in range(2)]
    batches = [b for each in ranks for b in problem.batch_plan("train", data_dir, each)]
    streamed = (b for each in ranks for b in problem.stream("train", None, each, shuffle_n=5))
    assert heard(batches) == heard(streamed) == sorted(numbers) == wanted
    for batch in batches:
        real = batch["example_index"] >= 0
        assert [numbers[i] / 128 for i in batch["example_index"][real]] == batch["inputs"][
            real, 0
        ].tolist()


def test_test_splits_stay_whole_unless_they_are_named(data_dir):
    where = {"speaker": 3}
    assert len(chosen(data_dir, "test", where=where)) == 24
    assert chosen(data_dir, "test", where=where, splits=["test"]) == [3, 38, 24, 59]
    assert chosen(data_dir, "test", where=where, splits="test-a") == [3, 38, *range(4, 60, 5)]
    assert chosen(data_dir, where={"split": "train-b"}) == list(range(1, 60, 5))
    problem = Clips(subset=Subset(where, splits=["test"]))
    scores = problem.score(["b", "a", "a", "a"], "test", data_dir, by="split")
    assert {name: s["accuracy"] for name, s in scores["by_split"].items()} == {
        "test-a": 100,
        "test-b": 50,
    }
    assert "a subset of the split" in json.dumps(dict(scores))


def test_a_smaller_random_part_lies_within_a_larger_one(data_dir, caplog):
    few, more = (chosen(data_dir, examples=n) for n in (5, 20))
    assert (len(few), len(more)) == (5, 20) and set(few) < set(more)
    assert few != chosen(data_dir, examples=5, seed=1) and few != chosen(data_dir)[:5]
    minute = chosen(data_dir, hours=1 / 60)
    assert 60 - 9 < sum(FACTS[i]["seconds"] for i in minute) <= 60
    assert set(minute) < set(chosen(data_dir, hours=1 / 30)) and not caplog.records
    assert len(chosen(data_dir, hours=1)) == 36 and "has less than" in caplog.text


def test_gin_gives_it_and_a_resumed_run_refuses_another(data_dir, own_registry):
    registry.register_problem(Clips)
    plan = Clips(subset=Subset(examples=9)).batch_plan("train", data_dir, Batching(2, epochs=1))
    with pytest.raises(MismatchError, match=r"subset\.seed"):
        other = Clips(subset=Subset(examples=9, seed=1))
        other.batch_plan("train", data_dir, Batching(2), resume_from=plan.state(1))
    read_gin(params=["Problem.subset = @Subset()", "Subset.examples = 9"])
    assert_same(Clips().batch_plan("train", data_dir, Batching(2, epochs=1)), plan)
    assert "Subset.examples = 9" in plan.gin_config()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": {"speakr": 1}}, "no metadata 'speakr'"),
        ({"where": {"speaker": 9}}, "leaves no example"),
        ({"where": ["speaker"]}, "Subset.where"),
        ({"examples": 1.5}, "whole number"),
        ({"hours": -1}, "Subset.hours"),
        ({"splits": ["trian"]}, "Did you mean train"),
    ],
)
def test_a_subset_that_cannot_work_is_refused(data_dir, options, message):
    with pytest.raises(ConfigError, match=message):
        chosen(data_dir, **options)


def test_what_cannot_follow_a_subset_says_so(data_dir, tmp_path, caplog):
    assert chosen(data_dir, where={"speaker": [1, 11]}) and "the speaker 11" in caplog.text
    with pytest.raises(ConfigError, match="whole split"):
        Clips(subset=Subset(hours=1)).stream("train", data_dir=data_dir)
    with pytest.raises(ConfigError, match="Set subset to None"):
        Clips(subset=Subset(hours=1)).export(tmp_path / "out", data_dir)
    text = prepared(tmp_path, lambda: {"inputs": Text()}, [{"inputs": "a"}], subset=Subset(hours=1))
    with pytest.raises(ConfigError, match="no audio"):
        text.examples("train")


def test_examples_that_name_no_language_have_their_problems(tmp_path):
    examples = [{"targets": "a"}, {"targets": "b", "lang": "fr"}, {"targets": "c", "lang": "de"}]
    settings = {"lang": "de", "subset": Subset(where={"lang": "de"})}
    problem = prepared(tmp_path, lambda: {"targets": Text()}, examples, **settings)
    assert [example["targets"][0] - 2 for example in problem.examples("train")] == list(b"ac")


def test_a_released_subclass_keeps_its_own_subset(data_dir):
    class Mine(Clips):
        name = "clips"

        def __init__(self, subset="small"):
            super().__init__()
            self.subset = subset

    problem = Mine()
    assert len(problem.examples("train", data_dir)) == 36 and problem.subset == "small"
