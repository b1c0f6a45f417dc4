"""Follows the lines that a problem's `read` is at, so that examples and errors get a place."""

import inspect
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType

from utterset.errors import DataError
from utterset.sources.lines import TextFile
from utterset.sources.sample import Fault


class Line(str):
    """A line of a corpus's file, which knows where it is from."""

    number: int
    """From 1."""
    place: str
    """`file:line`, for messages."""
    fault: Fault | None = None
    """What is wrong with a line that cannot be read. Such a line is empty."""


@dataclass(eq=False, slots=True)
class _Cursor:
    """One call of `follow`."""

    place: str = ""
    number: int = 0
    given: int = 0
    loops: int = 0
    """How many loops are going over it."""
    is_lent: bool = False
    """Whether an example has had this line's place."""


class OpenLines:
    """The files that one pass over a corpus is in the middle of."""

    def __init__(self) -> None:
        self._open: list[_Cursor] = []
        """The one that moved last is last."""
        self._left: list[tuple[str, dict[CodeType, int]]] = []
        """Files left early since the last line or example, and where the program then stood."""
        self._latest: _Cursor | None = None

    def follow(self, file: TextFile, keep_blank: bool, strict: bool) -> Iterator[Line]:
        cursor = _Cursor()
        return _Lines(self._read(cursor, file, keep_blank, strict), cursor, self)

    def _read(
        self, cursor: _Cursor, file: TextFile, keep_blank: bool, strict: bool
    ) -> Iterator[Line]:
        try:
            for number, text in file.lines():
                place = f"{file.place}:{number}"
                if isinstance(text, DataError):
                    if strict:
                        raise DataError(f"{place}: {text}")
                    line = Line()
                    line.fault = Fault(place, str(text))
                elif keep_blank or text.strip():
                    line = Line(text)
                else:
                    continue
                line.number, line.place = cursor.number, cursor.place = number, place
                cursor.given += 1
                cursor.is_lent = False
                if self._latest is not cursor:
                    self._turn_to(cursor, keep_blank)
                self._left.clear()
                yield line
        except GeneratorExit:
            self.leave(cursor)
            raise
        finally:
            if cursor in self._open:
                self._open.remove(cursor)

    def leave(self, cursor: _Cursor) -> None:
        """For a file that is left before its end. It is open again once a line is taken."""
        if cursor in self._open:
            self._open.remove(cursor)
            stack = reversed(list(traceback.walk_stack(inspect.currentframe())))
            self._left.append((cursor.place, {frame.f_code: at or 0 for frame, at in stack}))
        if self._latest is cursor:
            self._latest = None

    def place_of_example(self) -> str | None:
        self._left.clear()
        for cursor in reversed(self._open):
            # With no loop, nothing says when a line is done with. So it places one example.
            if cursor.loops or not cursor.is_lent:
                cursor.is_lent = True
                return cursor.place
        return None

    def places_of(self, error: BaseException) -> list[str]:
        """The lines that were being read when `error` was raised, the innermost first."""
        # An error closes the files that its loops were reading, just as `break` does. Only after
        # a `break` has the program gone on from where it stood.
        raised = list(traceback.walk_tb(error.__traceback__))[::-1]
        left = [
            place
            for place, stood in self._left
            if next((at <= stood[f.f_code] for f, at in raised if f.f_code in stood), False)
        ]
        return left + [cursor.place for cursor in reversed(self._open)]

    def _turn_to(self, cursor: _Cursor, keep_blank: bool) -> None:
        other, self._latest = self._latest, cursor
        is_in_step = other is not None and other in self._open and other.given == cursor.given > 1
        if other and is_in_step and other.number != cursor.number and not keep_blank:
            raise DataError(
                f"{other.place} is read side by side with {cursor.place}, because blank lines were "
                "left out of one file. Give corpus.lines keep_blank=True for both."
            )
        self._open = [*(each for each in self._open if each is not cursor), cursor]


@dataclass(eq=False, slots=True)
class _Lines(Iterator[Line]):
    """Gives each loop an iterator of its own, which `break` ends even if this one is kept."""

    _lines: Iterator[Line]
    _cursor: _Cursor
    _owner: OpenLines

    def __next__(self) -> Line:
        return next(self._lines)

    def __iter__(self) -> Iterator[Line]:
        self._cursor.loops += 1
        try:
            for line in self._lines:  # noqa: UP028 (`yield from` would close the file)
                yield line
        finally:
            self._cursor.loops -= 1
            if not self._cursor.loops:
                self._owner.leave(self._cursor)
