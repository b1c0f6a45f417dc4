"""TensorFlow Datasets, by its performance guide, but for the cache in memory.

The `audio` layout is its `Audio` feature, as in its own speech sets. The `pcm` layout keeps the
samples as bytes, with `encoding="bytes"`.
"""

from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds
import tf_records
from corpus import CLIPS_A_BATCH, FULL_SCALE, RATE, Corpus
from tensorflow_datasets.core.utils import gcs_utils

# There is no public switch for its look-ups in Google's cloud.
gcs_utils._is_gcs_disabled = True


def write(corpus: Corpus, folder: Path, layout: str) -> None:
    class Clips(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            if layout == "audio":
                speech = tfds.features.Audio(sample_rate=RATE, dtype=np.int16)
            else:
                speech = tfds.features.Tensor(shape=(None,), dtype=np.int16, encoding="bytes")
            targets = tfds.features.Tensor(shape=(None,), dtype=np.int32)
            features = tfds.features.FeaturesDict({"speech": speech, "targets": targets})
            return tfds.core.DatasetInfo(builder=self, features=features)

        def _split_generators(self, dl_manager):
            return {"train": self._generate_examples()}

        def _generate_examples(self):
            for i in range(corpus.num_clips):
                yield i, {"speech": corpus.pcm(i), "targets": corpus.targets(i).astype(np.int32)}

    config = tfds.download.DownloadConfig(try_download_gcs=False, num_shards=tf_records.SHARDS)
    Clips(data_dir=folder).download_and_prepare(download_config=config)


def audio(corpus: Corpus, folder: Path, epochs: int | None, buckets: bool, late: bool):
    """With `late`, whole batches become floats, as its guide advises."""

    def floats(fields):
        return fields | {"inputs": tf.cast(fields["inputs"], tf.float32) * (1 / FULL_SCALE)}

    def convert(example):
        fields = tf_records.with_lengths(example["speech"], example["targets"])
        return fields if late else floats(fields)

    builder = tfds.builder_from_directory(folder / "clips/1.0.0")
    config = tfds.ReadConfig(try_autocache=False, skip_prefetch=True)
    examples = builder.as_dataset("train", shuffle_files=True, read_config=config)
    examples = examples.shuffle(corpus.num_clips).repeat(epochs).map(convert, tf_records.AUTOTUNE)
    return tf_records.batched(
        examples, CLIPS_A_BATCH, corpus.lengths, buckets, floats if late else None
    )
