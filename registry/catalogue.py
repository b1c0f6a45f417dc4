"""Finds the problems of `problems/corpora/` without importing them, and imports one on demand.

The index is read from the files' text, so a new corpus is a new file and nothing more.
"""

import functools
import importlib
import re
from pathlib import Path

from utterset.registry.table import default_name

PACKAGE = "utterset.problems.corpora"

_FOLDER = Path(__file__).parents[1] / "problems" / "corpora"
_REGISTERED = re.compile(r'^@registry\.register_problem(?:\("(\w+)"\))?\nclass (\w+)', re.MULTILINE)
_CLASS = re.compile(r"^class (\w+)", re.MULTILINE)


@functools.cache
def _texts() -> dict[str, str]:
    files = sorted(_FOLDER.glob("[a-z]*.py"))
    return {f"{PACKAGE}.{file.stem}": file.read_text(encoding="utf-8") for file in files}


@functools.cache
def problems() -> dict[str, str]:
    """The module of each problem, by its name."""
    found = ((module, _REGISTERED.findall(text)) for module, text in _texts().items())
    return {name or default_name(cls): module for module, pairs in found for name, cls in pairs}


@functools.cache
def classes() -> dict[str, str]:
    """The module of each class, by the name that gin may know it by."""
    return {name: module for module, text in _texts().items() for name in _CLASS.findall(text)}


def load_class(name: str) -> None:
    if name in classes():
        importlib.import_module(classes()[name])


def load_all() -> None:
    for module in problems().values():
        importlib.import_module(module)


def holds(cls: type) -> bool:
    return cls.__module__.startswith(f"{PACKAGE}.")
