"""How the files of each format begin."""

import re
from typing import BinaryIO

from utterset.audio import mpeg_frames
from utterset.audio.parts import after_tags, at, chunks, occurrences

_BEGINNINGS = re.compile(
    rb"(?P<wav>(RIFF|RIFX|RF64)....WAVE)|(?P<aiff>FORM....AIF[FC])|(?P<w64>riff\x2e\x91\xcf\x11)"
    rb"|(?P<caf>caff\x00\x01)|(?P<au>\.snd)|(?P<sphere>NIST_1A)|(?P<flac>fLaC[\0\x80]\0\0\x22)"
    rb"|(?P<ogg>OggS)|(?P<mp4>\0\0..ftyp)|(?P<matroska>\x1a\x45\xdf\xa3.{1,48}(webm|matroska))"
    rb"|(?P<wma>\x30\x26\xb2\x75\x8e\x66\xcf\x11)|(?P<amr>#!AMR)|(?P<ape>MAC )|(?P<shorten>ajkg)"
    rb"|(?P<wavpack>wvpk)",
    re.DOTALL,
)


def format_at(file: BinaryIO, position: int) -> str | None:
    """The format of the file that begins here. MP3 has no mark, and is not found."""
    found = _BEGINNINGS.match(at(file, position, 64))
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
