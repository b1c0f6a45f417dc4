import numpy as np
import pytest
from batch_samples import assert_same
from hooked_problems import prepared, problem_of, rows_of

from utterset import Batching, ConfigError, DataError, Mixture, NotFoundError, Problem, registry
from utterset.features import Text

NAMES = ["train-a", "test-clean", "train-b", "test_other", "dev", "eval92"]
EXAMPLES = [
    {"id": f"n{i}", "split": NAMES[i % 6], "inputs": f"in {i}", "targets": f"out {i}"}
    | ({"speaker": "zyxwv"[i % 5] if i % 6 != 4 else "a"} if i != 6 else {})
    for i in range(24)
]


def pair():
    return {"inputs": Text(), "targets": Text()}


class Named(Problem):
    split_roles = {"eval92": "test"}  # noqa: RUF012

    def read(self, corpus):
        return EXAMPLES

    def features(self):
        return pair()


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("named")
    summary = Named().prepare(folder)
    assert summary["splits"]["test"]["splits"] == {"test-clean": 4, "test_other": 4, "eval92": 4}
    return folder


def ids(examples):
    return [int(examples.id(i)[1:]) for i in range(len(examples))]


def test_a_role_is_its_splits_end_to_end(data_dir):
    problem = Named()
    assert ids(problem.examples("test_other", data_dir)) == [3, 9, 15, 21]
    assert ids(problem.examples("test")) == [1, 7, 13, 19, 3, 9, 15, 21, 5, 11, 17, 23]
    assert ids(problem.examples("train")) == [0, 6, 12, 18, 2, 8, 14, 20]
    assert problem.splits()["eval92"] == "test" and len(problem.splits()) == 8
    for name in ("eval92", "test-clean"):
        batching = Batching(batch_size=3)
        assert_same(problem.stream(name, None, batching), problem.batch_plan(name, None, batching))
    assert problem.prepare(data_dir)["unchanged"]
    with pytest.raises(NotFoundError, match=r"no test-claen split.*test-clean"):
        problem.examples("test-claen")


def test_a_name_with_no_role_is_refused(tmp_path):
    with pytest.raises(DataError, match=r"example 6: its split is 'eval92'.*split_roles"):
        prepared(tmp_path, pair, EXAMPLES)


def test_scores_by_split_and_by_speaker(data_dir):
    said = {e["id"]: e["targets"] if e["split"] == "test-clean" else "out x" for e in EXAMPLES}
    problem = Named()
    test = {f"n{i}": said[f"n{i}"] for i in ids(problem.examples("test", data_dir))}
    by_split = problem.score(test, "test", metrics=["wer"], by="split")["by_split"]
    assert {name: totals["wer"] for name, totals in by_split.items()} == {
        "test-clean": 0,
        "test_other": 50,
        "eval92": 50,
    }
    one = problem.score(["out x"] * 4, "eval92", metrics=["wer"], by="speaker")
    assert sorted(one["by_speaker"]) == ["w", "x", "y", "z"]


@pytest.mark.parametrize("settings", [{}, {"packed_length": 20}])
def test_metadata_comes_as_ids_with_trainings_first(data_dir, settings):
    problem = Named(batch_metadata=["speaker"], **settings)
    values = problem.metadata_values("speaker", data_dir)
    assert values == ["v", "w", "x", "z", "a", "y"]
    for split in ("train", "dev", "test"):
        examples, found = problem.examples(split), {}
        for rank in range(3):
            batching = Batching(batch_size=4, epochs=1, rank=rank, world_size=3)
            for batch in problem.batches(split, None, batching).as_numpy_iterator():
                found |= zip(batch["example_index"].flat, batch["speaker"].flat, strict=True)
        assert found.pop(-1) == -1
        named = [[*values, None][found[i]] for i in range(len(examples))]
        assert named == [examples.extras(i).get("speaker") for i in range(len(examples))]


def test_a_stream_numbers_metadata_by_a_list_or_by_prepared_data(data_dir):
    batching = Batching(batch_size=9)
    (batch,) = Named(batch_metadata={"speaker": ["x", "y"]}).stream("test-clean", None, batching)
    assert batch["speaker"][batch["example_index"].argsort()].tolist() == [1, 0, -1, -1]
    problem = Named(batch_metadata=["speaker"])
    with pytest.raises(ConfigError, match="List the values"):
        problem.stream("dev")
    streamed = problem.stream("eval92", None, batching, data_dir=data_dir)
    assert_same(streamed, problem.batch_plan("eval92", None, batching))
    with pytest.raises(ConfigError, match=r"no metadata 'speakr'.*speaker"):
        Named(batch_metadata=["speakr"]).batch_plan("dev", data_dir)


def test_a_mixtures_members_share_their_ids(tmp_path, own_registry):
    for name in ("q", "p"):
        examples = [{"inputs": "a", "targets": "b", "speaker": name}]
        registry.register_problem(name)(type(problem_of(pair, examples)))
    mixture = Mixture(members=["q", "p"], batch_metadata=["speaker"])
    mixture.prepare(tmp_path)
    assert mixture.metadata_values("speaker") == ["p", "q"]
    batches = mixture.batch_plan("eval", dataset_split="train")
    assert [batch["speaker"].tolist() for batch in batches] == [[1], [0]]
    assert mixture.make_batch([{"inputs": "a", "speaker": "q"}])["speaker"].tolist() == [1]


BLIND = [
    {"inputs": "a", "targets": "b"},
    {"split": "test-open", "inputs": "c", "targets": "d"},
    {"split": "test-blind", "inputs": "e"},
    {"split": "test-blind", "inputs": "f"},
]


def test_a_split_may_have_no_targets(tmp_path, caplog):
    problem = prepared(tmp_path, pair, BLIND)
    for batches in (problem.batch_plan, problem.stream):
        (batch,) = batches("infer", dataset_split="test-blind")
        assert sorted(batch) == ["example_index", "inputs", "inputs_length"]
        assert rows_of(batch, "inputs") == [[103, 1], [104, 1]]
        (prompts,) = batches("infer", dataset_split="test-blind", batch_format="decoder_only")
        assert prompts["example_index"].tolist() == [0, 1]
    assert "targets" in problem.examples("test-open")[0] and not caplog.records
    assert list(problem.examples("test")[0]) == ["inputs"] and "test-blind has no" in caplog.text
    with pytest.raises(ConfigError, match="no targets in test-blind"):
        problem.score(["", ""], "test-blind")
    assert problem.check(html=tmp_path / "page.html").ok
    assert problem.export(tmp_path / "out")["splits"]["test"]["examples"] == 3


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        ([{"inputs": "a"}], "example 1: this example has no targets"),
        ([*BLIND, {"split": "test-open", "inputs": "g"}], "example 5: this example has no targets"),
        ([*BLIND, BLIND[1] | {"split": "test-blind"}], r"example 3: .* though .*example 5 has"),
    ],
)
def test_targets_are_never_lost_from_some_examples(tmp_path, examples, message):
    with pytest.raises(DataError, match=message):
        prepared(tmp_path, pair, examples)


def test_numbers_are_metadata_and_the_rest_is_reported(tmp_path):
    example = {"inputs": "a", "targets": "b", "age": np.int64(7), "words": ["a"], "lang": "en"}
    problem = problem_of(pair, [example])
    notes = " ".join(problem.prepare(tmp_path)["notes"])
    assert "reading spec: words." in notes and "name no split" in notes
    kept = {"age": 7, "lang": "en", "inputs": "a", "targets": "b"}
    assert problem.examples("train").extras(0) == kept
