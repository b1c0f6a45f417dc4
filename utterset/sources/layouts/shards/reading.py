"""Reads a shard's tar or manifest from front to back, and notices when it is not whole."""

import gzip
import json
import lzma
import tarfile
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

from utterset.buckets.addresses import address_of
from utterset.buckets.stream import open_object
from utterset.errors import DataError, UttersetError
from utterset.sources.archives import CheckedMember
from utterset.sources.corpus import Corpus

TAR_ENDINGS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MANIFEST_ENDINGS = (".jsonl", ".json", ".jsonl.gz", ".json.gz")
_BUFFER_BYTES = 1 << 16
_DAMAGE = (tarfile.TarError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError)

Members = Generator[tuple[str, bytes], None, None]
Entry = dict[str, Any]


def open_shard(path: Path) -> IO[bytes]:
    """Every byte of a shard or its manifest comes through here."""
    return open_object(address) if (address := address_of(path)) else path.open("rb")


@contextmanager
def opened(corpus: Corpus, path: Path) -> Iterator[IO[bytes]]:
    """Without its gzip. Damage is no `Fault`, since nobody knows how many examples it costs."""
    try:
        with open_shard(path) as stream:
            is_packed = stream.read(2) == b"\x1f\x8b"
            stream.seek(0)
            yield cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if is_packed else stream
    except _DAMAGE as error:
        raise DataError(
            f"{corpus.place(path)} is cut off or damaged ({error}). Fetch it again."
        ) from error
    except UttersetError:
        raise
    except OSError as error:
        raise DataError(
            f"{corpus.place(path)} cannot be read ({error.strerror or error})."
        ) from error


def members(corpus: Corpus, path: Path) -> Members:
    """Yields the name and the content of each file in a tar, but for hidden ones."""
    with (
        opened(corpus, path) as stream,
        tarfile.open(
            None, "r|*", stream, bufsize=_BUFFER_BYTES, tarinfo=CheckedMember, encoding="utf-8"
        ) as tar,
    ):
        while member := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]
            if member.isdir() or PurePosixPath(member.name).name.startswith("."):
                continue
            if not member.isfile():
                raise DataError(
                    f"{corpus.place(path)}/{member.name} is a link or a device, and not a file. "
                    "Write the tar again, with `tar --dereference --hard-dereference`."
                )
            yield member.name.removeprefix("./"), cast(IO[bytes], tar.extractfile(member)).read()
        # To tarfile, any block of zeros is the end. And gzip's checksum comes after all else.
        while rest := cast(IO[bytes], tar.fileobj).read(_BUFFER_BYTES):
            if rest.strip(b"\0"):
                raise tarfile.ReadError("there is data after the mark for its end")


def entries(corpus: Corpus, path: Path) -> Generator[tuple[int, Entry | DataError], None, None]:
    """Yields the objects of JSON Lines, or of one JSON array, each with its number from 1."""
    with opened(corpus, path) as stream:
        is_array = stream.read(64).lstrip().startswith(b"[")
        stream.seek(0)
        if not is_array:
            lines = enumerate(stream, 1)
            yield from ((n, parsed(line, corpus.encoding)) for n, line in lines if line.strip())
            return
        try:
            items = json.load(stream)
        except (ValueError, RecursionError) as error:
            raise DataError(f"{corpus.place(path)} is not valid JSON ({error}).") from None
        yield from enumerate(map(_entry, items), 1)


def parsed(text: bytes, encoding: str | None = None, what: str = "this line") -> Entry | DataError:
    try:
        return _entry(json.loads(text.decode(encoding or "utf-8-sig")), what)
    except (ValueError, RecursionError) as error:
        return DataError(f"{what} is not one JSON object ({error}).")


def _entry(value: Any, what: str = "this entry") -> Entry | DataError:
    return value if isinstance(value, dict) else DataError(f"{what} is not a JSON object.")


def first_entry(corpus: Corpus, path: Path) -> Entry:
    """To tell what a file is. Empty if it is no manifest."""
    with suppress(DataError), closing(entries(corpus, path)) as found:
        entry = next(found, (0, None))[1]
        return entry if isinstance(entry, dict) else {}
    return {}


def head(corpus: Corpus, path: Path) -> bytes:
    """Enough to tell what a file is, without parsing a vast one."""
    with suppress(DataError), opened(corpus, path) as stream:
        return stream.read(_BUFFER_BYTES)
    return b""


def ending_in(corpus: Corpus, endings: Iterable[str]) -> list[Path]:
    """As `Files.ending_in`, for endings with several dots."""
    endings = tuple(endings)
    lasts = {f".{each.rpartition('.')[2]}" for each in endings}
    return [path for path in corpus.files.ending_in(lasts) if path.name.lower().endswith(endings)]
