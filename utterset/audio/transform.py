"""What is done to a batch of audio as it is read."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from utterset.audio.augmentor import Augmentor
from utterset.audio.features import Features
from utterset.audio.log_mel import Floats
from utterset.errors import ConfigError

Lengths = NDArray[np.int32]


@dataclass(frozen=True)
class AudioTransform:
    """Augments, then computes features. It sees no padding, so a row depends on itself alone."""

    augmentor: Augmentor | None = None
    features: Features | None = None
    later_features: Features | None = None
    """Those that are computed only after a user's `preprocess_example`."""

    def for_evaluation(self) -> Self:
        return replace(self, augmentor=None)

    def shape(self, shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (None, self.features.log_mel.feature_size) if self.features else shape

    def samples(self, lengths: Lengths) -> Lengths:
        most = self.augmentor.lengths(lengths) if self.augmentor else lengths
        return np.minimum(most, np.iinfo(np.int32).max).astype(np.int32)

    def lengths(self, lengths: Lengths) -> Lengths:
        most = self.samples(lengths)
        return self.features.log_mel.lengths(most) if self.features else most

    def __call__(
        self, values: Floats, lengths: Lengths, keys: NDArray[np.uint64] | None
    ) -> tuple[Floats, Lengths]:
        rows = [row[:length] for row, length in zip(values, lengths.tolist(), strict=True)]
        if self.augmentor and keys is not None:
            pairs = zip(rows, keys.tolist(), strict=True)
            rows = [self.augmentor(row, key) if len(row) else row for row, key in pairs]
            lengths = np.array([len(row) for row in rows], np.int32)
            if not self.features:
                return _padded(rows, values), lengths
        if not self.features:
            return values, lengths
        log_mel = self.features.log_mel
        lengths = log_mel.lengths(lengths)
        out = np.empty((len(rows), lengths.max(), log_mel.feature_size), np.float32)
        for i, (row, length) in enumerate(zip(rows, lengths.tolist(), strict=True)):
            self.features(row, out[i, :length])
            if keys is not None:
                self.features.mask(out[i, :length], int(keys[i]))
            out[i, length:] = 0
        return out, lengths

    @property
    def after_hook(self) -> Callable[[Any, Any], Any] | None:
        """Masks one example's `later_features`, given as tensors with the example's key."""
        features = self.later_features
        if not features or not features.spec_augment:
            return None
        return lambda values, key: masked_tensor(features, values, key)


def _padded(rows: list[Floats], values: Floats) -> Floats:
    """The rows in `values`, where they fit."""
    width = max(map(len, rows))
    if width > values.shape[1]:
        values = np.empty((len(rows), width, *values.shape[2:]), np.float32)
    for target, row in zip(values, rows, strict=True):
        target[: len(row)] = row
        target[len(row) :] = 0
    return values


def features_tensor(features: Features, samples: Any) -> Any:
    """The same code as for a batch, as a TensorFlow op on one example."""
    import tensorflow as tf

    if not samples.dtype.is_floating or samples.shape.rank not in (1, None):
        raise ConfigError(
            f"log_mel needs floats shaped [frames], but preprocess_example left audio of "
            f"{samples.dtype.name} shaped {samples.shape}."
        )
    compute = tf.autograph.experimental.do_not_convert(lambda x: features(x))
    result = tf.numpy_function(compute, [tf.cast(samples, tf.float32)], tf.float32, False)
    return tf.ensure_shape(result, (None, features.log_mel.feature_size))


def masked_tensor(features: Features, values: Any, key: Any) -> Any:
    import tensorflow as tf

    size = features.log_mel.feature_size
    if values.dtype != tf.float32 or not values.shape.is_compatible_with((None, size)):
        raise ConfigError(
            f"spec_augment needs float32 shaped [frames, {size}], but preprocess_example left "
            f"inputs of {values.dtype.name} shaped {values.shape}."
        )
    result = tf.numpy_function(
        lambda x, k: features.mask(x.copy(), int(k)), [values, key], tf.float32, False
    )
    return tf.ensure_shape(result, values.shape)
