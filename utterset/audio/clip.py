"""A stretch of an audio file, and how it becomes mono samples at one rate."""

import functools
import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from utterset.audio.headers import Header, check_header
from utterset.errors import ConfigError, DataError

_SLACK_SECONDS = 0.1
_INT16_SUBTYPES = frozenset({"PCM_16", "PCM_S8", "PCM_U8", "ULAW", "ALAW"})
_MP3_FRAME = 1152
# Long files are decoded in blocks, so that a header's count alone never sizes an allocation.
_BLOCK_FRAMES = 1 << 21
# Overshoot from mixing or a lossy codec stays far below this; unscaled PCM is far above it.
_LOUDEST_FLOAT = 32.0
_MOST_CHANNELS = 64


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


class Waveform(NamedTuple):
    """Audio that is decoded already: `[frames]` or `[frames, channels]`."""

    samples: NDArray[Any]
    sample_rate: int


def read_clip(clip: Clip, sample_rate: int) -> NDArray[Any]:
    """The clip's samples at `sample_rate`, with its channels averaged.

    They are int16 where that loses nothing, and otherwise float32 with full scale at 1.
    A file or stretch that cannot be read whole is a DataError: `<file>: <cause>.`
    """
    try:
        with Path(clip.path).open("rb") as file:
            header = check_header(file)
        return _conform(*_decode(clip, header, sample_rate), sample_rate)
    except DataError as error:
        cause = str(error)
    except FileNotFoundError:
        cause = "there is no such audio file"
    except OSError as error:
        cause = f"the audio file cannot be read ({error.strerror or error})"
    raise DataError(f"{clip.path}: {cause}.")


def conform(samples: NDArray[Any], rate: int, sample_rate: int) -> NDArray[Any]:
    """`samples`, shaped `[frames]` or `[frames, channels]` and at `rate`, as `read_clip` gives.

    Integers are scaled by 2^(bits-1). An array whose scale or layout would have to be guessed
    is a DataError. The result may share memory with `samples`.
    """
    try:
        array = np.asarray(samples)
    except ValueError as error:
        raise DataError("the audio's rows differ in length.") from error
    try:
        return _conform(_unambiguous(array), rate, sample_rate)
    except DataError as error:
        raise DataError(f"{error}.") from None


def _unambiguous(samples: NDArray[Any]) -> NDArray[Any]:
    if samples.size == 0:
        raise DataError("the audio has no samples")
    if samples.ndim == 2 and 1 in samples.shape:
        samples = samples.reshape(-1)
    if samples.ndim != 1 and not (
        samples.ndim == 2 and samples.shape[1] <= min(samples.shape[0], _MOST_CHANNELS)
    ):
        raise DataError(f"the audio is shaped {samples.shape}: give [frames] or [frames, channels]")
    kind, width = samples.dtype.kind, samples.dtype.itemsize
    # int64 is what a list of any integers becomes, and uint8 may be samples or raw bytes.
    if kind != "f" and (kind != "i" or width > 4):
        raise DataError(
            f"audio of type {samples.dtype} has no known full scale: "
            "give int16, or floats from -1 to 1"
        )
    if kind == "i" and width == 4 and 0 < _peak(samples) <= 1 << 15:
        raise DataError(
            "the audio is int32 but every sample fits in 16 bits, so it would be all but silent: "
            "give int16, or floats from -1 to 1"
        )
    return samples


def _peak(samples: NDArray[Any]) -> float:
    return max(float(samples.max()), -float(samples.min()))


def _conform(samples: NDArray[Any], rate: int, sample_rate: int) -> NDArray[Any]:
    if not sample_rate > 0:
        raise ConfigError(f"sample_rate must be above 0, not {sample_rate!r}.")
    if not 0 < rate < math.inf:
        raise DataError(f"the audio's sample rate must be above 0, not {rate!r}")
    if samples.dtype.kind == "i":
        bits = 8 * samples.dtype.itemsize
        if bits <= 16 and samples.ndim == 1 and rate == sample_rate:
            narrow = np.ascontiguousarray(samples, np.int16)
            return narrow if bits == 16 else narrow << 8
        samples = samples.astype(np.float32) * np.float32(2.0 ** (1 - bits))
    elif not math.isfinite(peak := _peak(samples)):
        raise DataError("the audio holds NaN or infinite samples")
    elif peak > _LOUDEST_FLOAT:
        raise DataError(f"the audio's floats reach {peak:g}: scale them to between -1 and 1")
    samples = np.ascontiguousarray(samples, np.float32)
    if samples.ndim == 2:
        samples = samples.mean(axis=1, dtype=np.float32)
    if rate != sample_rate:
        import soxr

        samples = soxr.resample(samples, rate, sample_rate)
        if samples.size == 0:
            raise DataError(f"the audio is shorter than one sample at {sample_rate} Hz")
    return samples


