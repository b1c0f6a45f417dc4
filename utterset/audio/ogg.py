"""The links of an Ogg chain, as RFC 3533 lays out their pages.

Decoders pass over a damaged page without a word, and all that follows it then comes too early.
"""

import struct
import zlib
from typing import BinaryIO

from utterset.audio.marks import after_extras, begins_at
from utterset.audio.parts import PageTimes, Part, at, damage, occurrences
from utterset.errors import DataError

_HEAD = struct.Struct("<4sxBqII4sB")
_FIRST, _LAST = 2, 4
_OPUS_RATE = 48_000
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def parts(file: BinaryIO, start: int, size: int) -> tuple[list[Part], int]:
    """The link at `start`, and its end. Ogg states no total, but each page has a place in time."""
    position, flags, times = start, _FIRST, [0, 0]
    due: dict[int, int] = {}  # The number of each stream's next page.
    while position < size:
        if at(file, position, 4) != b"OggS":
            after = after_extras(file, position, size)
            if after >= size or begins_at(file, after, size):
                break
            if not flags & _LAST:
                raise damage(f"no Ogg page begins at byte {position:,}")
            position = next(occurrences(file, b"OggS\0", position, size), size)
            continue
        page, has_begun = _page(file, position), not flags & _FIRST
        _, flags, time, stream, number, _, _ = _HEAD.unpack_from(page)
        if flags & _FIRST and has_begun:
            break
        if due.get(stream, number) != number:
            raise damage(f"Ogg pages are missing before byte {position:,}")
        # A recording of a broadcast has its headers, and then goes on from where it was joined.
        if time > 0 or stream in due:
            due[stream] = number + 1
        if time > 0:
            times = [times[-1], time]
        position += len(page)
    seconds = _seconds(_page(file, start), *times) if len(due) == 1 else None
    return [Part((range(start, position),), page_times=seconds)], position


def _page(file: BinaryIO, position: int) -> bytes:
    page = at(file, position, _HEAD.size)
    sizes = file.read(page[-1])
    page += sizes + file.read(sum(sizes))
    if len(page) < _HEAD.size + page[: _HEAD.size][-1] + sum(sizes):
        raise DataError("the audio file is cut off: it ends in the middle of an Ogg page")
    # Ogg's checksum is zlib's, with each byte's bits in the other order, and none inverted.
    mirrored = page.translate(_MIRRORED)
    checksum = zlib.crc32(mirrored[:22] + bytes(4) + mirrored[26:], 0xFFFFFFFF) ^ 0xFFFFFFFF
    if checksum != int.from_bytes(mirrored[22:26]):
        raise damage(f"the Ogg page at byte {position:,} fails its checksum")
    return page


def _seconds(first_page: bytes, *times: int) -> PageTimes | None:
    """The codec's first packet says what a page's time counts, and from where."""
    packet = first_page[_HEAD.size + first_page[_HEAD.size - 1] :]
    if packet.startswith(b"OpusHead"):
        rate, skipped = _OPUS_RATE, int.from_bytes(packet[10:12], "little")
    else:
        rate, skipped = int.from_bytes(packet[12:16], "little"), 0
    return PageTimes(*((time - skipped) / rate for time in times)) if rate else None
