"""A problem's settings, and their gin names.

A setting's value is the first of these that exists: one given to the object, in Python or by
gin; the one that its data was prepared with; the class's own. A subclass changes the last with a
plain attribute or a property, as it would in Tensor2Tensor. The arguments of a subclass's
`__init__` are settings too.
"""

import inspect
import logging
import numbers
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, TypeVar, cast

from utterset.errors import ConfigError, suggestion
from utterset.problems.setting_values import as_json, is_opaque, restored, tagged
from utterset.registry import gin_names

if TYPE_CHECKING:
    from utterset.problems.problem import Problem

_Value = TypeVar("_Value")
Check = Callable[[Any], str | None]
"""Says what a value must be, if it is not."""

_log = logging.getLogger(__name__)
_SUFFIX_ARGUMENTS = ("was_reversed", "was_copy")
_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
_gin_arguments: dict[str, set[str]] = {}
"""By class name. Classes of one name, from two plug-ins, share their gin name."""


def setting(default: _Value, check: Check | None = None, *, shapes_data: bool = True) -> _Value:
    """Declares a setting. One that `shapes_data` is kept in the manifest, and must not change."""
    return cast(_Value, _Setting(default, check, shapes_data))


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def one_of(*choices: Any) -> Check:
    return lambda value: None if value in choices else " or ".join(map(repr, choices))


def of_type(kind: Any, words: str) -> Check:
    return lambda value: None if isinstance(value, kind) else words


def count(*, or_none: bool = False) -> Check:
    def check(value: Any) -> str | None:
        fits = (or_none and value is None) or (type(value) is int and value > 0)
        return None if fits else "a whole number above 0"

    return check


class _Setting:
    def __init__(
        self, default: Any, check: Check | None, shapes_data: bool, name: str = ""
    ) -> None:
        self.default, self.check, self.shapes_data, self.name = default, check, shapes_data, name

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, problem: "Problem | None", owner: type | None = None) -> Any:
        if problem is None:
            return self
        for values in (problem._settings.given, problem._settings.stored):
            if self.name in values:
                return values[self.name]
        default = self.default
        if hasattr(default, "__get__"):
            default = default.__get__(problem, owner)
        return self._checked(problem, default)

    def __set__(self, problem: "Problem", value: Any) -> None:
        problem._settings.given[self.name] = self._checked(problem, value)
        problem._prepared.forget()

    def _checked(self, problem: "Problem", value: Any) -> Any:
        if self.check and (wanted := self.check(value)):
            raise ConfigError(
                f"{type(problem).__name__}.{self.name} must be {wanted}, not {value!r}."
            )
        return value


def declared(cls: type) -> dict[str, _Setting]:
    """The class's settings, each as its nearest declaration."""
    attributes = (item for base in reversed(cls.__mro__) for item in vars(base).items())
    return {name: value for name, value in attributes if isinstance(value, _Setting)}


def keep_overrides_settable(cls: type) -> None:
    """Makes what a subclass or a mixin puts in a setting's place that setting's default."""
    for name, inherited in declared(cls).items():
        found = inspect.getattr_static(cls, name)
        if not isinstance(found, _Setting):
            setattr(cls, name, _Setting(found, inherited.check, inherited.shapes_data, name))


def _arguments(cls: type) -> dict[str, inspect.Parameter]:
    """The parameters of the class's `__init__`, and the optional ones that `**kwargs` hands on."""
    found: dict[str, inspect.Parameter] = {}
    inits = [vars(base)["__init__"] for base in cls.__mro__[:-1] if "__init__" in vars(base)]
    for depth, init in enumerate(inits):
        parameters = list(inspect.signature(init).parameters.values())[1:]
        for p in parameters:
            if p.kind in _NAMED and (depth == 0 or p.default is not p.empty):
                found.setdefault(p.name, p)
        if not any(p.kind is p.VAR_KEYWORD for p in parameters):
            break
    return {name: p for name, p in found.items() if name not in _SUFFIX_ARGUMENTS}


def _problem_classes(cls: type) -> list[type]:
    """From `Problem` down to `cls`."""
    return [base for base in reversed(cls.__mro__) if hasattr(base, "_registry_kind")]


def expose_to_gin(cls: type) -> None:
    """Gives the class and its bases their names. A binding on a base reaches its subclasses."""
    for base in _problem_classes(cls):
        known = _gin_arguments.get(base.__name__, set())
        names = {*declared(base), *_arguments(base)}
        if not gin_names.is_exposed(base) and not names <= known:
            _gin_arguments[base.__name__] = known | names
            gin_names.expose(_holder(base.__name__), base.__name__, sorted(known | names))


def _holder(name: str) -> Callable[..., None]:
    def holder(**settings: Any) -> None:
        raise ConfigError(f"Name a problem with Run.problem and a string, not with @{name}.")

    return holder


