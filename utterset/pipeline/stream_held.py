"""Examples in memory, in the form that a `View` gathers from."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from utterset.errors import DataError
from utterset.pipeline import ranks
from utterset.pipeline.permutation import Keys
from utterset.pipeline.ranks import INDEX, Batch
from utterset.pipeline.view import View
from utterset.store.manifest import Column
from utterset.store.reader import StoredSplit
from utterset.store.shards import Ragged
from utterset.store.table import Rows, StoredFeature

Decode = Callable[[Rows], tuple[list[int], dict[str, Ragged]]]
"""Gives the places, among these rows, of those that could be decoded, and their audio."""


class Held(StoredSplit):
    """A split of one shard that is in no file."""

    def __init__(
        self, ids: Sequence[str], data: Mapping[str, Ragged], columns: Mapping[str, Column]
    ) -> None:
        self.ids, self.columns = ids, columns
        self._starts = np.array([0, len(ids)])
        self.features = {
            name: StoredFeature(column, [self._as_stored(name, column, data[name])])
            for name, column in columns.items()
        }

    def id(self, row: int) -> str:
        return self.ids[row]

    def _as_stored(self, name: str, column: Column, data: Ragged) -> Ragged:
        values, offsets = data
        if column.kind == "bytes":
            values = pa.array(values, pa.large_binary())
        elif column.kind == "int":
            # A batch's types must be known before any data is read.
            values = values.astype(np.int32, copy=False)
            if (wide := np.flatnonzero(values != data.values)).size:
                row = int(offsets.searchsorted(wide[0], side="right")) - 1
                raise DataError(
                    f"Example {self.ids[row]} has {data.values[wide[0]]} in its {name}, but a "
                    "stream's integers are int32. Prepare the data, or make the value smaller."
                )
        return Ragged(values, offsets)


def blank(columns: Mapping[str, Column]) -> Held:
    """One example with nothing in it, from which to learn what batches will be like."""
    data = {}
    for name, column in columns.items():
        size = 0 if column.is_ragged else int(np.prod([n or 1 for n in column.shape]))
        values: Any = [b""] * size if column.kind == "bytes" else np.zeros(size, np.float32)
        data[name] = Ragged.from_lengths(values, [size])
    return Held([""], data, columns)


class DecodingView(View):
    """Plans by the lengths that headers state, and decodes only the rows that it is asked for.

    So a rank spends no time on the others' audio, and a resumed run none on earlier steps'.
    """

    def __init__(self, held: Held, view_of: Callable[[Held], View], decode: Decode) -> None:
        vars(self).update(vars(view_of(held)))
        self._held, self._view_of, self._decode = held, view_of, decode

    def batch(
        self,
        rows: Rows,
        keys: Keys | None = None,
        *,
        crops: Keys | None = None,
        count: int = 0,
        widths: Mapping[str, int] | None = None,
    ) -> Batch:
        held, (kept, data) = self._held, self._decode(rows)
        if not kept:
            # The step must still be taken, or the ranks would part ways.
            empty = {
                name: np.empty((0, *(n or 1 for n in spec.shape)), spec.dtype)
                for name, spec in self.spec.items()
            }
            return ranks.filled(empty, 1, widths or {}, self.pad_id)
        rows = rows[kept]
        for name, feature in held.features.items():
            if name not in data:
                data[name] = Ragged.from_rows([feature.row(0, i) for i in rows], feature.column)
        batch = self._view_of(Held([held.id(i) for i in rows], data, held.columns)).batch(
            np.arange(len(rows)),
            None if keys is None else keys[kept],
            crops=None if crops is None else crops[kept],
            count=count,
            widths=widths,
        )
        batch[INDEX] = rows[batch[INDEX]]
        return batch
