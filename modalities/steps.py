"""What passes between a modality and a model's body. Importing this module imports Keras."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from keras import ops

from utterset.errors import ConfigError

Batch = Mapping[str, Any]


class Steps(NamedTuple):
    """A vector for each step of each row, and the example that the step belongs to."""

    values: Any
    """`[batch, steps, depth]`."""
    segments: Any
    """int32 `[batch, steps]`: 0 for padding, else the example's number in its row, from 1."""
    positions: Any
    """int32 `[batch, steps]`: the step's place in its example, from 0."""

    @classmethod
    def of(cls, values: Any, lengths: Any = None) -> "Steps":
        """One example in each row. With no `lengths`, there is no padding."""
        values = ops.convert_to_tensor(values)
        ones = ops.ones(ops.shape(values)[:2], "int32")
        positions = ops.cumsum(ones, axis=1) - 1
        if lengths is not None:
            ones = ops.cast(positions < ops.cast(lengths, "int32")[:, None], "int32")
        return cls(values, ones, positions * ones)

    @property
    def mask(self) -> Any:
        """False for padding."""
        return self.segments > 0

    @property
    def lengths(self) -> Any:
        return ops.sum(ops.cast(self.mask, "int32"), axis=1)

    def with_values(self, values: Any) -> "Steps":
        """Other vectors for the same steps. Those of padding become zero."""
        return self._replace(values=ops.where(self.mask[..., None], values, ops.zeros_like(values)))

    def attention_mask(self, keys: "Steps | None" = None) -> Any:
        """`[batch, steps, keys]`: true within one example. The default keys are these steps."""
        keys = self if keys is None else keys
        same = ops.equal(self.segments[:, :, None], keys.segments[:, None, :])
        return ops.logical_and(same, keys.mask[:, None, :])

    def timing_signal(self) -> Any:
        """The Transformer's sines and cosines of `positions`, shaped like `values`."""
        depth = self.values.shape[-1]
        channels = np.arange(depth)
        rates = (1e-4 ** (channels // 2 * 2 / depth)).astype("float32")
        phases = (channels % 2 * np.pi / 2).astype("float32")
        angles = ops.multiply(ops.cast(self.positions, "float32")[..., None], rates)
        return ops.cast(ops.sin(ops.add(angles, phases)), self.values.dtype)


def need_dict(batch: Any) -> None:
    if not isinstance(batch, Mapping):
        offer = " Of the keras format's (x, y, sample_weight), pass x." * isinstance(batch, tuple)
        raise ConfigError(f"A batch is a dict, not a {type(batch).__name__}.{offer}")


def entry(batch: Batch, name: str) -> Any:
    need_dict(batch)
    if name not in batch:
        offer = " Pass batch_format='encoder_decoder'." if name == "decoder_inputs" else ""
        raise ConfigError(f"This batch has no {name}, only {', '.join(batch)}.{offer}")
    return ops.convert_to_tensor(batch[name])


def read_steps(batch: Batch, feature: str, values: Any) -> Steps:
    """`values`, with the padding and the packing that `feature` has in this batch."""
    if f"{feature}_segmentation" in batch:
        names = (f"{feature}_segmentation", f"{feature}_position")
        return Steps(values, *(ops.cast(entry(batch, name), "int32") for name in names))
    return Steps.of(values, batch.get(f"{feature}_length"))


def pooled(steps: Steps, batch: Batch | None, feature: str) -> Steps:
    """Each example's mean step: one a row, or one for each that `feature` has in a packed row."""
    if batch is not None and f"{feature}_segmentation" in batch:
        segments = ops.cast(entry(batch, f"{feature}_segmentation"), "int32")
    else:
        segments = ops.cast(steps.lengths > 0, "int32")[:, None]
    result = Steps(None, segments, ops.zeros_like(segments))
    values = steps.with_values(steps.values).values
    members = ops.cast(result.attention_mask(steps), "float32")
    shares = members / ops.maximum(ops.sum(members, axis=2, keepdims=True), 1.0)
    return result._replace(values=ops.matmul(ops.cast(shares, values.dtype), values))


def at_least(values: Any, size: int, axis: int = 1) -> Any:
    """Padded with zeros to `size` along the axis, if it has less, as a batch of fillers may."""
    now = ops.shape(values)[axis]
    missing = max(size - now, 0) if isinstance(now, int) else ops.maximum(size - now, 0)
    return ops.pad(values, [(0, missing if n == axis else 0) for n in range(len(values.shape))])
