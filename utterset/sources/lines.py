"""Reads a text file a line at a time, however it was saved."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

from utterset.errors import ConfigError, DataError
from utterset.sources.corpus import NOT_UTF8

MAX_LINE_CHARS = 1 << 24
"""Several times the longest book, which some corpora keep on one line."""
TOO_LONG = f"this line is longer than the limit of {MAX_LINE_CHARS:,} characters."
GUESSED = "is not UTF-8, and was read as Windows-1252: if that is wrong, set encoding"

Line = tuple[int, str | DataError]
"""A number from 1, and the line without its end or else what is wrong with it."""

_HEAD_BYTES = 1 << 16
_CHUNK_BYTES = 1 << 20
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# Windows-1252 text never has the first two, and hardly ever the third.
_UTF8 = re.compile(
    rb"[\xc2\xc3][\x80-\xbf]|\xe2[\x80-\x82][\x80-\xbf]"
    rb"|(?:[\xc4-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}){3}"
)
_UNDEFINED = re.compile(rb"[\x81\x8d\x8f\x90\x9d]")
_HIGH_RUN = re.compile(rb"[\x80-\xff]+")
_BINARY = re.compile("[\0-\x08\x0e-\x19]")
_ESCAPE = "utterset-escape"

# Unlike surrogateescape, this also takes the ASCII bytes of a broken UTF-16 unit.
codecs.register_error(_ESCAPE, lambda error: ("\udcff", error.end))


class TextFile:
    """UTF-8, UTF-16 or UTF-32; with `windows`, also Windows-1252 where it can be nothing else.

    What stops the whole file is a DataError that starts with `place`.
    """

    def __init__(
        self, path: Path, place: str, encoding: str | None = None, *, windows: bool = True
    ) -> None:
        self.path, self.place = path, place
        with self._open("rb") as file:
            start = file.read(_HEAD_BYTES)
        marked = next((name for mark, name in _MARKS.items() if start.startswith(mark)), None)
        stated = marked or checked_encoding(encoding) or _unmarked_utf16(start)
        self.encoding = stated or "utf-8"
        self._may_be_windows = windows and not stated
        self.is_guessed = False
        """Whether `lines` took it for Windows-1252."""
        seems_windows = self._may_be_windows and not _is_utf8(start)
        head = start.decode("cp1252" if seems_windows else self.encoding, "replace")
        self._head = head.removeprefix("\ufeff")

    @property
    def is_binary(self) -> bool:
        return len(_BINARY.findall(self._head)) > max(2, len(self._head) // 50)

    def head(self, count: int) -> list[str]:
        """The first lines, to tell what the file is. The last may be cut short."""
        return re.split(r"\r\n?|\n", self._head, maxsplit=count)[:count]

    def lines(self, *, keep_ends: bool = False, lone_returns: bool = True) -> Iterator[Line]:
        """Without `lone_returns`, a carriage return ends a line only if line feeds do not."""
        if self._may_be_windows:
            self._may_be_windows = False
            if self._is_windows():
                self.encoding, self.is_guessed = "cp1252", True
        has_only_returns = "\r" in self._head and "\n" not in self._head
        newline = None if lone_returns or has_only_returns else "\n"
        name = self.encoding.upper()
        with self._open("r", encoding=self.encoding, errors=_ESCAPE, newline=newline) as file:
            pieces = iter(lambda: file.readline(MAX_LINE_CHARS + 2), "")
            for number, line in enumerate(pieces, 1):
                if len(line) > MAX_LINE_CHARS and len(line.rstrip("\r\n")) > MAX_LINE_CHARS:
                    yield number, DataError(TOO_LONG)
                    while line and not line.endswith("\n"):
                        line = file.readline(_CHUNK_BYTES)
                elif not line.isascii() and NOT_UTF8.search(line):
                    reason = f"this line has bytes that are not {name}: save the file as UTF-8."
                    yield number, DataError(reason)
                # Files that were joined with `cat` keep a byte-order mark at each seam.
                elif line := line.removeprefix("\ufeff"):
                    yield number, line if keep_ends else line.rstrip("\r\n")

    def first_lines(self, count: int) -> list[str]:
        """Those of the first lines that can be read, whole."""
        return [line for _, line in islice(self.lines(), count) if isinstance(line, str)]

    def text(self) -> str:
        """All of a short file. Here, an error is worded as a Fault's reason."""
        parts, size = [], 0
        for _, line in self.lines():
            if isinstance(line, DataError):
                raise DataError(str(line).replace("this line", "a line"))
            if (size := size + len(line) + 1) > MAX_LINE_CHARS:
                raise DataError(TOO_LONG.replace("line", "text"))
            parts.append(line)
        return "\n".join(parts)

    def _is_windows(self) -> bool:
        high = in_words = 0
        undefined = False
        with self._open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES) + file.readline(_CHUNK_BYTES):
                if chunk.isascii():
                    continue
                if _is_utf8(chunk):
                    return False
                runs = [len(run) for run in _HIGH_RUN.findall(chunk)]
                high, in_words = high + sum(runs), in_words + sum(n for n in runs if n > 2)
                undefined |= bool(_UNDEFINED.search(chunk))
        # Western text has an accent here and there. Other scripts have whole words of them.
        if undefined or 2 * in_words > high:
            raise DataError(
                f"{self.place}: this file is neither UTF-8, UTF-16 nor Windows-1252. Save it as "
                "UTF-8, or set the source's encoding, such as 'cp1251' or 'shift_jis'."
            )
        return high > 0

    @contextmanager
    def _open(self, mode: str, **options: Any) -> Iterator[IO[Any]]:
        try:
            with self.path.open(mode, **options) as file:
                yield file
        except OSError as error:
            raise DataError(f"{self.place}: the file cannot be read ({error.strerror}).") from error


def checked_encoding(encoding: str | None) -> str | None:
    if encoding is None:
        return None
    try:
        "".encode(encoding)
        return codecs.lookup(encoding).name
    except (LookupError, TypeError):
        raise ConfigError(
            f"encoding is a name such as 'utf-8', 'cp1251' or 'shift_jis', not {encoding!r}."
        ) from None


def _is_utf8(chunk: bytes) -> bool:
    """Though perhaps with some bad bytes."""
    if _UTF8.search(chunk):
        return True
    text = chunk.decode(errors="replace")
    bad = text.count("\ufffd") - chunk.count("\ufffd".encode())
    return len(text) - len(text.encode("ascii", "ignore")) - bad >= bad


def _unmarked_utf16(start: bytes) -> str | None:
    """Each ASCII character has a zero byte, on the same side."""
    even, odd = start[0:512:2].count(0), start[1:512:2].count(0)
    if max(even, odd) > max(1, len(start[:512]) // 8, 20 * min(even, odd)):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None
