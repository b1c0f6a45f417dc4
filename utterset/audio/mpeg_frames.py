"""The frames of an MP3, as ISO 11172-3 and 13818-3 lay them out."""

import functools
import re
from typing import BinaryIO, NamedTuple

from utterset.audio.parts import after_tags, at, occurrences

STRIDE = 16
"""Frames are counted, and their places kept, so many at a time."""
XING_MARKS = (b"Xing", b"Info")

_RATES = (44_100, 48_000, 32_000)
# By whether it is MPEG-1, and by layer.
_KILOBITS = {
    (True, 1): range(32, 449, 32),
    (True, 2): (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),
    (True, 3): (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
    (False, 1): (32, 48, 56, 64, 80, 96, 112, 128, 144, 160, 176, 192, 224, 256),
    (False, 2): (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
    (False, 3): (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
}
_CHAINED_FRAMES = 4
"""Any bytes may look like one frame's header, but hardly like so many in a row."""
_READ_BYTES = 1 << 18


class Kind(NamedTuple):
    """What the frames of one stream share."""

    version: int
    """As a header codes it: 3 for MPEG-1, 2 for MPEG-2 and 0 for MPEG-2.5."""
    layer: int
    rate_code: int
    is_mono: bool

    @property
    def rate(self) -> int:
        return _RATES[self.rate_code] // {3: 1, 2: 2, 0: 4}[self.version]

    @property
    def samples(self) -> int:
        """In a frame, for each channel."""
        return {1: 384, 2: 1152, 3: 1152 if self.version == 3 else 576}[self.layer]

    @property
    def head_bytes(self) -> int:
        """Of the header and the side information. A Xing mark, or else the sound, follows."""
        mono, stereo = (17, 32) if self.version == 3 else (9, 17)
        return 4 + (mono if self.is_mono else stereo)

    def header(self, speed: int, padding: int = 0) -> bytes:
        """Of a frame with no checksum. `speed` codes the bit rate, from 1 to 14."""
        second = 0xE1 | self.version << 3 | 4 - self.layer << 1
        third = speed << 4 | self.rate_code << 2 | padding << 1
        return bytes([0xFF, second, third, 0xC0 * self.is_mono])

    def size(self, speed: int, padding: int = 0) -> int:
        slot = 4 if self.layer == 1 else 1
        kilobits = _KILOBITS[self.version == 3, self.layer][speed - 1]
        return (125 * kilobits * self.samples // (self.rate * slot) + padding) * slot


class Frame(NamedTuple):
    kind: Kind
    size: int


@functools.lru_cache(maxsize=1024)
def frame_of(header: bytes) -> Frame | None:
    if len(header) < 4 or header[0] != 0xFF or header[1] < 0xE0:
        return None
    kind = Kind(header[1] >> 3 & 3, 4 - (header[1] >> 1 & 3), header[2] >> 2 & 3, header[3] >= 0xC0)
    speed = header[2] >> 4
    if kind.version == 1 or kind.layer == 4 or kind.rate_code == 3 or not 0 < speed < 15:
        return None
    return Frame(kind, kind.size(speed, header[2] >> 1 & 1))


def begins_at(file: BinaryIO, position: int, stop: int) -> bool:
    """Whether frames follow one another from here."""
    first = frame_of(at(file, position, 4))
    for count in range(_CHAINED_FRAMES):
        frame = frame_of(at(file, position, 4))
        if not (first and frame and frame.kind == first.kind):
            return count > 1 and after_tags(file, position) > position
        position += frame.size
        if position >= stop:
            return position == stop or count > 0
    return True


def next_frame(file: BinaryIO, start: int, stop: int, within: int | None = None) -> int | None:
    syncs = occurrences(file, b"\xff", start, min(start + (within or stop), stop))
    return next((position for position in syncs if begins_at(file, position, stop)), None)


def run(file: BinaryIO, start: int, stop: int, kind: Kind) -> tuple[int, int, list[int]]:
    """The whole frames of this kind from `start`, up to any that holds a Xing tag.

    Gives their end, their number, and the position of every `STRIDE`th.
    """
    (one, many), places = _patterns(kind), [start]
    while True:
        first = places[-1]
        chunk, end = at(file, first, min(stop - first, _READ_BYTES)), 0
        while found := many.match(chunk, end):
            end = found.end()
            places.append(first + end)
        if not end:
            break
    count = STRIDE * (len(places) - 1)
    while found := one.match(chunk, end):
        end, count = found.end(), count + 1
    return first + end, count, places


@functools.cache
def _patterns(kind: Kind) -> tuple[re.Pattern[bytes], re.Pattern[bytes]]:
    """Of one frame, and of `STRIDE`. They are several times as fast as a loop."""

    def either(byte: int) -> bytes:
        """The lowest bit does not bear on a frame's size."""
        return b"[\\x%02x\\x%02x]" % (byte & ~1, byte | 1)

    rests = (
        either(kind.header(speed, padding)[2]) + b".{%d}" % (kind.size(speed, padding) - 3)
        for speed in range(1, 15)
        for padding in (0, 1)
    )
    frame = b"\xff%s(?=.[%s\xc0-\xff])(?!.{%d}(?:%s))(?:%s)" % (
        either(kind.header(1)[1]),
        b"" if kind.is_mono else b"^",
        kind.head_bytes - 2,
        b"|".join(XING_MARKS),
        b"|".join(rests),
    )
    return re.compile(frame, re.DOTALL), re.compile(b"(?:%s){%d}" % (frame, STRIDE), re.DOTALL)
