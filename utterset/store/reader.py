"""Opens prepared data."""

import json
import math
import zlib
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from utterset.errors import DataError
from utterset.store.manifest import REBUILD, Column, Manifest, Shard
from utterset.store.shards import MappedShard, Ragged, map_shard

VERIFIED_ON_OPEN_BYTES = 32 << 20
"""A split up to this size has its checksums verified on opening, which takes some milliseconds."""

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

    def row(self, shard: int, position: int) -> NDArray[Any]:
        """A row's values, flat, as stored. Numbers are a read-only view of the file."""
        values, offsets = self.parts[shard]
        row = values[offsets[position] : offsets[position + 1]]
        return np.array(row.to_pylist(), object) if self.column.kind == "bytes" else row


class StoredSplit:
    """A split's shards, mapped."""

    def __init__(self, folder: Path, shards: list[Shard], columns: dict[str, Column]) -> None:
        self._files = [(folder / shard.file, shard) for shard in shards]
        self._shards: list[MappedShard] = [map_shard(folder, shard, columns) for shard in shards]
        self._starts = np.cumsum([0, *(shard.rows for shard in shards)])
        self.size_bytes = sum(shard.size_bytes for shard in shards)
        self.features = {
            name: StoredFeature(column, [shard.columns[name] for shard in self._shards])
            for name, column in columns.items()
        }

    def __len__(self) -> int:
        return int(self._starts[-1])

    def locate(self, rows: Rows) -> tuple[Rows, Rows]:
        """Each row's shard, and its position there."""
        shards = self._starts.searchsorted(rows, side="right") - 1
        return shards, rows - self._starts[shards]

    def id(self, row: int) -> str:
        shards, positions = self.locate(np.array([row]))
        return str(self._shards[shards[0]].ids[int(positions[0])].as_py())

    def extras(self, row: int) -> dict[str, Any]:
        """What is kept beside a row: `lang`, its text before encoding, and what its source adds."""
        shards, positions = self.locate(np.array([row]))
        extras: dict[str, Any] = json.loads(
            self._shards[shards[0]].extras[int(positions[0])].as_py() or "{}"
        )
        return extras

    def verify(self) -> None:
        """Reads every byte, and compares checksums."""
        for (path, shard), mapped in zip(self._files, self._shards, strict=True):
            if zlib.crc32(mapped.content) != shard.crc32:
                raise DataError(f"{path} is damaged: its checksum has changed. {REBUILD}")


class Store:
    """One generation of a problem's prepared data."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder = folder
        self.manifest = manifest
        self.files = folder / manifest.generation
        self._splits: dict[str, StoredSplit] = {}
        self._verified: set[str] = set()

    @classmethod
    def open(cls, folder: Path) -> Self | None:
        manifest = Manifest.read(folder)
        return None if manifest is None else cls(folder, manifest)

    def is_current(self) -> bool:
        """Whether no `prepare` has replaced it since it was opened."""
        manifest = Manifest.read(self.folder)
        return manifest is not None and manifest.generation == self.manifest.generation

    def map(self) -> None:
        """Maps every split, so that a reader keeps them when a `prepare` replaces the files."""
        self._splits = self._splits or self._map()

    def split(self, name: str) -> StoredSplit:
        self.map()
        split = self._splits[name]
        if name not in self._verified and split.size_bytes <= VERIFIED_ON_OPEN_BYTES:
            split.verify()
            self._verified.add(name)
        return split

    @property
    def is_mapped(self) -> bool:
        return bool(self._splits)

    def verify(self) -> None:
        """Checks the files as they are now, whatever was mapped before."""
        for split in self._map().values():
            split.verify()

    def _map(self) -> dict[str, StoredSplit]:
        splits, columns = self.manifest.splits, self.manifest.columns
        return {name: StoredSplit(self.files, shards, columns) for name, shards in splits.items()}
