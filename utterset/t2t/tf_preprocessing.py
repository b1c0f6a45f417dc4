"""The steps of `preprocessing` as TensorFlow ops on one example, for `preprocess_example`."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from utterset.errors import ConfigError
from utterset.pipeline.gather import Reading
from utterset.pipeline.preprocessing import Preprocessing
from utterset.pipeline.tf_handover import Tensors
from utterset.pipeline.view import JOINED, Join
from utterset.store.ragged import PCM_SCALE

Readings = Mapping[str, Reading]


def dense(example: Tensors) -> Tensors:
    """A parser gives variable-length fields as sparse tensors."""
    return {
        name: tf.sparse.to_dense(x) if isinstance(x, tf.SparseTensor) else tf.convert_to_tensor(x)
        for name, x in example.items()
    }


def preprocess(example: Tensors, steps: Preprocessing, readings: Readings) -> Any:
    """The base steps. The result keeps the stored names, since suffixes act afterwards.

    Under `_copy` the targets do not exist yet, so their steps are left to `apply_suffixes`.
    """
    example = _swapped(example, steps.reverse)
    if "inputs" in example:
        eos_id = readings.get(steps.stored_name("inputs"), Reading()).eos_id
        example["inputs"] = _truncated(example["inputs"], steps.max_input_seq_length, eos_id)
    if steps.copy:
        return _swapped(example, steps.reverse)
    return _split(_swapped(_with_targets(example, steps, readings), steps.reverse), steps)


def apply_suffixes(example: Tensors, steps: Preprocessing, readings: Readings) -> Tensors:
    example = _swapped(example, steps.reverse)
    if steps.copy:
        example = _with_targets({**example, "targets": example["inputs"]}, steps, readings)
    return example


def with_joined(example: Tensors, join: Join) -> Tensors:
    """With `JOINED`, as a view gives it."""
    length = join({name: tf.shape(x)[0] if x.shape.rank else 1 for name, x in example.items()})
    return example if length is None else {**example, JOINED: tf.zeros([length], tf.bool)}


def _swapped(example: Tensors, reverse: bool) -> Tensors:
    swap = {"inputs": "targets", "targets": "inputs"} if reverse else {}
    return {swap.get(name, name): value for name, value in example.items()}


def _with_targets(example: Tensors, steps: Preprocessing, readings: Readings) -> Tensors:
    reading = readings.get(steps.stored_name("targets"), Reading())
    if steps.prepend_to:
        parts = [example["inputs"], tf.constant([reading.pad_id], example["inputs"].dtype)]
        if steps.prepend_to == "targets":
            parts.append(example["targets"])
        example[steps.prepend_to] = tf.concat(parts, 0)
    if "targets" in example:
        limit = steps.max_target_seq_length
        example["targets"] = _truncated(example["targets"], limit, reading.eos_id)
    return example


def _truncated(value: Any, limit: int, eos_id: int | None) -> Any:
    value = tf.convert_to_tensor(value)
    if not limit or value.shape.rank == 0:
        return value
    kept = value[:limit]
    if eos_id is None or value.shape.rank != 1 or not value.dtype.is_integer:
        return kept
    return tf.concat([kept[:-1], tf.where(value[-1:] == eos_id, value[-1:], kept[-1:])], 0)


def _split(example: Tensors, steps: Preprocessing) -> Any:
    if not steps.split_to_length:
        return example
    shape = [-1, steps.split_to_length, 1, 1]
    sides = {n: tf.reshape(example[n], shape) for n in ("inputs", "targets") if n in example}
    return tf.data.Dataset.from_tensor_slices(sides)


def check_steps(steps: Preprocessing) -> None:
    if steps.copy and steps.split_to_length:
        raise ConfigError(
            "split_to_length cannot follow _copy in a problem with its own preprocess_example. "
            "Make the copy in that method."
        )


def from_pcm_bytes(values: Any, audio_format: str) -> Any:
    """Little-endian 16-bit samples, a byte an integer, in the given format."""
    pairs = tf.reshape(values, [-1, 2])
    if audio_format == "pcm_bytes":
        return pairs[:, :, None]
    return tf.cast(tf.bitcast(tf.cast(pairs, tf.uint8), tf.int16), tf.float32) * PCM_SCALE


def from_waveform(samples: Any, audio_format: str) -> Any:
    if audio_format == "waveform":
        return samples
    pcm = tf.cast(tf.clip_by_value(tf.round(samples / PCM_SCALE), -32768, 32767), tf.int16)
    return tf.cast(tf.bitcast(pcm, tf.uint8), tf.int64)[:, :, None]
