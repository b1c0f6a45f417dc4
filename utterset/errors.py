"""The errors that a user can cause. Each also derives from the built-in that callers expect."""

import difflib
import importlib
import re
from collections.abc import Iterable
from typing import Any

_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f]")
_SHOWN: dict[str, str] = {}


def harmless(text: str) -> str:
    """With JSON's escapes for what a terminal would obey. Tabs and line feeds stay."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def show_as(folder: str, name: str) -> None:
    """From now on, messages have `name` where a path begins with `folder`."""
    _SHOWN[folder] = name


def shown(text: str) -> str:
    for folder, name in list(_SHOWN.items()):
        text = text.replace(folder, name)
    return text


class UttersetError(Exception):
    """Something that the user can put right. The message says where, and how."""

    def __str__(self) -> str:
        return harmless(shown(super().__str__()))


class UnknownNameError(UttersetError, KeyError):
    """A name or token that is not among the known ones."""

    def __str__(self) -> str:
        # KeyError would print the message in quotes, with its line breaks escaped.
        return harmless(str(self.args[0])) if self.args else ""


class ConfigError(UttersetError, ValueError):
    """An argument, setting or problem definition that cannot work."""


class NoLengthError(ConfigError, TypeError):
    """`list` and progress bars take a TypeError from `len` to mean that there is none."""


class DataError(UttersetError, ValueError):
    """A corpus, vocabulary, example or shard whose content is wrong."""


class MismatchError(UttersetError, ValueError):
    """A vocabulary, source or setting other than the one that the data was prepared with."""


class NotFoundError(UttersetError, FileNotFoundError):
    """A source, vocabulary or prepared split that is not there."""


class StorageError(UttersetError, OSError):
    """The file system refused: no space, no permission."""


class ClusterError(UttersetError, RuntimeError):
    """Workers, or their scheduler, that cannot be reached or have died."""


class MissingExtraError(UttersetError, ImportError):
    """An optional dependency that is not installed."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known names nearest to `name`, or else all of them."""
    names = sorted(known)
    near = difflib.get_close_matches(name, names, n=3) or [n for n in names if name and name in n]
    if near:
        return f"Did you mean {' or '.join(near)}?"
    return f"Known names: {', '.join(names) or 'none'}."


def need_extra(module: str, extra: str, job: str) -> Any:
    """Imports an optional dependency, or says how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{job} needs {error.name}. Run: pip install 'utterset[{extra}]'"
        ) from None
