"""A pack: the one kind of file that a store has. No byte of it is used before it is checked.

Its body holds arrays, end to end. Its tail holds small arrays, among them the body's checksums,
and ends in a line of JSON that says where each array lies. The manifest has the tail's checksum.
"""

import json
import mmap
import sys
import threading
import weakref
import zlib
from collections import deque
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import DTypeLike, NDArray

from utterset.errors import DataError, StorageError
from utterset.store.manifest import MANIFEST_FILE, REBUILD, File, Manifest

BLOCK_BYTES = 64 << 10
MOST_MAPPED = 4096
"""Of all stores together. Linux allows a process 65,530 maps."""

checksum = xxhash.xxh3_64_intdigest

_ALIGNMENT = 64
_WRITTEN_BYTES = 16 << 20
_SUMS = "sums"
_mapped: deque[weakref.ref["Pack"]] = deque()
_evicting = threading.Lock()


class Place(NamedTuple):
    dtype: str
    offset: int
    count: int  # type: ignore[assignment]


class PackWriter:
    """Without `in_blocks`, the caller checks the body by sums of its own. Nothing is synced."""

    def __init__(self, path: Path, in_blocks: bool = True) -> None:
        self._path, self._file = path, path.open("wb")
        self._places: dict[str, Place] = {}
        self._block = xxhash.xxh3_64() if in_blocks else None
        self._sums: list[int] = []
        self._size = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, name: str, dtype: DTypeLike, pieces: Iterable[NDArray[Any]]) -> None:
        """One array of the body, in pieces."""
        self._write(bytes(-self._size % _ALIGNMENT))
        start, kind = self._size, np.dtype(dtype).newbyteorder("<")
        for piece in pieces:
            step = _WRITTEN_BYTES // kind.itemsize
            for first in range(0, len(piece), step):
                self._write(np.ascontiguousarray(piece[first : first + step], kind).data.cast("B"))
                let_go(piece)
        self._places[name] = Place(kind.str, start, (self._size - start) // kind.itemsize)

    def finish(self, rows: int, tail: Mapping[str, NDArray[Any]], notes: Mapping[str, Any]) -> File:
        self._write(bytes(-self._size % _ALIGNMENT))
        if self._block is not None:
            last = [self._block.intdigest()] if self._size % BLOCK_BYTES else []
            tail = {**tail, _SUMS: np.array(self._sums + last, "<u8")}
        content = bytearray()
        for name, array in tail.items():
            self._places[name] = Place(array.dtype.str, self._size + len(content), len(array))
            content += array.tobytes() + bytes(-array.nbytes % 8)
        content += b"\n" + json.dumps({"arrays": self._places, **notes}).encode()
        self._file.write(content)
        self._file.flush()
        return File(
            self._path.name, rows, self._size + len(content), zlib.crc32(content), len(content)
        )

    def _write(self, data: Any) -> None:
        self._file.write(data)
        while self._block is not None and len(data):
            room = BLOCK_BYTES - self._size % BLOCK_BYTES
            self._block.update(data[:room])
            self._size += min(room, len(data))
            data = data[room:]
            if not self._size % BLOCK_BYTES:
                self._sums.append(self._block.intdigest())
                self._block.reset()
        self._size += len(data)


def let_go(array: Any) -> None:
    """Gives back the pages of a scratch file, so that writing it out takes little memory."""
    while (base := getattr(array, "base", None)) is not None:
        array = base
    if isinstance(array, mmap.mmap) and sys.platform != "win32":
        array.madvise(mmap.MADV_DONTNEED)


class Pack:
    """A pack that is mapped when it is first used, and unmapped once many others have been.

    It may be used from several threads at once. What has been checked stays so.
    """

    def __init__(self, folder: Path, file: File) -> None:
        self.path, self.file = folder / file.file, file
        self.derived: dict[Any, Any] = {}
        """Whatever refers to the mapped bytes. It is dropped with them."""
        self._notes: dict[str, Any] | None = None
        self._is_checked: NDArray[np.bool_] | None = None
        self._whole: set[str] = set()

    @property
    def content(self) -> NDArray[np.uint8]:
        """Not yet checked."""
        content: NDArray[np.uint8] | None = self.derived.get(None)
        if content is None:
            content = self.derived[None] = np.frombuffer(mapped(self.path, self.file), np.uint8)
            with _evicting:
                _mapped.append(weakref.ref(self))
                while len(_mapped) > MOST_MAPPED:
                    if oldest := _mapped.popleft()():
                        oldest.derived = {}
        return content

    @property
    def notes(self) -> dict[str, Any]:
        if self._notes is None:
            tail = self.content[self._body_bytes :]
            if zlib.crc32(tail.data) != self.file.crc32:
                raise self.damaged()
            self._notes = json.loads(tail.tobytes().rpartition(b"\n")[2])
        return self._notes

    @property
    def _body_bytes(self) -> int:
        return self.file.size_bytes - self.file.tail_bytes

    def damaged(self) -> DataError:
        return DataError(f"{self.path} is damaged: its checksum has changed. {REBUILD}")

    def __contains__(self, name: str) -> bool:
        return name in self.notes["arrays"]

    def unchecked(self, name: str) -> NDArray[Any]:
        """An array of the tail, or one of the body for which the caller will `check`."""
        dtype, offset, count = self.notes["arrays"][name]
        return np.frombuffer(self.content, dtype, count, offset)

    def array(self, name: str) -> NDArray[Any]:
        values = self.unchecked(name)
        if name not in self._whole:
            start = self.notes["arrays"][name][1]
            self._check(np.arange(start // BLOCK_BYTES, -(-(start + values.nbytes) // BLOCK_BYTES)))
            self._whole.add(name)
        return values

    def is_whole(self, name: str) -> bool:
        """Whether all of an array has been checked."""
        return name in self._whole

    def check(self, name: str, starts: NDArray[Any], stops: NDArray[Any]) -> None:
        """Checks the blocks that hold these stretches of an array."""
        if name in self._whole:
            return
        dtype, offset, count = self.notes["arrays"][name]
        size = np.dtype(dtype).itemsize
        first = (offset + starts.astype(np.int64) * size) // BLOCK_BYTES
        last = (offset + stops.astype(np.int64) * size - 1) // BLOCK_BYTES
        blocks = [first[last >= first], last[last >= first]]
        blocks += [np.arange(first[i], last[i]) for i in np.flatnonzero(last - first > 1)]
        done = self._check(np.concatenate(blocks))
        if done[offset // BLOCK_BYTES : -(-(offset + count * size) // BLOCK_BYTES)].all():
            self._whole.add(name)

    def verify(self) -> None:
        self._check(np.arange(len(self.unchecked(_SUMS))))

    def _check(self, blocks: NDArray[Any]) -> NDArray[np.bool_]:
        sums, body = self.unchecked(_SUMS), self.content[: self._body_bytes].data
        if self._is_checked is None:
            self._is_checked = np.zeros(len(sums), bool)
        done = self._is_checked
        for block in set(blocks[~done[blocks]].tolist()):
            if checksum(body[block * BLOCK_BYTES :][:BLOCK_BYTES]) != sums[block]:
                raise self.damaged()
            done[block] = True
        return done


def mapped(path: Path, file: File) -> Any:
    """A file's bytes. They stay readable if it is then deleted, and hold no file descriptor."""
    try:
        size = path.stat().st_size
        if size != file.size_bytes:
            state = "cut off" if size < file.size_bytes else "damaged"
            raise DataError(
                f"{path} is {state}: it has {size:,} bytes, not {file.size_bytes:,}. {REBUILD}"
            )
        with pa.memory_map(str(path)) as opened:
            return opened.read_buffer()
    except FileNotFoundError:
        raise _missing(path) from None
    except PermissionError as error:
        raise DataError(f"The shard {path} cannot be read: {error}.") from None
    except OSError as error:
        raise StorageError(f"{path} cannot be mapped into memory: {error}") from None


def _missing(path: Path) -> DataError:
    store = path.parent.parent
    now = Manifest.read(store) if (store / MANIFEST_FILE).exists() else None
    if now and now.generation != path.parent.name and not path.parent.exists():
        return DataError(
            f"{store} was prepared again while this process was reading it, and the file system "
            "could not keep the earlier data for it. Open the data anew."
        )
    return DataError(f"The shard {path} is missing. {REBUILD}")
