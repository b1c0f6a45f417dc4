"""Work on rows of ids that lie end to end in one array."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from utterset.encoders.base import EncodedBatch


def to_lists(batch: EncodedBatch) -> list[list[int]]:
    ids = batch.ids.tolist()
    return [ids[start:end] for start, end in pairwise([0, *batch.lengths.cumsum().tolist()])]


def without(batch: EncodedBatch, gone: NDArray[np.bool_]) -> EncodedBatch:
    """The batch, less the ids where `gone` holds."""
    gone_so_far = np.searchsorted(np.flatnonzero(gone), batch.lengths.cumsum())
    lengths = batch.lengths - np.diff(gone_so_far, prepend=0).astype(np.int32)
    return batch._replace(ids=batch.ids[~gone], lengths=lengths)


def framed(batch: EncodedBatch, bos: int | None, eos: int | None) -> EncodedBatch:
    """The batch with `bos` before each row and `eos` after it."""
    added = (bos is not None) + (eos is not None)
    if not added:
        return batch
    lengths = batch.lengths + np.int32(added)
    ends = lengths.cumsum()
    ids = np.empty(len(batch.ids) + added * len(lengths), np.int32)
    is_text = np.ones(len(ids), np.bool_)
    for mark, places in ((bos, ends - lengths), (eos, ends - 1)):
        if mark is not None:
            ids[places] = mark
            is_text[places] = False
    ids[is_text] = batch.ids
    return batch._replace(ids=ids, lengths=lengths)
