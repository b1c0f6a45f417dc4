"""JSON Lines: an object a line."""

import json
import reprlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any

from utterset import registry
from utterset.errors import DataError
from utterset.sources.columns.names import MissingColumnError, Row, plain_name
from utterset.sources.corpus import Corpus, text_file
from utterset.sources.layouts.tables.base import DELIMITED_OPTIONS, JSON_ENDINGS, Find, TableSource
from utterset.sources.layouts.tables.rows import Table
from utterset.sources.lines import TextFile
from utterset.text_decoding import NOT_TEXT

_LINES_LOOKED_AT = 20
_MOST_LINES_AWAITED = 100_000
"""A key that is misspelt must not cost a pass over a vast file."""
_MOST_KEYS = 1000


class JsonLines:
    """One file. Its columns are the keys of its first lines, and optional ones that come later."""

    def __init__(self, file: TextFile, find: Find, awaited: Iterable[str] = ()) -> None:
        """`awaited` are keys that may be rare, so that it reads on until it has met them."""
        self._file, self._find = file, find
        self.notes: list[str] = []
        self.keys: dict[str, Any] = {}
        if file.is_binary:
            raise MissingColumnError(f"{file.place}: {NOT_TEXT}")
        file.returns_end_lines = True  # JSON's strings hold none.
        cause, unmet = None, set(awaited)
        for count, (number, row) in enumerate(self.parsed(), 1):
            if isinstance(row, DataError):
                cause = cause or f"{file.place}:{number}: {row}"
            else:
                self.keys |= {key: v for key, v in row.items() if self.keys.get(key) is None}
                met = set(map(plain_name, row))
                unmet = {key for key in unmet if met.isdisjoint(_starts(key))}
            if count >= (_MOST_LINES_AWAITED if unmet else _LINES_LOOKED_AT):
                break
        start = "".join(file.head(_LINES_LOOKED_AT)).lstrip()
        if cause and start.startswith("[") and start[1:].lstrip().startswith("{"):
            raise MissingColumnError(
                f"{file.place} is one JSON array. Write one object a line, as `jq -c '.[]'` does."
            )
        if not self.keys:
            raise MissingColumnError(cause or f"{file.place} is empty, so it holds no examples.")
        self.columns = find(self.keys)

    def rows(self) -> Iterator[tuple[int, Row | DataError]]:
        for number, row in self.parsed():
            if not isinstance(row, DataError):
                if not row.keys() <= self.keys.keys():
                    self._widen(row)
                needed = (self.columns.paths[role][0] for role in self.columns.roles.values())
                if (key := next((key for key in needed if key not in row), None)) is not None:
                    keys = reprlib.repr(list(row))
                    row = DataError(f'this line has no "{key}"; its keys are {keys}.')
            yield number, row

    def _widen(self, row: Row) -> None:
        keys = {**row, **self.keys}
        with suppress(MissingColumnError, DataError):
            found = self._find(keys)
            self.columns = replace(found, paths={**found.paths, **self.columns.paths})
        if len(keys) < _MOST_KEYS:
            self.keys = keys

    def parsed(self) -> Iterator[tuple[int, Row | DataError]]:
        for number, line in self._file.lines():
            if isinstance(line, DataError):
                yield number, line
            elif line.strip():
                yield number, _object(line)


def _starts(key: str) -> Iterator[str]:
    """A dot may be a part of a column's name, or lead into the column."""
    return accumulate(map(plain_name, key.split(".")))


def _object(line: str) -> Row | DataError:
    try:
        row = json.loads(line)
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        return DataError(f"this line is not one JSON object ({cause}).")
    except (ValueError, RecursionError):
        return DataError("this line holds a number or a nesting too large to read.")
    if not isinstance(row, dict):
        return DataError(f"this line is not a JSON object, but {reprlib.repr(row)}.")
    return row


@registry.register_source("jsonl")
class JsonLinesSource(TableSource):
    """`.jsonl`, `.json`, `.ndjson` and `.manifest` files with an object on each line.

    It takes the arguments of `TableSource`.
    """

    precedence = 58
    _title = "JSON Lines"
    _endings = JSON_ENDINGS
    _idle = DELIMITED_OPTIONS
    _kind = JsonLines

    def _open(self, corpus: Corpus, path: Path, find: Find) -> Table:
        return self._kind(text_file(corpus, path, self._encoding), find, self._keys.columns())
