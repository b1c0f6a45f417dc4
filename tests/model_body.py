"""A tiny body for the tests of modalities."""

import keras
from keras import ops

HIDDEN = 8


@keras.saving.register_keras_serializable("tests")
class Attending(keras.layers.Layer):
    """As an encoder or a decoder, it lets any step that is wrongly visible change the loss."""

    def build(self, _):
        self.dense = keras.layers.Dense(HIDDEN, bias_initializer="ones")

    def call(self, steps, memory=None):
        x = self.dense(steps.values + steps.timing_signal())
        earlier = steps.positions[:, :, None] >= steps.positions[:, None, :]
        x += ops.matmul(ops.cast(steps.attention_mask() & earlier, x.dtype), x) / 4
        if memory is not None:
            x += ops.matmul(ops.cast(steps.attention_mask(memory), x.dtype), memory.values) / 4
        return steps._replace(values=ops.tanh(x / 2))
