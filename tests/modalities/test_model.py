import json
import os
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
from keras import ops
from model_body import HIDDEN, Attending
from model_samples import facts_of, hparams_of, log_mel, packed, padded

from utterset import ConfigError, UnknownNameError, registry
from utterset.formats import KerasFormat, Tokens
from utterset.formats.fitting import bind
from utterset.modalities.layers import Modality, ModalityModel, Steps, make_modality
from utterset.problems.problem import test_problem_hparams


class Flags(Modality):
    def __init__(self, *, margin=1.0, **kwargs):
        super().__init__(**kwargs)
        self.margin, self.scale = margin, self.add_weight((self.hidden_size,), "random_normal")

    def top(self, steps, batch=None):
        return steps.with_values(steps.values * self.scale)

    def loss_sums(self, outputs, batch):
        return ops.sum(outputs.values) + self.margin, 2.0


def model_of(inputs, targets, pad_id=0, fields=None):
    keras.utils.set_random_seed(0)
    sides = {"targets": targets} | ({"inputs": inputs} if inputs else {})
    hparams = hparams_of(pad_id, fields, **sides)
    return ModalityModel.from_hparams(hparams, HIDDEN, Attending(), Attending())


def formatted(model, batch, pad_id=0, wrap=lambda name: name):
    is_label = type(model.target_modality).__name__ == "ClassLabelModality"
    tokens = Tokens(pad_id, is_label=is_label)
    facts = facts_of(batch, {"inputs": tokens, "targets": tokens})
    return bind(wrap(model.batch_format), facts)(batch)


def loss_of(model, batch, pad_id=0):
    batch = formatted(model, batch, pad_id)
    return float(model.compute_loss(batch, y_pred=model(batch)))


def pairs(*targets):
    inputs = ([2, 3, 4, 5], [6, 2, 2], [5, 4, 3, 2, 6])
    return [{"inputs": i, "targets": t} for i, t in zip(inputs, targets, strict=True)]


SEQUENCES = pairs([3, 1], [4, 5, 1], [2])
CASES = {
    "symbol": SEQUENCES,
    "ctc_symbol": SEQUENCES,
    "class_label": pairs([0], [3], [1]),
    "real": pairs(*(np.linspace(0, 1, n, dtype="f4") for n in (4, 3, 5))),
    "real_pooled": pairs(*np.float32([[0], [2], [1]])),
}


def size_of(name):
    return None if name.startswith("real") else 8


@pytest.mark.parametrize(
    ("name", "pad_id"), [*((name, 7) for name in (*CASES, "no inputs")), ("class_label", 0)]
)
def test_padding_fillers_and_packing_change_no_loss(name, pad_id):
    examples = CASES.get(name, SEQUENCES)
    if name in CASES:
        model = model_of(("symbol", 8), (name, size_of(name)), pad_id)
    else:
        model = model_of(None, ("symbol", 8), pad_id)
    expected = loss_of(model, padded(examples, pad_id), pad_id)
    assert expected > 0.01
    more = 0 if name in ("class_label", "real_pooled") else 3
    batches = [padded(examples, pad_id, more, fillers=2)]
    if name != "ctc_symbol":
        batches.append(packed([examples[:2], examples[2:]], pad_id, 2, fillers=1))
    for batch in batches:
        assert loss_of(model, batch, pad_id) == pytest.approx(expected, rel=1e-4)
    assert loss_of(model, {n: a[3:] for n, a in batches[0].items()}, pad_id) == 0


@pytest.mark.parametrize("name", CASES)
def test_the_keras_format_gives_the_same_loss(name):
    model, batch = model_of(("symbol", 8), (name, size_of(name))), padded(CASES[name], fillers=1)
    x, y, weights = formatted(model, batch, wrap=KerasFormat)
    loss = model.compute_loss(x, y, model(x), weights)
    assert float(loss) == pytest.approx(loss_of(model, batch))


@pytest.mark.parametrize("name", CASES)
def test_evaluate_gives_the_mean_over_all_targets_in_any_batches(name):
    model = model_of(("symbol", 8), (name, size_of(name)), fields={"loss_multiplier": 2.0})
    examples, whole = CASES[name], loss_of(model, padded(CASES[name]))
    model.compile("sgd", run_eagerly=True)
    for parts in ([examples[:1], examples[1:]], [examples[:2], examples[2:]]):
        batches = [padded(part, fillers=3 * number) for number, part in enumerate(parts)]
        given = ((formatted(model, batch),) for batch in batches)
        loss = model.evaluate(given, verbose=0, return_dict=True)["loss"]
        assert loss == pytest.approx(whole, rel=1e-5)


@pytest.mark.parametrize("name", CASES)
def test_a_replicas_part_may_have_no_row(name):
    model = model_of(("speech_recognition", None), (name, size_of(name)))
    examples = [e | {"inputs": clip} for e, clip in zip(CASES[name], clips(640), strict=True)]
    batch = padded(examples)
    assert loss_of(model, {entry: values[:0] for entry, values in batch.items()}) == 0


