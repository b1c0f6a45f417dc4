"""Deals the rows of some batches out again, so that each holds several members.

Every batch keeps its number of rows, and takes none that is longer than its cap. So whatever
budget or shape it was planned for still holds.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from utterset.permutation import Keys
from utterset.store.table import Rows

_NEIGHBOURS = 8
"""The batches of like length that share their rows. More would mix better, and pad more."""


def deal(lengths: NDArray[Any], members: Rows, keys: Keys, sizes: Rows, caps: Rows) -> list[Rows]:
    """For each batch, the places of its new rows.

    The rows come end to end, in batches of `sizes` that keep to their `caps`. `keys` are random.
    """
    longest = np.maximum.reduceat(lengths, np.cumsum(sizes) - sizes)
    batches, shortest_first = np.lexsort((longest, caps)), np.lexsort((keys, lengths))
    dealt, used = {}, 0
    # A row that fits one batch fits all later ones, so no choice leaves a later batch short.
    for group in np.array_split(batches, -(-len(batches) // _NEIGHBOURS)):
        pool = shortest_first[used : used + sizes[group].sum()]
        used += len(pool)
        pool = pool[np.lexsort((keys[pool], members[pool]))]
        for batch in group.tolist():
            fitting, size = np.flatnonzero(lengths[pool] <= caps[batch]), sizes[batch]
            # Evenly spaced picks take each member in its share of the pool.
            offset = int(keys[pool[0]]) % len(fitting)
            picks = fitting[(np.arange(size) * len(fitting) + offset) // size]
            dealt[batch] = pool[picks][_spread(members[pool[picks]])]
            pool = np.delete(pool, picks)
    return [dealt[batch] for batch in range(len(sizes))]


def _spread(members: Rows) -> Rows:
    """An order of sorted `members` in which every stretch, and so every rank, has its share."""
    firsts, ends = members.searchsorted(members), members.searchsorted(members, side="right")
    return np.argsort((np.arange(len(members)) - firsts + 0.5) / (ends - firsts), kind="stable")
