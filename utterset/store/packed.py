"""Reads a split of format version 2. Files are opened, and blocks checked, as rows need them."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from utterset.store.audio_packs import AudioPack
from utterset.store.manifest import Column, File, Shard
from utterset.store.packs import Pack
from utterset.store.pages import read_column, read_value
from utterset.store.ragged import Ragged
from utterset.store.read_ahead import ReadAhead
from utterset.store.split import StoredSplit
from utterset.store.table import Fetched, Located, Names, Parts, Rows, Sizes

INDEX_FILE = "lengths.index"

_NO_PARTS = Parts()


class PackedSplit(StoredSplit):
    """`index` gives a feature's lengths. Without it they are read from every shard."""

    def __init__(
        self,
        folder: Path,
        shards: list[Shard],
        columns: Mapping[str, Column],
        index: Callable[[str], NDArray[np.int32]] | None = None,
    ) -> None:
        super().__init__(folder, shards, columns)
        self._packs, self._index = [Pack(folder, shard) for shard in shards], index
        self._audio = {
            name: _Clips(folder, [file for shard in shards for file in shard.audio[name]])
            for name, column in self.columns.items()
            if column.kind == "audio"
        }
        # No feature refers back to the split, which so lets go of its files as soon as it can.
        self.features = {
            name: Sizes(
                column,
                partial(_lengths, name, column, self._packs, self._audio.get(name), index),
                any(name in shard.wide for shard in shards),
            )
            for name, column in self.columns.items()
        }
        self._metadata: dict[str, list[Any]] = {}

    @property
    def packs(self) -> list[Pack]:
        return [*self._packs, *(pack for clips in self._audio.values() for pack in clips.packs)]

    @cached_property
    def decodes(self) -> bool:  # type: ignore[override]
        return any(clips.packs[0].is_compressed for clips in self._audio.values())

    def fetch(self, rows: Rows, names: Names = None) -> Fetched:
        if len(self._packs) == 1:
            packs, shards, positions = self._packs, np.zeros(len(rows), np.int64), rows
        else:
            shards, positions = self.locate(rows)
            used, shards = np.unique(shards, return_inverse=True)
            packs = [self._packs[shard] for shard in used.tolist()]
        found = {}
        for name in names or self.features:
            feature = self.features[name]
            if clips := self._audio.get(name):
                found[name] = Located(
                    feature.lengths[rows], _NO_PARTS, rows, rows, clips.read(rows)
                )
                continue
            each = [_checked(pack, name, i, shards, positions) for i, pack in enumerate(packs)]
            parts = each[0] if len(each) == 1 else Parts(chain.from_iterable(each))
            found[name] = Located(feature.lengths[rows], parts, shards, positions)
        return Fetched(found)

    def id(self, row: int) -> str:
        shard, position = self._place(row)
        return str(read_value(self._packs[shard], "ids", position))

    def extras(self, row: int) -> dict[str, Any]:
        shard, position = self._place(row)
        pack = self._packs[shard]
        values = ((key, read_value(pack, f"kept/{key}", position)) for key in pack.notes["kept"])
        return {key: value for key, value in values if value is not None}

    def metadata(self, key: str) -> list[Any]:
        if key not in self._metadata:
            columns = (read_column(pack, f"kept/{key}") for pack in self._packs)
            self._metadata[key] = list(chain.from_iterable(columns))
        return self._metadata[key]

    def verify(self) -> None:
        for pack in self.packs:
            # Opened apart, so that its pages are let go of before the next is read.
            type(pack)(self.folder, pack.file).verify()


class _Clips:
    """One audio feature, over all its files."""

    def __init__(self, folder: Path, files: list[File]) -> None:
        self.packs = [AudioPack(folder, file) for file in files]
        self._starts = np.cumsum([0, *(file.rows for file in files)])
        self._read_ahead = ReadAhead()

    def read(self, rows: Rows) -> list[NDArray[Any]]:
        files = self._starts.searchsorted(rows, side="right") - 1
        packs, positions = [self.packs[i] for i in files.tolist()], rows - self._starts[files]
        places = list(zip(packs, positions.tolist(), strict=True))
        stored = [pack.stored(position) for pack, position in places]
        self._read_ahead(stored)
        return [pack.clip(row, data) for (pack, row), data in zip(places, stored, strict=True)]


def _lengths(
    name: str,
    column: Column,
    packs: list[Pack],
    clips: _Clips | None,
    index: Callable[[str], NDArray[np.int32]] | None,
) -> NDArray[np.int32]:
    if not column.is_ragged:
        return np.broadcast_to(
            np.int32((*column.shape, 1)[0] or 0), sum(p.file.rows for p in packs)
        )
    if index:
        return index(name)
    if clips:
        sizes = [AudioPack(pack.path.parent, pack.file).sizes() for pack in clips.packs]
    else:
        sizes = [np.diff(pack.array(f"offsets/{name}")) for pack in packs]
    item_size = int(np.prod([n or 1 for n in column.shape[1:]]))
    return np.asarray(np.concatenate(sizes) // item_size, np.int32)


def _checked(pack: Pack, name: str, shard: int, shards: Rows, positions: Rows) -> Parts:
    """A pack's values of a feature, in which its own among these rows can be trusted."""
    key = ("parts", name)
    parts, is_whole = pack.derived.get(key) or (Parts([_unchecked(pack, name)]), False)
    if not is_whole:
        offsets, values, own = f"offsets/{name}", f"values/{name}", positions[shards == shard]
        pack.check(offsets, own, own + 2)
        pack.check(values, parts[0].offsets[own], parts[0].offsets[own + 1])
        pack.derived[key] = parts, pack.is_whole(offsets) and pack.is_whole(values)
    return parts


def _unchecked(pack: Pack, name: str) -> Ragged:
    values, offsets = pack.unchecked(f"values/{name}"), pack.unchecked(f"offsets/{name}")
    if f"items/{name}" in pack:
        ends, content = pack.array(f"items/{name}"), pack.array(f"values/{name}")
        buffers = [None, pa.py_buffer(ends), pa.py_buffer(content)]
        values = pa.Array.from_buffers(pa.large_binary(), len(ends) - 1, buffers)
    return Ragged(values, offsets.view(offsets.dtype.newbyteorder("=").char))
