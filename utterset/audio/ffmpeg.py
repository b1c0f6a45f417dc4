"""Decodes what libsndfile cannot, through the `ffmpeg` extra."""

import re
from contextlib import nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from utterset.audio.blocks import Block, Blocks
from utterset.audio.parts import damage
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


def blocks(source: Path | BinaryIO, kind: str) -> Blocks:
    """Yields the first audio stream, in the codec's type. `kind` names the format in errors."""
    # FFmpeg would take a name with a colon for an address.
    with source.open("rb") if isinstance(source, Path) else nullcontext(source) as file:
        yield from _from_file(file, kind)


def _from_file(file: BinaryIO, kind: str) -> Blocks:
    av = need_extra("av", "ffmpeg", f"Reading {kind}")
    # Before version 19, which drops this argument, a tag that is not UTF-8 needs it.
    lenient = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    file.seek(0)
    try:
        container = av.open(file, "r", container_options={"format_whitelist": _FORMATS}, **lenient)
    except av.FFmpegError as error:
        raise UnknownFormatError(
            f"the file is cut off, damaged or not audio (FFmpeg: {error.strerror})"
        ) from error
    with container:
        if not container.streams.audio:
            raise DataError("the file has no audio stream")
        try:
            yield from _read(container, container.streams.audio[0])
        except av.FFmpegError as error:
            raise DataError(
                f"the audio file is cut off or damaged (FFmpeg: {error.strerror})"
            ) from error


def _read(container: Any, stream: Any) -> Blocks:
    codec = stream.codec_context
    if codec is None or not codec.sample_rate or not codec.layout.nb_channels:
        raise DataError("the audio stream is damaged, or in a codec that FFmpeg does not know")
    seconds = _stated_seconds(container, stream)
    frames = rate = 0
    origin = None
    for frame in container.decode(stream):
        if seconds and frame.time is not None:
            # FFmpeg passes over damage, which the check at the end would keep from no segment.
            origin = frame.time if origin is None else origin
            reached = frames / frame.sample_rate
            if frame.time - origin - reached > _CODEC_DELAY_SECONDS:
                raise damage(
                    f"sound is missing from {reached:,.3f} s to {frame.time - origin:,.3f} s"
                )
        samples, channels = frame.to_ndarray(), frame.layout.nb_channels
        samples = samples.T if frame.format.is_planar else samples.reshape(-1, channels)
        if samples.dtype == np.uint8:
            samples = (samples ^ 0x80).view(np.int8)
        rate, frames = frame.sample_rate, frames + len(samples)
        if len(samples):
            yield Block(samples, rate, int(seconds * rate))
    if not frames:
        cause = "is cut off before its first sample" if seconds else "has no samples"
        raise DataError(f"the audio file {cause}")
    is_sphere = container.format.name == "nistsphere"
    if frames / rate < seconds - (0.5 / rate if is_sphere else _CODEC_DELAY_SECONDS):
        raise DataError(
            f"the audio file is cut off: its header promises {seconds:,.3f} s, "
            f"and decoding stops at {frames / rate:,.3f} s"
        )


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
