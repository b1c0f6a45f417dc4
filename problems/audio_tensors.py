"""Log-mel and its masks as TensorFlow ops, for the way through `preprocess_example`."""

from typing import Any

from utterset.audio.features import Features
from utterset.errors import ConfigError
from utterset.pipeline.tf_exit import guarded


def features_tensor(features: Features, samples: Any) -> Any:
    """The same code as for a batch, as a TensorFlow op on one example."""
    import tensorflow as tf

    if not samples.dtype.is_floating or samples.shape.rank not in (1, None):
        raise ConfigError(
            f"log_mel needs floats shaped [frames], but preprocess_example left audio of "
            f"{samples.dtype.name} shaped {samples.shape}."
        )
    compute = tf.autograph.experimental.do_not_convert(guarded(lambda x: features(x)))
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
        guarded(lambda x, k: features.mask(x.copy(), int(k))), [values, key], tf.float32, False
    )
    return tf.ensure_shape(result, values.shape)
