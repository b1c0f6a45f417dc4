"""A run's gin file gives the same batches to a program that knows nothing else."""

import math
import pickle
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import gin
import numpy as np
import pytest
from batch_samples import Letters, assert_same

import utterset
from utterset import BatchFormat, Batching, Mixture, read_gin, registry
from utterset.audio import GainPerturbation, SpecAugment
from utterset.demo import demo_speech
from utterset.encoders import CharTokenizer
from utterset.formats import DecoderOnlyFormat, KerasFormat
from utterset.gin_writing.arguments import InexpressibleError
from utterset.gin_writing.values import Values

pytestmark = pytest.mark.usefixtures("own_registry")

PLUG_IN = """
from utterset import BatchFormat, registry

@registry.register_format
class Scaled(BatchFormat):
    def __init__(self, factor=1.0):
        self.factor = factor

    def convert(self, batch):
        return batch | {"inputs": batch["inputs"] * self.factor}
"""
FRESH = """
import pickle, sys, utterset
THIS_FILE = sys.argv[1]
read, call = (line[1:].strip() for line in open(THIS_FILE).readlines()[1:3])
exec(read)
sys.stdout.buffer.write(pickle.dumps(list(eval(call))))
"""


def again(run, tmp_path):
    """Follows the instructions at the top of the file, with no other binding left."""
    (tmp_path / "run.gin").write_text(text := run.gin_config())
    gin.clear_config()
    read, call = (line[1:].strip() for line in text.splitlines()[1:3])
    names = {"utterset": utterset, "THIS_FILE": tmp_path / "run.gin"}
    exec(read, names)
    return eval(call, names)


@pytest.fixture
def pairs(tmp_path):
    rows = (f"{'ab' * (n % 7 + 1)}{n}\t{'XYZ'[: n % 3 + 1]}\n" for n in range(30))
    (tmp_path / "train.tsv").write_text("inputs\ttargets\n" + "".join(rows))
    return tmp_path / "train.tsv"


def test_a_fresh_process_repeats_what_was_given_in_python(tmp_path, monkeypatch):
    (tmp_path / "scaling_plug_in.py").write_text(PLUG_IN)
    monkeypatch.syspath_prepend(tmp_path)
    from scaling_plug_in import Scaled

    registry.problem("speech_to_text", sample_rate=8000, targets_encoder=CharTokenizer()).prepare(
        tmp_path / "data", demo_speech(), workers=1
    )
    problem = registry.problem(
        "speech_to_text",
        targets_encoder=CharTokenizer(),
        audio_format="log_mel",
        spec_augment=SpecAugment(freq_masks=1),
        augmentor=[(0.5, GainPerturbation(-9, -6)), (0.9, GainPerturbation(3, 4))],
    )
    batching = Batching(max_seconds=15, seed=5, epochs=2, rank=1, world_size=2)
    plan = problem.batch_plan("train", tmp_path / "data", batching, batch_format=Scaled(0.25))
    problem.audio_format = "waveform"
    (tmp_path / "run.gin").write_text(text := plan.gin_config())
    assert "\nSpeechToText.sample_rate = 8000\n" in text and "#   num_mel_bins = 80\n" in text
    command = [sys.executable, "-c", FRESH, "run.gin"]
    done = subprocess.run(command, capture_output=True, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, b"")
    assert_same(pickle.loads(done.stdout), plan)


@pytest.mark.parametrize("mode", ["train", "eval"])
def test_gin_a_mode_and_python_are_resolved(tmp_path, pairs, mode, caplog):
    bindings = """
        Problem.shared_encoder = 'char'
        CharTokenizer.unk_token = %UNK
        UNK = '<unk>'
        train/Problem.packed_length = 64
        train/Problem.tokens_per_sample = 9
        Batching.max_tokens = 128
        eval/Batching.batch_size = 3
        DecoderOnlyFormat.loss_on_inputs = True
    """
    read_gin(params=[line.strip() for line in bindings.splitlines()])
    problem = registry.problem("text_to_text_rev", shorten_method="truncate", tokens_per_sample=6)
    problem.prepare(tmp_path / "data", pairs, workers=1)
    plan = problem.batch_plan(
        mode,
        batching=Batching(epochs=1),
        dataset_split="train",
        hparams={"max_input_seq_length": 2},
        batch_format=KerasFormat(DecoderOnlyFormat(), x_keys=("decoder_inputs",)),
    )
    repeated = again(plan, tmp_path)
    assert_same(*([{**x, "y": y, "w": w} for x, y, w in each] for each in (plan, repeated)))
    assert repeated.state(1) == plan.state(1) and "no effect" not in caplog.text


