from dataclasses import dataclass

import numpy as np

from utterset import BatchFormat, registry


@registry.register_format
@dataclass(frozen=True)
class Tagger(BatchFormat):
    """Labels count from 0, and padding is `ignored`, which PyTorch's cross-entropy leaves out."""

    ignored: int = -100

    def convert(self, batch):
        words = batch["inputs"]
        mask = np.arange(words.shape[1]) < batch["inputs_length"][:, None]
        made = {"word_ids": words, "byte_ids": batch["spelling"], "mask": mask}
        if "targets" in batch:
            made["labels"] = np.where(batch["targets"] > 0, batch["targets"] - 1, self.ignored)
        return made | {"example_index": batch["example_index"]}
