"""Turns Python values into ones whose `repr` gin reads back."""

import inspect
import itertools
import math
import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, is_dataclass
from typing import Any

import gin
import numpy as np

from utterset.gin_writing.arguments import InexpressibleError, arguments_of, parameters
from utterset.registry import gin_names


@dataclass(frozen=True, repr=False)
class Verbatim:
    text: str

    def __repr__(self) -> str:
        return self.text


@dataclass(repr=False, eq=False)
class Made:
    """An object. Its arguments are bound in a scope of its own, apart from others of its class."""

    value: Any
    target: Any
    """Gin's record of the class."""
    scope: str
    arguments: dict[str, Any]
    is_shared: bool = False
    """Whether several settings hold this very object, as two sides that learn one vocabulary do."""

    def __repr__(self) -> str:
        return f"@{self.scope}/{'gin.singleton' if self.is_shared else short_name(self.target)}()"


def short_name(target: Any) -> str:
    return str(gin.config._REGISTRY.minimal_selector(target.selector))


class Values:
    """The values of one file. `inherited` are the file's other bindings, which reach any scope."""

    def __init__(self, inherited: Collection[gin_names.Binding]) -> None:
        self.made: list[Made] = []
        self.targets: list[Any] = []
        """Every class and function that the values refer to."""
        self._inherited = inherited
        self._scopes = {*gin_names.MODES, *(s for binding in inherited for s in binding.scope)}

    def written(self, value: Any, name: str, *, keeps_paths: bool = False) -> Any:
        """`name` is the setting's. A path becomes a string, unless `keeps_paths` forbids that."""
        counts = len(self.made), len(self.targets)
        try:
            return self._written(value, name, keeps_paths)
        except InexpressibleError:
            del self.made[counts[0] :], self.targets[counts[1] :]
            raise

    def _written(self, value: Any, name: str, keeps_paths: bool) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, os.PathLike) and not keeps_paths:
            return os.fspath(value)
        if type(value) is float and math.isinf(value):
            # Gin has no name for infinity, but reads a literal that overflows.
            return Verbatim("1e999" if value > 0 else "-1e999")
        if type(value) is float and math.isnan(value):
            raise InexpressibleError("nan, which gin cannot express")
        if value is None or type(value) in (bool, int, float, str, bytes):
            return value
        if type(value) in (list, tuple):
            return type(value)(self._written(item, name, keeps_paths) for item in value)
        if isinstance(value, Mapping):
            return {
                self._written(key, name, keeps_paths): self._written(item, name, keeps_paths)
                for key, item in value.items()
            }
        is_reference = inspect.isclass(value) or inspect.isroutine(value)
        target = gin.config._inverse_lookup(value if is_reference else type(value))
        if target is None:
            what = getattr(value, "__qualname__", None) or f"a {type(value).__name__}"
            raise InexpressibleError(f"{what}, for which gin has no name")
        self.targets.append(target)
        return (
            Verbatim(f"@{short_name(target)}") if is_reference else self._made(value, target, name)
        )

    def _made(self, value: Any, target: Any, name: str) -> Made:
        if earlier := next((made for made in self.made if made.value is value), None):
            earlier.is_shared = not is_dataclass(value)
            return earlier
        scope = next(scope for scope in _numbered(name) if scope not in self._scopes)
        self._scopes.add(scope)
        # An argument that was left out must not pick up a binding that is meant for others.
        bound = {binding.name for binding in self._inherited if binding.target is target}
        defaults = {n: p.default for n, p in parameters(type(value)).items() if n in bound}
        arguments = {
            argument: self._written(item, argument, keeps_paths=False)
            for argument, item in (defaults | arguments_of(value)).items()
        }
        self.made.append(Made(value, target, scope, arguments))
        return self.made[-1]


def _numbered(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}_{number}" for number in itertools.count(2))
