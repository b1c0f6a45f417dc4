"""Reads a system's output, and puts it in the order of a split."""

import json
import operator
import os
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from utterset.errors import ConfigError, DataError
from utterset.registry.plugins import expanded
from utterset.scoring.kinds import KINDS
from utterset.text_decoding import NOT_TEXT, open_text

_FILLER = -1
_PREDICTIONS = ("pred_text", "prediction", "hypothesis")
"""Beside one of these, as in NeMo's output, `text` is the reference."""
_FORM = 'Each line is like {"id": "...", "text": "..."}, with an id or an example_index'


def read_lines(path: str | os.PathLike[str], encoding: str | None = None) -> list[str]:
    """The lines of a file, or of standard input for `-`.

    Only a line feed ends one, or a carriage return in a file that has no line feed.
    """
    if not os.fspath(path):
        raise ConfigError("A file's name is empty. Give its path, or - for standard input.")
    with open_text("-" if path == "-" else expanded(path), encoding) as text:
        if text.is_binary:
            raise DataError(f"{path}: {NOT_TEXT}")
        return [line.removeprefix("\ufeff") for line in text.lines(any_end=text.has_only_returns)]


class TextInEncoding(NamedTuple):
    """A file of hypotheses that is not UTF-8."""

    path: str
    encoding: str | None


def in_split_order(
    given: Any,
    name: str,
    ids: Sequence[str],
    split: str,
    elsewhere: Callable[[str], str | None],
    compares: str = "text",
) -> list[Any]:
    """A hypothesis for each of `ids`, or None. `elsewhere` names another split that has an id.

    `given` is a JSON Lines file, its objects, a mapping from id or index to text, or a list of
    texts in order. Filler rows are passed over. `compares` is the kind of each "text".
    """
    kind = KINDS[compares]
    rows = {example_id: row for row, example_id in enumerate(ids)}
    texts: list[Any] = [None] * len(ids)
    places: dict[int, str] = {}
    for place, record in _records(given, name, len(ids), kind.is_string):
        if not isinstance(record, Mapping) or "text" not in record:
            raise DataError(f"{place}: {reprlib.repr(record)} has no text. {_FORM}.")
        _refuse_reference(place, record)
        row = _index(place, record.get("example_index"), len(ids), split)
        if row == _FILLER:
            continue
        if (example_id := record.get("id")) is not None:
            if (example_id := str(example_id)) not in rows:
                other = elsewhere(example_id)
                advice = f"It is in {other}: score that split" if other else "`show` lists the ids"
                raise DataError(f"{place}: {split} has no example {example_id!r}. {advice}.")
            if row not in (None, rows[example_id]):
                raise DataError(
                    f"{place}: {example_id} is example {rows[example_id]} of {split}, not {row}. "
                    "Check that the output is from this split and this data_dir."
                )
            row = rows[example_id]
        if row is None:
            raise DataError(f"{place}: this names no example. {_FORM}.")
        if row in places:
            raise DataError(
                f"{place}: {ids[row]} has a hypothesis already, at {places[row]}. Keep one."
            )
        places[row], texts[row] = place, kind.read(record["text"], f"{place}: the text")
    return texts


def _refuse_reference(place: str, record: Mapping[str, Any]) -> None:
    for key in _PREDICTIONS:
        if isinstance(record.get(key), str) and record[key] != record["text"]:
            raise DataError(
                f"{place}: this has a {key} that is not its text, so the text may be the "
                f"reference. Put the model's output under text, and remove {key}."
            )


def _index(place: str, value: Any, size: int, split: str) -> int | None:
    if value is None:
        return None
    try:
        row = None if isinstance(value, bool) else operator.index(value)
    except TypeError:
        row = None
    if row is None or not _FILLER <= row < size:
        raise DataError(
            f"{place}: {split} has no example_index {reprlib.repr(value)}. "
            f"It has the whole numbers 0 to {size - 1:,}."
        )
    return row


def _records(given: Any, name: str, size: int, are_strings: bool) -> Iterator[tuple[str, Any]]:
    if isinstance(given, str | os.PathLike | TextInEncoding):
        path, encoding = given if isinstance(given, TextInEncoding) else (given, None)
        for number, line in enumerate(read_lines(path, encoding), 1):
            if line.strip():
                yield f"{path}:{number}", _parsed(f"{path}:{number}", line)
    elif hasattr(given, "items"):  # A pandas Series is no Mapping, and its keys matter too.
        for key, text in given.items():
            field = "id" if isinstance(key, str) else "example_index"
            yield f"{name}[{key!r}]", {field: key, "text": text}
    elif isinstance(given, Iterable) and not isinstance(given, bytes | set):
        items = list(given)
        are_bare = (
            isinstance(i, str) if are_strings else not isinstance(i, Mapping) for i in items
        )
        if items and all(are_bare):
            if len(items) != size:
                raise DataError(
                    f"{name} has {len(items):,} texts, and the split {size:,} examples. Give one "
                    "for each, in the split's order, or a dict by example_index."
                )
            items = [{"example_index": row, "text": text} for row, text in enumerate(items)]
        yield from ((f"{name}[{i}]", item) for i, item in enumerate(items))
    else:
        raise ConfigError(
            f"{name} is a dict of texts by id or example_index, or the path of a JSON Lines file, "
            f"not {reprlib.repr(given)}."
        )


def _parsed(place: str, line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        raise DataError(
            f"{place}: {reprlib.repr(line)} is not JSON. {_FORM}, since batches are not in file "
            "order. For plain lines, give --references and --metric."
        ) from None
