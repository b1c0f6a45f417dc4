"""From an audio file, on disk or in memory, to its samples with all their channels."""

import functools
import io
import os
import struct
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from utterset.audio import ffmpeg
from utterset.audio.headers import Header, check_header
from utterset.audio.stretch import check_length, most_frames, span
from utterset.errors import DataError, MissingExtraError

RAW_ENDINGS = (".pcm", ".raw")
AUDIO_ENDINGS = (
    *(".wav", ".wave", ".flac", ".sph", ".aif", ".aiff", ".aifc", ".au", ".caf", ".w64", ".shn"),
    *(".ogg", ".oga", ".opus", ".mp3", ".m4a", ".aac", ".wma", ".amr", ".webm", ".mp4"),
    *(".wv", ".mka", *RAW_ENDINGS),
)
"""Of one recording in several formats, the first is read."""
_PLAIN_WAV = struct.Struct("<4s4x8sIHHI4xHH4sI")
_INT16_SUBTYPES = frozenset({"PCM_16", "PCM_S8", "PCM_U8", "ULAW", "ALAW"})
_MP3_FRAME = 1152
# Long files are decoded in blocks, so that a header's count alone never sizes an allocation.
_BLOCK_FRAMES = 1 << 21
_UNSTATED = 1 << 62
"""libsndfile gives its largest count for a stream that states no length."""


@dataclass(frozen=True, slots=True)
class Clip:
    """Audio not yet read: a whole file, or `duration_seconds` of it from `offset_seconds`.

    Manifests round their durations, so a clip that ends at most 0.1 s past the end of its
    file ends with the file. A clip with no offset is the whole file also when it falls short
    by less than its duration's last decimal place: 0.1 s for 4.1, 0.01 s for 4.12, and 0.001 s
    for anything finer. Every other clip is cut at the nearest frame.
    """

    path: Path
    offset_seconds: float = 0.0
    duration_seconds: float | None = None
    content: bytes | None = field(default=None, repr=False)
    """The file's bytes, where they are in memory already. `path` then only names it."""
    channel: int | None = None
    """The one channel that the corpus means, from 0."""

    def __post_init__(self) -> None:
        if not isinstance(self.path, Path):
            object.__setattr__(self, "path", Path(self.path))

    def __reduce__(self) -> tuple[Any, ...]:
        # Several times as fast as the default, which takes a path apart.
        others = self.offset_seconds, self.duration_seconds, self.content, self.channel
        return Clip, (os.fspath(self.path), *others)


class Waveform(NamedTuple):
    """Audio that is decoded already: `[frames]` or `[frames, channels]`."""

    samples: NDArray[Any]
    sample_rate: int


def decode(clip: Clip, raw_sample_rate: int | None = None) -> Waveform:
    """Signed integers or floats, at the file's rate. A DataError gives the cause only."""
    path = clip.path
    with path.open("rb") if clip.content is None else io.BytesIO(clip.content) as file:
        source: Any = os.fsencode(path) if clip.content is None else file
        if path.suffix.lower() in RAW_ENDINGS:
            if file.read(4) not in (b"RIFF", b"NIST"):
                return _from_raw(clip, file, raw_sample_rate)
            # soundfile would go by the name.
            source = io.BytesIO(path.read_bytes()) if clip.content is None else file
        if plain := _from_plain_wav(clip, file):
            return plain
        header = check_header(file)
        if header.for_ffmpeg:
            return _from_ffmpeg(clip, file, header.for_ffmpeg)
        import soundfile

        try:
            file.seek(0)
            sound = _forward_reader()(header.repaired or source)
        except soundfile.LibsndfileError as error:
            cause = f"the file is damaged, or is not audio that libsndfile reads ({_said(error)})"
        else:
            with sound:
                return _from_libsndfile(clip, sound, header)
        try:
            with suppress(ffmpeg.UnknownFormatError):
                return _from_ffmpeg(clip, file, "this format")
        except MissingExtraError:
            cause += ". The extra `ffmpeg` reads more formats"
    raise DataError(cause)


def stated_length(clip: Clip) -> tuple[int, int] | None:
    """The clip's frames and rate, if the header gives them exactly and shows no fault."""
    import soundfile

    path = clip.path
    if path.suffix.lower() in RAW_ENDINGS:
        return None
    with (
        suppress(OSError, ValueError, soundfile.LibsndfileError),
        path.open("rb") if clip.content is None else io.BytesIO(clip.content) as file,
    ):
        header = check_header(file)
        if header.for_ffmpeg or header.repaired:
            return None
        file.seek(0)
        with soundfile.SoundFile(os.fsencode(path) if clip.content is None else file) as sound:
            if sound.format != "MP3" and sound.frames < _UNSTATED:
                total = min(sound.frames, header.frames or sound.frames)
                start, stop = _span(clip, total, sound.samplerate)
                return stop - start, sound.samplerate
    return None


