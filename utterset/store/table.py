"""What batches are planned from and gathered from, wherever the examples are."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from utterset.store.manifest import Column
from utterset.store.shards import Ragged

Rows = NDArray[np.int64]


class StoredFeature:
    """One feature of a split, over all its shards."""

    def __init__(self, column: Column, parts: list[Ragged]) -> None:
        self.column = column
        self.parts = parts
        self.item_size = math.prod(n or 1 for n in column.shape[1:])

    @cached_property
    def lengths(self) -> NDArray[np.int32]:
        """The size of each row's first axis; 1 for a scalar."""
        sizes = [np.diff(part.offsets) // self.item_size for part in self.parts]
        return np.concatenate(sizes, dtype=np.int32)

    @cached_property
    def needs_int64(self) -> bool:
        return self.column.kind == "int" and any(p.values.dtype == np.int64 for p in self.parts)

    @cached_property
    def quick_parts(self) -> list[tuple[Any, memoryview]]:
        """A memoryview gives Python integers, several times faster than an array gives its own."""
        return [(values, offsets.data) for values, offsets in self.parts]

    def row(self, shard: int, position: int) -> NDArray[Any]:
        """A row's values, flat, as stored. Numbers are a read-only view of the file."""
        values, offsets = self.parts[shard]
        row = values[offsets[position] : offsets[position + 1]]
        return np.array(row.to_pylist(), object) if self.column.kind == "bytes" else row


class Located(NamedTuple):
    """Where some rows of a feature lie."""

    feature: StoredFeature
    lengths: NDArray[np.int32]
    shards: Rows
    positions: Rows


class Fetched(NamedTuple):
    features: dict[str, Located]
    kept: list[int] | None = None
    """The places, among the rows asked for, of those that could be read. None is all."""


class Table(Protocol):
    """Examples by index. Their lengths are known before any is read."""

    @property
    def features(self) -> Mapping[str, StoredFeature]:
        """For their columns and lengths. Values may be missing until they are fetched."""

    def __len__(self) -> int: ...

    def id(self, row: int) -> str: ...

    def extras(self, row: int) -> dict[str, Any]:
        """A row's metadata, and its texts as they were given."""

    def metadata(self, key: str) -> Sequence[Any]:
        """Each row's value, or None."""

    def fetch(self, rows: Rows) -> Fetched:
        """Brings the rows within reach. It may be called from several threads at once."""
