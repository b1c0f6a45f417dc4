"""Reads a Hugging Face set's CSV, JSON, text and tar files, which `datasets` only finds.

Its own readers go through pandas and Arrow, which guess at types: `007` becomes 7, `NA` nothing,
and a date a time. A row with a field too many shifts, and a tar that is cut off just ends.
"""

import json
import os
import re
import tarfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any, NamedTuple, cast

from utterset.audio.decoding import AUDIO_ENDINGS
from utterset.errors import DataError
from utterset.sources.archives import CheckedMember
from utterset.sources.columns.mapping import Columns
from utterset.sources.columns.names import MissingColumnError, Row
from utterset.sources.files import ending
from utterset.sources.layouts.tables.delimited import Delimited
from utterset.sources.layouts.tables.json_lines import JsonLines
from utterset.sources.layouts.tables.rows import Table
from utterset.sources.lines import Line, TextFile
from utterset.sources.sample import Note
from utterset.text_decoding import NAME_THE_ENCODING, Decoded

Find = Callable[[Row, str, Mapping[str, str]], Columns]
"""Takes a row, its place, and the columns of audio that its layout states, by the set's names."""

_ROWS_LOOKED_AT = 20
_SPACE = re.compile(r"\s*")
_PLACE = re.compile(r"\d{1,9}")
_MEMBER = re.compile(r"((?:.*/)?[^./]+)\.([^/]*)")
_TEXT_MEMBERS = ("txt", "text", "transcript", "cls", "cls2", "id", "index", "inx")
_OWN_CSV_OPTIONS = ("sep", "names", "quoting", "encoding")
_IDLE_CSV_OPTIONS = ("chunksize", "engine", "keep_default_na", "memory_map", "na_filter")


class Record(NamedTuple):
    row: Row | DataError | None
    """None for a blank line, which `datasets` counts as a row."""
    columns: Columns
    place: str
    """Empty where its number in the shard is all that is known."""
    locate: Callable[[str], str]
    """Gives the path or address of an audio file that the row names."""


Records = Iterator[Record | Note]


class TransferError(Exception):
    """Carries an OSError past the readers, which would take it for one of a local disk."""


@dataclass(frozen=True)
class SetFile:
    """A file anywhere: on the Hub, compressed, or in a zip. To a reader, it stands for a `Path`."""

    address: str
    place: str
    opener: Callable[[str, str], Any]
    locate: Callable[[str], str]
    encoding: str | None

    @property
    def name(self) -> str:
        return Path(self.place.partition("::")[0]).name

    @contextmanager
    def open(self, mode: str) -> Iterator[Any]:
        try:
            with self.opener(self.address, mode) as stream:
                stream.read1 = stream.read  # Only `read` tries again after a lost connection.
                yield stream
        except OSError as error:
            raise TransferError from error

    def text(self) -> TextFile:
        return TextFile(cast(Path, self), self.place, self.encoding)

    def whole(self) -> str:
        with self.open("rb") as stream:
            return "".join(Decoded(stream, self.place, self.encoding).sound_pieces(any_end=True))

    def records(self, table: Table) -> Records:
        for number, row in table.rows():
            yield Record(row, table.columns, f"{self.place}:{number}", self.locate)
        yield from (Note(f"{self.place} {text}.") for text in table.notes)

    def finder(self, find: Find) -> Callable[[Row], Columns]:
        return lambda row: find(row, self.place, {})


def csv_records(
    file: SetFile, find: Find, config: Any, quoted: bool | None, features: Row
) -> Records:
    """Under a card's `features`, a number is a class's place, even if another class is so named."""
    classes = [] if config.features else [n for n in features if hasattr(features[n], "names")]
    for item in _table_records(file, find, config, quoted):
        if classes and isinstance(item, Record) and isinstance(row := item.row, dict):
            row |= {
                name: int(row[name]) for name in classes if _PLACE.fullmatch(str(row.get(name)))
            }
        yield item


