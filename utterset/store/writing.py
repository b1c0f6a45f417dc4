"""Writes shards, joins small ones, and writes the index of their lengths."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from utterset.store.audio_packs import AudioPack, write_audio
from utterset.store.manifest import Column, File, Shard
from utterset.store.packed import INDEX_FILE, PackedSplit
from utterset.store.packs import Pack, PackWriter
from utterset.store.pages import join_pages, write_pages
from utterset.store.ragged import Ragged

MERGED_BYTES = 256 << 20

_ID_PAGE_BYTES, _KEPT_PAGE_BYTES = 4 << 10, 256 << 10
_INTEGER_TYPES = (np.uint8, np.int8, np.uint16, np.int16, np.int32, np.int64)


def audio_path(stem: Path, feature: str, columns: Mapping[str, Column]) -> Path:
    return stem.with_name(f"{stem.name}-{list(columns).index(feature)}.audio")


def write_shard(
    stem: Path,
    ids: Sequence[str],
    data: Mapping[str, Ragged],
    columns: Mapping[str, Column],
    kept: Sequence[Mapping[str, Any]] = (),
    audio: Mapping[str, File] | None = None,
) -> Shard:
    """Integers get the narrowest type that holds them. The files are not yet synced.

    `kept` is each row's metadata and written text. `audio` has the files that are there already.
    """
    files, wide = dict(audio or {}), []
    keys = list(dict.fromkeys(key for row in kept for key in row))
    with PackWriter(stem.with_name(f"{stem.name}.rows")) as writer:
        for name, column in columns.items():
            if column.kind == "audio":
                if name not in files:
                    path = audio_path(stem, name, columns)
                    files[name] = write_audio(path, data[name].rows(), column)
                continue
            values, offsets = data[name]
            if column.kind == "bytes":
                items = [item.encode() if isinstance(item, str) else item for item in values]
                values, ends = Ragged.from_lengths(b"".join(items), list(map(len, items)))
                writer.add(f"items/{name}", np.int64, [ends])
                values = np.frombuffer(values, np.uint8)
            dtype = _narrowest(values) if column.kind == "int" else values.dtype
            wide += [name] * (dtype == np.int64)
            writer.add(f"offsets/{name}", _offset_type(offsets[-1]), [offsets])
            writer.add(f"values/{name}", dtype, [values])
        write_pages(writer, "ids", ids, _ID_PAGE_BYTES)
        for key in keys:
            write_pages(writer, f"kept/{key}", [row.get(key) for row in kept], _KEPT_PAGE_BYTES)
        sound = {name: [file] for name, file in files.items()}
        notes = {"kept": list(map(str, keys)), "audio": _audio_digest(stem.parent, sound)}
        return Shard(**asdict(writer.finish(len(ids), {}, notes)), wide=tuple(wide), audio=sound)


def _narrowest(values: NDArray[Any]) -> np.dtype[Any]:
    low, high = int(values.min(initial=0)), int(values.max(initial=0))
    return np.dtype(
        next(t for t in _INTEGER_TYPES if np.iinfo(t).min <= low <= high <= np.iinfo(t).max)
    )


def _offset_type(last: int) -> Any:
    return np.int32 if last < 2**31 else np.int64


def _audio_digest(folder: Path, audio: Mapping[str, list[File]]) -> int:
    """Makes a shard's checksum that of its samples too, though not of where they were read from."""
    crc = 0
    for pack in (AudioPack(folder, file) for files in audio.values() for file in files):
        crc = zlib.crc32(pack.unchecked("block_sums").data, crc)
        crc = zlib.crc32(pack.unchecked("spans").data, crc)
    return crc


def merge_shards(folder: Path, shards: list[Shard], columns: Mapping[str, Column]) -> list[Shard]:
    """Joins neighbouring shards up to `MERGED_BYTES`, keeping their order and their audio files.

    Short rows are gathered one shard at a time, so text reads fastest from few shards.
    """
    groups: list[list[Shard]] = []
    size = MERGED_BYTES
    for shard in shards:
        # Merging maps all of a group at once.
        is_full = size + shard.size_bytes > MERGED_BYTES or len(groups[-1]) >= 2048
        if is_full or shard.split != groups[-1][-1].split:
            groups.append([])
            size = 0
        groups[-1].append(shard)
        size += shard.size_bytes
    return [_merge(folder, group, columns) if len(group) > 1 else group[0] for group in groups]


def _merge(folder: Path, shards: list[Shard], columns: Mapping[str, Column]) -> Shard:
    first, packs = shards[0], [Pack(folder, shard) for shard in shards]
    keys = list(dict.fromkeys(key for pack in packs for key in pack.notes["kept"]))
    draft = folder / f"{first.file}.merged"
    with PackWriter(draft) as writer:
        for name in (name for name in columns if f"values/{name}" in packs[0]):
            for ends in filter(packs[0].__contains__, (f"items/{name}", f"offsets/{name}")):
                total = sum(int(pack.array(ends)[-1]) for pack in packs)
                dtype = np.int64 if ends.startswith("items") else _offset_type(total)
                writer.add(ends, dtype, _running(packs, ends))
            dtype = np.result_type(*{pack.unchecked(f"values/{name}").dtype for pack in packs})
            writer.add(f"values/{name}", dtype, _each(packs, f"values/{name}"))
        for name in ("ids", *(f"kept/{key}" for key in keys)):
            join_pages(writer, name, packs)
        digest = zlib.crc32(repr([pack.notes["audio"] for pack in packs]).encode())
        file = writer.finish(sum(s.rows for s in shards), {}, {"kept": keys, "audio": digest})
    del packs  # Windows deletes no file that is mapped.
    for shard in shards:
        (folder / shard.file).unlink()
    draft.rename(folder / first.file)
    return replace(
        first,
        **asdict(replace(file, file=first.file)),
        wide=tuple(name for name in columns if any(name in shard.wide for shard in shards)),
        audio={name: [f for shard in shards for f in shard.audio[name]] for name in first.audio},
    )


def _each(packs: list[Pack], name: str) -> Iterator[NDArray[Any]]:
    for pack in packs:
        yield pack.array(name)
        pack.derived = {}  # So that its pages do not add up with the next one's.


def _running(packs: list[Pack], name: str) -> Iterator[NDArray[Any]]:
    yield np.zeros(1, np.int64)
    before = 0
    for ends in _each(packs, name):
        yield ends[1:].astype(np.int64) + before
        before += int(ends[-1])


def write_index(
    folder: Path, splits: Mapping[str, list[Shard]], columns: Mapping[str, Column]
) -> File:
    """A feature that a shard lacks has a length of 0."""

    def lengths(shards: list[Shard], name: str) -> Iterator[NDArray[Any]]:
        for shard in shards:
            feature = PackedSplit(folder, [shard], columns).features.get(name)
            yield feature.lengths if feature else np.zeros(shard.rows, np.int32)

    with PackWriter(folder / INDEX_FILE) as writer:
        for role, shards in splits.items():
            for name in (name for name, column in columns.items() if column.is_ragged):
                writer.add(f"{role}/{name}", np.int32, lengths(shards, name))
        return writer.finish(sum(s.rows for shards in splits.values() for s in shards), {}, {})
