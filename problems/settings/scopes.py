"""Which gin bindings under `train/`, `eval/` and `infer/` apply, and a warning of all others."""

import logging
from typing import Any

import gin

from utterset.registry import gin_names
from utterset.registry.gin_names import MODES, Binding

SOURCE_SETTINGS = ("source", "source_format")
"""Only a stream reads its source in a mode."""
unstored: set[str] = set()
"""The names of the problems' settings that do not shape their data."""

_log = logging.getLogger(__name__)
_ENCODERS = ("inputs_encoder", "targets_encoder", "shared_encoder", "other_encoders")
_FEWER_MODES: dict[str, tuple[str, ...]] = {
    "augmentor": ("train",),
    "spec_augment": ("train",),
    "packed_length": ("train", "eval"),
    "score_metrics": (),
    **dict.fromkeys(_ENCODERS, ()),
}
_warned: dict[str, object] = {}


def modes_of(setting: str) -> tuple[str, ...]:
    """The modes that can have a value of their own for a problem's setting."""
    return _FEWER_MODES.get(setting, MODES) if setting in unstored else ()


def warn_of_idle_bindings(reads_store: bool = False) -> None:
    """Once for each. It is no error, since a program may enter any scope by itself."""
    bindings = gin_names.all_bindings()
    for binding in bindings:
        reason = binding.scope and _why_idle(binding, bindings, reads_store)
        if reason and _warned.get(binding.key) is not binding.group:
            _warned[binding.key] = binding.group
            _log.warning("The gin binding %s has no effect: %s", binding.key, reason)


def _why_idle(binding: Binding, bindings: list[Binding], reads_store: bool) -> str | None:
    kind, own, (*outer, last) = _kind(binding), gin.current_scope(), binding.scope
    if kind == "macro":
        is_used = any(binding.scope == r.scopes for other in bindings for r in other.references)
        is_idle = outer and not is_used
        return f"a macro is the same in every scope. Use it as %{binding.key}." if is_idle else None
    if kind is None or _is_entered(binding.scope, kind, bindings) or _repeats(binding, bindings):
        return None
    if last not in MODES or (outer and not _is_entered(outer, kind, bindings)):
        return (
            f"nothing refers to the scope {'/'.join(binding.scope)}, and only train, eval and "
            "infer apply by themselves. It applies only if your code enters that scope with "
            "gin.config_scope."
        )
    if set(own) & set(MODES):
        return None
    if own and not outer:
        inside = "/".join(own)
        return f"this code runs in the scope {inside}. Bind {inside}/{binding.key}."
    return _why_not_in(last, binding, bindings, reads_store)


def _why_not_in(
    mode: str, binding: Binding, bindings: list[Binding], reads_store: bool
) -> str | None:
    kind, name = _kind(binding), binding.name
    if kind == "source" or (kind == "problem" and name in SOURCE_SETTINGS):
        if not reads_store:
            return None
        return f"prepared data has one source for all modes. Leave out {mode}/, or use a stream."
    if kind == "problem" and (modes := modes_of(name)):
        if mode in modes or binding.value is None:
            return None
        return f"{name} is read only in {' and '.join(modes)}. Remove the binding."
    if kind in ("problem", "encoder"):
        return f"all modes share that, as they share the prepared data. Leave out {mode}/."
    if gin_names.is_by_mode(binding.target) or any(
        binding.target is reference.configurable and not reference.scopes
        for other in bindings
        if _kind(other) == "problem" and mode in modes_of(other.name)
        for reference in other.references
    ):
        return None
    return f"no setting that {mode} reads holds @{binding.target.name}(). Leave out {mode}/."


def _kind(binding: Binding) -> str | None:
    """None for what is not ours to judge."""
    target: Any = binding.target
    if target.selector == "gin.macro":
        return "macro"
    usual = "other" if target.module == gin_names.MODULE else None
    return getattr(target.wrapped, "_registry_kind", usual)


def _is_entered(scope: list[str], kind: str, bindings: list[Binding]) -> bool:
    """By the running code, or by a reference. Only a user's function can make a problem."""
    entered = [gin.current_scope()]
    for reference in (reference for binding in bindings for reference in binding.references):
        module = reference.configurable.module
        if module == "gin":
            entered += [scope] * (reference.scopes == scope)
        elif kind != "problem" or module != gin_names.MODULE:
            entered.append(reference.scopes)
    return any(scopes[: len(scope)] == scope for scopes in entered)


def _repeats(binding: Binding, bindings: list[Binding]) -> bool:
    """Whether the same is bound with no scope, as it often is in an operative config."""
    return any(
        not other.scope
        and (other.target, other.name) == (binding.target, binding.name)
        and repr(other.value) == repr(binding.value)
        for other in bindings
    )
