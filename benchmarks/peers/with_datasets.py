"""Hugging Face `datasets`: memory-mapped Arrow in NumPy format, read a batch at a time.

Audio is kept as lists of int16, which it reads without a copy. Its `Audio` feature would decode a
file for each row. Workers are those of PyTorch's `DataLoader`, as its guide advises.
"""

from pathlib import Path

import datasets
import numpy as np
from collate import padded, row_numbers
from corpus import CLIPS_A_BATCH, PAIRS_A_BATCH, Corpus
from torch.utils.data import DataLoader, default_convert


def write(corpus: Corpus, folder: Path, layout: str) -> None:
    if layout == "audio":
        rows = [(corpus.pcm(i), corpus.targets(i)) for i in range(corpus.num_clips)]
    else:
        rows = list(map(corpus.pair, range(corpus.num_pairs)))
    types = {"inputs": "int16" if layout == "audio" else "int32", "targets": "int32"}
    features = datasets.Features({n: datasets.List(datasets.Value(t)) for n, t in types.items()})
    columns = dict(zip(types, map(list, zip(*rows, strict=True)), strict=True))
    datasets.Dataset.from_dict(columns, features).save_to_disk(folder)


def audio(corpus: Corpus, folder: Path, epochs: int | None, **setting):
    return _batches(folder, epochs, corpus.lengths, CLIPS_A_BATCH, np.float32, **setting)


def text(corpus: Corpus, folder: Path, epochs: int | None, **setting):
    return _batches(folder, epochs, corpus.pair_lengths(), PAIRS_A_BATCH, np.int32, **setting)


def _batches(folder, epochs, lengths, size, dtype, workers: int, access: str):
    """`access` is `random` or `grouped` rows, or an `iterable` with a shuffle buffer."""

    def collate(rows):
        batch = padded("inputs", rows["inputs"], dtype) | padded("targets", rows["targets"])
        # Large tensors leave a worker faster than arrays do, and small ones slower.
        return default_convert(batch) if workers and dtype is np.float32 else batch

    stored = datasets.load_from_disk(folder)
    if access == "iterable":
        stream = stored.to_iterable_dataset(num_shards=8).with_format("numpy")
        stream = stream.shuffle(seed=0).repeat(epochs).batch(size)
        return DataLoader(stream, None, num_workers=workers, collate_fn=collate)
    rows = row_numbers(lengths, size, access == "grouped", epochs)
    # Without `dtype=None`, it widens every integer to 64 bits.
    stored = stored.with_format("numpy", dtype=None)
    return DataLoader(stored, None, sampler=rows, num_workers=workers, collate_fn=collate)
