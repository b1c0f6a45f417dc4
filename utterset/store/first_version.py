"""Reads format version 1, whose shards are Arrow files with a list column for each feature."""

import json
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from utterset.errors import DataError, NotFoundError
from utterset.store import remote
from utterset.store.manifest import REBUILD, Column, Shard
from utterset.store.packs import mapped
from utterset.store.ragged import Ragged
from utterset.store.read_ahead import ReadAhead
from utterset.store.split import StoredSplit
from utterset.store.table import Fetched, Located, Names, Parts, Rows


class ArrowSplit(StoredSplit):
    """All of its shards are mapped at once, and have one checksum each."""

    def __init__(self, folder: Path, shards: list[Shard], columns: Mapping[str, Column]) -> None:
        super().__init__(folder, shards, columns)
        with suppress(NotFoundError):  # Opening says which file is missing.
            remote.fetch([folder / shard.file for shard in shards])
        self._mapped = [_open(folder / shard.file, shard, columns) for shard in shards]
        self._parts = {name: Parts(each.columns[name] for each in self._mapped) for name in columns}
        self.features = {name: self._parts[name].sizes(column) for name, column in columns.items()}
        self._metadata: dict[str, list[Any]] = {}
        self._read_ahead = ReadAhead()

    def fetch(self, rows: Rows, names: Names = None) -> Fetched:
        where, found = self.locate(rows), {}
        for name in names or self.features:
            feature = self.features[name]
            found[name] = located = Located(feature.lengths[rows], self._parts[name], *where)
            if feature.column.kind == "audio":
                self._read_ahead(map(located.row, range(len(rows))))
        return Fetched(found)

    def id(self, row: int) -> str:
        shard, position = self._place(row)
        return str(self._mapped[shard].ids[position].as_py())

    def extras(self, row: int) -> dict[str, Any]:
        shard, position = self._place(row)
        return dict(json.loads(self._mapped[shard].extras[position].as_py() or "{}"))

    def metadata(self, key: str) -> list[Any]:
        if key not in self._metadata:
            kept = (text.as_py() for shard in self._mapped for text in shard.extras)
            self._metadata[key] = [json.loads(text or "{}").get(key) for text in kept]
        return self._metadata[key]

    def first_shard(self) -> dict[str, Ragged]:
        """Its values, as `write_shard` takes them."""
        return {
            name: data._replace(values=data.values.to_pylist()) if _is_bytes(data) else data
            for name, data in self._mapped[0].columns.items()
        }

    def verify(self) -> None:
        for shard, each in zip(self.shards, self._mapped, strict=True):
            if zlib.crc32(each.content) != shard.crc32:
                path = self.folder / shard.file
                raise DataError(f"{path} is damaged: its checksum has changed. {REBUILD}")


class _Opened(NamedTuple):
    ids: Any
    extras: Any
    """A JSON object a row, or null."""
    columns: dict[str, Ragged]
    content: Any


def _open(path: Path, shard: Shard, columns: Mapping[str, Column]) -> _Opened:
    content = mapped(path, shard)
    try:
        batch = pa.ipc.open_file(content).get_batch(0)
        batch.validate()
        data = {name: _ragged(batch[name], column) for name, column in columns.items()}
        opened = _Opened(batch["__id__"], batch["__extras__"], data, content)
    except (pa.ArrowException, OSError, KeyError, ValueError) as error:
        raise DataError(f"{path} is damaged ({error}). {REBUILD}") from None
    if batch.num_rows != shard.rows:
        raise DataError(f"{path} has {batch.num_rows} examples, not {shard.rows}. {REBUILD}")
    return opened


def _is_bytes(data: Ragged) -> bool:
    return not isinstance(data.values, np.ndarray)


def _ragged(array: Any, column: Column) -> Ragged:
    values = array.values if column.kind == "bytes" else _view(array.values)
    return Ragged(values, _view(array.offsets))


def _view(array: Any) -> NDArray[Any]:
    # `to_numpy` would do, but it imports pandas where that is installed.
    dtype = np.dtype("float32" if pa.types.is_float32(array.type) else str(array.type))
    data = array.buffers()[1] or b""
    return np.frombuffer(data, dtype, len(array), array.offset * dtype.itemsize)
