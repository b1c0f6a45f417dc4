"""What is done to a batch of audio as it is read."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from utterset.audio.augmentor import Augmentor
from utterset.audio.features import Features
from utterset.audio.log_mel import Floats

Lengths = NDArray[np.int32]


@dataclass(frozen=True)
class AudioTransform:
    """Augments, then computes features. It sees no padding, so a row depends on itself alone."""

    augmentor: Augmentor | None = None
    features: Features | None = None
    after_hook: Callable[[Any, Any], Any] | None = field(default=None, compare=False)
    """Masks features that exist only after a user's `preprocess_example`: tensors, and a key."""

    def for_evaluation(self) -> Self:
        return replace(self, augmentor=None)

    def shape(self, shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (None, self.features.log_mel.feature_size) if self.features else shape

    def samples(self, lengths: Lengths) -> Lengths:
        most = self.augmentor.lengths(lengths) if self.augmentor else lengths
        return np.minimum(most, np.iinfo(np.int32).max).astype(np.int32)

    def lengths(self, lengths: Lengths) -> Lengths:
        most = self.samples(lengths)
        return self.features.log_mel.lengths(most) if self.features else most

    def __call__(
        self, values: Floats, lengths: Lengths, keys: NDArray[np.uint64] | None
    ) -> tuple[Floats, Lengths]:
        rows = [row[:length] for row, length in zip(values, lengths.tolist(), strict=True)]
        if self.augmentor and keys is not None:
            pairs = zip(rows, keys.tolist(), strict=True)
            rows = [self.augmentor(row, key) if len(row) else row for row, key in pairs]
            lengths = np.array([len(row) for row in rows], np.int32)
            if not self.features:
                return _padded(rows, values), lengths
        if not self.features:
            return values, lengths
        log_mel = self.features.log_mel
        lengths = log_mel.lengths(lengths)
        out = np.empty((len(rows), lengths.max(), log_mel.feature_size), np.float32)
        for i, (row, length) in enumerate(zip(rows, lengths.tolist(), strict=True)):
            self.features(row, out[i, :length])
            if keys is not None:
                self.features.mask(out[i, :length], int(keys[i]))
            out[i, length:] = 0
        return out, lengths


def _padded(rows: list[Floats], values: Floats) -> Floats:
    """The rows in `values`, where they fit."""
    width = max(map(len, rows))
    if width > values.shape[1]:
        values = np.empty((len(rows), width, *values.shape[2:]), np.float32)
    for target, row in zip(values, rows, strict=True):
        target[: len(row)] = row
        target[len(row) :] = 0
    return values
