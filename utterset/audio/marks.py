"""How the files of each format begin."""

import re
from typing import BinaryIO

from utterset.audio import mpeg_frames
from utterset.audio.parts import after_tags, at, chunks, occurrences
from utterset.audio.stretch import UNSTATED

# Each fixes about five bytes or more, so that it is hardly ever found in sound.
_MARKS = {
    b"wav": rb"(?:RIFF|RIFX|RF64)....WAVE",
    b"aiff": rb"FORM....AIF[FC]",
    b"w64": rb"riff\x2e\x91\xcf\x11",
    b"caf": rb"caff\0\x01",
    b"au": rb"\.snd\0\0",
    b"sphere": rb"NIST_1A",
    b"flac": rb"fLaC[\0\x80]\0\0\x22",
    b"ogg": rb"OggS\0",
    b"mp4": rb"\0\0..ftyp",
    b"matroska": rb"\x1a\x45\xdf\xa3.{1,48}(?:webm|matroska)",
    b"wma": rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11",
    b"amr": rb"#!AMR",
    b"ape": rb"MAC .[\x0e\x0f]",
    b"shorten": rb"ajkg[\0-\x03]",
    b"wavpack": rb"wvpk.{5}\x04",
}
_MARK_BYTES = 64
_BEGINNINGS = re.compile(b"|".join(b"(?P<%s>%s)" % mark for mark in _MARKS.items()), re.DOTALL)
_ANY_MARK = re.compile(b"|".join(_MARKS.values()), re.DOTALL)
"""With no groups, a search is fifty times as fast."""
_SEARCHED_BYTES = 1 << 18


def format_at(file: BinaryIO, position: int) -> str | None:
    """The format of the file that begins here. MP3 has no mark, and is not found."""
    found = _BEGINNINGS.match(at(file, position, _MARK_BYTES))
    return found.lastgroup if found else None


def begins_at(file: BinaryIO, position: int, size: int) -> bool:
    """Whether a file of any format does."""
    return position < size and bool(
        format_at(file, position) or mpeg_frames.begins_at(file, position, size)
    )


def next_file(file: BinaryIO, start: int, size: int) -> int:
    """Where another file like the one at `start` begins, or else `size`."""
    kind = format_at(file, start)
    lead = 4 if kind == "mp4" else 0
    marks = occurrences(file, at(file, start + lead, 4), start + lead + 4, size)
    return next((mark - lead for mark in marks if format_at(file, mark - lead) == kind), size)


def next_of_any_format(file: BinaryIO, start: int, stop: int) -> int:
    """Where a file of any format begins, or else `stop`. Plain samples may pass for MP3 frames."""
    for position in range(start, stop, _SEARCHED_BYTES):
        if found := _ANY_MARK.search(at(file, position, _SEARCHED_BYTES + _MARK_BYTES)):
            stop = min(position + found.start(), stop)
            break
    # With no end in sight, only several frames in a row count.
    return mpeg_frames.next_frame(file, start, UNSTATED, stop - start) or stop


def after_extras(file: BinaryIO, position: int, size: int) -> int:
    """The position beyond the tags and zeros that start here, if any do."""
    while position < size and (
        (after := after_padding(file, after_tags(file, position), size)) > position
    ):
        position = after
    return position


def after_padding(file: BinaryIO, position: int, size: int) -> int:
    """The position beyond the zeros that start here, if any do."""
    if format_at(file, position) is None:
        for chunk in chunks(file, position, size):
            rest = chunk.lstrip(b"\0")
            position += len(chunk) - len(rest)
            if rest:
                break
    return position
