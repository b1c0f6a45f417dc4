"""Decodes through libsndfile, which needs no extra."""

import functools
import os
from pathlib import Path
from typing import Any, BinaryIO

from utterset.audio.blocks import Block, Blocks
from utterset.audio.parts import PageTimes, Part
from utterset.audio.stretch import UNSTATED
from utterset.errors import DataError

_INT16_SUBTYPES = frozenset({"PCM_16", "PCM_S8", "PCM_U8", "ULAW", "ALAW"})
# FLAC's subtypes are PCM's. Every other codec carries state from one frame to the next.
_SEEKING_SUBTYPES = ("PCM", "FLOAT", "DOUBLE", "ULAW", "ALAW", "ALAC", "IMA_ADPCM", "MS_ADPCM")
_BLOCK_SAMPLES = 1 << 20
_WARM_UP_SECONDS = 2
"""By then a Vorbis decoder has forgotten where it started, and an Opus decoder all but."""


class UnopenedError(DataError):
    """libsndfile cannot open the file. FFmpeg may."""


def opened(source: Path | BinaryIO) -> Any:
    """A `soundfile.SoundFile`, for the caller to close."""
    import soundfile

    if not isinstance(source, Path):
        source.seek(0)
    try:
        return _forward_reader()(os.fsencode(source) if isinstance(source, Path) else source)
    except soundfile.LibsndfileError as error:
        raise UnopenedError(
            f"the file is damaged, or is not audio that libsndfile reads ({_said(error)})"
        ) from error


def stated_frames(sound: Any, part: Part) -> int:
    """`UNSTATED` if the file does not say."""
    return int(min(sound.frames, UNSTATED if part.frames is None else part.frames))


def can_seek(sound: Any, page_times: PageTimes | None = None, exact: bool = True) -> bool:
    """Whether `blocks` gives the same samples from any start or, if not `exact`, all but."""
    if page_times:
        # libsndfile lands in the wrong place where the pages' times do not start at 0.
        starts_at_0 = abs(page_times.end * sound.samplerate - sound.frames) <= 1
        return bool(starts_at_0 and (sound.subtype == "VORBIS" or not exact))
    return bool(sound.subtype.startswith(_SEEKING_SUBTYPES))


def blocks(sound: Any, part: Part, start: int = 0, stop: int = UNSTATED) -> Blocks:
    """Yields the frames from `start` to `stop`, and fails if they end before the file says."""
    import soundfile

    total = stated_frames(sound, part)
    stop, size = min(stop, total), max(_BLOCK_SAMPLES // sound.channels, 1)
    dtype = "int16" if sound.subtype in _INT16_SUBTYPES else "float32"
    promised = 0 if total == UNSTATED else total - part.slack_frames
    try:
        if start:
            _seek(sound, part, start)
        while start < stop:
            wanted = min(stop - start, size)
            samples = sound.read(wanted, dtype, always_2d=True)
            if len(samples):
                yield Block(samples, sound.samplerate, promised)
            start += len(samples)
            if len(samples) < wanted:
                break
    except soundfile.LibsndfileError as error:
        raise DataError(f"the audio file is cut off or damaged ({_said(error)})") from error
    if start < min(stop, promised):
        raise DataError(
            f"the audio file is cut off: its header promises {total:,} frames, "
            f"and decoding stops at {start:,}"
        )


def _seek(sound: Any, part: Part, start: int) -> None:
    if part.page_times is None:
        sound.seek(start)
        return
    # A seek into the last page of a Vorbis stream misses by a part of a block.
    latest = min(start, int(part.page_times.last_start * sound.samplerate))
    earlier = max(latest - _WARM_UP_SECONDS * sound.samplerate, 0)
    if earlier:
        sound.seek(earlier)
    sound.read(start - earlier, "float32")


@functools.cache
def _forward_reader() -> Any:
    import soundfile

    # soundfile seeks after every read of a seekable file. That costs time, restarts the MP3
    # decoder between blocks, and fails at the end of a FLAC stream that states no length.
    return type("ForwardReader", (soundfile.SoundFile,), {"seekable": lambda self: False})


def _said(error: Any) -> str:
    return str(error.error_string).removeprefix("Error : ").rstrip(".")
