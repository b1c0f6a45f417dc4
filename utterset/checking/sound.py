"""Measures one clip."""

import hashlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from utterset.audio.clip import to_float

_BLOCK_FRAMES = 1 << 20
_FULL_SCALE = 0.999
_LEAST_PLATEAU = 0.1
"""In quieter audio, neighbouring 16-bit samples are often equal by chance."""


class Sound(NamedTuple):
    digest: bytes
    swing: float
    """Half of the way from the lowest sample to the highest, so that an offset is no sound."""
    clipped: float
    """The share of the samples that are."""


def measure(frames: NDArray[Any]) -> Sound:
    """`frames` is `[frames, channels]`. Its swing is NaN if a sample is not finite."""
    digest = hashlib.sha256()
    if not frames.size:
        return Sound(digest.digest()[:8], 0.0, 0.0)
    low, high = to_float(frames.min(axis=0)), to_float(frames.max(axis=0))
    is_finite = np.isfinite(low).all() and np.isfinite(high).all()
    clipped = 0
    for start in range(0, len(frames), _BLOCK_FRAMES):
        # Equal clips must get equal digests, though a shard may hold either type.
        block = to_float(frames[start : start + _BLOCK_FRAMES])
        digest.update(np.ascontiguousarray(block).data)
        if is_finite:
            clipped += _clipped(block, low, high)
    swing = float((high / 2 - low / 2).max()) if is_finite else np.nan
    return Sound(digest.digest()[:8], swing, clipped / frames.size)


def _clipped(block: NDArray[Any], low: NDArray[Any], high: NDArray[Any]) -> int:
    """Samples at full scale, or on a flat top, as where the gain was lowered after clipping."""
    peak = max(-low.min(), high.max())
    if peak < _LEAST_PLATEAU:
        return 0
    top = ((block == high) & (high >= _LEAST_PLATEAU)) | ((block == low) & (low <= -_LEAST_PLATEAU))
    flat = top[1:-1] & (block[1:-1] == block[:-2]) & (block[1:-1] == block[2:])
    full = np.count_nonzero(np.abs(block) >= _FULL_SCALE) if peak >= _FULL_SCALE else 0
    return int(max(full, np.count_nonzero(flat)))
