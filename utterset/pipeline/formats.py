"""What `batch_format=` means, and the format for Keras, which wraps any other."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar

import numpy as np

from utterset.errors import ConfigError, suggestion
from utterset.pipeline.formats_base import BatchFormat as BatchFormat
from utterset.pipeline.formats_base import Facts, Formatter
from utterset.pipeline.formats_ids import (
    CtcFormat,
    DecoderOnlyFormat,
    EncoderDecoderFormat,
    NemoFormat,
)
from utterset.pipeline.formats_rows import real_rows, without_features
from utterset.pipeline.formats_weights import WEIGHTS, Weights
from utterset.pipeline.gather import Spec
from utterset.pipeline.ranks import Batch
from utterset.registry import gin_names

_FLOAT = np.dtype(np.float32)


@dataclass(frozen=True)
class KerasFormat(BatchFormat):
    """`(x, y, sample_weight)`, as `model.fit` takes it. `y` is the targets; `x` is a dict."""

    name: ClassVar[str] = "keras"
    inner: str | BatchFormat | None = None
    """The format that `x` is in. None: `encoder_decoder` for a sequence of ids, else `plain`."""
    x_keys: Sequence[str] | None = None
    """The entries of `x`. None is all of them, though a functional model warns of extra ones."""

    def __post_init__(self) -> None:
        if not isinstance(self.x_keys, Collection | None):
            raise ConfigError(f"KerasFormat.x_keys must be a list of names, not {self.x_keys!r}.")

    def _joined_lengths(self, lengths: Mapping[str, Any], is_inference: bool) -> Any:
        return resolve(self.inner or "plain")._joined_lengths(lengths, is_inference)

    def _bind(self, facts: Facts) -> Formatter:
        default = "encoder_decoder" if facts.is_sequence("targets") else "plain"
        chosen = resolve(default if self.inner is None else self.inner)
        if isinstance(chosen, KerasFormat):
            raise ConfigError("KerasFormat.inner cannot be keras itself.")
        inner = chosen._bind(facts)
        if "targets" not in inner.spec:
            raise ConfigError(
                f"The keras batch format needs an entry called targets, but has only "
                f"{', '.join(inner.spec)}. Choose another problem, or another KerasFormat.inner."
            )
        # Keras cannot move strings to a device.
        spec = {n: entry for n, entry in inner.spec.items() if not entry.dtype.hasobject}
        if "targets" not in spec:
            raise ConfigError("The keras batch format needs targets that are numbers, not bytes.")
        tokens, shape = facts.ids("targets"), spec["targets"].shape
        is_packed = facts.is_packed("targets")
        is_one = tokens.is_label and len(shape) == 1 and not is_packed
        by_step = not is_one and (is_packed or facts.is_sequence("targets") or shape[:1] == (None,))
        # Any other inner format has weighed the steps already.
        is_flat = WEIGHTS not in spec or len(spec[WEIGHTS].shape) < 2
        weights = Weights(facts) if by_step and is_flat and chosen.name == "plain" else None
        if weights:
            spec = without_features(spec, WEIGHTS)
        spec.setdefault(WEIGHTS, Spec(_FLOAT, shape[:1] if by_step else ()))
        if is_one:
            spec["targets"] = spec["targets"]._replace(shape=())
        spec = self._chosen(spec)

        def convert(batch: Batch) -> Batch:
            out = dict(inner.convert(batch))
            if weights:
                out[WEIGHTS] = weights.of_ids(batch, weights.targets(batch))
            elif WEIGHTS not in out:
                out[WEIGHTS] = real_rows(out).astype(_FLOAT)
            if is_one:
                # A batch of nothing but fillers may have no column at all.
                out["targets"] = out["targets"][:, :1].sum(1, dtype=out["targets"].dtype)
            return {name: out[name] for name in spec}

        def nest(entries: dict[str, Any]) -> tuple[dict[str, Any], Any, Any]:
            x = dict(entries)
            return x, x.pop("targets"), x.pop(WEIGHTS)

        return Formatter(spec, convert, nest)

    def _chosen(self, spec: dict[str, Spec]) -> dict[str, Spec]:
        if self.x_keys is None:
            return spec
        others = ("targets", WEIGHTS)
        known = [name for name in spec if name not in others]
        keys = [self.x_keys] if isinstance(self.x_keys, str) else list(self.x_keys)
        if wrong := [key for key in keys if key not in known]:
            offer = suggestion(str(wrong[0]), known)
            raise ConfigError(f"KerasFormat.x_keys has {wrong[0]!r}, which x has not. {offer}")
        return {name: spec[name] for name in (*keys, *others)}


_FORMATS = (EncoderDecoderFormat, DecoderOnlyFormat, CtcFormat, NemoFormat, KerasFormat)


def _default(default: str | BatchFormat = "plain") -> str | BatchFormat:
    return default


def resolve(given: str | BatchFormat | None) -> BatchFormat:
    """What `batch_format=` means. None is gin's `BatchFormat.default`, or else `plain`.

    A name stands for that format with its gin bindings. An object is taken as it is.
    """
    if given is None:
        given = gin_names.bindings(_default).get("default") or "plain"
    chosen = given if isinstance(given, BatchFormat) else _named(given)
    if isinstance(chosen, KerasFormat) and chosen.inner is not None:
        # Looked up now, since a worker that unpickles the format has read no gin.
        inner = chosen.inner if isinstance(chosen.inner, BatchFormat) else _named(chosen.inner)
        return chosen if inner is chosen.inner else replace(chosen, inner=inner)
    return chosen


def _named(given: Any) -> BatchFormat:
    known: dict[str, Any] = {cls.name: cls for cls in (BatchFormat, *_FORMATS)}
    if not isinstance(given, str):
        raise ConfigError(
            f"batch_format takes a name, or an object such as NemoFormat(), not {given!r}. "
            "In gin, write one with brackets: @NemoFormat()."
        )
    if given not in known:
        raise ConfigError(f"There is no batch format {given!r}. {suggestion(given, known)}")
    cls = known[given]
    made: BatchFormat = cls(**gin_names.bindings(cls)) if cls in _FORMATS else cls()
    return made


def bind(given: str | BatchFormat | None, facts: Facts) -> Formatter:
    return resolve(given)._bind(facts)


gin_names.expose(_default, "BatchFormat", by_mode=True)
for _format in _FORMATS:
    _options = [field.name for field in fields(_format)]
    gin_names.expose(_format, _format.__name__, _options or None, by_mode=True)
