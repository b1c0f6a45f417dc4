"""Finds `features`, `read` and `transforms` in a class, where they are meant as such.

Release 1.0.0 left those names to its users, so a subclass may have them for something else.
"""

import inspect
import logging
import reprlib
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any

from utterset import registry
from utterset.errors import ConfigError, UttersetError
from utterset.features import Feature
from utterset.problems.settings.reading import transform_list
from utterset.registry import gin_names
from utterset.transforms import Transform

_log = logging.getLogger(__name__)
_running: ContextVar[tuple[Any, ...]] = ContextVar("running", default=())
_foreign: set[Any] = set()
"""Methods named `features` that have turned out to be a released subclass's own."""


def _methods(cls: type, name: str, arguments: int) -> Iterator[Callable[..., Any]]:
    """Those that can be called with so many arguments, from the class up."""
    for base in cls.__mro__:
        if inspect.isfunction(method := vars(base).get(name)):
            try:
                inspect.signature(method).bind(*range(1 + arguments))
            except TypeError:
                continue
            yield method


def read_method(cls: type, default: Any, has_other_data: bool) -> Callable[..., Any] | None:
    """Where it would replace another way to the data, its argument must be called `corpus`."""
    methods = [method for method in _methods(cls, "read", 1) if method is not default]
    named = (m for m in methods if "corpus" in inspect.signature(m).parameters)
    return next(named, None if has_other_data else next(iter(methods), None))


def features_of(problem: Any, is_strict: bool) -> dict[str, Feature]:
    """`is_strict` says that the class is known to be written on these hooks."""
    for method in _methods(type(problem), "features", 0):
        if method in _foreign or (problem, method) in _running.get():
            continue
        token = _running.set((*_running.get(), (problem, method)))
        try:
            found = method(problem)
        except Exception as error:
            if is_strict or isinstance(error, UttersetError):
                raise
            _log.warning("%s() failed, and is not used as the hook: %r", method.__qualname__, error)
            found = None
        finally:
            _running.reset(token)
        values = found.values() if isinstance(found, Mapping) else ()
        if is_strict or any(_is_kind(value, Feature) for value in values):
            return _checked_features(found, method.__qualname__)
        _foreign.add(method)
    raise ConfigError(f"{type(problem).__name__}.features must not ask for the problem's features.")


def _checked_features(found: Any, hook: str) -> dict[str, Feature]:
    if not isinstance(found, Mapping) or not found:
        raise ConfigError(
            f'{hook} must give a dict such as {{"inputs": features.Text()}}, '
            f"not {reprlib.repr(found)}."
        )
    for name, feature in found.items():
        if not isinstance(name, str) or not isinstance(feature, Feature):
            raise ConfigError(
                f"{hook} gives {feature!r} for {name!r}. Each feature has a name, and is an object "
                "such as features.Text(), with its brackets."
            )
        if name in ("id", "split"):
            raise ConfigError(f"{hook} names a feature {name!r}, which is each example's own key.")
    return dict(found)


def transforms_of(problem: Any, is_strict: bool) -> list[Transform]:
    """The setting `transforms`, with each name made into its transform."""
    value = getattr(problem, "transforms", None)
    if not (wanted := transform_list(value)):
        return [
            gin_names.make(registry.transform(t)) if isinstance(t, str) else t for t in value or ()
        ]
    items = value if isinstance(value, list | tuple) else [value]
    if is_strict or any(_is_kind(each, Transform) for each in items):
        raise ConfigError(f"{type(problem).__name__}.transforms must be {wanted}, not {value!r}.")
    return []


def _is_kind(value: Any, kind: type) -> bool:
    return isinstance(value, kind) or (isinstance(value, type) and issubclass(value, kind))
