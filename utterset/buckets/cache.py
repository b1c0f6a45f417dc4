"""Keeps what was fetched on a local disk, for later epochs, other ranks and later runs."""

import functools
import math
import os
import secrets
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import xxhash
from numpy.typing import NDArray

from utterset.errors import ConfigError, StorageError

FOLDER_VARIABLE, SIZE_VARIABLE = "UTTERSET_BUCKET_CACHE", "UTTERSET_BUCKET_CACHE_GB"

_DEFAULT_GB = 50
_PAGE_BYTES = 4096


class Cache:
    """A file for each entry. All processes that use the folder keep within `most_bytes` together.

    An entry may be damaged, so whoever takes one checks it.
    """

    def __init__(self, folder: Path, most_bytes: int) -> None:
        self._folder, self._most_bytes = folder / "utterset-blocks", most_bytes
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StorageError(
                f"Cannot make the cache {folder}: {error.strerror}. Check {FOLDER_VARIABLE}."
            ) from None

    def __contains__(self, key: Any) -> bool:
        return self._path(key).exists()

    def get(self, key: Any) -> NDArray[np.uint8] | None:
        try:
            return np.frombuffer(self._path(key).read_bytes(), np.uint8)
        except OSError:
            return None

    def add(self, entries: Mapping[Any, NDArray[np.uint8]]) -> None:
        """Where the disk is full, nothing is kept."""
        size = sum(_on_disk(len(content)) for content in entries.values())
        if not 0 < size <= self._most_bytes:
            return
        counter = self._folder / "bytes"
        with suppress(OSError), filelock.FileLock(self._folder / "lock"):
            try:
                used = int(counter.read_bytes())
            except (OSError, ValueError):
                used = self._most_bytes
            if used + size > self._most_bytes:
                used = self._shrink(self._most_bytes * 9 // 10 - size)
            counter.write_bytes(b"%d" % (used + size))
            for key, content in entries.items():
                path = self._path(key)
                path.parent.mkdir(exist_ok=True)
                draft = path.with_name(secrets.token_hex(6))
                draft.write_bytes(content.data)
                draft.replace(path)

    def _shrink(self, most_bytes: int) -> int:
        """Deletes the oldest entries, and gives the size of the rest."""
        found = []
        for folder in self._folder.glob("??"):
            with os.scandir(folder) as entries:
                found += [
                    (e.stat().st_mtime_ns, _on_disk(e.stat().st_size), e.path) for e in entries
                ]
        used = sum(size for _, size, _ in found)
        for _, size, path in sorted(found):
            if used <= most_bytes:
                break
            Path(path).unlink()
            used -= size
        return used

    def _path(self, key: Any) -> Path:
        name = xxhash.xxh3_128_hexdigest(ascii(key).encode())
        return self._folder / f"{name[:2]}/{name[2:]}"


def _on_disk(size: int) -> int:
    return -(-size // _PAGE_BYTES) * _PAGE_BYTES


def configured() -> Cache | None:
    folder = os.environ.get(FOLDER_VARIABLE)
    return _cache(folder, os.environ.get(SIZE_VARIABLE) or str(_DEFAULT_GB)) if folder else None


@functools.lru_cache(maxsize=1)
def _cache(folder: str, gigabytes: str) -> Cache:
    with suppress(ValueError):
        if 0 < float(gigabytes) < math.inf:
            return Cache(Path(folder).expanduser().absolute(), int(float(gigabytes) * 1e9))
    raise ConfigError(f"{SIZE_VARIABLE} must be a number above 0, not {gigabytes!r}.")