def _table_records(file: SetFile, find: Find, config: Any, quoted: bool | None) -> Records:
    """Options that only pandas has, such as `skiprows`, leave the reading to it."""
    options, usual = config.pd_read_csv_kwargs, type(config)().pd_read_csv_kwargs
    # `datasets` heeds these two aliases for `data_files`, and not for a folder.
    sep, names = config.delimiter or config.sep, config.column_names or config.names
    options |= {"sep": sep, "names": names}
    given = {name for name, value in options.items() if value != usual.get(name)}
    given -= {*_OWN_CSV_OPTIONS, *_IDLE_CSV_OPTIONS}
    if names and config.header is None:
        given.remove("header")
    if len(sep) > 1:
        given.add("sep")
    if config.quoting:
        quoted = config.quoting != 3

    def declared(row: Row) -> Columns:
        return file.finder(find)({k: row[k] for k in row if k in (config.features or row)})

    if given:
        return _pandas_records(file, declared, options, sorted(given), quoted)
    separator = None if sep == "," else sep
    try:
        return file.records(Delimited(file.text(), declared, separator, quoted, names))
    except MissingColumnError as error:
        raise MissingColumnError(str(error).replace("TableSource.", "hf_data_cfg's ")) from None


def _pandas_records(
    file: SetFile,
    find: Callable[[Row], Columns],
    options: dict[str, Any],
    given: list[str],
    quoted: bool | None,
) -> Records:
    import pandas  # type: ignore[import-untyped]

    yield Note(f"{file.place} is read by the rules of pandas, since {' and '.join(given)} is set.")
    # With tabs, many programs write quotation marks as they are, and many do not.
    is_unsure = quoted is None and options["sep"] not in ",;" and "quotechar" not in given
    options |= {"dtype": str, "keep_default_na": False}
    codec = file.text().codec
    options |= {"encoding": codec, "quoting": 3 if is_unsure or quoted is False else 0}
    columns = None
    with file.open("rb") as stream:
        try:
            for frame in pandas.read_csv(stream, iterator=True, **options):
                if options["index_col"] is None and not isinstance(frame.index, pandas.RangeIndex):
                    raise DataError(
                        f"{file.place}: its first row has more fields than its header. Put a "
                        f"field that holds {options['sep']!r} in double quotes."
                    )
                frame = frame.rename(columns=str).astype(object).where(frame.notna().values, None)
                columns = columns or find(dict.fromkeys(frame.columns, ""))
                for row in frame.to_dict("records"):
                    if is_unsure and any(str(cell).startswith('"') for cell in row.values()):
                        raise DataError(
                            f"{file.place} has a field that starts with a double quote. Say in "
                            "hf_data_cfg whether those enclose fields: 'quoted': True or False."
                        )
                    yield Record(row, columns, "", file.locate)
        except UnicodeError:
            raise DataError(f"{file.place} is not {codec.upper()}. {NAME_THE_ENCODING}") from None
        except pandas.errors.ParserError as error:
            cause = str(error).strip().rstrip(".")
            raise DataError(f"{file.place} is no table ({cause}). Mend that line.") from None


def json_records(
    file: SetFile, find: Find, field: str | None, features: Row, named: Sequence[str]
) -> Records:
    """A column that the `features` declare a string takes any value, as its JSON."""
    strings = [name for name in features if "string" in getattr(features[name], "dtype", "")]
    text = file.text()
    first = text.start.lstrip().partition("\n")[0].rstrip()
    # A long first line is cut short, anywhere.
    goes_on = "\n" in text.start.lstrip() and first.endswith(("{", "[", ","))
    if field is None and first and not (first.startswith("[") or goes_on):
        records = file.records(JsonLines(text, file.finder(find), named))
    else:
        records = _document_records(file, find, field, next(iter(features), "text"))
    for item in records:
        if strings and isinstance(item, Record) and isinstance(row := item.row, dict):
            others = (name for name in strings if not isinstance(row.get(name), str | None))
            row |= {name: json.dumps(row[name], ensure_ascii=False) for name in others}
        yield item


def _document_records(file: SetFile, find: Find, field: str | None, lone_name: str) -> Records:
    """Arrays, and objects of several lines each. A value that is no object gets the `lone_name`."""
    import pandas

    values = []
    for value in _json_values(file):
        if field is not None:
            if not isinstance(value, dict) or field not in value:
                raise DataError(f"{file.place} has no field {field!r}. Check hf_data_cfg.")
            if isinstance(value := value[field], dict):
                value = pandas.DataFrame(value, dtype=object).to_dict("records")
        values += value if isinstance(value, list) else [value]
    rows = [value if isinstance(value, dict) else {lone_name: value} for value in values]
    if rows:
        columns = find(_keys(rows), file.place, {})
        for number, row in enumerate(rows, 1):
            yield Record(row, columns, f"{file.place}, item {number}", file.locate)


