"""What an audio file's header promises, checked against the bytes that are there.

libsndfile reads most cut-off files as shorter whole ones, without a word.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, Literal

from utterset.errors import DataError

_ByteOrder = Literal["little", "big"]

_UNKNOWN_SIZE = 0xFFFFFFFF
_LONGEST_OGG_PAGE = 27 + 255 + 255 * 255
_FFMPEG_MARKS = {
    b"\x1a\x45\xdf\xa3": "WebM or Matroska",
    b"\x30\x26\xb2\x75": "WMA",
    b"#!AM": "AMR",
    b"MAC ": "Monkey's Audio",
    b"ajkg": "shorten",
    b"wvpk": "WavPack",
}


@dataclass(frozen=True, slots=True)
class Header:
    """What a decoder needs to know beyond what libsndfile tells it."""

    frames: int | None = None
    """A SPHERE file's own count. libsndfile would take any bytes after it for sound."""
    counts_mp3_frames: bool = False
    """Without a Xing or Info tag, an MP3's length is only estimated from its size."""
    repaired: io.BytesIO | None = None
    """To be decoded in place of a streamed WAV file whose header claims no samples."""
    for_ffmpeg: str | None = None
    """The format's name, if it is known to be beyond libsndfile."""


def check_header(file: BinaryIO) -> Header:
    """Raises DataError, with the cause only, for a file that is empty or cut off."""
    size = file.seek(0, io.SEEK_END)
    if size == 0:
        raise DataError("the audio file is empty")
    start = _at(file, 0, 24)
    kind, form = start[:4], start[8:12]
    if kind in (b"RIFF", b"RIFX", b"RF64") and form == b"WAVE":
        return _check_wav(file, size, "big" if kind == b"RIFX" else "little")
    if start.startswith(b"NIST_1A"):
        return _check_sphere(file, size)
    if name_for_ffmpeg := "M4A or MP4" if start[4:8] == b"ftyp" else _FFMPEG_MARKS.get(kind):
        return Header(for_ffmpeg=name_for_ffmpeg)
    if kind == b"FORM" and form in (b"AIFF", b"AIFC"):
        for name, position, length in _chunks(file, size, "big"):
            if name == b"SSND":
                _require(length, size - position)
    elif kind == b".snd":
        _require(int.from_bytes(form), size - int.from_bytes(start[4:8]))
    elif kind == b"riff":  # Sony's Wave64, which states the size of the whole file.
        _require(int.from_bytes(start[16:24], "little"), size)
    elif kind == b"OggS":
        _check_ogg(file, size)
    elif start.startswith(b"version https://git-lfs"):
        raise DataError("this is a Git LFS pointer, not audio: run `git lfs pull`")
    else:
        return Header(counts_mp3_frames=_has_xing_tag(file, start))
    return Header()


def _at(file: BinaryIO, position: int, count: int) -> bytes:
    file.seek(position)
    return file.read(count)


def _is_placeholder(length: int) -> bool:
    """Whether a writer to a pipe, which cannot go back, may have put this for "not known".

    ffmpeg writes 2^32 - 1. SoX, arecord and GStreamer write 2^31, or a little less.
    """
    return 0x7F000000 <= length <= 0x80000100 or 0xFFFF0000 <= length <= _UNKNOWN_SIZE


def _require(promised: int, present: int, unit: str = "bytes") -> None:
    if promised > present and not _is_placeholder(promised):
        raise DataError(
            f"the audio file is cut off: its header promises {promised:,} {unit}, "
            f"and {max(present, 0):,} are there"
        )


def _chunks(file: BinaryIO, size: int, order: _ByteOrder) -> Iterator[tuple[bytes, int, int]]:
    """Yields the name, the content's position and the stated length of each RIFF or IFF chunk."""
    position = 12
    while position + 8 <= size:
        head = _at(file, position, 8)
        if not head[:1].isalnum():
            return
        length = int.from_bytes(head[4:], order)
        yield head[:4], position + 8, length
        position += 8 + length + length % 2


def _check_wav(file: BinaryIO, size: int, order: _ByteOrder) -> Header:
    long_length = None
    for name, position, length in _chunks(file, size, order):
        if name == b"ds64":
            long_length = int.from_bytes(_at(file, position + 8, 8), "little")
        elif name == b"data":
            length = length if long_length is None else long_length
            _require(length, size - position)
            # Bytes after an empty chunk are samples, unless the outer size owns them as chunks.
            if (
                length == 0
                and size > position
                and int.from_bytes(_at(file, 4, 4), order) != size - 8
            ):
                content = bytearray(_at(file, 0, size))
                content[position - 4 : position] = _UNKNOWN_SIZE.to_bytes(4)
                return Header(repaired=io.BytesIO(content))
            break
    return Header()


def _check_sphere(file: BinaryIO, size: int) -> Header:
    stated = _at(file, 8, 8).strip()
    header_bytes = int(stated) if stated.isdigit() else 1024
    text = _at(file, 0, header_bytes).decode("latin-1")
    fields = dict(re.findall(r"^(\w+) -\w+ +(\S+)", text, re.MULTILINE))
    coding = fields.get("sample_coding", "pcm")
    if "shorten" in coding and not coding.startswith("pcm"):
        raise DataError(
            f"this SPHERE file is coded as {coding}, and FFmpeg decodes shorten only of linear "
            "PCM: convert it with sph2pipe"
        )
    if "shorten" in coding:
        return Header(for_ffmpeg="SPHERE that is compressed with shorten")
    numbers = [fields.get(key, "") for key in ("sample_count", "sample_n_bytes", "channel_count")]
    if "embedded" in coding or not all(number.isdecimal() and int(number) for number in numbers):
        return Header()
    frames, width, channels = map(int, numbers)
    _require(frames, (size - header_bytes) // (width * channels), "frames")
    return Header(frames=frames)


def _check_ogg(file: BinaryIO, size: int) -> None:
    """Ogg states no total, but each page states its own length."""
    tail = _at(file, max(size - _LONGEST_OGG_PAGE, 0), _LONGEST_OGG_PAGE)
    page = tail[max(tail.rfind(b"OggS\0"), 0) :]
    if page.startswith(b"OggS") and (
        len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])
    ):
        raise DataError("the audio file is cut off: it ends in the middle of an Ogg page")


def _has_xing_tag(file: BinaryIO, start: bytes) -> bool:
    first_frame = 0
    if start.startswith(b"ID3"):  # The tag's length is in four bytes of seven bits.
        first_frame = 10 + sum(byte << 7 * i for i, byte in enumerate(reversed(start[6:10])))
    frame = _at(file, first_frame, 48)
    return b"Xing" in frame or b"Info" in frame
