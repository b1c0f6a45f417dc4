"""Reads a source's shards in windows, and says where each began, so that it can be read again."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from utterset.errors import DataError
from utterset.permutation import derive_keys, permute

_SHARD_ORDER, _FIRST_WINDOW, _BATCH_ORDER = 0, 1, 2


class Place(NamedTuple):
    """Where a window begins. It holds only what JSON can."""

    epoch: int = 0
    window: int = 0
    turn: int = 0
    """How many shards of this epoch are done."""
    offset: int = 0
    counts: tuple[int, ...] = ()
    """The examples in each shard that has been read to its end."""


class Window(NamedTuple):
    place: Place
    numbers: list[int]
    """Each example's place in its split."""
    examples: list[Any]


@dataclass(frozen=True)
class Windows:
    """Cuts every epoch into runs of `size` examples. All ranks get the same ones.

    The first epoch reads the shards in order, which tells their sizes, and so each example's
    number. With a `seed`, later ones shuffle the shards, and cut the windows at other places.
    """

    shards: Sequence[Callable[[], Generator[Any, None, None]]]
    """Each yields one shard's examples, not yet decoded."""
    size: int
    multiple: int
    """Of which every window but an epoch's last holds a whole number."""
    seed: int | None
    label: str

    def epoch(self, place: Place, counts: list[int]) -> Generator[Window, None, None]:
        """Yields the epoch's windows from `place` on. `counts` starts as its, and is filled in."""
        with closing(self._examples(place, counts)) as examples:
            while run := list(islice(examples, self._size(place))):
                turn, offset = run[-1][:2]
                yield Window(place, [item[2] for item in run], [item[3] for item in run])
                run.clear()  # So that two windows are never in memory together.
                place = Place(place.epoch, place.window + 1, turn, offset, tuple(counts))

    def key(self, place: Place) -> int:
        """Chooses the order of a window's batches."""
        if self.seed is None:
            return 0
        return int(derive_keys(self.seed, _BATCH_ORDER, place.epoch, place.window)[0]) >> 34

    def _size(self, place: Place) -> int:
        if self.seed is None or place.window or not place.epoch or sum(place.counts) <= self.size:
            return self.size
        draw = int(derive_keys(self.seed, _FIRST_WINDOW, place.epoch)[0])
        return self.size - draw % (self.size // self.multiple) * self.multiple

    def _examples(
        self, place: Place, counts: list[int]
    ) -> Generator[tuple[int, int, int, Any], None, None]:
        """Yields the turn and offset after an example, its number, and itself. Fills `counts`."""
        order = np.arange(len(self.shards))
        if self.seed is not None and place.epoch:
            order = permute(order, len(order), derive_keys(self.seed, _SHARD_ORDER, place.epoch))
        for turn, shard in islice(enumerate(order.tolist()), place.turn, None):
            first, count = sum(counts[:shard]), 0
            passed = place.offset if turn == place.turn else 0
            known = counts[shard] if shard < len(counts) else None
            with closing(self.shards[shard]()) as examples:
                for count, example in enumerate(examples, 1):
                    if known is not None and count > known:
                        raise self._changed(shard, "more", known)
                    if count > passed:
                        yield turn, count, first + count - 1, example
            if count < (known or passed):
                raise self._changed(shard, f"{count:,}", known or passed)
            if known is None:
                counts.append(count)

    def _changed(self, shard: int, now: str, before: int) -> DataError:
        which = f"shard {shard}" if len(self.shards) > 1 else "the source"
        return DataError(
            f"{self.label}: {which} gave {before:,} examples before, and now gives {now}. "
            "A stream needs the same ones each time: put the data back, or start a new run."
        )
