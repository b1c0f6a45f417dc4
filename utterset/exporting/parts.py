"""Which rows go into which file, and their values."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from utterset.permutation import derive_keys, permute
from utterset.store.reader import StoredSplit
from utterset.store.table import Rows

_STORED_BYTES_PER_FILE = 128 << 20
_CHUNK = 4096

Parts = Mapping[str, list[Rows]]
"""By split, the rows of each file."""


def deal(stored: StoredSplit, count: int | None, least: int, shuffle: bool) -> list[Rows]:
    """`count` files, or else as many as the size asks for and at least `least`. None is empty."""
    rows = np.arange(len(stored))
    if shuffle:
        rows = rows[permute(rows, len(rows), derive_keys(0))]
    count = count or max(least, math.ceil(stored.size_bytes / _STORED_BYTES_PER_FILE))
    return np.array_split(rows, min(count, len(rows)))


def read_rows(stored: StoredSplit, rows: Rows) -> Iterator[tuple[int, dict[str, NDArray[Any]]]]:
    """Yields each row's number, and its features, flat and as stored."""
    for start in range(0, len(rows), _CHUNK):
        chunk = rows[start : start + _CHUNK]
        shards, positions = stored.locate(chunk)
        for row, *place in zip(chunk.tolist(), shards.tolist(), positions.tolist(), strict=True):
            yield row, {name: feature.row(*place) for name, feature in stored.features.items()}
