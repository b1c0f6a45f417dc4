"""Groups examples of like length, so that batches hold little padding."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_PADDING = 0.05
"""A bucket grows until this share would be padding, were every row as long as its longest."""

_FEW_BATCHES = 16
_CANDIDATE_CUTS = 96
_SORT_ROWS = 1 << 16


@dataclass(frozen=True)
class Buckets:
    """Bucket `b` is `order[starts[b]:starts[b] + counts[b]]`, in batches of `batch_sizes[b]`."""

    order: NDArray[Any]
    starts: NDArray[np.int64]
    counts: NDArray[np.int64]
    batch_sizes: NDArray[np.int64]


def make_buckets(
    lengths: NDArray[Any],
    *,
    batch_size: int | None = None,
    max_length_sum: int = 0,
    most_buckets: int | None = None,
) -> Buckets:
    """Cuts the examples, longest first, into buckets that end on whole batches where they can.

    A batch has `batch_size` rows, or else as many as fit in `max_length_sum` when padded to the
    bucket's longest, and never fewer than one. With `most_buckets`, the cuts are those that waste
    least when every batch is padded to its bucket's one shape.
    """
    longest = int(lengths.max())
    shift = max(longest.bit_length() - 16, 0)
    order, per_key = _longest_first(lengths, longest, shift)
    present = np.flatnonzero(per_key)
    # A run is the examples of one key: equal in length to within 2**shift.
    run_ends = np.cumsum(per_key[present])
    if most_buckets:
        return _few_buckets(lengths, order, run_ends, batch_size, max_length_sum, most_buckets)
    run_lengths = ((longest >> shift) - present).astype(np.float64)
    run_mass = np.cumsum(per_key[present] * run_lengths)

    total, start, cuts = len(order), 0, []
    while start < total:
        run = int(run_ends.searchsorted(start, side="right"))
        ends = run_ends[run:] - start
        mass = run_mass[run:] - run_mass[run] + ends[0] * run_lengths[run]
        tight = int(ends[np.count_nonzero(mass >= (1 - MAX_PADDING) * ends * run_lengths[run]) - 1])
        if batch_size is not None:
            size = batch_size
            # In a small split, buckets of one batch would give the same batches in every epoch.
            least = size * (2 if total < _FEW_BATCHES * size else 1)
        else:
            top = order[start : run_ends[run] if shift else start + 1]
            size = max(max_length_sum // max(int(lengths[top].max()), 1), 1)
            least = (size + 1) // 2
        count = max(tight - tight % size if tight >= size else tight, least)
        if start + tight == total:
            count = tight
        count = min(count, total - start)
        cuts.append((start, count, min(size, count)))
        start += count
    starts, counts, sizes = np.array(cuts, np.int64).T
    return Buckets(order, starts, counts, sizes)


def _longest_first(
    lengths: NDArray[Any], longest: int, shift: int
) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """The stable order by `lengths >> shift`, and how many examples have each key, from the top.

    On 16-bit keys NumPy's stable sort is a radix sort, several times faster than on lengths. It
    runs on a chunk at a time: scratch arrays of the whole size cost as much again in page faults.
    """
    top = longest >> shift
    firsts = range(0, len(lengths), _SORT_ROWS)
    chunks = [(top - (lengths[i : i + _SORT_ROWS] >> shift)).astype(np.uint16) for i in firsts]
    per_key = np.zeros(top + 1, np.int64)
    for keys in chunks:
        per_key += np.bincount(keys, minlength=top + 1)
    order = np.empty(len(lengths), np.int32 if len(lengths) < 2**31 else np.int64)
    ends = np.cumsum(per_key) - per_key
    for first, keys in zip(firsts, chunks, strict=True):
        counts = np.bincount(keys, minlength=top + 1)
        ends += counts
        places = np.repeat(ends - np.cumsum(counts), counts) + np.arange(len(keys))
        order[places] = np.argsort(keys, kind="stable") + first
    return order, per_key


def _few_buckets(
    lengths: NDArray[Any],
    order: NDArray[Any],
    run_ends: NDArray[np.int64],
    batch_size: int | None,
    max_length_sum: int,
    most: int,
) -> Buckets:
    """A shortest path through the places where a cut may fall."""
    total = len(order)
    # Some evenly by examples and some evenly by lengths, so that a thin tail has cuts too.
    picks = np.arange(1, _CANDIDATE_CUTS + 1)
    by_examples = run_ends[run_ends.searchsorted(picks * total // _CANDIDATE_CUTS)]
    by_lengths = run_ends[(picks - 1) * len(run_ends) // _CANDIDATE_CUTS]
    cuts = np.unique(np.concatenate([[0], by_examples, by_lengths]))
    tops = np.maximum(np.maximum.reduceat(lengths[order], cuts[:-1]), 1).astype(np.int64)[:, None]
    counts = np.maximum(cuts[None, :] - cuts[:-1, None], 0)
    sizes = np.clip(max_length_sum // tops, 1, np.maximum(counts, 1))
    if batch_size is not None:
        sizes = np.full_like(counts, batch_size)
    costs = np.where(counts > 0, -(-counts // sizes) * sizes.astype(np.float64) * tops, np.inf)

    best = np.where(cuts == 0, 0.0, np.inf)
    paths: list[list[int]] = [[0]] * len(cuts)
    for _ in range(min(most, len(cuts))):
        through = best[:-1, None] + costs
        before, cheapest = through.argmin(0).tolist(), through.min(0)
        paths = [
            [*paths[before[end]], end] if cheapest[end] < best[end] else path
            for end, path in enumerate(paths)
        ]
        best = np.minimum(best, cheapest)
    firsts, ends = paths[-1][:-1], paths[-1][1:]
    return Buckets(order, cuts[firsts], counts[firsts, ends], sizes[firsts, ends])
