"""How examples are put into batches."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar

import gin

from utterset.errors import ConfigError
from utterset.registry import gin_names

BUDGETS = ("batch_size", "max_tokens", "max_seconds")
DEFAULT_MAX_TOKENS = 4096
DEFAULT_MAX_SECONDS = 200

_DEFAULT_SHAPES = 8
_FROM_ZERO = ("seed", "start_step", "rank")
_FROM_GIN: Any = object()


@dataclass(frozen=True, init=False)
class Batching:
    """One budget for a batch, padding included, and the order of batches.

    What is not passed is taken from gin's `Batching.*`, and from `train/Batching.*` and the like
    when it is used in that mode. A budget that is passed replaces gin's.
    With no budget, speech gets 200 seconds and text 4,096 tokens.

    Args:
        batch_size: A budget: the rows in a batch.
        max_tokens: A budget: rows times the padded length of the longest feature. Audio counts
            its frames.
        max_seconds: A budget: rows times the padded duration of the audio.
        seed: Fixes the order of training batches, and the random numbers of transforms.
        epochs: Passes over the split. If None, training repeats for ever, and other modes make one.
        start_step: The first batch to give. Earlier ones cost nothing.
        rank: Which share of each batch this process gets, from 0.
        world_size: The ranks that share each batch. The budget is for all of them together.
        fixed_shapes: Pads batches to at most this many shapes, for a compiler. True means 8.
    """

    batch_size: int | None = None
    max_tokens: int | None = None
    max_seconds: float | None = None
    seed: int = 0
    epochs: int | None = None
    start_step: int = 0
    rank: int = 0
    world_size: int = 1
    fixed_shapes: int | None = None

    _by_mode: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """The values of each mode that gin had bindings for when this was made."""

    def __init__(
        self,
        batch_size: int | None = _FROM_GIN,
        *,
        max_tokens: int | None = _FROM_GIN,
        max_seconds: float | None = _FROM_GIN,
        seed: int = _FROM_GIN,
        epochs: int | None = _FROM_GIN,
        start_step: int = _FROM_GIN,
        rank: int = _FROM_GIN,
        world_size: int = _FROM_GIN,
        fixed_shapes: int | None = _FROM_GIN,
    ) -> None:
        arguments = locals()
        names = [field.name for field in fields(self)]
        passed = {name: arguments[name] for name in names if arguments[name] is not _FROM_GIN}
        values, by_mode = _over_gin(passed), {}
        for name, value in values.items():
            object.__setattr__(self, name, _checked(name, value))
        for mode in gin_names.MODES:
            with gin_names.in_mode(mode):
                if (own := _over_gin(passed)) != values:
                    by_mode[mode] = own
        if by_mode:
            object.__setattr__(self, "_by_mode", by_mode)
        budgets = [f"{n}={getattr(self, n)}" for n in BUDGETS if getattr(self, n) is not None]
        if len(budgets) > 1:
            raise ConfigError(
                f"Batching takes one budget, but has {' and '.join(budgets)}. "
                "Set all but one to None."
            )
        if self.rank >= self.world_size:
            raise ConfigError(
                f"Batching.rank is {self.rank}, outside a world_size of {self.world_size}. "
                f"Ranks run from 0 to {self.world_size - 1}."
            )

    def _in_mode(self, mode: str) -> "Batching":
        """With the mode's own bindings. Nothing that is made from it asks gin again."""
        made = replace(self, **self._by_mode.get(mode, {}))
        with gin_names.in_mode(mode):
            used = [
                name
                for name, value in gin.get_bindings(Batching).items()
                if getattr(made, name) == (_DEFAULT_SHAPES if value is True else value)
            ]
            gin_names.record(Batching, used)
        return made


def _over_gin(passed: Mapping[str, Any]) -> dict[str, Any]:
    """Gin's values, from the outermost scope in, and then these. A budget replaces any before."""
    scope, layers = gin.current_scope(), []
    for depth in range(len(scope) + 1):
        with gin.config_scope(scope[:depth]):
            layers.append(gin.get_bindings(Batching, inherit_scopes=False))
    values: dict[str, Any] = {}
    for layer in (*layers, passed):
        if any(layer.get(name) is not None for name in BUDGETS):
            values |= dict.fromkeys(values.keys() & BUDGETS)
        values |= layer
    return values


def _checked(name: str, value: Any) -> Any:
    if name == "fixed_shapes" and isinstance(value, bool):
        return _DEFAULT_SHAPES if value else None
    if value is None and name not in (*_FROM_ZERO, "world_size"):
        return None
    if name == "max_seconds":
        if isinstance(value, numbers.Real) and value is not True and 0 < float(value) < math.inf:
            return int(value) if isinstance(value, numbers.Integral) else float(value)
        raise ConfigError(f"Batching.max_seconds must be a number above 0, not {value!r}.")
    least = 0 if name in _FROM_ZERO else 1
    whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not whole or not least <= int(value) < 2**63:
        raise ConfigError(
            f"Batching.{name} must be a whole number from {least} up to 2**63, not {value!r}."
        )
    return int(value)


gin_names.expose(Batching, "Batching", by_mode=True)
