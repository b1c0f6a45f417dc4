"""What the peers that are built on `tf.data` share."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import tensorflow as tf

AUTOTUNE = tf.data.AUTOTUNE
SHARDS = 8
_BUCKETS = 8


def write(folder: Path, examples: Iterable[dict[str, np.ndarray]]) -> None:
    with ExitStack() as stack:
        writers = [
            stack.enter_context(tf.io.TFRecordWriter(str(folder / f"train-{shard}")))
            for shard in range(SHARDS)
        ]
        for number, fields in enumerate(examples):
            example = tf.train.Example()
            for name, values in fields.items():
                example.features.feature[name].int64_list.value.extend(values.tolist())
            writers[number % SHARDS].write(example.SerializeToString())


def with_lengths(inputs: tf.Tensor, targets: tf.Tensor) -> dict[str, tf.Tensor]:
    return {
        "inputs": inputs,
        "inputs_length": tf.shape(inputs)[0],
        "targets": tf.cast(targets, tf.int32),
        "targets_length": tf.shape(targets)[0],
    }


def batched(
    examples: tf.data.Dataset,
    size: int,
    lengths: np.ndarray,
    buckets: bool,
    convert: Callable | None = None,
) -> tf.data.Dataset:
    if buckets:
        cuts = np.unique(np.quantile(lengths, np.arange(1, _BUCKETS) / _BUCKETS).astype(int))
        batches = examples.bucket_by_sequence_length(
            lambda example: tf.maximum(tf.size(example["inputs"]), tf.size(example["targets"])),
            cuts.tolist(),
            [size] * (len(cuts) + 1),
        )
    else:
        batches = examples.padded_batch(size)
    if convert:
        batches = batches.map(convert, AUTOTUNE)
    options = tf.data.Options()
    options.deterministic = False
    return batches.prefetch(AUTOTUNE).with_options(options)
