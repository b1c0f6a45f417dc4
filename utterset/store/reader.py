"""Opens prepared data."""

import json
import zlib
from pathlib import Path
from typing import Any, Self

import numpy as np

from utterset.errors import DataError
from utterset.store.manifest import REBUILD, Column, Manifest, Shard
from utterset.store.shards import MappedShard, map_shard
from utterset.store.table import Fetched, Located, Rows, StoredFeature

VERIFIED_ON_OPEN_BYTES = 32 << 20
"""A split up to this size has its checksums verified on opening, which takes some milliseconds."""


class StoredSplit:
    """A split's shards, mapped: a `Table`. It has the features that all of them have."""

    def __init__(
        self,
        folder: Path,
        shards: list[Shard],
        columns: dict[str, Column],
        mapped: list[MappedShard] | None = None,
    ) -> None:
        self.shards, self._folder, self._columns = shards, folder, columns
        self._shards = mapped or [map_shard(folder, shard, columns) for shard in shards]
        self._metadata: dict[str, list[Any]] = {}
        self._starts = np.cumsum([0, *(shard.rows for shard in shards)])
        self.size_bytes = sum(shard.size_bytes for shard in shards)
        self.features = {
            name: StoredFeature(column, [shard.columns[name] for shard in self._shards])
            for name, column in columns.items()
            if not any(name in shard.absent for shard in shards)
        }

    def named(self, name: str) -> "StoredSplit":
        """One of the named splits of a role, on the same mapped files."""
        own = [i for i, shard in enumerate(self.shards) if shard.split == name]
        shards, mapped = [self.shards[i] for i in own], [self._shards[i] for i in own]
        return StoredSplit(self._folder, shards, self._columns, mapped)

    def __len__(self) -> int:
        return int(self._starts[-1])

    def locate(self, rows: Rows) -> tuple[Rows, Rows]:
        """Each row's shard, and its position there."""
        shards = self._starts.searchsorted(rows, side="right") - 1
        return shards, rows - self._starts[shards]

    def fetch(self, rows: Rows) -> Fetched:
        where = self.locate(rows)
        return Fetched({n: Located(f, f.lengths[rows], *where) for n, f in self.features.items()})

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

    def metadata(self, key: str) -> list[Any]:
        if key not in self._metadata:
            kept = (text.as_py() for shard in self._shards for text in shard.extras)
            self._metadata[key] = [json.loads(text or "{}").get(key) for text in kept]
        return self._metadata[key]

    def verify(self) -> None:
        """Reads every byte, and compares checksums."""
        for shard, mapped in zip(self.shards, self._shards, strict=True):
            if zlib.crc32(mapped.content) != shard.crc32:
                path = self._folder / shard.file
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
        """A role's splits end to end, or one named split."""
        self.map()
        if name not in self._splits:
            self._splits[name] = self._splits[self.manifest.roles()[name]].named(name)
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
