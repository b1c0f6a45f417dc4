import json
import pickle

import gin
import numpy as np
import pytest
from batch_samples import Letters, assert_same

from utterset import Batching, ConfigError, Mixture, read_gin, registry
from utterset.demo import demo_speech

MODES = ("train", "eval", "infer")


class Both(Mixture):
    members = ("letters", "letters_rev")


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    Letters().prepare(folder, workers=1)
    registry.problem("speech_to_text").prepare(folder, demo_speech(), workers=1)
    return folder


@pytest.fixture
def data_dir(prepared, own_registry):
    registry.register_problem(Letters)
    return prepared


def rows(batches):
    return max(len(batch["example_index"]) for batch, _ in zip(batches, range(9), strict=False))


def width(problem, mode, data_dir):
    return next(problem.numpy_batches(mode, data_dir, Batching(40)))["inputs"].shape[1]


def test_each_mode_has_its_batching(data_dir, caplog):
    scoped = ["train/Batching.batch_size = 4", "eval/Batching.batch_size = 2"]
    read_gin(params=["Batching.max_tokens = 4096", *scoped])
    problem, kept = registry.problem("letters"), pickle.dumps(Batching(seed=3))
    for batching in (None, Batching(seed=3)):
        assert [rows(problem.numpy_batches(m, data_dir, batching)) for m in MODES] == [4, 2, 11]
        assert [rows(problem.stream(m, None, batching)) for m in MODES] == [4, 2, 11]
    assert rows(problem.numpy_batches("dev")) == 2
    assert rows(problem.numpy_batches("train", None, Batching(3))) == 3
    with gin.config_scope("eval"):
        assert rows(problem.numpy_batches("train")) == 2
    read_gin(params=["train/Batching.max_tokens = 25"])
    assert next(problem.numpy_batches("train"))["inputs"].size <= 25
    assert rows(problem.numpy_batches("eval")) == 2
    gin.clear_config()
    assert rows(problem.numpy_batches("train", None, pickle.loads(kept))) == 4
    assert not caplog.text


def test_each_mode_has_its_settings_unless_python_gives_them(data_dir, caplog):
    read_gin(
        params=[
            "Problem.shorten_method = 'truncate'",
            "Letters.tokens_per_sample = 9",
            "train/Problem.tokens_per_sample = 4",
            "eval/Letters.tokens_per_sample = 6",
        ]
    )
    problem, given = registry.problem("letters"), registry.problem("letters", tokens_per_sample=7)
    direct, plan = Letters(tokens_per_sample=7), problem.batch_plan("eval", data_dir)
    gin.clear_config()
    for each in (problem, pickle.loads(pickle.dumps(problem))):
        assert [width(each, mode, data_dir) for mode in MODES] == [4, 6, 9]
    assert_same(pickle.loads(pickle.dumps(plan)), plan)
    assert max(len(example["inputs"]) for example in problem.dataset("eval")) == 6
    assert next(iter(problem.stream("train")))["inputs"].shape[1] == 4
    assert problem.tokens_per_sample == 9
    problem.tokens_per_sample = 7
    assert {width(p, mode, data_dir) for p in (problem, given, direct) for mode in MODES} == {7}
    assert not caplog.text


def test_a_wrong_value_for_one_mode_is_named(data_dir):
    read_gin(params=["eval/Problem.packed_length = 'long'"])
    with pytest.raises(ConfigError, match="packed_length must be"):
        registry.problem("letters")


@pytest.mark.parametrize("scopes", [("train/", ""), ("", "train/"), ("train/", "train/")])
def test_training_has_its_augmentation(data_dir, scopes, caplog):
    def audio():
        return next(registry.problem("speech_to_text").numpy_batches("train", data_dir))["inputs"]

    plain = audio()
    gains = [f"{scopes[1]}GainPerturbation.{end}_gain_dbfs = -20" for end in ("min", "max")]
    read_gin(params=[f"{scopes[0]}SpeechToText.augmentor = [(1, @GainPerturbation())]", *gains])
    np.testing.assert_allclose(audio(), plain / 10, atol=1e-6)
    assert not caplog.text


def test_a_perturbation_with_a_required_argument_can_be_bound_for_training_alone(data_dir):
    plain = next(registry.problem("speech_to_text").numpy_batches("train", data_dir))
    noise = f"train/NoisePerturbation.manifest_path = '{demo_speech()}'"
    read_gin(params=["train/SpeechToText.augmentor = [(1, @NoisePerturbation())]", noise])
    noisy = next(registry.problem("speech_to_text").numpy_batches("train", data_dir))
    assert (noisy["inputs"] != plain["inputs"]).any()


def test_each_mode_has_its_format(data_dir):
    read_gin(
        params=[
            "BatchFormat.default = 'decoder_only'",
            "infer/BatchFormat.default = 'plain'",
            "train/DecoderOnlyFormat.loss_on_inputs = True",
        ]
    )
    train, dev, infer = (next(Letters().numpy_batches(mode, data_dir)) for mode in MODES)
    assert train["loss_weights"][:, 0].all() and not dev["loss_weights"][:, 0].any()
    assert "loss_weights" not in infer


