"""Cuts long sequences as they are gathered, so that batching sees the short lengths."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from utterset.errors import ConfigError
from utterset.pipeline.permutation import Keys, derive_keys
from utterset.store.table import StoredFeature

_WINDOW = 3


@dataclass(frozen=True)
class Shortening:
    """Applies to every feature whose length varies. A row's BOS and EOS stay, within the limit."""

    method: str
    """`truncate` or `random_crop`."""
    tokens_per_sample: int

    def check(self, features: Mapping[str, StoredFeature]) -> None:
        if not any(feature.column.kind == "audio" for feature in features.values()):
            return
        for name, feature in features.items():
            is_ids = feature.column.kind == "int" and feature.column.is_ragged
            if is_ids and feature.lengths.max() > 1:
                raise ConfigError(
                    f"shorten_method={self.method!r} would cut audio that has a transcript "
                    f"({name}), which would then no longer match. Leave long clips out instead."
                )

    def starts(self, lengths: NDArray[Any], keys: Keys) -> NDArray[np.int64]:
        """Where each row's window begins. Features of one length get the same window."""
        if self.method == "truncate":
            return np.zeros(len(lengths), np.int64)
        windows = np.maximum(lengths.astype(np.int64) - self.tokens_per_sample, 0) + 1
        half = np.uint64(32)
        # Scaling, unlike a remainder, puts windows of unlike features at the same relative place.
        draws = derive_keys(keys, _WINDOW) >> half
        return np.asarray((draws * windows.astype(np.uint64)) >> half, np.int64)