def test_ctc_refuses_batches_that_are_arranged_for_a_decoder():
    model = model_of(("symbol", 8), ("ctc_symbol", 8))
    x, y, weights = formatted(model, padded(SEQUENCES), wrap=lambda _: "keras")
    with pytest.raises(ConfigError, match="inner='ctc'"):
        model.compute_loss(x, y, model(x), weights)


ON_REPLICAS = """
import json, numpy as np, tensorflow as tf
halves = [tf.config.LogicalDeviceConfiguration()] * 2
tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], halves)
from test_model import SEQUENCES, formatted, model_of, padded

runs = []
for strategy in tf.distribute.get_strategy(), tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]):
    with strategy.scope():
        model = model_of(("symbol", 8), ("symbol", 8))
        model.compile("sgd", jit_compile=False)
    # One replica gets five targets, and the other gets one and a filler.
    batch = formatted(model, padded(SEQUENCES, fillers=1))
    rows = tf.data.Dataset.from_tensor_slices(batch)
    batches = rows.batch(4)
    losses = model.fit(batches, epochs=2, shuffle=False, verbose=0).history["loss"]
    # The first batch is odd, and the last leaves a replica with no row.
    odd = rows.batch(3).concatenate(rows.take(1).batch(1))
    losses += model.fit(odd, shuffle=False, verbose=0).history["loss"]
    losses.append(model.evaluate(odd, verbose=0))
    runs.append([*losses, *np.concatenate([w.ravel() for w in model.get_weights()]).tolist()])
print(json.dumps(runs))
"""


def test_uneven_replicas_train_as_one_device_does():
    tests = Path(__file__).parent
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tests), str(tests.parent)])}
    command = [sys.executable, "-c", ON_REPLICAS]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    np.testing.assert_allclose(*json.loads(done.stdout), atol=1e-5)


def clips(*shape, dtype="f4"):
    rng = np.random.default_rng(0)
    return [rng.uniform(0, 200, (n * shape[0], *shape[1:])).astype(dtype) for n in (4, 3, 5)]


@pytest.mark.parametrize(
    ("inputs", "fields", "audio", "name"),
    [
        ("audio", {}, clips(256, 2, 1, dtype="i4"), "class_label"),
        ("speech_recognition", {"sample_rate": 8000}, clips(400), "symbol"),
        ("speech_recognition", log_mel(3) | {"blank_id": 0}, clips(4, 3), "ctc_symbol"),
        ("real", {}, clips(1), "real"),
    ],
)
def test_a_model_trains_and_comes_back_from_a_file(inputs, fields, audio, name, tmp_path):
    model = model_of((inputs, None), (name, size_of(name)), 0, fields | {"loss_multiplier": 2.0})
    examples = [e | {"inputs": clip} for e, clip in zip(CASES[name], audio, strict=True)]
    batch, before = padded(examples, fillers=1), model.get_weights()
    model.compile("sgd", run_eagerly=True)
    model.train_on_batch(formatted(model, batch))
    for old, new in zip(before, model.get_weights(), strict=True):
        assert np.isfinite(new).all() and (old != new).any()
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loss_of(loaded, batch) == loss_of(model, batch)
    assert int(loaded.optimizer.iterations.numpy()) == 1


@pytest.mark.parametrize("name", CASES)
def test_mixed_precision_gives_nearly_the_same_loss(name):
    examples = [e | {"inputs": clip} for e, clip in zip(CASES[name], clips(600), strict=True)]
    batch, sides = padded(examples), (("speech_recognition", None), (name, size_of(name)))
    if name == "real":
        batch, sides = padded(CASES[name]), (("symbol", 8), sides[1])
    expected = loss_of(model_of(*sides), batch)
    keras.config.set_dtype_policy("mixed_float16")
    try:
        assert loss_of(model_of(*sides), batch) == pytest.approx(expected, rel=0.05)
    finally:
        keras.config.set_dtype_policy("float32")


def test_greedy_decoding_agrees_with_teacher_forcing():
    keras.utils.set_random_seed(0)
    model = ModalityModel.from_hparams(test_problem_hparams(8, 8), HIDDEN, None, Attending())
    model.target_modality.bos_id, batch = 7, padded(SEQUENCES, fillers=1)
    model.target_modality.eos_id = None
    guesses = model.decode(batch, max_length=6)
    assert [len(row) for row in guesses] == [6, 6, 6, 0]
    forced = {n: a[:3] for n, a in batch.items() if n.startswith("inputs")}
    forced["decoder_inputs"] = np.int32([[7, *row[:-1]] for row in guesses[:3]])
    np.testing.assert_array_equal(ops.argmax(model(forced).values, axis=-1), guesses[:3])
    model.target_modality.eos_id = eos = guesses[0][2]
    cut = [row[: [*row, eos].index(eos)].tolist() for row in guesses]
    assert [row.tolist() for row in model.decode(batch, max_length=6)] == cut