def test_one_encoder_on_two_sides_stays_one(tmp_path, pairs, caplog):
    shared = CharTokenizer()
    gin.parse_config("CharTokenizer.unk_token = '<?>'")
    problem = registry.problem("text_to_text", inputs_encoder=shared, targets_encoder=shared)
    problem.prepare(tmp_path / "data", pairs, workers=1)
    plan = problem.batch_plan("train", batching=Batching(4, epochs=1))
    assert_same(again(plan, tmp_path), plan)
    anew = registry.problem("text_to_text")
    assert anew.inputs_encoder is anew.targets_encoder and "no effect" not in caplog.text
    anew.prepare(tmp_path / "other", workers=1)
    assert_same(anew.batch_plan("train"), plan)


def test_a_stream_is_repeated(tmp_path, pairs):
    problem = registry.problem("text_to_text", shared_encoder="byte")
    stream = problem.stream("train", pairs, Batching(4, epochs=1), shuffle_n=8, shuffle_seed=3)
    assert_same(again(stream, tmp_path), stream)


def test_a_mixture_is_repeated(tmp_path):
    registry.register_problem("plain_letters")(type("PlainLetters", (Letters,), {}))
    registry.register_problem("b_letters")(type("BLetters", (Letters,), {"letter": "b"}))
    registry.register_mixture("blend")(type("Blend", (Mixture,), {}))
    gin.parse_config("train/Problem.packed_length = 64\nBLetters.use_start_end_token = None")
    members = {"plain_letters": 1, "b_letters": 3}
    mixture = registry.problem("blend", members=members, temperature=2.0, packed_length=48)
    mixture.prepare(tmp_path / "data", workers=1)
    plan = mixture.batch_plan("train", batching=Batching(2, epochs=1))
    assert_same(again(plan, tmp_path), plan)


def test_what_gin_cannot_express_is_named(tmp_path, caplog):
    @registry.register_problem
    class Picky(Letters):
        def __init__(self, keep=None, folder=None, count=40, **settings):
            super().__init__(**settings)
            self.count = count

    @gin.configurable
    def my_own_model(depth=1):
        return depth

    gin.parse_config("my_own_model.depth = 2")
    Picky(keep=lambda _: True, folder=Path("a"), count=7).prepare(tmp_path, workers=1)
    text = Picky(keep=lambda _: True).batch_plan("train", tmp_path).gin_config()
    missing = [line for line in text.splitlines() if "NOT WRITTEN" in line]
    assert len(missing) == 2 and "Picky.keep holds" in missing[0] and "lambda" in missing[0]
    assert "Picky.folder holds" in missing[1] and "Picky.keep" in caplog.text
    assert "\nPicky.count = 7\n" in text and "gin.config_str(): my_own_model." in text


def test_an_unregistered_problem_has_its_settings_bound_on_a_base(tmp_path):
    problem = Letters(packed_length=64)
    problem.prepare(tmp_path, workers=1)
    plan = problem.batch_plan("train", batching=Batching(3, epochs=1))
    text = plan.gin_config()
    assert "Letters is not a registered problem" in text
    run = read_gin(params=text)
    assert_same(Letters().batch_plan("train", run.data_dir), plan)


@pytest.mark.parametrize(
    "value", [-math.inf, np.float32(0.5), ("a\n'é",), {1: [b"\0", None], (2, 3): {}}, -1e-9, ()]
)
def test_gin_reads_a_literal_back(value):
    assert gin.config.parse_value(repr(Values(()).written(value, "x"))) == value


def test_an_object_is_written_only_if_its_arguments_make_it_again():
    @registry.register_format
    @dataclass
    class Doubling(BatchFormat):
        size: int = 1

        def __post_init__(self):
            self.size *= 2

    values = Values(())
    for value in Doubling(), math.nan, {1}, np.zeros(2), [GainPerturbation(), object()]:
        with pytest.raises(InexpressibleError):
            values.written(value, "x")
    assert values.made == []
