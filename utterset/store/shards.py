"""One shard: an uncompressed Arrow IPC file with one record batch, a list column per feature."""

import io
import mmap
import sys
import tempfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from utterset.errors import DataError
from utterset.store.buffers import BufferPool
from utterset.store.manifest import REBUILD, Column, Shard

ID_COLUMN = "__id__"
EXTRAS_COLUMN = "__extras__"
PCM_SCALE = np.float32(1 / 32768)
MERGED_BYTES = 256 << 20

_WRITTEN_BYTES = 16 << 20
_INTEGER_TYPES = (np.uint8, np.int8, np.uint16, np.int16, np.int32, np.int64)


def as_pcm16(samples: NDArray[Any]) -> NDArray[np.int16]:
    """Little-endian. Floats are rounded, and clipped at full scale."""
    if samples.dtype.kind == "f":
        samples = np.clip(np.rint(samples / PCM_SCALE), -32768, 32767)
    return samples.astype("<i2", copy=False)


class Ragged(NamedTuple):
    """Rows end to end: row `i` is `values[offsets[i]:offsets[i + 1]]`."""

    values: Any
    """A NumPy array, or an Arrow one for byte strings."""
    offsets: NDArray[np.int64]

    @classmethod
    def from_lengths(cls, values: Any, lengths: Sequence[int] | NDArray[Any]) -> Self:
        offsets = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=offsets[1:])
        return cls(values, offsets)

    @classmethod
    def from_rows(
        cls, rows: Sequence[NDArray[Any]], column: Column, pool: BufferPool | None = None
    ) -> Self:
        if column.kind == "audio" and any(row.dtype != np.int16 for row in rows):
            rows = [row * PCM_SCALE if row.dtype == np.int16 else row for row in rows]
        sizes = [row.size for row in rows]
        out = None
        if pool:
            out = pool.empty((sum(sizes),), np.result_type(*{row.dtype for row in rows}))
        return cls.from_lengths(np.concatenate([row.reshape(-1) for row in rows], out=out), sizes)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        lengths = np.concatenate([np.diff(part.offsets) for part in parts])
        return cls.from_lengths(np.concatenate([part.values for part in parts]), lengths)


class MappedShard(NamedTuple):
    ids: Any
    extras: Any
    """A JSON object a row, or null."""
    columns: dict[str, Ragged]
    content: Any
    """The whole file's bytes."""


def write_shard(
    path: Path,
    ids: Sequence[str],
    data: Mapping[str, Ragged],
    columns: Mapping[str, Column],
    extras: Sequence[str | None] | None = None,
) -> Shard:
    """Integers get the narrowest type that holds them. The file is not yet synced."""
    strings = {ID_COLUMN: ids, EXTRAS_COLUMN: [None] * len(ids) if extras is None else extras}
    arrays = {name: _strings(values, pa.large_string()) for name, values in strings.items()}
    for name, column in columns.items():
        values, offsets = data[name]
        if column.kind == "bytes":
            items = _strings(values, pa.large_binary())
        else:
            items = _numbers(_narrowed(values) if column.kind == "int" else values)
        arrays[name] = pa.LargeListArray.from_arrays(_numbers(offsets), items)
    batch = pa.record_batch(arrays)
    bases = (getattr(values, "base", None) for values, _ in data.values())
    with _SummedFile(path, [base for base in bases if isinstance(base, mmap.mmap)]) as file:
        with pa.ipc.new_file(file, batch.schema) as writer:
            writer.write_batch(batch)
        return Shard(path.name, len(ids), file.tell(), file.crc32)


class _SummedFile(io.BufferedWriter):
    """Writes in pieces, and gives back the pages of mapped `sources` after each."""

    def __init__(self, path: Path, sources: Sequence[mmap.mmap]) -> None:
        super().__init__(io.FileIO(path, "w"))
        self.crc32, self._sources = 0, sources

    def write(self, data: Any) -> int:
        view = memoryview(data).cast("B")
        for start in range(0, len(view), _WRITTEN_BYTES):
            piece = view[start : start + _WRITTEN_BYTES]
            self.crc32 = zlib.crc32(piece, self.crc32)
            super().write(piece)
            if sys.platform != "win32":
                for source in self._sources:
                    source.madvise(mmap.MADV_DONTNEED)
        return len(view)


def _numbers(values: NDArray[Any]) -> Any:
    # `pa.array` would do, but it imports pandas where that is installed: 0.4 s in every worker.
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def _strings(values: Any, kind: Any) -> Any:
    if isinstance(values, pa.Array):
        return values
    items = [item.encode() if isinstance(item, str) else item or b"" for item in values]
    text, offsets = Ragged.from_lengths(b"".join(items), list(map(len, items)))
    present = np.packbits(np.array([item is not None for item in values], bool), bitorder="little")
    return pa.Array.from_buffers(kind, len(items), [*map(pa.py_buffer, (present, offsets, text))])


