"""Tensor2Tensor's reversible split of text into words, and the escapes that close each word."""

import re
from collections.abc import Iterable

ESCAPE_CHARACTERS = frozenset("\\_u;0123456789")

# [^\W_] is exactly the Unicode categories L and N. The last group swallows a lone space between
# two such words; it cannot match after any other run, which has taken all its spaces already.
# Its empty branch is a tenth faster than making the group optional.
_WORD = re.compile(r"([^\W_]+|[\W_]+)(?: (?=[^\W_])|)")
# The same for ASCII, where a table of characters is faster than asking for their categories.
_ASCII_WORD = re.compile(r"([0-9A-Za-z]+|[^0-9A-Za-z]+)(?: (?=[0-9A-Za-z])|)")
_ESCAPE = re.compile(r"\\(u|\\|[0-9]+;)")
_IMPOSSIBLE_CHARACTER = "\u3013"


def split_words(text: str) -> list[str]:
    """Runs of letters and digits, and runs of all else, less the lone spaces between words."""
    return (_ASCII_WORD if text.isascii() else _WORD).findall(text)


def join_words(words: Iterable[str]) -> str:
    """Undoes `split_words`. No word is empty."""
    parts = []
    follows_alphanumeric = False
    for word in words:
        is_alphanumeric = word[0].isalnum()
        if is_alphanumeric and follows_alphanumeric:
            parts.append(" ")
        parts.append(word)
        follows_alphanumeric = is_alphanumeric
    return "".join(parts)


class Escaper(dict[int, str]):
    """Spells any word in `alphabet`, with `_` at its end and nowhere else."""

    def __init__(self, alphabet: Iterable[str]) -> None:
        # A newline would break the vocabulary file's lines, so it is escaped even when known.
        super().__init__({ord(char): char for char in alphabet if char != "\n"})
        self.update({ord("\\"): "\\\\", ord("_"): "\\u"})

    def __missing__(self, code: int) -> str:
        return f"\\{code};"

    def escape(self, word: str) -> str:
        return word.translate(self) + "_"


def unescape_words(escaped: str) -> list[str]:
    """The words of escaped text. A malformed escape stays as it is."""
    words = filter(None, escaped.split("_"))
    return [_ESCAPE.sub(_unescaped, word) if "\\" in word else word for word in words]


def _unescaped(match: re.Match[str]) -> str:
    body = match[1]
    if body == "u":
        return "_"
    if body == "\\":
        return body
    try:
        return chr(int(body[:-1]))
    except (ValueError, OverflowError):
        return _IMPOSSIBLE_CHARACTER
