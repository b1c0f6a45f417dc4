"""Reads a corpus's text file a line at a time. A bad line spoils only its own example."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from utterset.errors import DataError
from utterset.text_decoding import NOT_TEXT, SURROGATE, Decoded, line_batches

MAX_LINE_CHARS = 1 << 24
"""Several times the longest book, which some corpora keep on one line."""
TOO_LONG = f"this line is longer than the limit of {MAX_LINE_CHARS:,} characters."

Line = tuple[int, str | DataError]
"""A number from 1, and the line without its end or else what is wrong with it."""


class TextFile:
    """What stops the whole file is a DataError that starts with `place`."""

    def __init__(self, path: Path, place: str, encoding: str | None = None) -> None:
        self.path, self.place, self._encoding = path, place, encoding
        with self._open() as text:
            self.start, self.is_binary, self.misfit = text.head, text.is_binary, text.misfit
            self.codec, self.returns_end_lines = text.codec, text.has_only_returns
            """Among line feeds, a lone carriage return is a part of its line's text."""

    def head(self, count: int) -> list[str]:
        """The first lines, to tell what the file is. The last may be cut short."""
        end = r"\r\n?|\n" if self.returns_end_lines else r"\r*\n"
        return re.split(end, self.start, maxsplit=count)[:count]

    def lines(self) -> Iterator[Line]:
        with self._open() as text:
            batches = line_batches(text.pieces(any_end=self.returns_end_lines), MAX_LINE_CHARS)
            for number, line in enumerate(chain.from_iterable(batches), 1):
                if len(line) > MAX_LINE_CHARS:
                    yield number, DataError(TOO_LONG)
                elif not line.isascii() and SURROGATE.search(line):
                    yield number, DataError(f"this line {self.misfit}")
                else:
                    # Files that were joined with `cat` keep a byte-order mark at each seam.
                    yield number, line.removeprefix("\ufeff").rstrip("\r")

    def whole(self) -> str:
        """With a line feed for any kind of end, and a `SURROGATE` for bytes that do not fit."""
        if self.is_binary:
            raise DataError(f"{self.place}: {NOT_TEXT}")
        with self._open() as text:
            return "".join(text.pieces(any_end=True)).replace("\n\ufeff", "\n")

    def text(self) -> str:
        """All of a file that is one example's text, without the end of its last line."""
        is_vast = self.path.stat().st_size > 4 * MAX_LINE_CHARS
        if is_vast or len(text := self.whole()) > MAX_LINE_CHARS:
            raise DataError(f"{self.place}: {TOO_LONG.replace('line', 'text')}")
        if bad := SURROGATE.search(text):
            line = text.count("\n", 0, bad.start()) + 1
            raise DataError(f"{self.place}: line {line} {self.misfit}")
        return text.removesuffix("\n")

    @contextmanager
    def _open(self) -> Iterator[Decoded]:
        try:
            with self.path.open("rb") as stream:
                yield Decoded(stream, self.place, self._encoding)
        except OSError as error:
            raise DataError(f"{self.place}: the file cannot be read ({error.strerror}).") from error