def _narrowed(values: NDArray[Any]) -> NDArray[Any]:
    low, high = int(values.min(initial=0)), int(values.max(initial=0))
    fits = (t for t in _INTEGER_TYPES if np.iinfo(t).min <= low and high <= np.iinfo(t).max)
    return values.astype(next(fits), copy=False)


def _map(path: Path) -> Any:
    # The buffer keeps the mapping alive, so thousands of shards hold no file descriptor.
    with pa.memory_map(str(path)) as file:
        return file.read_buffer()


def map_shard(folder: Path, shard: Shard, columns: Mapping[str, Column]) -> MappedShard:
    """Maps a shard into memory. It stays readable if the file is then deleted."""
    path = folder / shard.file
    try:
        size = path.stat().st_size
        if size != shard.size_bytes:
            state = "cut off" if size < shard.size_bytes else "damaged"
            raise DataError(
                f"{path} is {state}: it has {size:,} bytes, not {shard.size_bytes:,}. {REBUILD}"
            )
        content = _map(path)
        batch = pa.ipc.open_file(content).get_batch(0)
        batch.validate()
        data = {n: _ragged(batch[n], c) for n, c in columns.items() if n not in shard.absent}
        mapped = MappedShard(batch[ID_COLUMN], batch[EXTRAS_COLUMN], data, content)
    except DataError:
        raise
    except FileNotFoundError:
        raise DataError(f"The shard {path} is missing. {REBUILD}") from None
    except PermissionError as error:
        raise DataError(f"The shard {path} cannot be read: {error}.") from None
    except (pa.ArrowException, OSError, KeyError, ValueError) as error:
        raise DataError(f"{path} is damaged ({error}). {REBUILD}") from None
    if batch.num_rows != shard.rows:
        raise DataError(f"{path} has {batch.num_rows} examples, not {shard.rows}. {REBUILD}")
    return mapped


def _ragged(array: Any, column: Column) -> Ragged:
    values = array.values if column.kind == "bytes" else _view(array.values)
    return Ragged(values, _view(array.offsets))


def _view(array: Any) -> NDArray[Any]:
    # `to_numpy` would do, but it imports pandas where that is installed.
    dtype = np.dtype("float32" if pa.types.is_float32(array.type) else str(array.type))
    data = array.buffers()[1] or b""
    return np.frombuffer(data, dtype, len(array), array.offset * dtype.itemsize)


def merge_shards(folder: Path, shards: list[Shard], columns: Mapping[str, Column]) -> list[Shard]:
    """Joins neighbouring shards of numbers up to `MERGED_BYTES`, keeping the rows' order.

    Short rows are gathered one shard at a time, so text reads fastest from few shards.
    """
    groups: list[list[Shard]] = []
    size = MERGED_BYTES
    for shard in shards:
        if size + shard.size_bytes > MERGED_BYTES or shard.split != groups[-1][-1].split:
            groups.append([])
            size = 0
        groups[-1].append(shard)
        size += shard.size_bytes
    return [_merge(folder, group, columns) if len(group) > 1 else group[0] for group in groups]


def _merge(folder: Path, shards: list[Shard], columns: Mapping[str, Column]) -> Shard:
    first, parts = shards[0], [map_shard(folder, shard, columns) for shard in shards]
    columns = {name: columns[name] for name in parts[0].columns}
    data = {name: _joined(folder, [part.columns[name] for part in parts]) for name in columns}
    ids = _joined_strings(folder, [part.ids for part in parts])
    extras = _joined_strings(folder, [part.extras for part in parts])
    del parts  # Windows deletes no file that is mapped.
    for shard in shards:
        (folder / shard.file).unlink()
    merged = write_shard(folder / first.file, ids, data, columns, extras)
    return replace(merged, split=first.split, absent=first.absent)


def _joined(folder: Path, parts: list[Ragged]) -> Ragged:
    """As `Ragged.join`, in a mapped file, so that merging takes little memory."""
    dtype = np.result_type(*{part.values.dtype for part in parts})
    with tempfile.TemporaryFile(dir=folder) as file:
        for part in parts:
            file.write(part.values.astype(dtype, copy=False).data)
        file.flush()
        values = np.memmap(file, dtype, "r") if file.tell() else np.empty(0, dtype)
    return Ragged.from_lengths(values, np.concatenate([np.diff(part.offsets) for part in parts]))


def _joined_strings(folder: Path, arrays: list[Any]) -> Any:
    parts = []
    for array in arrays:
        _, offsets, text = array.buffers()
        ends = np.frombuffer(offsets, np.int64, len(array) + 1)
        parts.append(Ragged(np.frombuffer(text or b"", np.uint8, ends[-1]), ends))
    values, ends = _joined(folder, parts)
    present = pa.concat_arrays([array.is_valid() for array in arrays]).buffers()[1]
    buffers = pa.py_buffer(ends), pa.py_buffer(values), present
    return pa.LargeStringArray.from_buffers(len(ends) - 1, *buffers)
