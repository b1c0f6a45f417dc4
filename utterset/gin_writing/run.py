"""A run's settings as plain values, and the gin file that repeats them."""

import logging
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import gin

from utterset.formats import BatchFormat
from utterset.gin_writing.arguments import InexpressibleError
from utterset.gin_writing.values import Values, Verbatim, short_name
from utterset.pipeline.batching import Batching
from utterset.registry import gin_names, plugins
from utterset.registry.gin_names import Binding

_log = logging.getLogger(__name__)
_WRITTEN_IN_FULL = tuple(f"{gin_names.MODULE}.{n}" for n in ("Run", "Batching", "BatchFormat"))


@dataclass(frozen=True)
class ProblemSettings:
    """Those of one problem, as they are in the run's mode."""

    cls: type
    given: Mapping[str, Any]
    """In Python or by gin."""
    stored: Mapping[str, Any] = field(default_factory=dict)
    """Taken over from the prepared data."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    own_arguments: frozenset[str] = frozenset()
    """Those of a subclass's `__init__`, which can tell a path from a string."""
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class RunSettings:
    problem: str | None
    """The name that `registry.problem` takes. None if the class is not registered."""
    data_dir: str | None
    problems: Sequence[ProblemSettings]
    """The problem, and then a mixture's members."""
    batching: Batching
    batch_format: BatchFormat
    call: str
    """How the batches were asked for, with the arguments that have no gin name."""
    bindings: Sequence[Binding]
    """All of gin's at the time. An encoder or a source that is given by name reads its own."""


def gin_config(run: RunSettings) -> str:
    """A value that gin cannot express is named in a comment, and in a warning."""
    return _File(run).text()


class _File:
    def __init__(self, run: RunSettings) -> None:
        self._run, self._kept = run, _kept(run.bindings)
        self._values = Values(self._kept)
        self._faults: list[str] = []
        self._sections: list[tuple[list[str], list[tuple[str, Any]]]] = []
        """Comments, and then bindings. A reference is spelt only once all its uses are known."""

    def text(self) -> str:
        run = self._run
        if run.problem is None:
            self._faults.append(f"{run.problems[0].cls.__name__} is not a registered problem.")
        self._add([], [("Run.problem", run.problem), ("Run.data_dir", run.data_dir)])
        for problem in run.problems:
            self._add_problem(problem)
        self._add([], [(f"Batching.{name}", v) for name, v in asdict(run.batching).items()])
        chosen = "plain" if type(run.batch_format) is BatchFormat else run.batch_format
        self._add([], self._written("BatchFormat.default", chosen, "batch_format"))
        self._add_objects()
        if self._kept:
            kept = [(_key(binding), binding.value) for binding in self._kept]
            self._add(["As bound in gin, for what is chosen by its name."], kept)
        for fault in self._faults:
            _log.warning("The gin file lacks a setting: %s", fault)
        parts = [self._heading(), list(self._imports())]
        for comments, bindings in self._sections:
            parts.append([*_commented(comments), *(f"{k} = {value!r}" for k, value in bindings)])
        return "\n\n".join("\n".join(lines) for lines in parts if lines) + "\n"

    def _add(self, comments: Sequence[str], bindings: list[tuple[str, Any]]) -> None:
        self._sections.append((list(comments), bindings))

    def _written(self, key: str, value: Any, name: str, **options: bool) -> list[tuple[str, Any]]:
        try:
            return [(key, self._values.written(value, name, **options))]
        except InexpressibleError as error:
            self._faults.append(f"{key} holds {error}.")
            return []

    def _add_problem(self, problem: ProblemSettings) -> None:
        own = problem.cls.__name__
        for title, values in ("given", problem.given), ("as it was prepared", problem.stored):
            bindings = []
            for name, value in sorted(values.items()):
                if target := _holder(problem.cls, name):
                    key, is_own = f"{short_name(target)}.{name}", name in problem.own_arguments
                    bindings += self._written(key, value, name, keeps_paths=is_own)
                else:
                    self._faults.append(f"{own}.{name} is {value!r}, but has no gin name.")
            if bindings:
                self._add([f"{own}, {title}."], bindings)
        # Not bound, since a default may be a property that follows the other settings.
        defaults = [f"  {name} = {_shown(v)}" for name, v in sorted(problem.defaults.items())]
        self._add(
            [*problem.notes, f"The other settings of {own} have their defaults:", *defaults], []
        )

    def _add_objects(self) -> None:
        for made in self._values.made:
            owner = f"{made.scope}/{short_name(made.target)}"
            bindings = [(f"{owner}.{name}", value) for name, value in made.arguments.items()]
            if made.is_shared:
                bindings.append((f"{made.scope}/gin.singleton.constructor", Verbatim(f"@{owner}")))
            self._add([], bindings)

    def _heading(self) -> list[str]:
        lines = [
            "To get the same batches again:",
            "  run = utterset.read_gin(THIS_FILE)",
            f"  utterset.registry.problem(run.problem).{self._run.call}",
        ]
        lines += [f"NOT WRITTEN, so give it in Python: {fault}" for fault in self._faults]
        others = {b.target.name for b in self._run.bindings if not _is_about_data(b.target)}
        if others := others - {binding.target.name for binding in self._kept} - {"macro"}:
            lines.append(f"Your own bindings are in gin.config_str(): {', '.join(sorted(others))}.")
        return _commented(lines)

    def _imports(self) -> list[str]:
        """Gin knows a user's class only once its module has run."""
        targets = [*self._values.targets, *(binding.target for binding in self._kept)]
        targets += [r.configurable for binding in self._kept for r in binding.references]
        used = [*(t.wrapped for t in targets), *(problem.cls for problem in self._run.problems)]
        lines = set()
        for each in used:
            module = getattr(each, "__module__", None) or "__main__"
            package = module.partition(".")[0]
            if package in ("utterset", "gin"):
                continue
            if module == "__main__" or module not in sys.modules or plugins.is_usr_package(package):
                lines.add(f"# First define {each.__name__}, or give its folder as a usr_dir.")
            else:
                lines.add(f"import {module}")
        return sorted(lines)


