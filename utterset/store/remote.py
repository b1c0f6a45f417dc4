"""A store's files, where they are in a bucket and their paths only stand in for them."""

import os
import shutil
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from utterset.buckets import objects
from utterset.buckets.addresses import address_of, stand_in
from utterset.buckets.ranges import Range, RemoteFile
from utterset.errors import StorageError
from utterset.store.manifest import File

POINTER = ".at"
"""Ends the name of a small file that says where in the bucket a file's bytes are already."""


def located(path: Path) -> str | None:
    """The address of a file's bytes, unless they are on this machine."""
    if (address := address_of(path)) is None or path.exists():
        return None
    pointer = path.with_name(path.name + POINTER)
    return pointer.read_text("utf-8") if pointer.exists() else address


def point(target: Path, address: str) -> None:
    target.with_name(target.name + POINTER).write_text(address, "utf-8")


def link(source: Path, target: Path) -> None:
    """Gives `target` the same bytes, without copying them where that can be done."""
    if address := located(source):
        return point(target, address)
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copyfile(source, target)  # Some file systems have no hard links.


def sizes(folder: Path) -> dict[str, int]:
    """Of the files under a generation's folder, by their paths from it."""
    if address := address_of(folder):
        return {name: facts.size for name, facts in objects.listed(address).items()}
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.stat().st_size for path in files}


def fetch(paths: Sequence[Path]) -> None:
    """Brings whole files to this machine. Those of a generation never change."""
    objects.download({path: address for path in paths if (address := located(path))})


def fetch_folder(folder: Path) -> None:
    done = folder.with_name(f".{folder.name}.fetched")
    if address_of(folder) and not done.exists():
        fetch([folder / name for name in sizes(folder)])
        done.parent.mkdir(parents=True, exist_ok=True)
        done.touch()


class RemotePack(RemoteFile):
    """With a local copy that starts as one hole, and into which only checked bytes are written."""

    def __init__(self, address: str, file: File) -> None:
        super().__init__(address, file.size_bytes, (file.file, file.size_bytes, file.crc32))
        self._file = file

    @cached_property
    def _path(self) -> Path:
        path = stand_in(self.address)
        return path.with_name(f".{path.name}.{self._file.crc32:x}")

    @property
    def has_copy(self) -> bool:
        return self._path.exists()

    @cached_property
    def copy(self) -> Path:
        self._write(self._path, ())
        return self._path

    def fill(self, ranges: Sequence[Range], is_sound: Callable[[int, Any], bool]) -> bool:
        """As `read`, into the copy."""
        if (found := self.read(ranges, is_sound)) is not None:
            self._write(self.copy, list(zip(ranges, found, strict=True)))
        return found is not None

    def _write(self, path: Path, parts: Sequence[tuple[Range, Any]]) -> None:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
            with path.open("r+b") as file:
                if file.seek(0, os.SEEK_END) != self._file.size_bytes:
                    file.truncate(self._file.size_bytes)
                for (start, _), content in parts:
                    file.seek(start)
                    file.write(content.data)
        except OSError as error:
            raise StorageError(
                f"What is read of {self.address} cannot be kept in the temporary folder "
                f"({error.strerror}). Make room there, or point TMPDIR at another."
            ) from None