def _json_values(file: SetFile) -> Iterator[Any]:
    text, decoder, end = file.whole(), json.JSONDecoder(), 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        try:
            value, end = decoder.raw_decode(text, space.end())
        except json.JSONDecodeError as error:
            raise DataError(
                f"{file.place}:{error.lineno}: this is not JSON ({error.msg.removesuffix(' at')} "
                f"at column {error.colno}). Mend the file, or fetch it again."
            ) from None
        yield value


def _keys(rows: Iterable[Row]) -> Row:
    """Every key, with its first value that is not None."""
    keys: dict[str, Any] = {}
    for row in rows:
        keys |= {key: value for key, value in row.items() if keys.get(key) is None}
    return keys


def text_records(file: SetFile, find: Find, config: Any, features: Row) -> Records:
    column = next(iter(features), "text")
    columns = find({column: ""}, file.place, {})
    units: Iterable[Line] = file.text().lines()
    if config.sample_by == "document":
        units = [(1, file.whole())]
    elif config.sample_by == "paragraph":
        groups = groupby(units, lambda line: line[1] != "")
        units = (_paragraph(list(lines)) for is_filled, lines in groups if is_filled)
    end = "\n" if config.keep_linebreaks and config.sample_by == "line" else ""
    for number, text in units:
        row = ({column: text + end} if text.strip() else None) if isinstance(text, str) else text
        yield Record(row, columns, f"{file.place}:{number}", file.locate)


def _paragraph(lines: list[Line]) -> Line:
    bad = next((line for line in lines if isinstance(line[1], DataError)), None)
    return bad or (lines[0][0], "\n".join(str(text) for _, text in lines))


def tar_records(
    file: SetFile, find: Find, decoders: Mapping[str, Callable[[bytes], Any]]
) -> Records:
    """WebDataset: members that follow each other and differ only in their endings are one row."""
    groups = groupby(_members(file), lambda member: member[0])
    rows = ((key, _tar_row(file, key, members, decoders)) for key, members in groups)
    first = list(islice(rows, _ROWS_LOOKED_AT))
    keys = _keys(row for _, row in first if not isinstance(row, DataError))
    if not keys:
        if first:
            raise DataError(f"{file.place}: {first[0][1]}")
        return
    audio = {name: name for name in keys if ending(f"_.{name}") in AUDIO_ENDINGS}
    columns = find(keys, file.place, audio)
    for key, row in chain(first, rows):
        yield Record(row, columns, f"{file.place}/{key}", file.locate)


def _members(file: SetFile) -> Iterator[tuple[str, str, bytes]]:
    """Yields the key, the ending and the content of each file."""
    opened = partial(tarfile.open, mode="r|*", tarinfo=CheckedMember, encoding="utf-8")
    with file.open("rb") as stream, opened(fileobj=stream) as tar:
        while member := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]
            is_hidden = os.path.basename(member.name).startswith((".", "__"))  # noqa: PTH119
            if member.isfile() and not is_hidden and (match := _MEMBER.fullmatch(member.name)):
                yield match[1], match[2], cast(Any, tar.extractfile(member)).read()


def _tar_row(
    file: SetFile,
    key: str,
    members: Iterable[tuple[str, str, bytes]],
    decoders: Mapping[str, Callable[[bytes], Any]],
) -> Row | DataError:
    row: dict[str, Any] = {}
    for _, name, content in members:
        path, kind = f"{key}.{name}", name.rpartition(".")[2].lower()
        if name in row:
            return DataError(f"the tar has {path} twice.")
        try:
            if f".{kind}" in AUDIO_ENDINGS:
                row[name] = {"bytes": content, "path": path}
            elif kind in _TEXT_MEMBERS:
                row[name] = "".join(Decoded(BytesIO(content), path, file.encoding).sound_pieces())
            else:
                row[name] = decoders.get(kind, bytes)(content)
        except ValueError as error:
            is_worded = isinstance(error, DataError)
            return DataError(str(error) if is_worded else f"{path} cannot be read ({error}).")
    return row | {"__key__": key}
