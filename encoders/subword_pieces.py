"""A subword vocabulary: its file, and the cutting of a word into its pieces."""

import os
import reprlib
from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

from utterset.encoders.text import EOS, NUM_RESERVED_TOKENS, PAD
from utterset.encoders.vocab_file import read_lines
from utterset.encoders.words import ESCAPE_CHARACTERS, Escaper
from utterset.errors import DataError

_CACHED_WORDS = 2**17
_CACHED_WORD_LENGTH = 48


class WordCutter(dict[str, tuple[int, ...]]):
    """Gives any word's ids, by longest match from the left, and remembers those of short words.

    It is a dictionary so that a word seen before costs no Python call.
    """

    def __init__(self, pieces: Sequence[str]) -> None:
        self.pieces = tuple(pieces)
        self.ids = {piece: i for i, piece in enumerate(pieces)}
        self._escape = Escaper(piece for piece in pieces if len(piece) == 1).escape
        self._plain = {piece for piece in pieces if len(piece) == 1} - set("\\_\n")
        self._longest = max(map(len, pieces))
        self._sorted = sorted(self.ids)
        self._shorter = _longest_prefixes(self._sorted)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.pieces,)

    def __missing__(self, word: str) -> tuple[int, ...]:
        # Most words need no escape, and checking that is faster than translating.
        escaped = f"{word}_" if self._plain.issuperset(word) else self._escape(word)
        whole = self.ids.get(escaped)
        ids = self._cut(escaped) if whole is None else (whole,)
        if len(word) <= _CACHED_WORD_LENGTH:
            if len(self) >= _CACHED_WORDS:
                # The common words are back within a few lines, so no order of use is kept.
                self.clear()
            self[word] = ids
        return ids

    def _cut(self, escaped: str) -> tuple[int, ...]:
        # Every piece that begins the rest also begins the last piece that sorts before the rest.
        # So one search and a few steps find the longest, however long the pieces are.
        ordered, shorter, longest, ids = self._sorted, self._shorter, self._longest, self.ids
        found = []
        start, end = 0, len(escaped)
        while start < end:
            rest = escaped[start : start + longest]
            piece = ordered[bisect_right(ordered, rest) - 1]
            while not rest.startswith(piece):
                piece = shorter[piece]
            found.append(ids[piece])
            start += len(piece)
        return tuple(found)


def _longest_prefixes(ordered: Sequence[str]) -> dict[str, str]:
    """For each of these sorted pieces, the longest other one that begins it."""
    prefixes = {}
    chain = [""]
    for piece in ordered:
        while not piece.startswith(chain[-1]):
            chain.pop()
        prefixes[piece] = chain[-1]
        chain.append(piece)
    return prefixes


def format_pieces(pieces: Sequence[str]) -> bytes:
    """Tensor2Tensor's file: a piece a line, in single quotes.

    The newline piece is written as `''`, so that it takes one line. No text is ever encoded with
    it, so Tensor2Tensor, which reads it as empty, gives the same ids.
    """
    return "".join("''\n" if piece == "\n" else f"'{piece}'\n" for piece in pieces).encode()


def read_pieces(path: str | os.PathLike[str]) -> list[str]:
    """The pieces of a file, which are enough to encode any text. An id is a line's number."""
    lines = [line.rstrip() for line in read_lines(path)]
    for number, name in enumerate((PAD, EOS), 1):
        line = lines[number - 1] if number <= len(lines) else ""
        if _unquoted(line) not in (name, f"{name}_"):
            raise DataError(
                f"{path}:{number}: a subword vocabulary has '{name}_' here, not "
                f"{reprlib.repr(line)}. Check that the file is whole, and of that kind."
            )
    is_quoted = _unquoted(lines[0]) != lines[0]
    pieces = []
    for place, line in enumerate(lines):
        piece = _unquoted(line)
        if is_quoted and line == "'" and "'" in (lines[place - 1], *lines[place + 1 : place + 2]):
            # Tensor2Tensor wrote the newline piece over two lines. Both had an id when it read
            # them, and so both have a row in its checkpoints.
            piece = ""
        elif not line or (is_quoted and piece == line and line[0] in "'\""):
            found = f"{reprlib.repr(line)} has no closing quote" if line else "this line is blank"
            raise DataError(f"{path}:{place + 1}: {found}. Put one quoted piece on each line.")
        pieces.append(piece or "\n")
    missing = ESCAPE_CHARACTERS.union(*pieces[NUM_RESERVED_TOKENS:]).difference(pieces)
    if missing:
        raise DataError(
            f"{path}:{len(lines)}: the file ends with no piece for the characters "
            f"{reprlib.repr(''.join(sorted(missing)))}, so some text could not be encoded. It may "
            "be cut off: copy or build it again."
        )
    return pieces


def _unquoted(line: str) -> str:
    return line[1:-1] if len(line) > 1 and line[0] == line[-1] and line[0] in "'\"" else line
