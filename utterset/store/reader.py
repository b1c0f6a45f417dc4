"""Opens prepared data."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from utterset.buckets.addresses import address_of
from utterset.errors import DataError
from utterset.store import remote
from utterset.store.audio_packs import AudioPack
from utterset.store.first_version import ArrowSplit
from utterset.store.held import Chosen
from utterset.store.holding import hold
from utterset.store.manifest import Column, File, Manifest, Shard
from utterset.store.packed import PackedSplit
from utterset.store.packs import Pack, check_size, in_turn, missing
from utterset.store.split import StoredSplit
from utterset.store.table import Table

VERIFIED_ON_OPEN_BYTES = 32 << 20
"""Version 1 has no checksums for blocks. A split of it up to this size is verified on opening."""
_FEW_FILES = 16
"""So many are opened at once, which finds a missing one before a run starts."""


def open_split(folder: Path, shards: list[Shard], columns: Mapping[str, Column]) -> StoredSplit:
    return (PackedSplit if shards[0].tail_bytes else ArrowSplit)(folder, shards, columns)


class Store:
    """One generation of a problem's prepared data."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder = folder
        self.manifest = manifest
        self.files = folder / manifest.generation
        self.is_remote = address_of(folder) is not None
        self._splits: dict[str, StoredSplit] = {}
        self._verified: set[str] = set()
        self._index: _Index | None = None

    @classmethod
    def open(cls, folder: Path) -> Self | None:
        manifest = Manifest.read(folder)
        return None if manifest is None else cls(folder, manifest)

    def is_current(self) -> bool:
        """Whether no `prepare` has replaced it since it was opened."""
        manifest = Manifest.read(self.folder)
        return manifest is not None and manifest.generation == self.manifest.generation

    def hold(self) -> None:
        """Sees to it that the files can still be read once a `prepare` has replaced them."""
        if self._splits:
            return
        index = Pack(self.files, self.manifest.index) if self.manifest.index else None
        self._index = None if index is None else _Index(index)
        splits = {role: self._open(role) for role in self.manifest.splits}
        packed = (split for split in splits.values() if isinstance(split, PackedSplit))
        packs = [pack for split in packed for pack in split.packs]
        # A prepare may have taken the index away just before it was held.
        opened = [] if index is None else [index]
        if len(packs) <= _FEW_FILES:
            opened += packs
        for pack in in_turn(opened):
            pack.notes  # noqa: B018
        self._splits = splits

    @property
    def is_held(self) -> bool:
        return bool(self._splits)

    def split(self, name: str) -> StoredSplit:
        """A role's splits end to end, or one named split."""
        self.hold()
        split = self._splits[name] = self._splits.get(name) or self._open(name)
        is_unchecked = isinstance(split, ArrowSplit) and name not in self._verified
        if is_unchecked and split.size_bytes <= VERIFIED_ON_OPEN_BYTES:
            split.verify()
            self._verified.add(name)
        return split

    def part(self, role: str, name: str) -> StoredSplit:
        """The shards of a role that have this name, which is empty for the role's own."""
        shards = [shard for shard in self.manifest.splits[role] if shard.split == name]
        return open_split(self.files, shards, self.manifest.columns)

    def local(self, name: str) -> Path:
        """A file or folder of the generation, which is fetched first if it is in a bucket."""
        path = self.files / name
        if path.suffix:
            remote.fetch([path])
        else:
            remote.fetch_folder(path)
        return path

    def verify_sizes(self) -> None:
        """Checks that every file is there, and is not cut off. None is read."""
        sizes = remote.sizes(self.files)
        for file in self.manifest.files:
            if file.file not in sizes:
                raise missing(self.files / file.file)
            check_size(self.files / file.file, file, sizes[file.file])

    def other_files(self) -> list[str]:
        """The names of all in the generation but its shards and their index."""
        stored = {file.file for file in self.manifest.files}
        return [name for name in remote.sizes(self.files) if name not in stored]

    def verify(self) -> None:
        """Checks the files as they are now, whatever was read before."""
        if self.manifest.index:
            Pack(self.files, self.manifest.index).verify()
        for shards in self.manifest.splits.values():
            open_split(self.files, shards, self.manifest.columns).verify()

    def sound_part(self, role: str) -> tuple[Table | None, list[tuple[File, DataError]]]:
        """Reads every byte. Gives the examples whose files are whole, and the other files."""
        shards, columns, damage = self.manifest.splits[role], self.manifest.columns, []
        is_sound = np.ones(sum(shard.rows for shard in shards), bool)
        for file, first, verify in _verifiers(self.files, shards, columns):
            try:
                verify()
            except DataError as error:
                damage.append((file, error))
                is_sound[first : first + file.rows] = False
        if not is_sound.any():
            return None, damage
        if not self.manifest.index:
            whole = [shard for shard in shards if all(shard is not file for file, _ in damage)]
            return ArrowSplit(self.files, whole, columns), damage
        self._index = self._index or _Index(Pack(self.files, self.manifest.index))
        split = self._open(role)
        for feature in split.features.values():
            feature.lengths  # noqa: B018  Without its index, nothing of the store can be read.
        return Chosen(split, np.flatnonzero(is_sound)) if damage else split, damage

    def _open(self, name: str) -> StoredSplit:
        manifest = self.manifest
        shards, role = manifest.shards(name), manifest.roles()[name]
        if self._index is None:
            return ArrowSplit(self.files, shards, manifest.columns)
        before = manifest.splits[role][: manifest.splits[role].index(shards[0])]
        first = sum(shard.rows for shard in before)
        rows = slice(first, first + sum(shard.rows for shard in shards))
        lengths = partial(self._index.lengths, role, rows)
        return PackedSplit(self.files, shards, manifest.columns, lengths)


def _verifiers(
    folder: Path, shards: list[Shard], columns: Mapping[str, Column]
) -> Iterator[tuple[File, int, Callable[[], None]]]:
    """Yields each file, its first row, and what checks it."""
    first = 0
    for shard in shards:
        if shard.tail_bytes:
            yield shard, first, Pack(folder, shard).verify
        else:
            yield shard, first, lambda one=shard: ArrowSplit(folder, [one], columns).verify()  # type: ignore[misc]
        for files in shard.audio.values():
            starts = accumulate((file.rows for file in files), initial=first)
            for file, start in zip(files, starts, strict=False):
                yield file, start, AudioPack(folder, file).verify
        first += shard.rows


class _Index:
    """Every split refers to it, so the generation is held for as long as one of them is in use."""

    def __init__(self, pack: Pack) -> None:
        self._pack, self._hold = pack, hold(pack.path)

    def lengths(self, role: str, rows: slice, feature: str) -> NDArray[Any]:
        return self._pack.array(f"{role}/{feature}")[rows]
