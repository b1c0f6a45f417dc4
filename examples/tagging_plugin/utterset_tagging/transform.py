from dataclasses import dataclass, replace

import numpy as np

from utterset import Transform, registry


@registry.register_transform
@dataclass(frozen=True)
class WordDropout(Transform):
    """Makes some words unknown in training, so that a model learns to use their spelling."""

    rate: float = 0.1
    unknown_id: int | None = None

    def fitted(self, features, train):
        if self.unknown_id is not None:
            return self
        return replace(self, unknown_id=features["inputs"].encoder.special_ids["unk"])

    def apply(self, example, rng):
        ids = example["inputs"]
        is_dropped = rng.random(len(ids)) < self.rate
        return example | {"inputs": np.where(is_dropped, self.unknown_id, ids)}
