"""Unpacks a tar, a zip or one compressed file, with nothing landing outside the folder."""

import bz2
import calendar
import errno
import gzip
import lzma
import os
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Self

from utterset.errors import DataError, StorageError

_CODECS = {
    b"\x1f\x8b": "gzip",
    b"BZh": "bz2",
    b"\xfd7zXZ\0": "xz",
    b"\x5d\0\0": "xz",  # The older .lzma container, which the same module reads.
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x04\x22\x4d\x18": "lz4",
}
_UNREAD = {b"\x1f\x9d": "Unix compress", b"7z\xbc\xaf": "7-Zip", b"Rar!\x1a": "RAR"}
_TAR_ENDING = re.compile(r"\.(tar(\.(gz|bz2|xz|lzma|zst|lz4))?|tgz|tbz2?|txz|tzst)$", re.IGNORECASE)
COMPRESSED_ENDINGS = (".zip", ".gz", ".bz2", ".xz", ".lzma", ".zst", ".lz4")
_CHUNK_BYTES = 1 << 20
# Text packs to about a fifth, and repetitive JSON to a fiftieth. Only a bomb goes far beyond.
_MOST_GROWTH = 200
_ALWAYS_ALLOWED_BYTES = 1 << 30
# These come from the members' names, not from the disk: a file and a folder of one name, say.
_NAME_ERRORS = {errno.EEXIST, errno.EISDIR, errno.ENOTDIR, errno.ENAMETOOLONG, errno.EINVAL}
_DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    lzma.LZMAError,
    zlib.error,
    EOFError,
    ValueError,
    RuntimeError,  # zipfile's word for a password, and for a method that it lacks.
)


def is_archive(path: Path) -> bool:
    """Whether the file is an archive by its content, or claims to be one by its name."""
    head = _head(path)
    return (
        head.startswith((b"PK\3\4", b"PK\5\6", *_CODECS, *_UNREAD))
        or _is_tar(head)
        or bare_name(path) != path.name
    )


def bare_name(archive: Path) -> str:
    """The name without `.tar.gz`, `.zip` and the like."""
    name = _TAR_ENDING.sub("", archive.name)
    if name == archive.name and archive.suffix.lower() in COMPRESSED_ENDINGS:
        name = archive.stem
    return name if name.strip(".") else archive.name


def unpack(archive: Path, folder: Path) -> Path:
    """Fills the empty `folder`. Returns it, or the file in it if that was all the archive held."""
    try:
        return _unpack(archive, folder)
    except DataError as error:
        raise DataError(f"{archive}: {error}.") from None
    except OSError as error:
        # The decompressors report bad data as an OSError without a number.
        if error.errno is not None and error.errno not in _NAME_ERRORS:
            raise StorageError(
                f"{archive} cannot be unpacked in {folder.parent.parent}: {error.strerror}. "
                "Make room there, or unpack it elsewhere and give that folder."
            ) from error
        cause = error.strerror or str(error)
    except _DAMAGE as error:
        cause = str(error)
    raise DataError(
        f"{archive}: the archive is cut off, damaged or locked ({cause}). "
        "Fetch it again, or unpack it yourself and give the folder."
    )


class _Room:
    """How much more an archive may unpack to."""

    def __init__(self, archive: Path, folder: Path) -> None:
        self._limit = max(_ALWAYS_ALLOWED_BYTES, _MOST_GROWTH * archive.stat().st_size)
        self._free, self._used = shutil.disk_usage(folder).free, 0

    def take(self, size: int) -> None:
        self._used += size
        if self._used > self._limit:
            raise DataError(
                f"it unpacks to more than {self._limit:,} bytes, the limit for its size. "
                "If you trust it, unpack it yourself and give the folder"
            )
        if self._used > self._free:
            raise OSError(errno.ENOSPC, f"it needs more than the {self._free:,} bytes free")


def _unpack(archive: Path, folder: Path) -> Path:
    room = _Room(archive, folder)
    head = _head(archive)
    for magic, name in _UNREAD.items():
        if head.startswith(magic):
            raise DataError(f"{name} archives are not read. Unpack it, and give the folder")
    codec = next((name for magic, name in _CODECS.items() if head.startswith(magic)), None)
    with _decompressed(archive, codec) as stream:
        is_tar = _is_tar(stream.read(tarfile.BLOCKSIZE))
    named_zip = codec is None and archive.suffix.lower() == ".zip"
    if not is_tar and (head.startswith(b"PK") or named_zip):
        _link(folder, _unpack_zip(archive, folder, room))
        return folder
    with _decompressed(archive, codec) as stream:
        if codec and not is_tar and not _TAR_ENDING.search(archive.name):
            _write(stream, folder / bare_name(archive), archive.stat().st_mtime, room)
            return folder / bare_name(archive)
        links = _unpack_tar(stream, folder, room)
        # The checksum of a compressed stream is only checked at its very end.
        while rest := stream.read(_CHUNK_BYTES):
            room.take(len(rest))
    _link(folder, links)
    return folder


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(tarfile.BLOCKSIZE)


