"""Names a user's own parser in a saved `LabelEncoder`, and finds it again.

Only a function that the user offered may answer to a name, since importing whatever a file names
would let the file run code.
"""

import re
from collections.abc import Callable

import gin

from utterset.errors import ConfigError

Parser = Callable[[str], str]

_offered: dict[str, dict[str, Parser]] = {}
"""By saved name, and then by the whole name of the module."""


class SavedParser:
    """Looked for only when it is called, since decoding does not need it."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, text: str) -> str:
        if self.name not in _offered:
            try:
                _offered[self.name] = {"": gin.get_configurable(self.name.lstrip("."))}
            except (ValueError, KeyError):
                raise ConfigError(
                    f"This LabelEncoder was saved with the parser {self.name}, which is not known "
                    "here. Decorate that function with @gin.configurable, and import its module."
                ) from None
        parser, *others = (modules := _offered[self.name]).values()
        if others:
            raise ConfigError(
                f"This LabelEncoder was saved with the parser {self.name}, which could be that of "
                f"{' or of '.join(modules)}. Rename one, and save or prepare again."
            )
        return parser(text)


def offer(parser: Parser) -> None:
    if not isinstance(parser, SavedParser) and (name := saved_name(parser)):
        modules = _offered.setdefault(name, {})
        modules.pop("", None)
        modules[_module(parser)] = parser


def saved_name(parser: Parser) -> str | None:
    """`file.function`. A package is left out, as a `usr_dir`'s name can follow from its path."""
    if isinstance(parser, SavedParser):
        return parser.name
    name = getattr(parser, "__qualname__", "<")
    # Lambdas, inner functions and bound methods can differ while their names are the same.
    if "<" in name or hasattr(parser, "__func__"):
        return None
    file = re.sub(r"^usr_dir_[0-9a-f]{8}$", "", _module(parser).rpartition(".")[2])
    return f"{file}.{name}"


def _module(parser: Parser) -> str:
    return getattr(parser, "__module__", None) or "builtins"