def test_a_decoder_alone_continues_its_prompts_as_teacher_forcing_would():
    model, batch = model_of(None, ("symbol", 8)), padded(SEQUENCES, fillers=1)
    model.target_modality.eos_id = None
    prompts = bind("decoder_only", facts_of(batch, {}, is_inference=True))(batch)
    *guesses, filler = model.decode(prompts, max_length=4)
    answered = [e | {"targets": row} for e, row in zip(SEQUENCES, guesses, strict=True)]
    forced = formatted(model, padded(answered))
    best = np.argmax(model(forced).values, axis=-1)[forced["loss_weights"] > 0]
    assert best.reshape(3, 4).tolist() == [row.tolist() for row in guesses] and not filler.size
    with pytest.raises(ConfigError, match="infer mode with batch_format='decoder_only'"):
        model.decode(forced)


def test_a_users_modality_is_found_by_name_and_saved(tmp_path, own_registry):
    registry.register_modality(Flags)
    hparams = hparams_of(0, {"loss_multiplier": 3.0}, inputs=("symbol", 8), targets=("flags", None))
    targets = make_modality(hparams, "targets", HIDDEN, margin=5.0)
    ModalityModel(make_modality(hparams, "inputs", HIDDEN), targets).save(tmp_path / "m.keras")
    loaded = keras.saving.load_model(tmp_path / "m.keras").target_modality
    assert type(loaded) is Flags
    np.testing.assert_array_equal(loaded.get_weights(), targets.get_weights())
    assert float(loaded.loss(Steps.of(np.zeros((1, 1, 1), "f4")), {})) == 7.5


def test_modalities_work_in_a_functional_model(tmp_path):
    hparams = hparams_of(inputs=("symbol", 8), targets=("class_label", 3))
    x = {
        "inputs": keras.Input((None,), dtype="int32", name="inputs"),
        "inputs_length": keras.Input((), dtype="int32", name="inputs_length"),
    }
    steps = make_modality(hparams, "inputs", HIDDEN)(x)
    model = keras.Model(x, make_modality(hparams, "targets", HIDDEN)(steps).values)
    model.save(tmp_path / "m.keras")
    batch = {name: padded(SEQUENCES)[name] for name in x}
    assert model(batch).shape == (3, 1, 3)
    loaded = keras.saving.load_model(tmp_path / "m.keras")
    assert ops.all(loaded(batch) == model(batch))


def test_the_keras_formats_triple_is_not_taken_for_a_batch():
    model = model_of(("symbol", 8), ("symbol", 8))
    triple = formatted(model, padded(SEQUENCES), wrap=KerasFormat)
    for use in (model, model.decode, model.input_modality, model.target_modality):
        with pytest.raises(ConfigError, match="pass x"):
            use(triple)


LOAD = """
import sys, keras, numpy as np
import utterset.modalities.layers
model = keras.saving.load_model(sys.argv[1])
print(*keras.ops.convert_to_numpy(model({"inputs": np.int32([[2, 3, 4]])}).values).ravel())
model.compile("sgd")
batch = {"inputs": np.int32([[2], [3], [4]]), "targets": np.int32([0, 1, 2])}
batch["loss_weights"] = np.float32([1, 0, 3])
losses = [model.evaluate(batch, batch_size=size, verbose=0) for size in (2, 3)]
np.testing.assert_allclose(*losses, rtol=1e-5)
"""


def test_a_fresh_process_loads_a_saved_model_on_another_backend(tmp_path):
    pytest.importorskip("jax")
    hparams = hparams_of(inputs=("symbol", 8), targets=("class_label", 3))
    model = ModalityModel.from_hparams(hparams, HIDDEN)
    model.save(tmp_path / "m.keras")
    command = [sys.executable, "-c", LOAD, tmp_path / "m.keras"]
    environment = os.environ | {"KERAS_BACKEND": "jax", "JAX_PLATFORMS": "cpu"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    wanted = np.ravel(model({"inputs": np.int32([[2, 3, 4]])}).values)
    np.testing.assert_allclose(np.float32(done.stdout.split()), wanted, atol=1e-5)


def test_wrong_parts_are_named():
    hparams = test_problem_hparams(8, 8)
    with pytest.raises(UnknownNameError, match="Did you mean symbol"):
        make_modality(hparams, "inputs", HIDDEN, modality="symbols")
    with pytest.raises(ConfigError, match="They have: inputs, targets"):
        make_modality(hparams, "input", HIDDEN)
    with pytest.raises(ConfigError, match="needs a decoder"):
        ModalityModel.from_hparams(hparams, HIDDEN, Attending())
    with pytest.raises(ConfigError, match="must return Steps"):
        ModalityModel.from_hparams(hparams, HIDDEN, lambda steps: steps.values, Attending())
    with pytest.raises(ConfigError, match="has_top=True"):
        make_modality(hparams, "inputs", HIDDEN)(Steps.of(np.zeros((1, 1, HIDDEN))))
