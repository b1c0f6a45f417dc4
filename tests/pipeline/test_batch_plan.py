import json
import pickle

import numpy as np
import pytest
from batch_samples import Letters, assert_same, examples_of

from utterset import Batching, ConfigError, MismatchError, SpeechRecognitionProblem
from utterset.encoders import CharTokenizer

CROPS = {"shorten_method": "random_crop", "tokens_per_sample": 6}


class Tones(SpeechRecognitionProblem):
    is_generate_per_split = True

    def generate_samples(self, data_dir, tmp_dir, dataset_split):
        for n in range(1, 21):
            yield {"inputs": np.full(16_000 + 2000 * n, n, np.int16), "targets": "a" * n}


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for problem in (Letters(), Tones()):
        problem.prepare(folder, workers=1)
    return folder


@pytest.mark.parametrize(
    ("cls", "settings", "batching"),
    [
        (Letters, {}, {"batch_size": 6}),
        (Letters, CROPS, {"max_tokens": 40, "rank": 2, "world_size": 3, "start_step": 2}),
        (Letters, {"packed_length": 32}, {"batch_size": 4, "fixed_shapes": 2}),
        (Tones, {}, {"max_seconds": 10}),
    ],
)
def test_tf_data_gives_numpys_batches(data_dir, cls, settings, batching):
    problem, batching = cls(**settings), Batching(epochs=2, seed=5, **batching)
    tensors = problem.batches("train", data_dir, batching).as_numpy_iterator()
    assert_same(tensors, cls(**settings).numpy_batches("train", data_dir, batching))


@pytest.mark.parametrize("way", ["batches", "numpy_batches"])
def test_a_kept_batch_never_changes(data_dir, way):
    batches = getattr(Tones(), way)("train", data_dir, Batching(max_seconds=10, epochs=4))
    kept = [batch for step, batch in enumerate(batches) if step % 3 == 0]
    for batch in kept:
        inputs, numbers = np.asarray(batch["inputs"]), np.asarray(batch["example_index"]) + 1
        assert inputs.size <= 160_000
        real = np.arange(inputs.shape[1]) < 16_000 + 2000 * numbers[:, None]
        assert (inputs * 32768 == real * numbers[:, None]).all()


def test_dataset_is_one_pass_that_training_shuffles(data_dir):
    problem = Letters()
    stored = [example["inputs"].tolist() for example in problem.examples("train", data_dir)]

    def read(**options):
        return [e["inputs"].numpy().tolist() for e in problem.dataset("train", **options)]

    assert read() != stored and sorted(read()) == sorted(stored)
    assert read(shuffle_files=False) == stored
    assert (
        read(shuffle_files=False, preprocess=False, hparams={"max_input_seq_length": 1}) == stored
    )
    assert read(shard=3) == stored[3:4]


def test_a_state_resumes_on_other_ranks_with_the_same_crops(data_dir):
    plan = Letters(**CROPS).batch_plan("train", data_dir, Batching(batch_size=5))
    state = json.loads(json.dumps(plan.state(13)))
    batchings = [Batching(batch_size=5, rank=rank, world_size=2) for rank in (0, 1)]
    ranks = [
        Letters(**CROPS).batch_plan("train", data_dir, b, resume_from=state) for b in batchings
    ]
    assert len(json.dumps(state)) < 1000 and ranks[1].state(20) == plan.state(20)
    for index in range(10):
        parts = [example for rank in ranks for example in examples_of(rank[index])]
        assert parts == examples_of(plan[13 + index])


def test_a_state_says_what_changed(data_dir, tmp_path):
    state = Letters().batch_plan("train", data_dir, Batching(batch_size=5)).state(3)

    def resume(problem=None, folder=data_dir, batching=None, state=state, **options):
        batching = batching or Batching(batch_size=5)
        return (problem or Letters()).batch_plan(
            "train", folder, batching, resume_from=state, **options
        )

    with pytest.raises(MismatchError, match=r"batch_size is 6, and was 5; batching.seed is 1"):
        resume(batching=Batching(batch_size=6, seed=1))
    with pytest.raises(MismatchError, match="shorten_method is 'random_crop', and was 'none'"):
        resume(Letters(**CROPS))
    with pytest.raises(MismatchError, match="max_input_seq_length is 4"):
        resume(hparams={"max_input_seq_length": 4})
    assert resume(state=state | {"step": np.array(3), "version": np.int64(1)}).start_step == 3
    Letters().prepare(tmp_path / "moved", workers=1)
    assert resume(folder=tmp_path / "moved").start_step == 3
    other = Letters()
    other.letter = "b"
    other.prepare(tmp_path / "other", workers=1)
    with pytest.raises(MismatchError, match=r"data.content has changed"):
        resume(other, tmp_path / "other")
    Letters(targets_encoder=CharTokenizer()).prepare(tmp_path / "chars", workers=1)
    with pytest.raises(MismatchError, match=r"vocabulary.targets has changed"):
        resume(folder=tmp_path / "chars")
    for bad, message in [(state | {"step": -1}, "not -1"), (3, "takes the dict"), ({}, "the dict")]:
        with pytest.raises(ConfigError, match=message):
            resume(state=bad)
    with pytest.raises(ConfigError, match="only one"):
        resume(batching=Batching(batch_size=5, start_step=4))


