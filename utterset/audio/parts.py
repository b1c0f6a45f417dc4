"""The parts of an audio file. Most files have one; a file that was joined or chained has more."""

import errno
import io
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from utterset.audio.stretch import Span
from utterset.errors import DataError, StorageError

_READ_BYTES = 1 << 18


class PageTimes(NamedTuple):
    """Where the last page of an Ogg stream begins and ends, in seconds."""

    last_start: float
    end: float


@dataclass(frozen=True, slots=True)
class Part:
    """What a decoder can take as one file, and what it needs to know beyond that."""

    pieces: tuple[range | bytes | int, ...]
    """End to end: ranges of the file's bytes, bytes that mend a header, and numbers of zeros."""
    is_mended: bool = False
    """Whether a decoder would misread the file itself, though this were its only part."""
    frames: int | None = None
    """The true count, where libsndfile would find a larger one."""
    slack_frames: int = 0
    """How far decoding may fall short of the count, with nothing lost."""
    page_times: PageTimes | None = None
    for_ffmpeg: str | None = None
    """The format's name, if it is known to be beyond libsndfile."""
    excerpt: Callable[[BinaryIO, Span], tuple["Part", int]] | None = None
    """Gives a short part that has the same samples for a stretch, and the frame it starts at."""

    @property
    def start(self) -> int:
        return next(piece.start for piece in self.pieces if isinstance(piece, range))


def damage(found: str) -> DataError:
    advice = "`ffmpeg -i IN OUT.wav` keeps what is left, but check it against its text and times"
    return DataError(f"the audio file is damaged: {found}. {advice}")


def at(file: BinaryIO, position: int, count: int) -> bytes:
    file.seek(position)
    return file.read(count)


def chunks(file: BinaryIO, start: int, stop: int) -> Iterator[bytes]:
    for position in range(start, stop, _READ_BYTES):
        yield at(file, position, min(stop - position, _READ_BYTES))


def occurrences(file: BinaryIO, mark: bytes, start: int, stop: int) -> Iterator[int]:
    """Yields the positions, from `start` and before `stop`, at which `mark` begins."""
    for position in range(start, stop, _READ_BYTES):
        chunk = at(file, position, min(stop - position, _READ_BYTES) + len(mark) - 1)
        # This is twice as fast as `bytes.find`.
        if len(mark) > 2:
            # A mark has its first two bytes at an even place, or else its second and third.
            pairs = np.frombuffer(chunk, "<u2", len(chunk) // 2)
            even, odd = ((pairs == int.from_bytes(mark[i : i + 2], "little")) for i in (0, 1))
            places = [2 * i for i in even.nonzero()[0].tolist()]
            places = sorted(places + [2 * i - 1 for i in odd.nonzero()[0].tolist() if i])
        else:
            places = (np.frombuffer(chunk, np.uint8) == mark[0]).nonzero()[0].tolist()
        for found in places:
            if chunk.startswith(mark, found):
                yield position + found


def after_tags(file: BinaryIO, position: int) -> int:
    """The position beyond the ID3 and APE tags that start here, if any do."""
    while True:
        head = at(file, position, 32)
        if head[:4] in (b"ID3\2", b"ID3\3", b"ID3\4") and len(head) >= 10:
            # The length is in four bytes of seven bits, and leaves out the header and any footer.
            length = sum((byte & 0x7F) << 7 * i for i, byte in enumerate(reversed(head[6:10])))
            position += length + (20 if head[5] & 0x10 else 10)
        elif head.startswith(b"APETAGEX") and len(head) == 32:
            is_header = head[23] & 0x20
            position += 32 + (int.from_bytes(head[12:16], "little") if is_header else 0)
        elif head.startswith(b"TAG"):
            is_extended = head[3:4] == b"+" and at(file, position + 227, 3) == b"TAG"
            position += 227 if is_extended else 128
        else:
            return position


@contextmanager
def copied(file: BinaryIO, part: Part) -> Iterator[Path]:
    """The part as a temporary file.

    libsndfile could read the pieces through Python, but would then wait for Python's lock at
    every frame, and take Ctrl-C for the end of the file.
    """
    with ExitStack() as stack:
        # Windows lets no one else open a file that is deleted on closing.
        with needing_room(), tempfile.NamedTemporaryFile(prefix="utterset-", delete=False) as copy:
            stack.callback((path := Path(copy.name)).unlink)
            for piece in part.pieces:
                if isinstance(piece, range):
                    copy.writelines(chunks(file, piece.start, piece.stop))
                elif isinstance(piece, bytes):
                    copy.write(piece)
                else:
                    copy.truncate(copy.seek(piece, io.SEEK_CUR))
        yield path


@contextmanager
def needing_room() -> Iterator[None]:
    """Keeps a full temporary folder from passing for a fault of the audio."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise StorageError(
            f"Audio cannot be decoded into the temporary folder ({error.strerror}). "
            "Make room there, or point TMPDIR at another."
        ) from None
