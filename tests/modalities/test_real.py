import math

import keras
import numpy as np
import pytest
from model_samples import hparams_of, padded
from scipy.stats import poisson

from utterset import ConfigError
from utterset.modalities.layers import Steps, make_modality

GUESSES = np.float32([[[0.5], [-1], [2]], [[1], [9], [9]]])
BATCH = padded([{"targets": np.float32([3, 0, 1])}, {"targets": np.float32([2])}])
PAIRS = [(0.5, 3), (-1, 0), (2, 1), (1, 2)]


def layer_of(name, size=None, feature="targets"):
    return make_modality(hparams_of(**{feature: (name, size)}), feature, 4)


@pytest.mark.parametrize("name", ["real", "real_l2", "real:l2_loss"])
def test_loss_is_the_mean_squared_error(name):
    expected = np.mean([(guess - target) ** 2 for guess, target in PAIRS])
    assert float(layer_of(name).loss(Steps.of(GUESSES), BATCH)) == pytest.approx(expected)


def test_counts_have_the_poisson_loss():
    expected = np.mean([-poisson.logpmf(n, math.exp(g)) - math.lgamma(n + 1) for g, n in PAIRS])
    loss = layer_of("real_log_poisson").loss(Steps.of(GUESSES), BATCH)
    assert float(loss) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("size", "shape"), [(None, (2,)), (None, (2, 1)), (3, (2, 3))])
def test_one_value_for_an_example_needs_pooling(size, shape):
    hidden = Steps.of(np.random.default_rng(0).normal(size=(2, 5, 4)).astype("f4"), [2, 0])
    batch = {"targets": np.ones(shape, "f4"), "targets_length": np.int32([size or 1, 0])}
    layer = layer_of("real_pooled", size)
    kernel, bias = layer.get_weights()
    guess = keras.ops.convert_to_numpy(hidden.values)[0, :2].mean(0) @ kernel + bias
    loss = layer.loss(layer(hidden), batch)
    assert float(loss) == pytest.approx(np.mean((guess - 1) ** 2), rel=1e-5)
    np.testing.assert_allclose(layer.decode(layer(hidden))[0], [guess], atol=1e-5)
    if shape != (2, 1):
        with pytest.raises(ConfigError, match="real_pooled"):
            layer_of("real", size).loss(layer_of("real", size)(hidden), batch)


def test_bottom_is_linear_and_checks_the_depth():
    layer, values = layer_of("real", 2, "inputs"), np.float32([[1, 2], [3, 4]])
    steps = layer(padded([{"inputs": values}], np.nan, more=1))
    expected = [*(values @ layer.get_weights()[0]), [0] * 4]
    np.testing.assert_allclose(keras.ops.convert_to_numpy(steps.values)[0], expected, atol=1e-5)
    with pytest.raises(ConfigError, match=r"vocab_size\['inputs'\]"):
        layer({"inputs": np.ones((1, 2, 3), "f4")})
