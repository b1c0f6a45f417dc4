"""A long example as several rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from utterset import registry
from utterset.errors import ConfigError
from utterset.features import Feature, Label
from utterset.transforms.base import Keys, chosen_features
from utterset.transforms.slicer import Outline, Slicer


@registry.register_transform
@dataclass(frozen=True)
class Chunks(Slicer):
    """Cuts each example into consecutive rows, in every mode. The last may be shorter.

    Args:
        length: The ids, or samples of audio, in a row.
        overlap: How many of them a row shares with the one before.
        features: Those to cut, which must be equally long. The default is all whose length varies.
            Each row has the others whole.
    """

    length: int
    overlap: int = 0
    features: Sequence[str] | None = None

    def __post_init__(self) -> None:
        length, overlap = self.length, self.overlap
        if type(length) is not int or type(overlap) is not int or not 0 <= overlap < length < 2**31:
            raise ConfigError(
                f"Chunks needs whole numbers with 0 <= overlap < length, not length={length!r} "
                f"and overlap={overlap!r}."
            )

    def input_features(self, features: Mapping[str, Feature]) -> list[str]:
        varying = [
            n for n, f in features.items() if f.shape[:1] == (None,) and type(f) is not Label
        ]
        return chosen_features(self, self.features, varying, "a feature whose length varies")

    def count(self, examples: Outline) -> Any:
        (first, lengths), *others = examples.lengths.items()
        for name, other in others:
            if not np.array_equal(lengths, other):
                raise ConfigError(
                    f"Chunks cuts {first} and {name} at the same places, but their lengths differ. "
                    f"Name what to cut, as in Chunks({self.length}, features=[{first!r}])."
                )
        return 1 + -(-np.maximum(lengths - self.length, 0) // (self.length - self.overlap))

    def sizes(self, rows: Outline) -> dict[str, Any]:
        starts = rows.part * (self.length - self.overlap)
        return {name: np.clip(n - starts, 0, self.length) for name, n in rows.lengths.items()}

    def starts(self, rows: Outline, keys: Keys) -> dict[str, Any]:
        return dict.fromkeys(rows.lengths, rows.part * (self.length - self.overlap))
