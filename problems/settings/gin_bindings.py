"""Gives problems' settings their gin names, and reads what is bound to them."""

import logging
from collections.abc import Callable, Collection
from typing import Any

import gin

from utterset.errors import ConfigError
from utterset.problems.settings import scopes
from utterset.problems.settings.declaring import arguments, declared
from utterset.registry import gin_names

_log = logging.getLogger(__name__)
_gin_arguments: dict[str, set[str]] = {}
"""By class name. Classes of one name, from two plug-ins, share their gin name."""


def _problem_classes(cls: type) -> list[type]:
    """From `Problem` down to `cls`."""
    return [base for base in reversed(cls.__mro__) if hasattr(base, "_registry_kind")]


def expose_to_gin(cls: type) -> None:
    """Gives the class and its bases their names. A binding on a base reaches its subclasses."""
    scopes.unstored.update(name for name, s in declared(cls).items() if not s.shapes_data)
    for base in _problem_classes(cls):
        known = _gin_arguments.get(base.__name__, set())
        names = {*declared(base), *arguments(base)}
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


def gin_bindings(cls: type) -> dict[str, Any]:
    bindings = {}
    for base, target in _gin_targets(cls).items():
        bindings.update(bound := _bound(target))
        if target is not base:
            for name in bound.keys() & arguments(base).keys() - {*arguments(cls), *declared(cls)}:
                _log.warning(
                    "%s.%s has no effect on %s, whose __init__ does not take it.",
                    base.__name__,
                    name,
                    cls.__name__,
                )
    return bindings


def mode_bindings(cls: type, mode: str) -> dict[str, Any]:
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
