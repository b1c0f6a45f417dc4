"""Tells utterset's own registrations from users', by when they are made.

Importing any part of utterset first runs the package's `__init__`, so nothing of a user's can be
registered until that has called `end_import`.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from utterset.registry import first_release

_is_ours = True


def end_import() -> None:
    global _is_ours
    _is_ours = False


@contextmanager
def registering(*, ours: bool) -> Iterator[None]:
    """For a module of ours that is imported on demand, or a plug-in that is loaded early."""
    global _is_ours
    before, _is_ours = _is_ours, ours
    try:
        yield
    finally:
        _is_ours = before


def is_registering() -> bool:
    """Whether what is being registered now is a built-in."""
    return _is_ours


def gives_way(kind: str, name: str) -> bool:
    """Whether what is being registered now is a built-in that a user's of its name replaces."""
    return _is_ours and not first_release.had(kind, name)
