"""A text that is made of several columns."""

import string
from collections.abc import Callable
from typing import Any

from utterset.errors import ConfigError, DataError
from utterset.sources.columns import cells


class Template:
    """Text with the names of columns in braces. `{{` and `}}` are the braces themselves."""

    def __init__(self, text: Any, setting: str) -> None:
        try:
            parts = list(string.Formatter().parse(text))
        except (TypeError, ValueError):
            parts = []
        self.text, self.names = text, [name for _, name, _, _ in parts if name is not None]
        if not self.names or not all(self.names) or any(part[2] or part[3] for part in parts):
            raise ConfigError(
                f"{setting} is a text with the names of columns in braces, such as "
                f"'{{question}} {{context}}', not {text!r}. Write a brace of its own twice."
            )
        self._parts = [part[:2] for part in parts]

    def fill(self, value_of: Callable[[str], Any], keep_white_space: bool) -> str:
        """A column may be empty, as an instruction's input often is, but not all of them."""
        texts = {name: cells.part(value_of(name), name, keep_white_space) for name in self.names}
        if not any(map(str.strip, texts.values())):
            empty = " and ".join(f'"{name}"' for name in texts)
            raise DataError(f"the text or transcript is missing: nothing is in {empty}.")
        text = "".join(before + texts.get(name or "", "") for before, name in self._parts)
        return text if keep_white_space else text.strip()
