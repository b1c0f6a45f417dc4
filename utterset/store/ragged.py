"""Rows of unlike lengths in one array, and the scale of 16-bit audio."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from utterset.store.buffers import BufferPool
from utterset.store.manifest import Column

PCM_SCALE = np.float32(1 / 32768)


def as_pcm16(samples: NDArray[Any]) -> NDArray[np.int16]:
    """Little-endian. Floats are rounded, and clipped at full scale."""
    if samples.dtype.kind == "f":
        samples = np.clip(np.rint(samples / PCM_SCALE), -32768, 32767)
    return samples.astype("<i2", copy=False)


def of_one_type(clips: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
    """16 bits if all have them, and otherwise floats."""
    if all(clip.dtype == np.int16 for clip in clips):
        return clips
    return [clip * PCM_SCALE if clip.dtype == np.int16 else clip for clip in clips]


class Ragged(NamedTuple):
    """Rows end to end: row `i` is `values[offsets[i]:offsets[i + 1]]`."""

    values: Any
    """A NumPy array, or an Arrow one for byte strings."""
    offsets: NDArray[np.int64]

    @classmethod
    def from_lengths(cls, values: Any, lengths: Sequence[int] | NDArray[Any]) -> Self:
        offsets = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=offsets[1:])
        return cls(values, offsets)

    @classmethod
    def from_rows(
        cls, rows: Sequence[NDArray[Any]], column: Column, pool: BufferPool | None = None
    ) -> Self:
        rows = of_one_type(rows) if column.kind == "audio" else rows
        sizes = [row.size for row in rows]
        out = None
        if pool:
            out = pool.empty((sum(sizes),), np.result_type(*{row.dtype for row in rows}))
        return cls.from_lengths(np.concatenate([row.reshape(-1) for row in rows], out=out), sizes)

    def rows(self) -> list[NDArray[Any]]:
        return [self.values[a:b] for a, b in pairwise(self.offsets.tolist())]

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        lengths = np.concatenate([np.diff(part.offsets) for part in parts])
        return cls.from_lengths(np.concatenate([part.values for part in parts]), lengths)