def _gin_bindings(cls: type) -> dict[str, Any]:
    bindings = {}
    for base in _problem_classes(cls):
        if gin_names.is_exposed(base):
            bindings.update(gin_names.bindings(base))
        elif base.__name__ in _gin_arguments:
            bound = gin_names.bindings(f"{gin_names.MODULE}.{base.__name__}")
            bindings.update(bound)
            for name in bound.keys() & _arguments(base).keys() - {*_arguments(cls), *declared(cls)}:
                _log.warning(
                    "%s.%s has no effect on %s, whose __init__ does not take it.",
                    *(base.__name__, name, cls.__name__),
                )
    return bindings


class Settings:
    """The values of one problem object."""

    def __init__(self, problem: "Problem", args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._problem = problem
        self.given: dict[str, Any] = {}
        self.stored: dict[str, Any] = {}
        self._bound: dict[str, Any] = {}
        cls = type(problem)
        self._declared, self._parameters = set(declared(cls)), set(_arguments(cls))
        parameters = list(inspect.signature(cls.__init__).parameters.values())[1:]
        named = [parameter.name for parameter in parameters if parameter.kind in _NAMED]
        self._call = {**dict(zip(named, args, strict=False)), **kwargs}
        self._given_arguments = {n: v for n, v in self._call.items() if n in self._parameters}

    def take_gin(self) -> None:
        bindings = _gin_bindings(type(self._problem))
        self._bound = {n: v for n, v in bindings.items() if n in self._declared | self._parameters}
        self.update({name: bindings[name] for name in bindings if name in self._declared})
        if gin_names.is_exposed(type(self._problem)):
            # A user's `@gin.configurable` passes these to `__init__`, however that is called.
            bound = {name: bindings[name] for name in bindings if name in self._parameters}
            self._given_arguments = bound | self._given_arguments

    def update(self, values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            if name not in self._declared:
                offer = suggestion(name, [*self._declared, *self._parameters])
                raise ConfigError(
                    f"{type(self._problem).__name__} has no setting {name!r}. {offer}"
                )
            setattr(self._problem, name, value)

    def initialise(self, values: Mapping[str, Any], was_reversed: bool, was_copy: bool) -> None:
        """Runs `__init__` with its arguments from gin and `values`, then sets the others."""
        problem, values = self._problem, {**self._bound, **values}
        self._given_arguments |= {n: v for n, v in values.items() if n in self._parameters}
        accepted = inspect.signature(type(problem).__init__).parameters
        suffixes = dict(zip(_SUFFIX_ARGUMENTS, (was_reversed, was_copy), strict=True))
        takes_any = any(p.kind is p.VAR_KEYWORD for p in accepted.values())
        self._call = {name: v for name, v in suffixes.items() if takes_any or name in accepted}
        required = [n for n, p in _arguments(type(problem)).items() if p.default is p.empty]
        if missing := [name for name in required if name not in self._given_arguments]:
            raise ConfigError(
                f"{type(problem).__name__} needs {missing[0]}. Bind "
                f"{type(problem).__name__}.{missing[0]} in gin, or give the argument a default."
            )
        self._run_init({})
        problem._was_reversed, problem._was_copy = was_reversed, was_copy
        self.update({name: v for name, v in values.items() if name not in self._parameters})

    def _run_init(self, stored: Mapping[str, Any]) -> None:
        type(self._problem).__init__(
            self._problem, **{**stored, **self._call, **self._given_arguments}
        )

    def adopt(self, values: Mapping[str, Any], given: Collection[str]) -> None:
        """Takes over the settings that data was prepared with, in place of any taken before."""
        names = self._shaping_names() & set(given)
        stored = {name: restored(values[name]) for name in names if not is_opaque(values[name])}
        before, self.stored = self.stored, stored
        old, new = (
            {n: v[n] for n in v if n in self._parameters and n not in self._given_arguments}
            for v in (before, stored)
        )
        if old != new:
            problem = self._problem
            kept = dict(self.given), problem._was_reversed, problem._was_copy
            self._run_init(new)
            self.given |= kept[0]
            problem._was_reversed, problem._was_copy = kept[1:]

    def _shaping_names(self) -> set[str]:
        settings = declared(type(self._problem))
        return {name for name in settings if settings[name].shapes_data} | self._parameters

    def shaping(self) -> dict[str, Any]:
        """The value, as JSON holds it, of each setting that shapes the data."""
        values = {}
        for name in sorted(self._shaping_names()):
            if name in self._parameters:
                default = self.stored.get(name, _arguments(type(self._problem))[name].default)
                values[name] = tagged(self._given_arguments.get(name, default))
            else:
                values[name] = getattr(self._problem, name)
        return {name: as_json(value) for name, value in values.items()}

    def shaping_given(self) -> list[str]:
        return sorted(self._shaping_names() & {*self.given, *self.stored, *self._given_arguments})
