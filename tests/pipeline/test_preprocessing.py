"""Whole batches against Tensor2Tensor's results, and against TensorFlow on single examples."""

import json

import numpy as np
import pytest
from batch_samples import CallsBase, Letters, assert_same

from utterset import Batching, ConfigError, DataError, Problem, registry
from utterset.problems.timit import AudioTimitCharactersTune

PREPEND = {"prepend_mode": "prepend_inputs_full_attention"}


class HookedLetters(CallsBase, Letters):
    def dataset_filename(self):
        return "letters"


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("letters")
    Letters().prepare(folder, workers=1)
    return folder


def with_hook(hook):
    return type("Hooked", (HookedLetters,), {"preprocess_example": hook})()


def test_golden_cases(golden, tmp_path):
    lines = (golden / "t2t" / "preprocess_cases.jsonl").read_text().splitlines()
    cases = [json.loads(line) for line in lines]

    class Record(Problem):
        is_generate_per_split = True
        use_start_end_token = None

        def generate_samples(self, data_dir, tmp_dir, dataset_split):
            yield {name: " ".join(str(i - 2) for i in ids[:-1]) for name, ids in record.items()}

    record = cases[0]["record"]
    Record().prepare(tmp_path, workers=1)
    for case in cases:
        assert case["record"] == record
        problem = Record("_rev" in case["suffix"], "_copy" in case["suffix"])
        hparams, wanted = case["hparams"], case["result_2020"]
        if "error" in wanted:
            with pytest.raises(DataError, match="split_to_length=4"):
                problem.numpy_batches(case["mode"], tmp_path, hparams=hparams)
            continue
        # Where we differ: a limit names the side that the model sees, and EOS survives it.
        if case["suffix"] == "_rev" and hparams:
            wanted = [{"inputs": record["targets"][:3], "targets": record["inputs"]}]
        if "max_input_seq_length" in hparams:
            wanted[0]["inputs"][-1] = 1
            if "prepend_mode" in hparams:
                wanted[0]["targets"][hparams["max_input_seq_length"] - 1] = 1
        if "max_target_seq_length" in hparams:
            wanted[0]["targets"][-1] = 1
        (batch,) = problem.numpy_batches(case["mode"], tmp_path, hparams=hparams)
        rows = range(len(batch["example_index"]))
        names = [name for name in batch if f"{name}_length" in batch]
        assert [{name: batch[name][row].tolist() for name in names} for row in rows] == wanted


@pytest.mark.parametrize(
    ("suffixes", "mode", "hparams"),
    [
        ((False, False), "train", {}),
        ((True, False), "eval", {"max_input_seq_length": 3, "max_target_seq_length": 9}),
        ((False, True), "eval", {"max_input_seq_length": 6, "max_target_seq_length": 10} | PREPEND),
        ((True, True), "eval", {"max_target_seq_length": 2}),
        ((True, False), "infer", {"max_input_seq_length": 4} | PREPEND),
        ((False, False), "eval", {"max_input_seq_length": 2, "max_target_seq_length": 2}),
    ],
)
def test_whole_batches_equal_examples_one_by_one(data_dir, suffixes, mode, hparams):
    if hparams.get("max_input_seq_length") == 2:
        hparams = hparams | {"split_to_length": 1}
    results = []
    for cls in (Letters, HookedLetters):
        # The hook's batches are planned on stored lengths, so only one batch of all is the same.
        batching = Batching(batch_size=40, epochs=1)
        (batch,) = cls(*suffixes).numpy_batches(mode, data_dir, batching, hparams=hparams)
        order = np.argsort(batch["example_index"], kind="stable")
        results.append([{name: values[order] for name, values in batch.items()}])
    assert_same(*results)


