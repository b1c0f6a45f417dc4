"""Turns bytes into text. Every text file that a user gives is read through this module."""

import codecs
import io
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from utterset.errors import ConfigError, DataError, NotFoundError, StorageError

SURROGATE = re.compile("[\ud800-\udfff]")
"""No text holds one, so one stands for bytes that could not be decoded."""
NAME_THE_ENCODING = "If the file has another encoding, name it, as in --encoding=cp1252."
NOT_TEXT = f"this file is not text, or not UTF-8. {NAME_THE_ENCODING}"
SAVE_AS_UTF8 = "Save the file as UTF-8."

_CHUNK_BYTES = 1 << 16
_CONTROL = re.compile("[\0-\x08\x0e-\x19]")
_MARKED = ("utf-8-sig", "utf-16", "utf-32")
_AS_SURROGATE = "utterset-surrogate"

# Unlike surrogateescape, this also takes the ASCII bytes of a broken UTF-16 unit.
codecs.register_error(_AS_SURROGATE, lambda error: ("\udcff", error.end))


class Decoded:
    """A stream's text, which can be read once. A byte-order mark wins over `encoding`.

    `place` names the stream in errors, and `advice` says what to do about bytes that do not fit.
    """

    def __init__(
        self, stream: Any, place: str, encoding: str | None = None, advice: str = NAME_THE_ENCODING
    ) -> None:
        first = stream.read1(_CHUNK_BYTES)
        found = json.detect_encoding(first)
        if found not in _MARKED and max(first[:4].decode(found, "replace"), default="") > "\xff":
            found = "utf-8"  # JSON starts in ASCII. The zero byte of 一 or 가 is on the other side.
        codec = self.codec = found if found in _MARKED else encoding or found
        chunks = chain([first], iter(partial(stream.read1, _CHUNK_BYTES), b""))
        self._rest = codecs.iterdecode(chunks, codec, _AS_SURROGATE)
        self.place, name = place, codec.removesuffix("-sig").upper()
        self.misfit = f"has bytes that are not {name}. {advice}"
        """What to say of a line that holds a `SURROGATE`."""
        if found in _MARKED:
            self.misfit = f"has bytes that are not {name}, which the file's byte-order mark states."
        try:
            self.head = next(self._rest, "")
            """The start of the text, to tell what the file is."""
        except UnicodeError as error:
            raise DataError(f"{place}: this file is not {name} ({error}). {advice}") from None

    @property
    def is_binary(self) -> bool:
        return len(_CONTROL.findall(self.head)) > max(2, len(self.head) // 50)

    @property
    def has_only_returns(self) -> bool:
        """Whether carriage returns end its lines, as on the old Macintosh."""
        return "\r" in self.head and "\n" not in self.head

    def pieces(self, *, any_end: bool = False) -> Iterator[str]:
        """Yields the text as it arrives. With `any_end`, CR and CRLF become line feeds."""
        pieces = chain([self.head], self._rest)
        if not any_end:
            yield from pieces
            return
        ends = io.IncrementalNewlineDecoder(None, translate=True)
        yield from map(ends.decode, pieces)
        yield ends.decode("", final=True)

    def sound_pieces(self, *, any_end: bool = False) -> Iterator[str]:
        """As `pieces`, up to the first bytes that do not fit, which are an error."""
        line = 1
        for piece in self.pieces(any_end=any_end):
            if not piece.isascii() and (bad := SURROGATE.search(piece)):
                yield piece[: bad.start()]
                line += piece.count("\n", 0, bad.start())
                raise DataError(f"{self.place}:{line}: this line {self.misfit}")
            line += piece.count("\n")
            yield piece

    def lines(self, *, any_end: bool = False) -> Iterator[str]:
        """Yields the lines of `sound_pieces`."""
        return chain.from_iterable(line_batches(self.sound_pieces(any_end=any_end)))


def line_batches(pieces: Iterator[str], most_characters: int = sys.maxsize) -> Iterator[list[str]]:
    """Yields the lines that each piece completes, without their LF or CRLF.

    Of a line that is longer than `most_characters`, only enough is kept to show that it is.
    """
    start = ""
    for piece in pieces:
        *lines, rest = piece.split("\n")
        if lines:
            lines[0], start = start + lines[0], ""
            yield [line.removesuffix("\r") for line in lines]
        if len(start) <= most_characters + 1:
            start += rest
    if start:
        yield [start.removesuffix("\r")]


@contextmanager
def open_text(
    path: str | os.PathLike[str], encoding: str | None = None, advice: str = NAME_THE_ENCODING
) -> Iterator[Decoded]:
    """A file that a user named, or standard input for `-`."""
    is_pipe = path == "-"
    try:
        with nullcontext(sys.stdin.buffer) if is_pipe else Path(path).open("rb") as stream:
            place = "standard input" if is_pipe else os.fspath(path)
            yield Decoded(stream, place, checked_encoding(encoding), advice)
    except (FileNotFoundError, NotADirectoryError):
        raise NotFoundError(f"There is no text file at {path}.") from None
    except OSError as error:
        raise StorageError(f"{path} cannot be read: {error.strerror}.") from None


def is_encoding(name: Any) -> bool:
    try:
        "".encode(name)
    except (LookupError, TypeError, ValueError):
        return False
    return True


def checked_encoding(encoding: str | None) -> str | None:
    """The codec's own name for it."""
    if encoding is not None and not is_encoding(encoding):
        raise ConfigError(
            f"encoding is a name such as 'utf-8', 'cp1251' or 'shift_jis', not {encoding!r}."
        )
    return encoding and codecs.lookup(encoding).name
