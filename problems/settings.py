"""A problem's settings, and their gin names.

A setting's value is the first of these that exists: one given to the object, in Python or by
gin; the one that its data was prepared with; the class's own. A subclass changes the last with a
plain attribute or a property, as it would in Tensor2Tensor. The arguments of a subclass's
`__init__` are settings too. A binding under `train/`, `eval/` or `infer/` comes before gin's others
in that mode.
"""

import copy
import inspect
import logging
import numbers
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, TypeVar, cast

import gin

from utterset.errors import ConfigError, suggestion
from utterset.problems import scopes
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


def later_setting(check: Check, *, shapes_data: bool = True) -> Any:
    """A setting that is None unless it is given, and whose name release 1.0.0 left to users.

    A subclass's argument of that name stays its own, and so does an attribute that fails `check`.
    Read it with `Settings.later`.
    """
    return _LaterSetting(None, check, shapes_data)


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
        problem._settings.chosen.add(self.name)
        problem._prepared.forget()

    def _checked(self, problem: "Problem", value: Any) -> Any:
        if self.check and (wanted := self.check(value)):
            raise ConfigError(
                f"{type(problem).__name__}.{self.name} must be {wanted}, not {value!r}."
            )
        return value


class _LaterSetting(_Setting):
    def __get__(self, problem: "Problem | None", owner: type | None = None) -> Any:
        if problem is not None and self.name in vars(problem):
            return vars(problem)[self.name]
        return super().__get__(problem, owner)

    def __set__(self, problem: "Problem", value: Any) -> None:
        if self.takes(value) and self.name in declared(type(problem)):
            vars(problem).pop(self.name, None)
            super().__set__(problem, value)
        else:
            vars(problem)[self.name] = value

    def takes(self, value: Any) -> bool:
        return not (self.check and self.check(value))


def declared(cls: type) -> dict[str, _Setting]:
    """The class's settings, each as its nearest declaration."""
    found: dict[str, _Setting] = {}
    for name, value in (item for base in reversed(cls.__mro__) for item in vars(base).items()):
        if isinstance(value, _Setting):
            found[name] = value
        elif isinstance(later := found.get(name), _LaterSetting) and not later.takes(value):
            del found[name]
    taken = [name for name in _arguments(cls) if isinstance(found.get(name), _LaterSetting)]
    return {name: value for name, value in found.items() if name not in taken}


def keep_overrides_settable(cls: type) -> None:
    """Makes what a subclass or a mixin puts in a setting's place that setting's default."""
    for name, inherited in declared(cls).items():
        found = inspect.getattr_static(cls, name)
        if not isinstance(found, _Setting):
            kind = type(inherited)
            setattr(cls, name, kind(found, inherited.check, inherited.shapes_data, name))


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
    scopes.unstored.update(name for name, s in declared(cls).items() if not s.shapes_data)
    for base in _problem_classes(cls):
        known = _gin_arguments.get(base.__name__, set())
        names = {*declared(base), *_arguments(base)}
        if not gin_names.is_exposed(base) and not names <= known:
            _gin_arguments[base.__name__] = known | names
            gin_names.expose(_holder(base.__name__), base.__name__, sorted(known | names))


def _holder(name: str) -> Callable[..., dict[str, Any]]:
    def holder(*asked: bool, **settings: Any) -> dict[str, Any]:
        if not asked:
            raise ConfigError(f"Name a problem with Run.problem and a string, not with @{name}.")
        return settings

    holder._registry_kind = "problem"  # type: ignore[attr-defined]
    return holder


def _gin_targets(cls: type) -> dict[type, type | str]:
    """What holds the bindings of the class and of its bases, from `Problem` down."""
    return {
        base: base if gin_names.is_exposed(base) else f"{gin_names.MODULE}.{base.__name__}"
        for base in _problem_classes(cls)
        if gin_names.is_exposed(base) or base.__name__ in _gin_arguments
    }


def _bound(target: type | str, unwanted: Collection[str] = ()) -> dict[str, Any]:
    """Calling a holder puts its bindings into gin's operative config, as a user's class's are."""
    if isinstance(target, str):
        bound = gin_names.make(target, True, **dict.fromkeys(unwanted))
    else:
        with gin_names.naming_what_is_unbound():
            bound = gin.get_bindings(target)
    return {name: value for name, value in bound.items() if name not in unwanted}


def _gin_bindings(cls: type) -> dict[str, Any]:
    bindings = {}
    for base, target in _gin_targets(cls).items():
        bindings.update(bound := _bound(target))
        if target is not base:
            for name in bound.keys() & _arguments(base).keys() - {*_arguments(cls), *declared(cls)}:
                _log.warning(
                    "%s.%s has no effect on %s, whose __init__ does not take it.",
                    *(base.__name__, name, cls.__name__),
                )
    return bindings


