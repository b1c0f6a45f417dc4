"""Tensor2Tensor's TIMIT layout: an int64 for each byte of audio, parsed an example at a time.

Tensor2Tensor no longer runs, so this is its layout and its steps on today's `tf.data`.
"""

from pathlib import Path

import numpy as np
import tensorflow as tf
import tf_records
from corpus import CLIPS_A_BATCH, FULL_SCALE, Corpus
from tf_records import AUTOTUNE

_SHUFFLED = 1024


def write(corpus: Corpus, folder: Path, layout: str) -> None:
    examples = (
        {"inputs": corpus.pcm(i).view(np.uint8), "targets": corpus.targets(i)}
        for i in range(corpus.num_clips)
    )
    tf_records.write(folder, examples)


def audio(corpus: Corpus, folder: Path, epochs: int | None, buckets: bool, invert: bool = False):
    # Faster than the sparse VarLenFeature of the original.
    field = tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True)

    def parse(record):
        fields = tf.io.parse_single_example(record, {"inputs": field, "targets": field})
        pcm = tf.bitcast(tf.reshape(tf.cast(fields["inputs"], tf.uint8), [-1, 2]), tf.int16)
        samples = tf.cast(pcm, tf.float32) * (1 / FULL_SCALE)
        return tf_records.with_lengths(-samples if invert else samples, fields["targets"])

    files = tf.data.Dataset.list_files(str(folder / "train-*")).repeat(epochs)
    records = files.interleave(tf.data.TFRecordDataset, num_parallel_calls=AUTOTUNE)
    examples = records.shuffle(_SHUFFLED).map(parse, AUTOTUNE)
    return tf_records.batched(examples, CLIPS_A_BATCH, corpus.lengths, buckets)
