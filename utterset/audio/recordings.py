"""The files of noise, or of impulse responses, that a perturbation draws from."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from utterset.audio.clip import Clip, read_clip, to_float
from utterset.audio.decoding import AUDIO_ENDINGS, RAW_ENDINGS, decode, stated_length
from utterset.audio.parts import at
from utterset.errors import ConfigError, DataError, NotFoundError, UttersetError
from utterset.registry.plugins import expanded
from utterset.text_decoding import SAVE_AS_UTF8, open_text

_SUFFIXES = frozenset(AUDIO_ENDINGS) - set(RAW_ENDINGS)
_MARGIN_FRAMES = 16
"""Read beyond what is needed, since resampling rounds a length."""
_SAMPLED_PLACES, _SAMPLED_BYTES = 3, 1024


class Recordings:
    """Lists the files at once, and reads from one only when it is drawn."""

    def __init__(self, owner: str, manifests: Any, paths: Any) -> None:
        manifests, paths = _paths(owner, manifests), _paths(owner, paths)
        if not manifests and not paths:
            raise ConfigError(f"{owner} needs manifest_path or audio_path.")
        self._clips = [clip for manifest in manifests for clip in _listed(manifest)]
        self._clips += [Clip(file) for path in paths for file in _files(path)]
        if not self._clips:
            where = ", ".join(map(str, manifests + paths))
            raise NotFoundError(f"{owner} finds no audio in {where}.")

    def stretch(
        self, frames: int, sample_rate: int, rng: np.random.Generator
    ) -> NDArray[np.float32]:
        """Mono samples from a random place in a random recording, which repeats if it must."""
        clip = self._draw(rng)
        if stated := stated_length(clip):
            total, rate = stated
            needed = int((frames + 1) * rate / sample_rate) + _MARGIN_FRAMES
            if needed < total:
                offset = clip.offset_seconds + int(rng.integers(total - needed + 1)) / rate
                clip = replace(clip, offset_seconds=offset, duration_seconds=needed / rate)
        noise = read_clip(clip, sample_rate, decoder=partial(decode, exact=False))
        spare = len(noise) - frames
        if spare < 0:
            return to_float(np.resize(np.roll(noise, rng.integers(len(noise))), frames))
        start = rng.integers(spare + 1)
        return to_float(noise[start : start + frames])

    def response(self, sample_rate: int, rng: np.random.Generator) -> NDArray[np.float32]:
        """A random recording's first channel. An average of microphones would be no room's."""
        clip = self._draw(rng)
        response = to_float(read_clip(clip, sample_rate, 0))
        if not response.any():
            raise DataError(f"{clip.path}: this impulse response is silent. Take it out.")
        return response

    def fingerprint(self) -> str:
        """A digest of the recordings in their order, which a copy of them shares."""
        digest = hashlib.sha256()
        for clip in self._clips:
            digest.update(ascii((clip.offset_seconds, clip.duration_seconds)).encode())
            # A file that cannot be read is an error once it is drawn.
            with suppress(OSError):
                digest.update(_sampled(clip.path))
        return digest.hexdigest()

    def _draw(self, rng: np.random.Generator) -> Clip:
        return self._clips[int(rng.integers(len(self._clips)))]


def _sampled(path: Path) -> bytes:
    """The file's size and some of its bytes. Every process that starts would wait for all."""
    with path.open("rb", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        places = (size * i // _SAMPLED_PLACES for i in range(_SAMPLED_PLACES))
        return size.to_bytes(8) + b"".join(at(file, place, _SAMPLED_BYTES) for place in places)


def _paths(owner: str, given: Any) -> list[Path]:
    items = given if isinstance(given, list | tuple) else [] if given is None else [given]
    if not all(isinstance(item, str | os.PathLike) for item in items):
        raise ConfigError(f"{owner} takes a path or a list of paths, not {given!r}.")
    paths = [expanded(item).absolute() for item in items]
    if missing := [path for path in paths if not path.exists()]:
        raise NotFoundError(f"{owner} reads {missing[0]}, which is not there.")
    return paths


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in _SUFFIXES and not file.name.startswith(".") and file.is_file()
    )


def _listed(manifest: Path) -> Iterator[Clip]:
    try:
        with open_text(manifest, advice=SAVE_AS_UTF8) as text:
            lines = list(text.lines(any_end=True))
    except UttersetError as error:
        raise DataError(
            f"{error} It is read as a manifest: audio files go in audio_path."
        ) from None
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            entry = json.loads(line)
            written = expanded(entry["audio_filepath"])
            offset, duration = float(entry.get("offset") or 0), float(entry.get("duration") or 0)
        except (ValueError, TypeError, KeyError):
            raise DataError(
                f"{manifest}:{number}: a line must be a JSON object with audio_filepath, "
                "and any offset and duration must be numbers."
            ) from None
        places = (manifest.parent / written, written.absolute())
        if not (path := next((place for place in places if place.is_file()), None)):
            raise NotFoundError(f"{manifest}:{number}: there is no audio file {places[0]}.")
        yield Clip(path, offset, duration or None)
