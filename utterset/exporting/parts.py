"""Which rows go into which file."""

import math
from collections.abc import Mapping

import numpy as np

from utterset.permutation import derive_keys, permute
from utterset.store.split import StoredSplit
from utterset.store.table import Rows

_STORED_BYTES_PER_FILE = 128 << 20

Parts = Mapping[str, list[Rows]]
"""By split, the rows of each file."""


def deal(stored: StoredSplit, count: int | None, least: int, shuffle: bool) -> list[Rows]:
    """`count` files, or else as many as the size asks for and at least `least`. None is empty."""
    rows = np.arange(len(stored))
    if shuffle:
        rows = rows[permute(rows, len(rows), derive_keys(0))]
    count = count or max(least, math.ceil(stored.size_bytes / _STORED_BYTES_PER_FILE))
    return np.array_split(rows, min(count, len(rows)))
