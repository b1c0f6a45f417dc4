"""Several examples in a row of fixed length.

Lengths are fitted into rows once. Each epoch then shuffles examples of equal length among their
places, which gives new neighbours at the same fill, and the same number of steps.
"""

import bisect
import itertools
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from utterset.errors import ConfigError, suggestion
from utterset.permutation import derive_keys, permute
from utterset.pipeline import sharing
from utterset.pipeline.gather import Spec, padding_of
from utterset.pipeline.ranks import INDEX, Batch
from utterset.pipeline.view import JOINED, View, length_name
from utterset.store.table import Rows

SUFFIXES = ("", "_segmentation", "_position")

_FITTED_SINGLY = 1 << 15
"""A larger split uses each row's pattern of lengths several times, so fitting stays as quick."""
_SWAP = 4


def capacities(view: View, packed_length: int | Mapping[str, int], label: str) -> dict[str, int]:
    """Each feature's row length."""
    for name, spec in view.features.items():
        if spec.shape != (None,) or spec.dtype.hasobject or name in view.sample_rates:
            raise ConfigError(
                f"{label}: packed_length packs flat sequences of any length, which {name} is not. "
                "Set it to None."
            )
    if not isinstance(packed_length, Mapping):
        return dict.fromkeys(view.features, packed_length)
    features = [name for name in view.features if name != JOINED]
    for name in packed_length:
        if name not in features:
            offer = suggestion(str(name), features)
            raise ConfigError(f"{label} has no feature {name!r} for packed_length. {offer}")
    if missing := [name for name in features if name not in packed_length]:
        raise ConfigError(f"{label}: packed_length needs a length for {missing[0]} too.")
    return {**packed_length, **({JOINED: view.join(packed_length)} if view.join else {})}