def _mode_bindings(cls: type, mode: str) -> dict[str, Any]:
    """Within the mode's scope: the settings bound there, and those whose `@Name()` is."""
    in_scope = [b.target for b in gin_names.all_bindings() if b.scope == gin.current_scope()]
    inherited: dict[str, Any] = {}
    own: dict[str, Any] = {}
    for target in _gin_targets(cls).values():
        written = gin.get_bindings(target, resolve_references=False)
        scoped = gin.get_bindings(target, resolve_references=False, inherit_scopes=False)
        wanted = {
            name
            for name, value in written.items()
            if name in declared(cls) and mode in scopes.modes_of(name)
            if name in scoped
            or any(r.configurable in in_scope for r in gin_names.references(value))
        }
        bound = _bound(target, written.keys() - wanted) if wanted else {}
        inherited = {name: value for name, value in inherited.items() if name not in written}
        for name, value in bound.items():
            (own if name in scoped else inherited)[name] = value
    return inherited | own


class Settings:
    """The values of one problem object."""

    def __init__(self, problem: "Problem", args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._problem = problem
        self.given: dict[str, Any] = {}
        self.stored: dict[str, Any] = {}
        self.chosen: set[str] = set()
        """The settings that were given in Python, which no binding for a mode replaces."""
        self._bound: dict[str, Any] = {}
        self._by_mode: dict[str, dict[str, Any]] = {}
        self._copies: dict[str, Problem] = {}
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
        self.chosen.clear()
        problem, settings = self._problem, declared(type(self._problem))
        scopes.warn_of_idle_bindings()
        for mode in gin_names.MODES:
            with gin_names.in_mode(mode) as has_bindings:
                own = _mode_bindings(type(problem), mode) if has_bindings else {}
            self._by_mode[mode] = {n: settings[n]._checked(problem, v) for n, v in own.items()}

    def in_mode(self, mode: str, *, with_source: bool = False) -> "Problem":
        """The problem, or else a copy that has the mode's own bindings and shares its data."""
        problem, unread = self._problem, () if with_source else scopes.SOURCE_SETTINGS
        bound = self._by_mode.get(mode, {})
        own = {name: v for name, v in bound.items() if name not in (*self.chosen, *unread)}
        if not own:
            return problem
        made = object.__new__(type(problem))
        # What the last copy worked out, such as the statistics of its features, is kept.
        vars(made).update(vars(self._copies.get(mode, problem)) | vars(problem))
        made._settings = values = copy.copy(self)
        values._problem, values.given, values.chosen = made, self.given | own, set(self.chosen)
        values._by_mode, values._copies, self._copies[mode] = {}, {}, made
        return made

    def update(self, values: Mapping[str, Any]) -> None:
        settings = declared(type(self._problem))
        for name, value in values.items():
            if name not in self._declared:
                offer = suggestion(name, [*self._declared, *self._parameters])
                raise ConfigError(
                    f"{type(self._problem).__name__} has no setting {name!r}. {offer}"
                )
            settings[name]._checked(self._problem, value)
            setattr(self._problem, name, value)

    def holds(self, name: str) -> bool:
        """False for a `later_setting` whose name a subclass has taken."""
        return name in self._declared and name not in vars(self._problem)

    def later(self, name: str) -> Any:
        """The value of a `later_setting`, which is None where a subclass has taken its name."""
        return getattr(self._problem, name) if self.holds(name) else None

    def initialise(self, values: Mapping[str, Any], was_reversed: bool, was_copy: bool) -> None:
        """Runs `__init__` with its arguments from gin and `values`, then sets the others."""
        problem, chosen, values = self._problem, set(values), {**self._bound, **values}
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
        self.chosen = chosen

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
            chosen = set(self.chosen)
            self._run_init(new)
            self.given, self.chosen = self.given | kept[0], chosen
            problem._was_reversed, problem._was_copy = kept[1:]

    def _shaping_names(self) -> set[str]:
        settings = declared(type(self._problem))
        return {name for name in settings if settings[name].shapes_data} | self._parameters

    def shaping(self) -> dict[str, Any]:
        """The value, as JSON holds it, of each setting that shapes the data."""
        values, settings = {}, declared(type(self._problem))
        for name in sorted(self._shaping_names()):
            if name in self._parameters:
                default = self.stored.get(name, _arguments(type(self._problem))[name].default)
                values[name] = tagged(self._given_arguments.get(name, default))
            elif not isinstance(settings[name], _LaterSetting):
                values[name] = getattr(self._problem, name)
            elif (value := self.later(name)) is not None:  # Earlier data and states lack it.
                values[name] = value
        return {name: as_json(value) for name, value in values.items()}

    def shaping_given(self) -> list[str]:
        return sorted(self.shaping().keys() & {*self.given, *self.stored, *self._given_arguments})