@pytest.mark.parametrize("audio_format", ["pcm_bytes", "waveform"])
def test_timit_is_reshaped_alike_both_ways(corpora, tmp_path_factory, audio_format):
    class Hooked(CallsBase, AudioTimitCharactersTune):
        def dataset_filename(self):
            return "audio_timit_characters_tune"

    folder = tmp_path_factory.getbasetemp() / "timit"
    problem = registry.problem("audio_timit_characters_tune", audio_format=audio_format)
    problem.prepare(folder, corpora / "timit_sample", workers=1)
    for hparams in ({}, {"max_input_seq_length": 100_000, "max_target_seq_length": 500}):
        assert_same(
            *(
                made.numpy_batches("eval", folder, Batching(batch_size=7), hparams=hparams)
                for made in (problem, Hooked(audio_format=audio_format))
            )
        )
    cut = {"max_input_seq_length": 100}
    assert_same(
        *(
            made.dataset("eval", folder, hparams=cut).as_numpy_iterator()
            for made in (problem, Hooked(audio_format=audio_format))
        )
    )


def test_a_hook_adds_features_and_draws_afresh_for_every_batch(data_dir):
    import tensorflow as tf

    def hook(self, example, mode, hparams):
        if tf.size(example["targets"]) > 3:
            example["targets"] = example["targets"][:3]
        return example | {"noise": tf.random.uniform([], seed=1), "mode": mode}

    batches = list(with_hook(hook).numpy_batches("train", data_dir, Batching(1, epochs=1)))
    assert len({float(batch["noise"][0]) for batch in batches}) == 40
    assert {batch["mode"][0] for batch in batches} == {b"train"}
    assert max(batch["targets_length"][0] for batch in batches) == 3


def test_a_hook_may_drop_and_repeat_examples_and_ranks_still_agree(data_dir):
    import tensorflow as tf

    def hook(self, example, mode, hparams):
        return tf.data.Dataset.from_tensors(example).repeat(
            tf.size(example["targets"], tf.int64) % 3
        )

    problem, found = with_hook(hook), []
    batchings = [Batching(4, rank=rank, world_size=2) for rank in (0, 1)]
    runs = [problem.numpy_batches("eval", data_dir, b, batch_format="keras") for b in batchings]
    for (one, *_), (other, *_) in zip(*runs, strict=True):
        assert one["inputs"].shape == other["inputs"].shape
        found += [i for x in (one, other) for i in x["example_index"].tolist() if i >= 0]
    assert sorted(found) == [n for n in range(11) for _ in range((2 + n % 6) % 3)]
    assert len(list(problem.dataset("eval", data_dir))) == len(found)


def test_a_step_whose_rows_a_hook_drops_still_counts(data_dir):
    import tensorflow as tf

    def hook(self, example, mode, hparams):
        return tf.data.Dataset.from_tensors(example).filter(lambda e: tf.size(e["inputs"]) < 12)

    problem, batching = with_hook(hook), Batching(4, epochs=1)
    plan = problem.batch_plan("train", data_dir, batching)
    whole = list(plan)
    assert len(whole) == len(plan) and [-1] in [b["example_index"].tolist() for b in whole]
    resumed = problem.numpy_batches("train", data_dir, batching, resume_from=plan.state(4))
    assert_same(resumed, whole[4:])


def test_what_a_hook_cannot_do_is_refused(data_dir):
    with pytest.raises(ConfigError, match="must return a dict"):
        with_hook(lambda self, example, mode, hparams: example["inputs"]).batches("eval", data_dir)
    with pytest.raises(ConfigError, match="must return a dict"):
        with_hook(lambda self, example, mode, hparams: None).batches("eval", data_dir)
    with pytest.raises(ConfigError, match="fixed_shapes needs every length"):
        HookedLetters().batches("eval", data_dir, Batching(fixed_shapes=True))
    with pytest.raises(ConfigError, match="packed_length needs every length"):
        HookedLetters(packed_length=64).batches("eval", data_dir)
    with pytest.raises(ConfigError, match="only in turn"):
        HookedLetters().batch_plan("eval", data_dir)[0]
