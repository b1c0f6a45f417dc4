"""Grain on uncompressed ArrayRecord, with the group size of 1 that random access needs.

A record is raw bytes, so nothing is parsed, and the samples are copied once, into the batch.
"""

from pathlib import Path

import grain
import numpy as np
from absl import flags
from array_record.python.array_record_module import ArrayRecordWriter
from collate import padded, row_numbers
from corpus import CLIPS_A_BATCH, Corpus

# Its worker processes read flags, and expect `absl.app` to have parsed them.
flags.FLAGS.mark_as_parsed()
_FILE = "train.array_record"
_ORDERS = 16


def write(corpus: Corpus, folder: Path, layout: str) -> None:
    writer = ArrayRecordWriter(str(folder / _FILE), "group_size:1,uncompressed")
    for number in range(corpus.num_clips):
        targets = corpus.targets(number)
        head = np.array([len(targets), *targets], np.int32)
        writer.write(head.tobytes() + corpus.pcm(number).tobytes())
    writer.close()


def _collate(records):
    targets = [np.frombuffer(r, np.int32, int.from_bytes(r[:4], "little"), 4) for r in records]
    clips = [
        np.frombuffer(record, np.int16, offset=4 + ids.nbytes)
        for record, ids in zip(records, targets, strict=True)
    ]
    return padded("inputs", clips, np.float32) | padded("targets", targets)


def audio(
    corpus: Corpus,
    folder: Path,
    epochs: int | None,
    threads: int,
    workers: int,
    together: bool = False,
):
    """With `together`, a batch's records are asked for in one call."""
    source = grain.sources.ArrayRecordDataSource(str(folder / _FILE))
    # Grain has no buckets, so it is handed rows of like length, as `datasets` is.
    rows = list(row_numbers(corpus.lengths, CLIPS_A_BATCH, True, epochs or _ORDERS))
    read = source.__getitems__ if together else lambda some: [source[i] for i in some]
    batches = grain.MapDataset.source(rows).map(lambda some: _collate(read(some)))
    options = grain.ReadOptions(num_threads=threads, prefetch_buffer_size=2 * threads)
    result = batches.repeat(epochs and 1).to_iter_dataset(options)
    if workers:
        result = result.mp_prefetch(grain.MultiprocessingOptions(num_workers=workers))
    return result
