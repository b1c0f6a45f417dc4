"""What an audio file's headers promise, checked against the bytes that are there.

libsndfile reads most cut-off files as shorter whole ones, and most joined ones as their first
part, without a word.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO, Literal, NamedTuple

from utterset.audio import flac, mpeg, ogg
from utterset.audio.marks import after_extras, begins_at, format_at, next_file
from utterset.audio.parts import Part, at, chunks
from utterset.errors import DataError

_Found = tuple[list[Part], int]
"""The parts of one of the joined files, and its end."""

_UNKNOWN_SIZE = 0xFFFFFFFF
_DS64_LENGTH = 28
"""Where an RF64 file states the length of its sound."""
_STRAY_BYTES = 64
"""Some writers' sizes are off by the size of their own header."""
_MP3_CODEC = 0x55
_PLAIN_CODECS = (1, 3, 6, 7, 0xFFFE)
"""PCM, floats, A-law, μ-law and the extensible form of those."""
_MP3_SEARCH_BYTES = 1 << 16
"""How far libsndfile looks for the first frame of a file that is named as an MP3."""
_FFMPEG_NAMES = {
    "mp4": "M4A or MP4",
    "matroska": "WebM or Matroska",
    "wma": "WMA",
    "amr": "AMR",
    "ape": "Monkey's Audio",
    "shorten": "shorten",
    "wavpack": "WavPack",
}
# The marks of the others are too short to search for, or begin every block.
_SEARCHED = frozenset({"mp4", "matroska", "wma", "amr"})
_CHUNK_NAME = re.compile(rb"\w[ -~]{3}")
_TAG_CHUNKS = (b"LIST", b"id3 ", b"ID3 ")


class _Container(NamedTuple):
    """How a format lays out its chunks."""

    sound: bytes
    order: Literal["little", "big"]
    first: int = 12
    name_bytes: int = 4
    size_bytes: int = 4
    alignment: int = 2
    counts_head: bool = False
    empty_bytes: int = 0
    """The length of a chunk of sound that has no samples."""


_CONTAINERS = {
    b"RIFF": _Container(b"data", "little"),
    b"RF64": _Container(b"data", "little"),
    b"RIFX": _Container(b"data", "big"),
    b"FORM": _Container(b"SSND", "big", empty_bytes=8),
    b"caff": _Container(b"data", "big", first=8, size_bytes=8, alignment=1, empty_bytes=4),
    b"riff": _Container(b"data", "little", 40, 16, 8, alignment=8, counts_head=True),
}


def parts_of(file: BinaryIO, is_named_mp3: bool = False) -> tuple[Part, ...]:
    """Raises DataError, with the cause only, for a file that is cut off, or belies its header."""
    size = file.seek(0, io.SEEK_END)
    if size == 0:
        raise DataError("the audio file is empty")
    if at(file, 0, 23) == b"version https://git-lfs":
        raise DataError("this is a Git LFS pointer, not audio: run `git lfs pull`")
    parts: list[Part] = []
    position = after_extras(file, 0, size)
    if is_named_mp3 and not format_at(file, position):
        position = mpeg.first_frame(file, position, size, _MP3_SEARCH_BYTES) or position
    while begins_at(file, position, size):
        found, end = _parts_at(file, position, size)
        parts += found
        position = after_extras(file, end, size)
    if parts:
        return tuple(parts)
    # An MP3 in free format has frames of no stated size, and so only an estimated length.
    is_free_format = re.match(rb"\xff[\xe0-\xff][\0-\x0f]", at(file, position, 3))
    return (Part((range(size),), slack_frames=1 << 62 if is_free_format else 0),)


def _parts_at(file: BinaryIO, start: int, size: int) -> _Found:
    match kind := format_at(file, start):
        case None:
            return mpeg.parts(file, start, size)
        case "flac":
            return flac.parts(file, start, size)
        case "wav" | "aiff" | "caf" | "w64":
            return _chunked(file, start, size)
        case "sphere":
            return _sphere(file, start, size)
        case "au":
            return _au(file, start, size)
        case "ogg":
            return ogg.parts(file, start, size)
    end = next_file(file, start, size) if kind in _SEARCHED else size
    return [Part((range(start, end),), for_ffmpeg=_FFMPEG_NAMES[kind])], end


def _is_placeholder(length: int) -> bool:
    """Whether a writer to a pipe, which cannot go back, may have put this for "not known".

    ffmpeg writes the largest number that fits. SoX, arecord and GStreamer write 2^31, or a
    little less.
    """
    return (
        0x7F000000 <= length <= 0x80000100
        or 0xFFFF0000 <= length <= _UNKNOWN_SIZE
        or length > 1 << 62
    )


def _require(promised: int, present: int, unit: str = "bytes") -> None:
    if promised > present and not _is_placeholder(promised):
        raise DataError(
            f"the audio file is cut off: its header promises {promised:,} {unit}, "
            f"and {max(present, 0):,} are there"
        )