@functools.cache
def _forward_reader() -> Any:
    import soundfile

    # soundfile seeks after every read of a seekable file. That costs time, restarts the MP3
    # decoder between blocks, and fails at the end of a FLAC stream that states no length.
    return type("ForwardReader", (soundfile.SoundFile,), {"seekable": lambda self: False})


def _decode(clip: Clip, header: Header, sample_rate: int) -> tuple[NDArray[Any], int]:
    import soundfile

    if Path(clip.path).suffix.lower() == ".raw":
        raise DataError("a .raw file does not state its sample rate or type: convert it to WAV")
    try:
        sound = _forward_reader()(header.repaired or os.fsencode(clip.path))
    except soundfile.LibsndfileError as error:
        raise DataError(
            f"the file is damaged, or is not audio that libsndfile reads ({_said(error)})"
        ) from error
    with sound:
        rate = sound.samplerate
        exact = sound.subtype in _INT16_SUBTYPES and sound.channels == 1 and rate == sample_rate
        total = min(sound.frames, header.frames or sound.frames)
        start, stop = _span(clip, total, rate)
        try:
            samples = _read(sound, start, stop, "int16" if exact else "float32")
        except soundfile.LibsndfileError as error:
            raise DataError(f"the audio file is cut off or damaged ({_said(error)})") from error
        if missing := stop - start - len(samples):
            is_mp3 = sound.format == "MP3"
            # libsndfile gives its largest count for a stream that states no length.
            stated = header.counts_mp3_frames if is_mp3 else total < 1 << 62
            if stated and missing > (2 * _MP3_FRAME if is_mp3 else 0):
                raise DataError(
                    f"the audio file is cut off: its header promises {total:,} frames, "
                    f"and decoding stops at {start + len(samples):,}"
                )
            _span(clip, start + len(samples), rate)
    return samples, rate


def _said(error: Any) -> str:
    return str(error.error_string).removeprefix("Error : ").rstrip(".")


def _read(sound: Any, start: int, stop: int, dtype: str) -> NDArray[Any]:
    if start:
        sound.seek(start)
    blocks: list[NDArray[Any]] = []
    for position in range(start, stop, _BLOCK_FRAMES):
        blocks.append(sound.read(min(stop - position, _BLOCK_FRAMES), dtype))
        if len(blocks[-1]) < _BLOCK_FRAMES:
            break
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


def _span(clip: Clip, total: int, rate: int) -> tuple[int, int]:
    """The clip's first frame and the one after its last, in a file of `total` frames."""
    offset, duration = clip.offset_seconds, clip.duration_seconds
    if total == 0:
        raise DataError("the audio file has no samples")
    if not 0 <= offset < math.inf:
        raise DataError(f"the offset must be 0 or more seconds, not {offset}")
    start = round(min(offset * rate, total))
    if start >= total:
        raise DataError(f"the offset, {offset} s, is past the file's end at {total / rate:.3f} s")
    if duration is None:
        return start, total
    if not 0.5 < duration * rate < math.inf:
        raise DataError(f"the duration must be at least one frame, not {duration} s")
    stop = start + round(duration * rate)
    if stop - total > round(_SLACK_SECONDS * rate):
        raise DataError(
            f"the clip ends at {stop / rate:.3f} s, past the file's end at {total / rate:.3f} s"
        )
    places = next((n for n in (1, 2) if math.isclose(duration, round(duration, n))), 3)
    if start == 0 and (total - stop) * 10**places < rate:
        return 0, total
    return start, min(stop, total)
