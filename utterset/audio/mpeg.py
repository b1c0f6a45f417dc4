"""The parts of an MP3, found by counting its frames, and excerpts that decode as the whole does.

libsndfile stops at the count in the first frame's Xing tag, or with no tag at an estimate from
that frame's size. Either may be far short of the end. Its seeking reads all that lies before, and
then starts with wrong samples.
"""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import BinaryIO

from utterset.audio.marks import after_padding, format_at
from utterset.audio.mpeg_frames import (
    STRIDE,
    XING_MARKS,
    Kind,
    frame_of,
    next_frame,
    run,
)
from utterset.audio.parts import Part, after_tags, at, damage
from utterset.audio.stretch import UNSTATED, Span

_SLACK_SAMPLES = 2 * 1152
"""Encoders differ by a frame in what they count, and in whether they state their delay."""
_LONGEST_DELAY_SAMPLES = 4095 + 529
_RESERVOIR_BYTES = 511
"""How much of a frame's sound may lie in the frames before it."""
_WARM_UP_FRAMES = 2
"""A frame overlaps the one before it, and the filter bank remembers less than a frame."""
_CYCLE_FRAMES = 8
"""libmpg123 rounds by its place in a ring buffer, which comes round after so many frames."""
_TOP_SPEED = 14
_ID3V1_BYTES = 128


@dataclass
class _Stream:
    """The frames that one run of an encoder wrote."""

    kind: Kind
    start: int
    xing: bytes
    """The frame that holds the tag, or nothing."""
    runs: list[range] = field(default_factory=list)
    count: int = 0
    places: Sequence[int] = ()
    """Of every `STRIDE`th frame of the last run."""
    gap: range | None = None

    @property
    def stated(self) -> int:
        """The tag's count of frames, its own aside. 0 if there is none."""
        flags = self.kind.head_bytes + 7
        has_count = len(self.xing) > flags and self.xing[flags] & 1
        return int.from_bytes(self.xing[flags + 1 : flags + 5]) if has_count else 0

    @property
    def counted(self) -> int:
        """What the tag must say. A frame to spare keeps sound from being taken for padding."""
        return self.stated if self.count <= self.stated + 1 else self.count + 1

    def part(self, is_alone: bool) -> Part:
        if self.gap and self.count != self.stated:
            place = f"{len(self.gap):,} bytes from byte {self.gap.start:,}"
            raise damage(f"{place} are neither MP3 frames nor a tag")
        is_plain = len(self.runs) == 1
        # libmpg123 takes a tag for sound, and estimates the length, unless zeros come before it.
        is_told = self.counted == self.stated > 0 and not any(self.xing[6 : self.kind.head_bytes])
        has_excerpts = is_plain and self.kind.layer == 3 and self.count >= self.stated
        return replace(
            self._part(self.runs, self.count, self.counted),
            is_mended=not (is_alone and is_plain and is_told),
            excerpt=self._excerpt if has_excerpts else None,
        )

    def _part(self, sound: Sequence[range | bytes], count: int, counted: int) -> Part:
        size = sum(map(len, sound))
        if not self.stated:
            # The estimate is the file's size over the first frame's, so zeros at the end raise it.
            zeros = max((count + 2) * self.kind.size(_TOP_SPEED, 1) - size, 0)
            frames = count * self.kind.samples
            return Part((*sound, zeros), True, frames, _SLACK_SAMPLES)
        # The tag stays, since it says how many samples at either end are the encoder's own.
        first, numbers = self.kind.head_bytes + 8, counted.to_bytes(4)
        if self.xing[first - 1] & 2:
            numbers += min(len(self.xing) + size, 0xFFFFFFFF).to_bytes(4)
        tag = self.xing[first - 8 : first] + numbers + self.xing[first + len(numbers) :]
        head = range(self.start, self.start + 4), self.kind.head_bytes - 4
        return Part((*head, tag, *sound), True, None, _SLACK_SAMPLES)

    def _excerpt(self, file: BinaryIO, span: Span) -> tuple[Part, int]:
        start, stop = span(UNSTATED, self.kind.rate)
        samples, places = self.kind.samples, self.places
        # Past the end, the last frames must still be decoded, to tell where the end is.
        frame = min(start // samples, self.count - STRIDE) - _WARM_UP_FRAMES
        first = max(frame // STRIDE, 0)
        last = (stop + _LONGEST_DELAY_SAMPLES) // (samples * STRIDE) + 1
        end = places[last] if last < len(places) else self.runs[0].stop
        lead, skipped = (
            (self._lead(file, first), first * STRIDE - _CYCLE_FRAMES) if first else (b"", 0)
        )
        count = min(last * STRIDE, self.count) - skipped
        part = self._part([lead, range(places[first], end)], count, self.counted - skipped)
        return part, skipped * samples

    def _lead(self, file: BinaryIO, place: int) -> bytes:
        """Silent frames, which end with the sound that the frames before this place end with."""
        reservoir = b""
        while place and len(reservoir) < _RESERVOIR_BYTES:
            place -= 1
            frames = at(file, self.places[place], self.places[place + 1] - self.places[place])
            sound = b""
            while frame := frame_of(frames[:4]):
                checksum = 0 if frames[1] & 1 else 2
                sound += frames[self.kind.head_bytes + checksum : frame.size]
                frames = frames[frame.size :]
            reservoir = sound + reservoir
        size = self.kind.size(_TOP_SPEED)
        reservoir = reservoir[self.kind.head_bytes - size :]
        silence = self.kind.header(_TOP_SPEED).ljust(size, b"\0")
        return (silence * _CYCLE_FRAMES)[: _CYCLE_FRAMES * size - len(reservoir)] + reservoir


def first_frame(file: BinaryIO, start: int, stop: int, within: int | None = None) -> int | None:
    """A recording of a broadcast may begin in the middle of a frame, but not with a stray one."""
    first = next_frame(file, start, stop, within)
    if first and first > start:
        stray, frame = (frame_of(at(file, position, 4)) for position in (start, first))
        if stray and frame and stray.kind == frame.kind:
            raise damage(f"its MP3 frames break off before byte {first:,}")
    return first


def parts(file: BinaryIO, start: int, stop: int) -> tuple[list[Part], int]:
    """The parts from the frame at `start`, and their end: `stop`, or another format's file."""
    streams: list[_Stream] = []
    position, end, gap = start, start, None
    while position < stop and (frame := frame_of(at(file, position, 4))):
        is_tag = at(file, position + frame.kind.head_bytes, 4) in XING_MARKS
        xing = at(file, position, frame.size) if is_tag else b""
        if xing or not streams or frame.kind != streams[-1].kind:
            streams.append(_Stream(frame.kind, position, xing))
        elif gap:
            streams[-1].gap = gap
        stream, position = streams[-1], min(position + len(xing), stop)
        end, count, places = run(file, position, stop, frame.kind)
        stream.runs.append(range(position, end))
        stream.count, stream.places = stream.count + count, array("Q", places)
        position, gap = _resumed(file, end, stop) if count or xing else (stop, None)
    is_alone = len(streams) == 1 and stop - end <= _ID3V1_BYTES
    return [s.part(is_alone) for s in streams if s.count or s.stated], position


def _resumed(file: BinaryIO, end: int, stop: int) -> tuple[int, range | None]:
    """Where sound goes on after a run of frames, and the gap before it that no tag explains."""
    untagged = after_tags(file, end)
    position = after_padding(file, untagged, stop)
    if position < stop and not format_at(file, position):
        found = next_frame(file, position, stop)
        position = stop if found is None else found
    return position, None if untagged > end else range(end, position)