def _require_no_sound(file: BinaryIO, end: int, size: int, advice: str = "") -> None:
    """What follows the stated `end` must be tags, padding or another file."""
    position = after_extras(file, end, size)
    if size - position <= _STRAY_BYTES or begins_at(file, position, size):
        return
    filler = at(file, position, 1)
    if any(chunk.strip(filler) for chunk in chunks(file, position, size)):
        raise DataError(
            f"{size - end:,} bytes follow the end that the header states, so the header may be "
            f"stale. If they are sound, {advice or 'correct the length in the header'}; "
            f"if not, cut the file to its first {end:,} bytes"
        )


def _chunks(
    file: BinaryIO, position: int, size: int, container: _Container
) -> Iterator[tuple[bytes, int, int]]:
    """Yields the name, the content's position and the stated length of each chunk from here."""
    head_bytes = container.name_bytes + container.size_bytes
    while position + head_bytes <= size and not format_at(file, position):
        head = at(file, position, head_bytes)
        if not _CHUNK_NAME.match(head):
            return
        length = int.from_bytes(head[container.name_bytes :], container.order)
        length = max(length - head_bytes * container.counts_head, 0)
        yield head[:4], position + head_bytes, length
        position += head_bytes + length + -length % container.alignment


def _chunked(file: BinaryIO, start: int, size: int) -> _Found:
    kind, container = format_at(file, start), _CONTAINERS[at(file, start, 4)]
    before: dict[bytes, bytes] = {}
    for name, position, length in _chunks(file, start + container.first, size, container):
        if name == container.sound:
            break
        before[name] = at(file, position, min(length, 16))
    else:
        return [Part((range(start, size),))], size  # The decoder will say what is wrong.
    if b"ds64" in before:
        length = int.from_bytes(before[b"ds64"][8:], "little")
    _require(length, size - position)
    stop = position + length
    # Not every writer pads a chunk of odd length.
    padded = min(stop + -length % container.alignment, size)
    end = max(padded, *(_after_chunks(file, place, size, container) for place in {stop, padded}))
    is_empty = length <= container.empty_bytes and end == padded < size
    if stop > size or is_empty:
        stop = end = next_file(file, start, size)
    else:
        advice = "`ffmpeg -ignore_length 1 -i IN OUT.wav` keeps them" if kind == "wav" else ""
        _require_no_sound(file, end, size, advice)

    fields = before.get(b"fmt ", b"")
    codec, frame_bytes = (int.from_bytes(fields[i : i + 2], container.order) for i in (0, 12))
    if codec == _MP3_CODEC and (first := mpeg.first_frame(file, position, stop)):
        return [replace(part, is_mended=True) for part in mpeg.parts(file, first, stop)[0]], end
    if is_empty and not container.counts_head:
        width = 8 if b"ds64" in before else container.size_bytes
        place = start + _DS64_LENGTH if b"ds64" in before else position - width
        true = min(end - position, 256**width - 1).to_bytes(width, container.order)
        return [Part((range(start, place), true, range(place + width, end)), is_mended=True)], end
    # libsndfile takes all that follows the sound of a Wave64 file for sound.
    overruns = kind == "w64" and codec in _PLAIN_CODECS and frame_bytes and padded < size
    frames = (stop - position) // frame_bytes if overruns else None
    return [Part((range(start, end),), frames=frames)], end


def _after_chunks(file: BinaryIO, end: int, size: int, container: _Container) -> int:
    """Samples may look like a chunk's name, but hardly with a length that fits the file."""
    for name, position, length in _chunks(file, end, size, container):
        if name == container.sound or (position + length > size and name not in _TAG_CHUNKS):
            break
        end = min(position + length + -length % container.alignment, size)
    return end


def _au(file: BinaryIO, start: int, size: int) -> _Found:
    head = at(file, start, 12)
    position, length = start + max(int.from_bytes(head[4:8]), 24), int.from_bytes(head[8:])
    _require(length, size - position)
    end = position + length if position + length <= size else next_file(file, start, size)
    _require_no_sound(file, end, size)
    return [Part((range(start, end),))], end


def _sphere(file: BinaryIO, start: int, size: int) -> _Found:
    stated = at(file, start + 8, 8).strip()
    header_bytes = int(stated) if stated.isdigit() else 1024
    text = at(file, start, header_bytes).decode("latin-1")
    fields = dict(re.findall(r"^(\w+) -\w+ +(\S+)", text, re.MULTILINE))
    coding = fields.get("sample_coding", "pcm")
    if "shorten" in coding and not coding.startswith("pcm"):
        raise DataError(
            f"this SPHERE file is coded as {coding}, and FFmpeg decodes shorten only of linear "
            "PCM: convert it with sph2pipe"
        )
    numbers = [fields.get(key, "") for key in ("sample_count", "sample_n_bytes", "channel_count")]
    if "shorten" in coding:
        end, name = next_file(file, start, size), "SPHERE that is compressed with shorten"
        return [Part((range(start, end),), for_ffmpeg=name)], end
    if "embedded" in coding or not all(number.isdecimal() and int(number) for number in numbers):
        end = next_file(file, start, size)
        return [Part((range(start, end),))], end
    frames, width, channels = map(int, numbers)
    _require(frames, (size - start - header_bytes) // (width * channels), "frames")
    end = min(start + header_bytes + frames * width * channels, size)
    _require_no_sound(file, end, size)
    return [Part((range(start, end),), frames=frames)], end
