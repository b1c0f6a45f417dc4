"""Which rows make up the batch of each step. A plan reads lengths, and no data."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from utterset.permutation import derive_keys, permute
from utterset.pipeline import sharing
from utterset.pipeline.buckets import Buckets, make_buckets
from utterset.store.table import Rows

_BLOCK_ROWS = 16384
_BATCH_ORDER, _ROW_ORDER = 0, 1


class Plan:
    """A pure function from a step to rows. Every epoch holds each kept row exactly once.

    With a `seed`, each epoch shuffles the batches and each bucket's rows afresh. Without one,
    every epoch runs from the longest examples to the shortest.
    """

    def __init__(
        self,
        lengths: NDArray[Any],
        *,
        batch_size: int | None = None,
        max_length_sum: int = 0,
        seed: int | None = None,
        keep: NDArray[np.bool_] | None = None,
        most_buckets: int | None = None,
    ) -> None:
        def bucketed() -> sharing.Arrays:
            kept = None if keep is None else np.flatnonzero(keep)
            buckets = make_buckets(
                lengths if kept is None else lengths[kept],
                batch_size=batch_size,
                max_length_sum=max_length_sum,
                most_buckets=most_buckets,
            )
            if kept is not None:
                return vars(buckets) | {"order": kept[buckets.order]}
            return vars(buckets)

        facts = "buckets", lengths, keep, batch_size, max_length_sum, most_buckets
        self.buckets = buckets = Buckets(**sharing.once(len(lengths), bucketed, *facts))
        self._seed = seed
        self._first_batches = np.cumsum([0, *-(-buckets.counts // buckets.batch_sizes)])
        self.steps_per_epoch = int(self._first_batches[-1])
        # NumPy's cost is per call, so the rows of many steps are worked out together.
        self._block_steps = min(
            max(_BLOCK_ROWS * self.steps_per_epoch // len(buckets.order), 1), 256
        )
        self._block = lru_cache(maxsize=2)(self._make_block)

    def rows(self, step: int) -> Rows:
        block, offset = divmod(step, self._block_steps)
        rows, bounds, _ = self._block(block)
        return rows[bounds[offset] : bounds[offset + 1]]

    def bucket(self, step: int) -> int:
        block, offset = divmod(step, self._block_steps)
        return self._block(block)[2][offset]

    def longest(self, lengths: NDArray[Any]) -> list[int]:
        """Of each bucket's rows, by any measure of them."""
        order, starts = self.buckets.order, self.buckets.starts

        def make() -> sharing.Arrays:
            return {"longest": np.maximum.reduceat(lengths[order], starts)}

        return list(sharing.once(len(order), make, lengths, order, starts)["longest"].tolist())

    def _make_block(self, block: int) -> tuple[Rows, list[int], list[int]]:
        buckets, seed = self.buckets, self._seed
        steps = np.arange(self._block_steps) + block * self._block_steps
        epochs, batches = np.divmod(steps, self.steps_per_epoch)
        if seed is not None:
            keys = derive_keys(seed, _BATCH_ORDER, epochs)
            batches = permute(batches, self.steps_per_epoch, keys)
        bucket = self._first_batches.searchsorted(batches, side="right") - 1
        firsts = (batches - self._first_batches[bucket]) * buckets.batch_sizes[bucket]
        sizes = np.minimum(buckets.batch_sizes[bucket], buckets.counts[bucket] - firsts)
        bounds = np.concatenate([[0], np.cumsum(sizes)])
        positions = np.arange(bounds[-1]) + np.repeat(firsts - bounds[:-1], sizes)
        if seed is not None:
            keys = np.repeat(derive_keys(seed, _ROW_ORDER, epochs, bucket), sizes)
            positions = permute(positions, np.repeat(buckets.counts[bucket], sizes), keys)
        rows = buckets.order[np.repeat(buckets.starts[bucket], sizes) + positions]
        return rows.astype(np.int64), bounds.tolist(), bucket.tolist()
