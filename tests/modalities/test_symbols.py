import itertools
import math

import keras
import numpy as np
import pytest
from model_samples import hparams_of, padded
from scipy.special import log_softmax
from scipy.stats import entropy

from utterset import ConfigError
from utterset.modalities.layers import Steps, make_modality

array = keras.ops.convert_to_numpy


def random(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("pad_id", [0, 3, 5, -1])
def test_bottom_is_the_scaled_embedding_and_zero_for_the_pad_id(pad_id):
    layer = make_modality(hparams_of(pad_id, inputs=("symbol", 5)), "inputs", 9)
    ids = [[0, 3, 4], [2]]
    steps = layer(padded([{"inputs": row} for row in ids], pad_id))
    expected = np.zeros((2, 3, 9))
    for i, row in enumerate(ids):
        for j, symbol in enumerate(row):
            expected[i, j] = array(layer.embedding)[symbol] * 3 * (symbol != pad_id)
    np.testing.assert_allclose(array(steps.values), expected, atol=1e-6)
    assert array(steps.lengths).tolist() == [3, 1]


def test_without_lengths_the_pad_id_marks_padding():
    layer = make_modality(hparams_of(3, inputs=("symbol", 5)), "inputs", 4)
    assert array(layer({"inputs": np.int64([[0, 1, 3]])}).mask).tolist() == [[True, True, False]]


@pytest.mark.parametrize("shares", [False, True])
def test_top_is_a_projection_with_no_bias(shares):
    layer = make_modality(hparams_of(targets=("symbol", 5)), "targets", 4, share_embedding=shares)
    assert [tuple(weight.shape) for weight in layer.weights] == [(5, 4)] * (2 - shares)
    logits = layer(Steps.of(random(2, 3, 4))).values
    expected = random(2, 3, 4) @ array(layer.weights[-1]).T
    np.testing.assert_allclose(array(logits), expected, atol=1e-5)


@pytest.mark.parametrize("smoothing", [0.0, 0.1, 0.6])
def test_loss_is_the_divergence_from_the_smoothed_target(smoothing):
    hparams = hparams_of(4, {"loss_multiplier": 2.0}, targets=("symbol", 5))
    layer = make_modality(hparams, "targets", 4, label_smoothing=smoothing)
    rows, logits = [[0, 4, 2], [3]], random(2, 3, 5)
    divergences = [
        entropy(
            np.where(np.arange(5) == symbol, 1 - smoothing, smoothing / 4), np.exp(logits[i, j])
        )
        for i, row in enumerate(rows)
        for j, symbol in enumerate(row)
    ]
    batch = padded([{"targets": row} for row in rows], 4)
    assert float(layer.loss(Steps.of(logits), batch)) == pytest.approx(2 * np.mean(divergences))
    batch["loss_weights"] = np.float32([[0, 3, 0], [1, 7, 7]])
    expected = 2 * np.average(divergences, weights=[0, 3, 0, 1])
    assert float(layer.loss(Steps.of(logits), batch)) == pytest.approx(expected, rel=1e-5)


def test_a_class_comes_from_the_mean_step_and_class_0_counts():
    layer = make_modality(hparams_of(targets=("class_label", 3)), "targets", 4)
    hidden, (kernel, bias) = random(3, 5, 4), layer.get_weights()
    outputs = layer(Steps.of(hidden, [5, 2, 0]))
    logits = np.stack([hidden[0].mean(0), hidden[1, :2].mean(0)]) @ kernel + bias
    expected = -log_softmax(logits, axis=1)[[0, 1], [0, 2]].mean()
    batch = padded([{"targets": [0]}, {"targets": [2]}], fillers=1)
    assert float(layer.loss(outputs, batch)) == pytest.approx(expected, rel=1e-5)
    guesses = [row.tolist() for row in layer.decode(outputs)]
    assert guesses == [[logits[0].argmax()], [logits[1].argmax()], []]


def collapsed(path, blank):
    return [symbol for symbol, _ in itertools.groupby(path) if symbol != blank]


def ctc_by_every_path(logits, labels, blank):
    log_p = log_softmax(logits, axis=1)
    paths = itertools.product(range(log_p.shape[1]), repeat=len(log_p))
    right = (path for path in paths if collapsed(path, blank) == labels)
    return -math.log(sum(math.exp(log_p[range(len(path)), path].sum()) for path in right))


@pytest.mark.parametrize(("blank_id", "a", "b"), [(None, 0, 2), (0, 1, 2), (1, 0, 2), (2, 1, 0)])
def test_ctc_loss_sums_every_alignment(blank_id, a, b):
    hparams = hparams_of(0, {"blank_id": blank_id}, targets=("ctc_symbol", 3))
    layer = make_modality(hparams, "targets", 4)
    blank, classes = (3, 4) if blank_id is None else (blank_id, 3)
    # The last two: too few frames for a repeat, and a filler.
    rows, frames = [[a, b], [a, a], [], [b, b]], [5, 3, 2, 2, 0]
    outputs = layer(Steps.of(random(5, 6, 4), frames))
    logits = array(outputs.values)
    assert logits.shape == (5, 6, classes)
    total = sum(ctc_by_every_path(logits[i, : frames[i]], rows[i], blank) for i in range(3))
    loss = layer.loss(outputs, padded([{"targets": row} for row in rows], fillers=1))
    assert float(loss) == pytest.approx(total / 4, rel=1e-4)
    assert float(layer.too_short.result()) == 1
    best = [collapsed(row[:n].argmax(-1), blank) for row, n in zip(logits, frames, strict=True)]
    assert [row.tolist() for row in layer.decode(outputs)] == best


@pytest.mark.parametrize(
    ("pair", "options", "message"),
    [
        (("symbol", None), {}, "vocab_size of targets"),
        (("symbol", 5), {"label_smoothing": 1}, "label_smoothing"),
        (("ctc_symbol", 5), {"label_smoothing": 0.1}, "no label_smoothing"),
        (("ctc_symbol", 5), {"blank_id": -1}, "blank_id"),
        (("audio", None), {}, "no top"),
        (("symbol", 5), {"label_smothing": 0}, "no option 'label_smothing'.*mean label_smoothing"),
        (("real", 5), {"blank_id": 0}, "RealModality has no option 'blank_id'"),
        (("symbol", 5), {"share_embedding": True, "has_bottom": False}, "does not have both"),
    ],
)
def test_wrong_settings_are_named(pair, options, message):
    with pytest.raises(ConfigError, match=message):
        make_modality(hparams_of(targets=pair), "targets", 4, **options)


def test_a_decoder_is_never_given_its_answer():
    layer = make_modality(hparams_of(targets=("symbol", 5)), "targets", 4)
    with pytest.raises(ConfigError, match="batch_format='encoder_decoder'"):
        layer(padded([{"targets": [2]}]))
