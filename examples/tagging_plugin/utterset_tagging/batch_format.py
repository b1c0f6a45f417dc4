from dataclasses import dataclass

import numpy as np

from utterset import BatchFormat, registry


@registry.register_format
@dataclass(frozen=True)
class Tagger(BatchFormat):
    """Labels count from 0, and padding is `ignored`, which PyTorch's cross-entropy leaves out."""

    ignored: int = -100

    def convert(self, batch):
        words, tags = batch["inputs"], batch["targets"]
        return {
            "word_ids": words,
            "byte_ids": batch["spelling"],
            "mask": np.arange(words.shape[1]) < batch["inputs_length"][:, None],
            "labels": np.where(tags > 0, tags - 1, self.ignored),
            "example_index": batch["example_index"],
        }