def _is_tar(head: bytes) -> bool:
    try:
        tarfile.TarInfo.frombuf(head, "utf-8", "surrogateescape")
    except tarfile.HeaderError:
        return False
    return True


def _decompressed(path: Path, codec: str | None) -> Any:
    if codec is None:
        return path.open("rb")
    if codec in ("zstd", "lz4"):
        import pyarrow

        return pyarrow.CompressedInputStream(path.open("rb"), codec)
    openers: dict[str, Any] = {"gzip": gzip.open, "bz2": bz2.open, "xz": lzma.open}
    return openers[codec](path)


class CheckedMember(tarfile.TarInfo):
    """tarfile takes a damaged or missing header for the end of the archive, without a word."""

    @classmethod
    def fromtarfile(cls, source: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(source)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise tarfile.ReadError(str(error)) from error


def _unpack_tar(stream: IO[bytes], folder: Path, room: _Room) -> dict[Path, str]:
    """Writes the files, and returns the symbolic links that are still to be made."""
    links = {}
    with tarfile.open(fileobj=stream, mode="r|", tarinfo=CheckedMember, encoding="utf-8") as tar:
        for member in tar:
            path = _inside(folder, member.name)
            room.take(tarfile.BLOCKSIZE + member.size)
            if member.issym():
                links[path] = member.linkname
            elif member.islnk():
                original = _inside(folder, member.linkname)
                if not original.is_file():
                    raise _leaves(f"the link {member.name}")
                if original != path:
                    room.take(original.stat().st_size)
                    with original.open("rb") as content:
                        _write(content, path, member.mtime)
            elif member.isfile() and (packed := tar.extractfile(member)):
                _write(packed, path, member.mtime)
    return links


def _unpack_zip(archive: Path, folder: Path, room: _Room) -> dict[Path, str]:
    links = {}
    with zipfile.ZipFile(archive) as bundle:
        # zipfile never gives more of a member than its stated size.
        room.take(sum(member.file_size for member in bundle.infolist()))
        for member in bundle.infolist():
            name = member.filename.replace("\\", "/")
            if not member.flag_bits & 0x800:
                # macOS and Info-ZIP write UTF-8 names without setting the flag that says so.
                with suppress(UnicodeError):
                    name = name.encode("cp437").decode()
            path = _inside(folder, name)
            if stat.S_ISLNK(member.external_attr >> 16):
                links[path] = os.fsdecode(bundle.read(member))
            elif not name.endswith("/"):
                year, month, *rest = member.date_time
                # A zip states no time zone. UTC gives the same times on every machine.
                modified = calendar.timegm((year, min(max(month, 1), 12), *rest))
                with bundle.open(member) as content:
                    _write(content, path, modified)
    return links


def _inside(folder: Path, name: str) -> Path:
    """Where a member goes. A leading slash is dropped, as tar drops it."""
    path = folder.joinpath(*name.split("/"))
    if ".." in path.parts[len(folder.parts) :] or not path.is_relative_to(folder):
        raise _leaves(f"the member {name}")
    return path


def _write(content: IO[bytes], path: Path, modified: float, room: _Room | None = None) -> None:
    """`room` is for content whose size is not known beforehand."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        while chunk := content.read(_CHUNK_BYTES):
            if room:
                room.take(len(chunk))
            file.write(chunk)
    with suppress(OverflowError):
        os.utime(path, (modified, modified))


def _link(folder: Path, links: dict[Path, str]) -> None:
    """Links are made after every file and folder, so that nothing is written through one."""
    for path in links:
        path.parent.mkdir(parents=True, exist_ok=True)
    for path, target in links.items():
        path.symlink_to(target)
    for path in links:
        if not Path(os.path.realpath(path)).is_relative_to(folder):
            raise _leaves(f"the link {path.relative_to(folder)}")


def _leaves(what: str) -> DataError:
    return DataError(
        f"{what} leads outside the archive. If you trust it, unpack it yourself and give the folder"
    )
