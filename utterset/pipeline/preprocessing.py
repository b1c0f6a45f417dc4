"""Tensor2Tensor's base preprocessing, and its suffixes, on whole padded batches.

The order is: reverse, limit the inputs, copy, prepend, limit the targets, split. So a limit
names the side that the model sees. `tf_preprocessing` does the same to one example.
"""

import numbers
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from utterset.errors import ConfigError, suggestion
from utterset.pipeline.gather import Padded

PREPEND_MODES = ("none", "prepend_inputs_masked_attention", "prepend_inputs_full_attention")


@dataclass(frozen=True)
class Preprocessing:
    """The steps to take. The default takes none."""

    reverse: bool = False
    copy: bool = False
    max_input_seq_length: int = 0
    max_target_seq_length: int = 0
    prepend_to: str | None = None
    """`targets`, or in inference `partial_targets`."""
    split_to_length: int = 0

    @classmethod
    def from_hparams(cls, hparams: Any, mode: str, reverse: bool, copy: bool) -> Self:
        """Reads a model's hparams: a mapping, or an object with any of these attributes."""

        def get(name: str) -> Any:
            if isinstance(hparams, Mapping):
                return hparams.get(name)
            return getattr(hparams, name, None)

        def length(name: str) -> int:
            value = get(name) or 0
            if not isinstance(value, numbers.Integral) or value < 0:
                raise ConfigError(f"hparams.{name} must be a whole number from 0, not {value!r}.")
            return int(value)

        prepend_mode = get("prepend_mode") or "none"
        if prepend_mode not in PREPEND_MODES:
            offer = suggestion(str(prepend_mode), PREPEND_MODES)
            raise ConfigError(f"There is no prepend_mode {prepend_mode!r}. {offer}")
        prepend_to = "partial_targets" if mode == "infer" else "targets"
        return cls(
            reverse,
            copy,
            length("max_input_seq_length"),
            length("max_target_seq_length"),
            None if prepend_mode == "none" else prepend_to,
            length("split_to_length"),
        )

    @property
    def keeps_targets(self) -> bool:
        """Whether the model's targets are the stored ones."""
        return self.stored_name("targets") == "targets"

    def stored_name(self, feature: str) -> str:
        """The stored feature behind the one that the model sees."""
        if feature == "partial_targets" or (feature == "targets" and self.copy):
            feature = "inputs"
        swap = {"inputs": "targets", "targets": "inputs"} if self.reverse else {}
        return swap.get(feature, feature)

    def sources(self, stored: Collection[str]) -> dict[str, str]:
        """The same for every feature that the model sees, of a table that has these."""
        sides = ("inputs", "targets")
        names = sides if self.split_to_length else dict.fromkeys((*stored, *sides))
        return {name: self.stored_name(name) for name in names if self.stored_name(name) in stored}


def prepended(first: Padded, separator: int, second: Padded | None) -> Padded:
    """Each row of `first`, the separator, then the row of `second`; padded with the separator."""
    starts = first.lengths + 1
    lengths = starts if second is None else starts + second.lengths
    out = np.full((len(lengths), int(lengths.max())), separator, first.values.dtype)
    steps = np.arange(out.shape[1])
    out[steps < first.lengths[:, None]] = _unpadded(first)
    if second is not None:
        out[(steps >= starts[:, None]) & (steps < lengths[:, None])] = _unpadded(second)
    return Padded(out, lengths)


def truncate(rows: Padded, limit: int, eos_id: int | None) -> Padded:
    """The first `limit` items of each row. A row that ended in EOS still does."""
    if not limit or rows.values.shape[1] <= limit:
        return rows
    out = rows.values[:, :limit].copy()
    if eos_id is not None:
        cut = np.flatnonzero(rows.lengths > limit)
        out[cut[rows.values[cut, rows.lengths[cut] - 1] == eos_id], -1] = eos_id
    return Padded(out, np.minimum(rows.lengths, limit))


def split(rows: Padded, length: int) -> Padded:
    """Consecutive pieces of the rows, each shaped `[length, 1, 1]`."""
    pieces = _unpadded(rows).reshape(-1, length, 1, 1)
    return Padded(pieces, np.full(len(pieces), length, np.int32))


def _unpadded(rows: Padded) -> NDArray[Any]:
    values: NDArray[Any] = rows.values[np.arange(rows.values.shape[1]) < rows.lengths[:, None]]
    return values
