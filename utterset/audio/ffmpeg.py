"""Decodes what libsndfile cannot, through the `ffmpeg` extra."""

import functools
import re
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from utterset.audio.stretch import check_length
from utterset.errors import DataError, need_extra

# Formats that hold their own sound. A playlist would have FFmpeg open other files, or URLs.
_FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,eac3,flv,matroska,mov,mp3,mpeg,mpegts,nistsphere,ogg,"
    "shn,tta,w64,wav,wv"
)
# The others' lengths are estimated from their size.
_STATE_LENGTH = frozenset({"ape", "matroska", "mov", "nistsphere", "tta", "wv"})
_CODEC_DELAY_SECONDS = 0.15


class UnknownFormatError(DataError):
    """FFmpeg cannot open the file either."""


def decode(file: BinaryIO, kind: str) -> tuple[NDArray[Any], int]:
    """The first audio stream, whole, as `[frames, channels]` of the codec's type; and its rate."""
    av = need_extra("av", "ffmpeg", f"Reading {kind}")
    file.seek(0)
    try:
        container = av.open(
            file, "r", container_options={"format_whitelist": _FORMATS}, metadata_errors="ignore"
        )
    except av.FFmpegError as error:
        raise UnknownFormatError(
            f"the file is cut off, damaged or not audio (FFmpeg: {error.strerror})"
        ) from error
    with container:
        if not container.streams.audio:
            raise DataError("the file has no audio stream")
        try:
            return _read(container, container.streams.audio[0])
        except av.FFmpegError as error:
            raise DataError(
                f"the audio file is cut off or damaged (FFmpeg: {error.strerror})"
            ) from error


def decode_shared(path: Path, kind: str) -> tuple[NDArray[Any], int]:
    """As `decode`, keeping the last file: shorten cannot seek, and a file has many segments."""
    status = path.stat()
    return _decode_kept(path.absolute(), kind, status.st_size, status.st_mtime_ns)


@functools.lru_cache(maxsize=1)
def _decode_kept(path: Path, kind: str, *stamp: int) -> tuple[NDArray[Any], int]:
    with path.open("rb") as file:
        return decode(file, kind)


def _read(container: Any, stream: Any) -> tuple[NDArray[Any], int]:
    if stream.codec_context is None or not stream.rate or not stream.channels:
        raise DataError("the audio stream is damaged, or in a codec that FFmpeg does not know")
    seconds = _stated_seconds(container, stream)
    check_length(int(seconds * stream.rate), stream.rate, stream.channels)
    blocks: list[NDArray[Any]] = []
    frames = rate = 0
    for frame in container.decode(stream):
        block, channels = frame.to_ndarray(), frame.layout.nb_channels
        block = block.T if frame.format.is_planar else block.reshape(-1, channels)
        if blocks and (frame.sample_rate, channels) != (rate, blocks[0].shape[1]):
            raise DataError("the audio's sample rate or channels change on the way")
        rate, frames = frame.sample_rate, frames + len(block)
        check_length(frames, rate, channels)
        blocks.append(block)
    if not frames:
        cause = "is cut off before its first sample" if seconds else "has no samples"
        raise DataError(f"the audio file {cause}")
    is_sphere = container.format.name == "nistsphere"
    if frames / rate < seconds - (0.5 / rate if is_sphere else _CODEC_DELAY_SECONDS):
        raise DataError(
            f"the audio file is cut off: its header promises {seconds:,.3f} s, "
            f"and decoding stops at {frames / rate:,.3f} s"
        )
    samples = np.concatenate(blocks)
    return (samples ^ 0x80).view(np.int8) if samples.dtype == np.uint8 else samples, rate


def _stated_seconds(container: Any, stream: Any) -> float:
    """0 where the file does not say."""
    if container.format.name.split(",")[0] not in _STATE_LENGTH:
        return 0.0
    if stream.duration:
        return float(stream.duration * stream.time_base)
    # Matroska states where things end. Beside a video, only a tag says so of the sound.
    if len(container.streams) == 1:
        end = (container.duration or 0) / 1e6
    elif tag := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
        end = 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3])
    else:
        return 0.0
    return max(float(end - max(stream.start_time or 0, 0) * stream.time_base), 0.0)