@pytest.mark.parametrize(
    ("cls", "name", "usual", "other"),
    [
        (Letters, "max_tokens", 4096, {"max_tokens": 4095}),
        (Tones, "max_seconds", 200.0, {"max_tokens": 4096 * 16}),
    ],
)
def test_the_default_budget_equals_its_value_in_a_state(data_dir, cls, name, usual, other):
    unsaid, said = Batching(), Batching(**{name: usual})
    for make, place in ((cls().batch_plan, data_dir), (cls().stream, None)):
        for before, after in ((unsaid, said), (said, unsaid)):
            state = make("train", place, before).state(3)
            assert make("train", place, after, resume_from=state).start_step == 3
            with pytest.raises(MismatchError, match="max_tokens"):
                make("train", place, Batching(**other), resume_from=state)


def test_a_plan_is_a_sequence_that_pickles(data_dir):
    plan = Letters(**CROPS).batch_plan("train", data_dir, Batching(8, epochs=2, start_step=3))
    assert len(plan) == 7
    assert_same(pickle.loads(pickle.dumps(plan)), [plan[index] for index in range(-7, 0)])
    with pytest.raises(IndexError):
        plan[7]
    with pytest.raises(TypeError, match="repeats for ever"):
        len(Letters().batch_plan("train", data_dir))
    assert not list(Letters().numpy_batches("eval", data_dir, Batching(start_step=99)))


def test_shapes_and_padding_are_known_without_reading(data_dir):
    plan = Letters().batch_plan("train", data_dir, Batching(6, fixed_shapes=3, epochs=1))
    batches = list(plan)
    known = {batch["inputs"].shape for batch in plan.blank_batches()}
    assert known == {batch["inputs"].shape for batch in batches} and len(known) <= 3
    padding = sum((b["inputs"] == 0).sum() for b in batches) / sum(
        b["inputs"].size for b in batches
    )
    assert plan.padding()["inputs"] == pytest.approx(padding)


def test_shortening_keeps_to_its_splits(data_dir):
    problem = Letters(shorten_data_split_list="valid, test", **CROPS)
    assert next(problem.numpy_batches("eval", data_dir))["inputs"].shape[1] == 6
    assert max(len(example["inputs"]) for example in problem.dataset("eval")) == 6
    assert next(problem.numpy_batches("train"))["inputs"].shape[1] > 6
    assert max(len(example["inputs"]) for example in problem.examples("dev")) > 6
    with pytest.raises(ConfigError, match="train, dev and test"):
        Letters(shorten_data_split_list="trian")
    with pytest.raises(ConfigError, match="no tokens_per_sample"):
        Letters(shorten_method="truncate").numpy_batches("train", data_dir)
    with pytest.raises(ConfigError, match="transcript"):
        Tones(**CROPS).numpy_batches("train", data_dir)


@pytest.mark.parametrize("length", [0, 2**31, 10**20, 1.5, True, "8"])
def test_a_length_that_cannot_be_is_named(length):
    for name, value in [
        ("tokens_per_sample", length),
        ("packed_length", length),
        ("packed_length", {"inputs": length}),
    ]:
        with pytest.raises(ConfigError, match=f"{name} must be a whole number"):
            Letters(**{name: value})


def test_tensor2tensors_property_switches_packing_on(data_dir):
    class Packed(Letters):
        @property
        def packed_length(self):
            return 64

        def dataset_filename(self):
            return "letters"

    assert next(Packed().numpy_batches("eval", data_dir))["inputs_position"].shape[1] == 64
    assert "inputs_position" not in next(Packed().numpy_batches("infer", data_dir))
    with pytest.raises(ConfigError, match="holds no row"):
        Packed().numpy_batches("eval", data_dir, Batching(max_tokens=50))
    with pytest.raises(ConfigError, match="which inputs is not"):
        Tones(packed_length=64).numpy_batches("eval", data_dir)
