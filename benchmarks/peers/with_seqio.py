"""A SeqIO task on TFRecords of ids, which is what its offline cache holds.

Its feature converters are left out: they add masks and positions that no other contender makes.
"""

from pathlib import Path

import seqio
import tensorflow as tf
import tf_records
from corpus import EOS, MAX_TOKENS, PAIRS_A_BATCH, Corpus
from tensorflow_datasets.core.utils import gcs_utils

# SeqIO reaches Google's cloud through TFDS, and through vocabularies, of which this has none.
gcs_utils._is_gcs_disabled = True
_FEATURES = ("inputs", "targets")


def write(corpus: Corpus, folder: Path, layout: str) -> None:
    pairs = map(corpus.pair, range(corpus.num_pairs))
    tf_records.write(folder, (dict(zip(_FEATURES, pair, strict=True)) for pair in pairs))


def text(corpus: Corpus, folder: Path, epochs: int | None, buckets: bool, late: bool):
    """With `late`, types and lengths are seen to by whole batches, as tf.data's guide advises."""
    field = tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True)
    vocabulary = seqio.PassThroughVocabulary(corpus.vocab_size, EOS)
    feature = seqio.Feature(vocabulary, add_eos=False, dtype=tf.int64 if late else tf.int32)

    @seqio.map_over_dataset
    def convert(example):
        return tf_records.with_lengths(tf.cast(example["inputs"], tf.int32), example["targets"])

    task = seqio.Task(
        "pairs",
        seqio.TFExampleDataSource(
            {"train": str(folder / "train-*")}, dict.fromkeys(_FEATURES, field)
        ),
        dict.fromkeys(_FEATURES, feature),
        preprocessors=[] if late else [convert],
    )
    examples = task.get_dataset(
        dict.fromkeys(_FEATURES, MAX_TOKENS),
        "train",
        shuffle=True,
        num_epochs=epochs,
        try_in_mem_cache=False,
        trim_output_features=False,
    )
    return tf_records.batched(
        examples, PAIRS_A_BATCH, corpus.pair_lengths(), buckets, _converted if late else None
    )


def _converted(batch):
    """No id is 0, so the padding tells the lengths."""
    lengths = {f"{n}_length": tf.math.count_nonzero(batch[n], 1, dtype=tf.int32) for n in batch}
    return {name: tf.cast(ids, tf.int32) for name, ids in batch.items()} | lengths
