"""The format for a model that is a decoder alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from utterset import registry
from utterset.errors import ConfigError
from utterset.formats.base import BatchFormat
from utterset.formats.needs import need_bool, need_sequence, need_unpacked, need_unused
from utterset.formats.rows import IdRows, real_rows, without_features
from utterset.formats.weights import WEIGHTS, Weights, check_declared
from utterset.pipeline.ranks import Batch
from utterset.pipeline.view import JOINED


@registry.register_format("decoder_only")
@dataclass(frozen=True)
class DecoderOnlyFormat(BatchFormat):
    """One sequence: `targets` become each example's inputs, if any, and then its targets.

    Adds `decoder_inputs` and `loss_weights`. With inputs, `prefix_mask` marks the steps that hold
    no target yet, which may all attend to one another. In `infer`, the answer is one step of
    padding, so `decoder_inputs` end with the prompt.
    """

    loss_on_inputs: bool = False

    def __post_init__(self) -> None:
        need_bool(self, "loss_on_inputs")

    def joined_length(self, lengths: Mapping[str, Any], is_inference: bool) -> Any:
        if is_inference and WEIGHTS in lengths:
            return lengths.get("inputs", 0) + lengths.get("targets", 0) + 1
        if "inputs" not in lengths:
            return None
        return lengths["inputs"] + (1 if is_inference else lengths.get("targets", 0))

    def check(self) -> None:
        need_sequence(self, "targets")
        need_unused(self, "decoder_inputs")
        check_declared(self.info)
        if "inputs" in self.info.spec:
            self._need_joinable()
        if self._is_prompt():
            need_unpacked(self)

    def convert(self, batch: Batch) -> Batch:
        weights, is_prompt = Weights(self.info), self._is_prompt()
        out, rows = without_features(batch, "inputs", WEIGHTS, JOINED), weights.targets(batch)
        rows = rows.without(rows.bos)
        if is_prompt:
            rows = rows.unanswered(real_rows(batch), weights.by_id)
        if "inputs" not in batch:
            return out | weights.taught(batch, rows)
        inputs = IdRows.read(batch, "inputs", self.info.ids("inputs"))
        inputs = inputs.without(inputs.bos).weighted(self.loss_on_inputs and not is_prompt)
        rows, given = rows.after(inputs, batch[JOINED].shape[1] if JOINED in batch else None)
        prefix = rows.real & (rows.firsts | np.roll(given, 1, axis=1))
        return out | weights.taught(batch, rows) | {"prefix_mask": prefix}

    def _is_prompt(self) -> bool:
        info = self.info
        return info.is_inference and ("inputs" in info.spec or Weights(info).by_id)

    def _need_joinable(self) -> None:
        need_sequence(self, "inputs")
        need_unused(self, "prefix_mask")
        if self.info.is_prepended:
            raise ConfigError(
                "The decoder_only batch format puts the inputs before the targets, and so does "
                "prepend_mode. Use only one of them."
            )
        if len({self.info.ids(f).vocabulary for f in ("inputs", "targets")} - {None}) > 1:
            raise ConfigError(
                "The decoder_only batch format joins inputs and targets, but they have different "
                "vocabularies. Prepare the problem with a shared_encoder."
            )
