"""A table of classes by name."""

import importlib
import logging
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

from utterset.errors import ConfigError, UnknownNameError, suggestion
from utterset.registry import built_ins

_log = logging.getLogger(__name__)
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=.)(?=[A-Z][a-z0-9])")


def default_name(cls: type | str) -> str:
    """Tensor2Tensor's snake case: `Text2TextProblem` is `text2_text_problem`."""
    return _WORD_START.sub("_", cls if isinstance(cls, str) else cls.__name__).lower()


@dataclass(frozen=True)
class _Entry:
    cls: type[Any]
    origin: str
    """Where the class is written. Running that code again gives a new class of the same origin."""
    gives_way: bool
    """Whether it is a built-in that is newer than release 1.0.0."""


def _origin(cls: type) -> str:
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    return f"{cls.__qualname__} in {file or cls.__module__}"


class Table:
    """The registered classes of one kind.

    `modules` gives, by name, the module of each built-in that is imported only on demand.
    """

    _deferring: ClassVar[bool] = False

    def __init__(self, kind: str, modules: Callable[[], Mapping[str, str]] = dict) -> None:
        self.kind, self._modules = kind, modules
        self.conflicts: dict[str, str] = {}
        self._entries: dict[str, _Entry] = {}

    @staticmethod
    @contextmanager
    def deferring_conflicts() -> Iterator[None]:
        """Makes a name's conflict an error on lookup, so that a plug-in can finish loading."""
        before, Table._deferring = Table._deferring, True
        try:
            yield
        finally:
            Table._deferring = before

    def add(self, name: str, cls: type) -> None:
        if not built_ins.is_registering():
            self._load(name)
        entry = _Entry(cls, _origin(cls), built_ins.gives_way(self.kind, name))
        earlier = self._entries.get(name)
        if earlier is None or earlier.origin == entry.origin:
            self._entries[name] = entry
            return
        if earlier.gives_way != entry.gives_way:
            self._entries[name] = entry if earlier.gives_way else earlier
            _log.warning(
                "The %s name %r means your %s, and not the newer one that utterset has.",
                self.kind,
                name,
                self._entries[name].origin,
            )
            return
        message = (
            f"Two classes claim the {self.kind} name {name!r}: {earlier.origin} and "
            f"{entry.origin}. Rename one, or pass another name to register_{self.kind}."
        )
        if not Table._deferring:
            raise ConfigError(message)
        self.conflicts[name] = message

    def get(self, name: str, hint: str = "") -> type[Any]:
        self._load(name)
        if name in self.conflicts:
            raise ConfigError(self.conflicts[name])
        if name not in self._entries:
            offer = suggestion(name, self.names())
            raise UnknownNameError(f"There is no {self.kind} named {name!r}. {offer}{hint}")
        return self._entries[name].cls

    def holds(self, name: str, cls: type) -> bool:
        return name in self._entries and self._entries[name].cls is cls

    def names(self) -> list[str]:
        return sorted({*self._entries, *self._modules()})

    def _load(self, name: str) -> None:
        if name not in self._entries and name in self._modules():
            importlib.import_module(self._modules()[name])