def _span(clip: Clip, total: int, rate: int) -> tuple[int, int]:
    return span(clip.offset_seconds, clip.duration_seconds, total, rate)


def _from_raw(clip: Clip, file: BinaryIO, rate: int | None) -> Waveform:
    if rate is None:
        raise DataError(
            "a file with no header does not state its sample rate or type: set raw_sample_rate "
            "if it is mono, 16-bit and little-endian, and otherwise convert it to WAV"
        )
    total, odd = divmod(file.seek(0, io.SEEK_END), 2)
    if odd:
        raise DataError("the audio file is cut off, or not 16-bit: its number of bytes is odd")
    start, stop = _span(clip, total, rate)
    check_length(stop - start, rate, 1)
    file.seek(2 * start)
    return Waveform(np.frombuffer(file.read(2 * (stop - start)), "<i2"), rate)


def _from_ffmpeg(clip: Clip, file: BinaryIO, kind: str) -> Waveform:
    is_whole = not clip.offset_seconds and clip.duration_seconds is None
    if is_whole or clip.content is not None:
        samples, rate = ffmpeg.decode(file, kind)
    else:
        samples, rate = ffmpeg.decode_shared(clip.path, kind)
    start, stop = _span(clip, len(samples), rate)
    return Waveform(samples if is_whole else samples[start:stop].copy(), rate)


@functools.cache
def _forward_reader() -> Any:
    import soundfile

    # soundfile seeks after every read of a seekable file. That costs time, restarts the MP3
    # decoder between blocks, and fails at the end of a FLAC stream that states no length.
    return type("ForwardReader", (soundfile.SoundFile,), {"seekable": lambda self: False})


def _from_plain_wav(clip: Clip, file: BinaryIO) -> Waveform | None:
    """The commonest file, 16-bit mono behind the minimal header, in one read."""
    size = file.seek(0, io.SEEK_END) - _PLAIN_WAV.size
    if not 0 < size < 1 << 30 or size % 2:
        return None
    file.seek(0)
    *marks, rate, frame_bytes, bits, name, length = _PLAIN_WAV.unpack(file.read(_PLAIN_WAV.size))
    is_plain = marks == [b"RIFF", b"WAVEfmt ", 16, 1, 1] and 0 < rate < 1 << 20
    if not is_plain or (frame_bytes, bits, name, length) != (2, 16, b"data", size):
        return None
    start, stop = _span(clip, size // 2, rate)
    check_length(stop - start, rate, 1)
    samples = np.empty(stop - start, "<i2")
    file.seek(_PLAIN_WAV.size + 2 * start)
    return Waveform(samples, rate) if file.readinto(samples) == samples.nbytes else None  # type: ignore[attr-defined]


def _from_libsndfile(clip: Clip, sound: Any, header: Header) -> Waveform:
    import soundfile

    rate, channels = sound.samplerate, sound.channels
    total = min(sound.frames, header.frames or sound.frames)
    start, stop = _span(clip, total, rate)
    if stop < _UNSTATED:
        check_length(stop - start, rate, channels)
    dtype = "int16" if sound.subtype in _INT16_SUBTYPES else "float32"
    try:
        samples = _read(sound, start, stop, dtype)
    except soundfile.LibsndfileError as error:
        raise DataError(f"the audio file is cut off or damaged ({_said(error)})") from error
    if missing := stop - start - len(samples):
        is_mp3 = sound.format == "MP3"
        stated = header.counts_mp3_frames if is_mp3 else total < _UNSTATED
        if stated and missing > (2 * _MP3_FRAME if is_mp3 else 0):
            raise DataError(
                f"the audio file is cut off: its header promises {total:,} frames, "
                f"and decoding stops at {start + len(samples):,}"
            )
        _span(clip, start + len(samples), rate)
    return Waveform(samples, rate)


def _said(error: Any) -> str:
    return str(error.error_string).removeprefix("Error : ").rstrip(".")


def _read(sound: Any, start: int, stop: int, dtype: str) -> NDArray[Any]:
    if start:
        sound.seek(start)
    rate, channels = sound.samplerate, sound.channels
    stop = min(stop, start + most_frames(rate, channels) + 1)
    size = _BLOCK_FRAMES // channels
    blocks: list[NDArray[Any]] = []
    for position in range(start, stop, size):
        blocks.append(sound.read(min(stop - position, size), dtype))
        if len(blocks[-1]) < size:
            break
    check_length(sum(map(len, blocks)), rate, channels)
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