def test_a_mixture_and_its_members_have_their_modes(data_dir):
    registry.register_mixture(Both)
    read_gin(
        params=[
            "train/Both.packed_length = 40",
            "eval/Problem.packed_length = 50",
            "eval/Both.members = ['letters']",
        ]
    )
    mixture = registry.problem("both")
    assert [width(mixture, mode, data_dir) for mode in MODES[:2]] == [40, 50]
    assert [len(mixture.batch_plan(mode).shares(1)) for mode in MODES] == [2, 1, 2]
    assert width(registry.problem("both", packed_length=60), "eval", data_dir) == 60
    plan = mixture.batch_plan("train", None, Batching(2, epochs=1))
    gin.clear_config()
    assert_same(pickle.loads(pickle.dumps(plan)), plan)


def test_a_stream_reads_its_modes_source_and_prepared_data_says_that_it_cannot(tmp_path, caplog):
    for name, count in (("a", 3), ("b", 5)):
        row = json.dumps({"first": "x", "second": "yy", "targets": "z"})
        (tmp_path / f"{name}.jsonl").write_text(f"{row}\n" * count)
    read_gin(
        params=[
            f"Problem.source = '{tmp_path}/a.jsonl'",
            f"eval/Problem.source = '{tmp_path}/b.jsonl'",
            "TableSource.inputs_key = 'first'",
            "eval/TableSource.inputs_key = 'second'",
        ]
    )
    problem = registry.problem("text_to_text", vocab_type="character")
    batches = [next(iter(problem.stream(mode, dataset_split="all"))) for mode in MODES[:2]]
    assert [batch["inputs"].shape for batch in batches] == [(3, 2), (5, 3)]
    assert "no effect" not in caplog.text
    assert "\nTableSource.inputs_key = 'first'" in gin.operative_config_str()
    problem.prepare(tmp_path / "data", workers=1)
    problem.examples("train")
    assert "eval/Problem.source has no effect: prepared data has one source" in caplog.text


def test_the_command_takes_its_modes_bindings_and_flags_come_first(data_dir, cli):
    flags = ["batches", "--problem=letters", f"--data_dir={data_dir}", "--json", "--mode=eval"]
    flags += [
        "--gin_param=eval/Batching.batch_size=2",
        "--gin_param=eval/BatchFormat.default='ctc'",
    ]
    (report,) = cli(*flags, "--seed=1").json
    assert (report["batching"]["batch_size"], report["batches"]) == (2, 6)
    assert report["batch_format"] == "ctc"
    assert cli(*flags, "--batch_size=11").json[0]["batches"] == 1


@pytest.mark.parametrize("read", [gin.parse_config, lambda line: read_gin(params=line)])
@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("train/SpeechToText.max_duration = 3", "all modes share that"),
        ("train/Problem.targets_encoder = 'char'", "all modes share that"),
        ("eval/CharTokenizer.vocab_size = 9", "all modes share that"),
        ("dev/Batching.batch_size = 3", "nothing refers to the scope dev"),
        ("mine/train/Batching.batch_size = 3", "nothing refers to the scope mine/train"),
        ("eval/SpeechToText.spec_augment = {}", "spec_augment is read only in train"),
        ("infer/Problem.packed_length = 8", "packed_length is read only in train and eval"),
        ("train/SpecAugment.freq_masks = 1", "no setting that train reads holds @SpecAugment()"),
        ("train/Run.data_dir = 'data'", "no setting that train reads"),
        ("train/SIZE = 3", "a macro is the same in every scope"),
    ],
)
def test_a_binding_that_cannot_apply_is_reported_once(read, line, reason, caplog):
    read(line)
    registry.problem("speech_to_text"), registry.problem("speech_to_text")
    (message,) = caplog.messages
    assert f"{line.split()[0]} has no effect: {reason}" in message


def test_the_advice_on_scopes_can_be_followed(data_dir, caplog):
    read_gin(
        params=[
            "SpeechToText.max_duration = 3",
            "Problem.targets_encoder = @small/CharTokenizer()",
            "small/CharTokenizer.unk_token = '?'",
            "train/SIZE = 3",
            "train/Batching.batch_size = %train/SIZE",
        ]
    )
    problem = registry.problem("speech_to_text")
    assert problem.max_duration == 3 and "unk" in problem.targets_encoder.train(["a"]).special_ids
    assert Batching()._in_mode("train").batch_size == 3 and not caplog.text
    gin.clear_config()
    gin.parse_config("train/Batching.batch_size = 3")
    with gin.config_scope("mine"):
        problem = registry.problem("letters")
        assert "Bind mine/train/Batching.batch_size." in caplog.text
        gin.parse_config("mine/train/Batching.batch_size = 3\nmine/Batching.max_tokens = 999")
        assert rows(problem.numpy_batches("train", data_dir)) == 3


def test_the_operative_config_holds_what_was_used_and_repeats_the_run(data_dir, caplog):
    def run():
        batches = registry.problem("letters").numpy_batches("train", data_dir, Batching(epochs=1))
        return list(batches)

    used = [
        "Letters.vocab_type = 'character'",
        "train/Batching.batch_size = 4",
        "train/Problem.packed_length = 64",
        "train/BatchFormat.default = 'decoder_only'",
        "train/DecoderOnlyFormat.loss_on_inputs = True",
    ]
    unused = ["Batching.max_tokens = 99", "Batching.epochs = 5", "eval/Batching.seed = 2"]
    read_gin(params=[*unused, *used])
    batches, operative = run(), gin.operative_config_str()
    assert {line for line in operative.splitlines() if line and line[0] != "#"} == set(used)
    gin.clear_config()
    read_gin(params=operative)
    assert_same(run(), batches)
    assert not caplog.text