def sizes(view: View, capacity: Mapping[str, int]) -> NDArray[np.int32]:
    """The room that each example takes: its fullest feature's, on the scale of the longest row."""
    room = max(capacity.values())

    def taken(*lengths: NDArray[Any]) -> NDArray[Any]:
        scaled = (
            own if most == room else -(-own.astype(np.int64) * room // most)
            for own, most in zip(lengths, capacity.values(), strict=True)
        )
        return np.asarray(np.maximum(reduce(np.maximum, scaled), 1), np.int32)

    return sharing.one_by_row(taken, *(view.lengths()[name] for name in capacity))


class Packing:
    """Which examples share each row. One that fits no row is left out, or gets a longer one."""

    def __init__(self, view: View, capacity: Mapping[str, int], keep_long: bool) -> None:
        self._view = view
        room, taken = max(capacity.values()), sizes(view, capacity)
        facts = taken, room, keep_long
        laid = sharing.once(len(taken), lambda: _laid_out(*facts), "packing", *facts)
        self._order, self._places, self._bounds = laid["order"], laid["places"], laid["bounds"]
        self._counts, segments, (packed,) = laid["counts"], laid["segments"], laid["packed"]
        self._firsts = np.cumsum(self._counts) - self._counts

        long = self._order[self._places[self._bounds[packed:-1]]]
        self.widths = dict.fromkeys((INDEX, *view.scalars), segments)
        """Of each row, by entry of a batch."""
        self.spec = view.spec | {n: Spec(view.spec[n].dtype, (None,)) for n in self.widths}
        for name, most in capacity.items():
            widths = np.full(len(segments), most, np.int32)
            widths[packed:] = np.maximum(view.lengths()[name][long], most)
            shape = (most if widths.max() == most else None,)
            for suffix in SUFFIXES:
                dtype = np.dtype(np.int32) if suffix else view.features[name].dtype
                self.widths[name + suffix], self.spec[name + suffix] = widths, Spec(dtype, shape)
        self.lengths: NDArray[Any] = reduce(np.maximum, (self.widths[name] for name in capacity))

    def examples(self, rows: Rows, seed: int | None, epoch: int) -> Rows:
        """Those of the rows, end to end. Without a seed they are the same in every epoch."""
        places = self._places[np.repeat(self._bounds[rows], self._segments(rows)) + self._at(rows)]
        if seed is not None:
            kinds = self._firsts.searchsorted(places, side="right") - 1
            keys = derive_keys(seed, _SWAP, epoch, kinds)
            firsts = self._firsts[kinds]
            places = firsts + permute(places - firsts, self._counts[kinds], keys)
        return np.asarray(self._order[places])

    def pack(self, batch: Batch, rows: Rows, widths: Mapping[str, int]) -> Batch:
        """From a padded batch of `examples(rows)`."""
        segments, at = self._segments(rows), self._at(rows)
        result: Batch = {}
        for name in (INDEX, *self._view.scalars):
            result[name] = np.full((len(rows), widths[INDEX]), -1, batch[name].dtype)
            result[name][np.arange(widths[INDEX]) < segments[:, None]] = batch[name]
        for name in self._view.features:
            values, lengths = batch[name], batch[length_name(name)]
            steps = np.arange(values.shape[1], dtype=np.int32)
            real = steps < lengths[:, None]
            used = np.add.reduceat(lengths, np.cumsum(segments) - segments).astype(np.int32)
            places = np.arange(widths[name]) < used[:, None]
            entries = (
                values[real],
                np.repeat(at + 1, lengths).astype(np.int32),
                np.broadcast_to(steps, real.shape)[real],
            )
            for suffix, entry in zip(SUFFIXES, entries, strict=True):
                padding = 0 if suffix else padding_of(entry.dtype, self._view.pad_id(name))
                result[name + suffix] = out = np.full(places.shape, padding, entry.dtype)
                out[places] = entry
            result[length_name(name)] = used
        return result

    def _segments(self, rows: Rows) -> Rows:
        return self.widths[INDEX][rows]

    def _at(self, rows: Rows) -> Rows:
        """Each example's place in its row."""
        segments = self._segments(rows)
        return np.arange(segments.sum()) - np.repeat(np.cumsum(segments) - segments, segments)


def _laid_out(taken: NDArray[Any], room: int, keep_long: bool) -> sharing.Arrays:
    """Rows are runs of slots. A slot's place is that of an example of its size in the order."""
    kinds, counts = np.unique(taken, return_counts=True)
    histogram = dict(zip(kinds.tolist(), counts.tolist(), strict=True))
    patterns = list(_fit({n: count for n, count in histogram.items() if n <= room}, room))
    packed = sum(times for _, times in patterns)
    if keep_long:
        patterns += [([n], count) for n, count in histogram.items() if n > room]
    slots = np.concatenate([np.tile(np.int32(row), times) for row, times in patterns])  # type: ignore[arg-type]
    places = np.empty(len(slots), np.int64)
    places[_by_size(slots)] = np.arange(len(slots))
    segments = np.repeat([len(row) for row, _ in patterns], [times for _, times in patterns])
    return {
        "order": _by_size(taken),
        "counts": counts,
        "places": places,
        "segments": segments,
        "bounds": np.concatenate([[0], np.cumsum(segments)]),
        "packed": np.array([packed]),
    }


def _by_size(taken: NDArray[Any]) -> Rows:
    # On 16-bit keys NumPy's stable sort is a radix sort.
    return np.argsort(taken.astype(np.uint16) if taken.max() < 1 << 16 else taken, kind="stable")


def _fit(counts: dict[int, int], room: int) -> Iterator[tuple[list[int], int]]:
    """Rows, as lists of sizes, and how often each is used, until `counts` are used up.

    A row starts with the longest that is left, goes on with a random mix, and ends with the best
    fit. Best fit alone would fill as well, but give an example only neighbours of its own length.
    """
    left, ends = list(counts), np.cumsum(list(counts.values()))
    if not left:
        return
    total = int(ends[-1])
    sample = permute(np.arange(min(total, _FITTED_SINGLY)), total, derive_keys(_SWAP))
    draws = itertools.cycle([left[i] for i in ends.searchsorted(sample, side="right")])
    median = left[int(ends.searchsorted(total // 2, side="right"))]
    while left:
        row: list[int] = []
        free, times = room, -(-total // _FITTED_SINGLY)
        taken: dict[int, int] = {}
        while left and left[0] <= free:
            wanted = max(next(draws), left[0]) if row else free
            wanted = wanted if free - wanted >= median else free
            size = left[bisect.bisect_right(left, wanted) - 1]
            row.append(size)
            free -= size
            taken[size] = taken.get(size, 0) + 1
            times = min(times, counts[size] // taken[size])
            if taken[size] == counts[size]:
                left.remove(size)
        for size, uses in taken.items():
            counts[size] -= uses * times
            if not counts[size] and size in left:
                left.remove(size)
        yield row, times