def _holder(cls: type, setting: str) -> Any:
    """Gin's record of the nearest class on which the setting can be bound, if there is one."""
    for base in cls.__mro__:
        named = gin.config._REGISTRY.get(f"{gin_names.MODULE}.{base.__name__}")
        target = gin.config._inverse_lookup(base) or named
        is_problem = target and getattr(target.wrapped, "_registry_kind", None) == "problem"
        if is_problem and setting in gin_names.arguments(target.selector):
            return target
    return None


def _is_about_data(target: Any) -> bool:
    is_ours = target.module in (gin_names.MODULE, gin_names.ASIDE)
    return is_ours or hasattr(target.wrapped, "_registry_kind")


def _kept(bindings: Sequence[Binding]) -> list[Binding]:
    """The bindings that the file repeats as they are, with all that they refer to."""
    kept = [
        binding
        for binding in bindings
        if _is_about_data(binding.target) and binding.target.selector not in _WRITTEN_IN_FULL
        if getattr(binding.target.wrapped, "_registry_kind", None) != "problem"
    ]
    # The list grows while it is walked, until no reference leads anywhere new.
    for binding in kept:
        for reference in binding.references:
            kept += [
                other
                for other in bindings
                if other.target is reference.configurable and not any(other is k for k in kept)
                if other.target.module != "gin" or other.scope == reference.scopes
            ]
    return kept


def _key(binding: Binding) -> str:
    if binding.target.selector == "gin.macro":
        return binding.key
    return "/".join([*binding.scope, f"{short_name(binding.target)}.{binding.name}"])


def _shown(value: Any) -> str:
    text = repr(value)
    return f"a {type(value).__name__}" if " at 0x" in text else text


def _commented(lines: Sequence[str]) -> list[str]:
    return [f"# {part}" for line in lines for part in line.splitlines()]
