"""CSV and TSV as people save them: any separator or title, with or without quoting."""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from utterset.audio.decoding import AUDIO_ENDINGS
from utterset.errors import DataError
from utterset.sources.columns.mapping import Columns
from utterset.sources.columns.names import MissingColumnError, Row
from utterset.sources.corpus import counted
from utterset.sources.files import ending
from utterset.sources.lines import MAX_LINE_CHARS, Line, TextFile
from utterset.text_decoding import NOT_TEXT, SURROGATE

_SEPARATORS = ",\t;|"
_NO_SEPARATOR = "\x1f"
_MOST_TITLE_LINES = 30
_QUOTED = re.compile(r' *"((?:[^"]++|"")*+)" *')
_MOST_NAME_LINES = 8
_INSIDE = r'"(?:[^"]++|"")*+'
_FIELD = rf'(?:{_INSIDE}"|[^"\n{_SEPARATORS}]*+)'
_WELL_QUOTED = re.compile(rf"(?:{_FIELD}[{_SEPARATORS}])*+{_FIELD}")
_OPEN_QUOTE = re.compile(rf"(?:{_FIELD}[{_SEPARATORS}])*+{_INSIDE}")
_SENTENCE = re.compile(r".*[.?!。？！]|(\S+ ){4}.*")
_NAME_ADVICE = " If it has no header, bind TableSource.column_names to a name for each column."
_END = re.compile(r"\r*\n|\r(?!\t)")
"""`paste` leaves the CR of a CRLF file before each tab."""
_HIDDEN_RETURN = "\udcfe"
"""Python's reader takes a carriage return for the end of a row. No text holds this."""

Record = tuple[int, list[str] | DataError]


class Delimited:
    """One file, whose header is the first line that has the columns that `find` needs."""

    def __init__(
        self,
        file: TextFile,
        find: Callable[[Row], Columns],
        separator: str | None = None,
        quoted: bool | None = None,
        column_names: Sequence[str] | None = None,
        *,
        bare: bool = False,
    ) -> None:
        """`bare` says that the format quotes no field, so that only proof counts against it."""
        self._file, self._find, self._quoted, self._bare = file, find, quoted, bare
        self.notes: list[str] = []
        """Whole once `rows` has ended."""
        usual = "\t" if ending(file.path.name) in (".tsv", ".tab") else ","
        self._separators = separator or "".join(dict.fromkeys(usual + _SEPARATORS))
        self._is_given = column_names is not None
        self._column_names = list(column_names or ())
        # Excel's Macintosh format ends rows with CR, and breaks lines within a field with LF.
        ends = islice(_END.finditer(re.sub(f'{_INSIDE}"', "-", file.start)), 2)
        file.returns_end_lines |= {end[0] for end in ends} == {"\r"}
        try:
            self._take_header(file.head(_MOST_TITLE_LINES))
        except MissingColumnError:
            # In another encoding, it may well have the columns.
            for number, line in enumerate(file.head(_MOST_TITLE_LINES), 1):
                if not file.is_binary and SURROGATE.search(line):
                    raise MissingColumnError(
                        f"{file.place}:{number}: this line {file.misfit}"
                    ) from None
            raise

    def _take_header(self, head: list[str]) -> None:
        lines = self._head = dict(_whole_lines(head))
        filled = [(n, line) for n, line in lines.items() if line.strip(f' "{_SEPARATORS}')]
        if not filled:
            raise MissingColumnError(f"{self._file.place} is empty, so it holds no table.")
        if self._file.is_binary:
            raise MissingColumnError(f"{self._file.place}: {NOT_TEXT}")
        splits = [(n, each, _cells(line, each)) for n, line in filled for each in self._separators]
        first = [split for split in splits if split[0] == filled[0][0]]
        if self._is_given:
            width = len(self._column_names)
            fitting = (each for _, each, cells in splits if len(cells) == width)
            separator = next(fitting, self._separators[0]) if width > 1 else _NO_SEPARATOR
            self._use(0, separator, self._column_names)
            return
        ranked: list[tuple[tuple[int, bool, int, int], str, list[str]]] = []
        for number, separator, cells in splits:
            with suppress(MissingColumnError):
                found = self._find(dict.fromkeys(cells, ""))
                # A title or a row can hold a column's name, but it does not fit the lines below.
                below = [len(c) for n, each, c in splits if n > number and each == separator]
                fits = len(cells) > 1 and 4 * below.count(len(cells)) > 3 * len(below)
                # Under a header of its own width, a line is a row, whatever words it holds.
                if len(cells) == 1 or all(
                    (s, len(c)) != (separator, len(cells)) for _, s, c in ranked
                ):
                    ranked.append(((len(found.paths), fits, -number, len(cells)), separator, cells))
        if ranked:
            rank, separator, cells = max(ranked, key=lambda each: each[0])
            line = lines[-rank[2]]
            if len(cells) == 1:  # It may have empty columns after it.
                separator = next((each for each in self._separators if each in line), _NO_SEPARATOR)
                cells = _cells(line, separator)
            self._use(-rank[2], separator, cells)
            return
        # Text is full of commas, so the separator is the one that halves the most lines.
        halved = Counter(each for _, each, cells in splits if len(cells) == 2)
        for _, separator, cells in sorted(first, key=lambda s: (-halved[s[1]], s[1] not in "\t|")):
            for names in _evident_names(cells):
                with suppress(MissingColumnError):
                    self._use(0, separator, names)
                    self.notes.append(f"has no header, so its columns are {' and '.join(names)}")
                    return
        try:
            self._use(*max(splits[: 5 * len(first)], key=lambda split: len(split[2])))
        except MissingColumnError as error:
            raise MissingColumnError(f"{error}{_NAME_ADVICE}") from None

    def _use(self, line: int, separator: str, names: list[str]) -> None:
        self.columns = self._find(dict.fromkeys(names, ""))
        if twice := [name for name in self.columns.names if names.count(name) > 1]:
            raise DataError(f"{self._file.place} has two columns named {twice[0]!r}. Rename one.")
        self._header_line, self.separator, self.names = line, separator, names

    def rows(self) -> Iterator[tuple[int, Row | DataError]]:
        """Yields each row with the number of its first line. Empty rows are no rows."""
        if SURROGATE.search(self._head.get(self._header_line, "")):
            raise DataError(
                f"{self._file.place}:{self._header_line}: this line {self._file.misfit}"
            )
        titles = (line for number, line in self._head.items() if number < self._header_line)
        above = [line for line in titles if re.search(r"\w", line)]
        if above:
            self.notes.append(f"has {counted(len(above), 'line')} above its header, passed over")
        names, width, headers = self.names, len(self.names), 0
        # A sheet's last columns may have remarks, and no names.
        padded = len(_fields(self._head.get(self._header_line, ""), self.separator))
        padded = padded if width > 1 else 0
        for number, cells in self._records():
            if isinstance(cells, DataError):
                yield number, cells
            elif not any(map(str.strip, cells)):
                continue
            elif len(cells) < width or (
                len(cells) != padded and any(map(str.strip, cells[width:]))
            ):
                yield number, self._misfit(cells)
            elif self._header_line and width > 1 and cells[:width] == names:
                headers += 1
            else:
                yield number, dict(zip(names, cells, strict=False))
        if headers:
            self.notes.append(f"repeats its header on {counted(headers, 'line')}, passed over")

    def _misfit(self, cells: list[str]) -> DataError:
        advice = f"put a field that holds {self.separator!r} in double quotes"
        if len(cells) < len(self.names):
            advice = "a field is missing, or one holds a line break and is not in double quotes"
        elif any("\r" in cell for cell in cells):
            advice = "a carriage return stands in it, but the file's lines end in line feeds"
        return DataError(
            f"this row has {counted(len(cells), 'field')} for {len(self.names)} columns: {advice}."
        )

    def _lines(self) -> "_Lines":
        body = islice(self._file.lines(), self._header_line, None)
        return _Lines(body, self.columns.keep_white_space)

    def _records(self) -> Iterator[Record]:
        lines, quoted, broken, returned = self._lines(), self._quoted, False, False
        for number, line in lines:
            if isinstance(line, DataError):
                yield number, line
                continue
            if '"' in line and quoted is None:
                quoted = self._is_quoted()
            if '"' not in line or not quoted:
                if "\r" in line and not returned and len(self.names) == 1:
                    self.notes.append(f"has carriage returns, kept as text, first on line {number}")
                    returned = True
                yield number, line.split(self.separator)
                continue
            cells, spanned = lines.record(line, self.separator)
            if spanned and not broken:
                self.notes.append(f"has line breaks within quotes, first on line {number}")
                broken = True
            yield number, cells

    def _is_quoted(self) -> bool:
        """With tabs, many programs write quotation marks as they are, and many do not."""
        header = self._head.get(self._header_line, "")
        if self.separator in ",;" or header.lstrip().startswith('"') or "\n" in header:
            return True
        votes = wrapped = 0
        # A spreadsheet quotes just the fields that hold a comma, though tabs part them.
        only_commas, looked_at = not self._bare, 0
        lines = self._lines()
        for _, line in lines:
            if isinstance(line, DataError):
                continue
            fields = line.split(self.separator)
            inner = [_QUOTED.fullmatch(field) for field in fields]
            pairs = list(zip(fields, inner, strict=True))
            only_commas &= all(("," in field) == bool(match) for field, match in pairs)
            if '"' not in line:
                continue
            if any('"' in field and not match for field, match in pairs):
                votes += 1 if self._needs_its_quotes(line, lines) else -1
            else:
                votes += any(match and '"' in match[1] for match in inner)
                wrapped += 1
            if (looked_at := looked_at + 1) == 1000:
                break
        quoted = votes > 0 if votes else bool(wrapped) and only_commas
        quoted |= self.separator == _NO_SEPARATOR and not votes and self._separators[0] == ","
        if quoted or (wrapped and not self._bare):
            reading = "enclosing fields" if quoted else "part of the text"
            self.notes.append(f"has double quotes, taken as {reading}: set quoted if they are not")
        return quoted

    def _needs_its_quotes(self, line: str, lines: "_Lines") -> bool:
        """Whether the row has the right number of fields only if they are read as quoted."""
        cells, spanned = lines.record(line, self.separator)
        width = len(self.names)
        fits_bare = all(each.count(self.separator) + 1 == width for each in [line, *spanned])
        fits = isinstance(cells, list) and len(cells) == width
        return fits and (not fits_bare or (width == 1 and bool(spanned)))


class _Lines:
    """Lines, of which a record in quotes may take several."""

    def __init__(self, lines: Iterator[Line], keep_white_space: bool) -> None:
        self._lines, self._back = lines, deque[Line]()
        self._dialect: dict[str, Any] = {"skipinitialspace": not keep_white_space, "strict": True}
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARS))

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> Line:
        return self._back.popleft() if self._back else next(self._lines)

    def record(self, first: str, separator: str) -> tuple[list[str] | DataError, list[str]]:
        """The fields, and the further lines that they took. A broken record takes none."""
        taken: list[Line] = []

        def feed() -> Iterator[str]:
            yield first
            size = len(first)
            for number, line in self:
                taken.append((number, line))
                if isinstance(line, DataError) or (size := size + len(line)) > MAX_LINE_CHARS:
                    return
                yield line

        try:
            lines = (line.replace("\r", _HIDDEN_RETURN) + "\n" for line in feed())
            cells = next(csv.reader(lines, delimiter=separator, **self._dialect))
        except csv.Error:
            self._back.extendleft(reversed(taken))
            return DataError(
                "a field opens with a double quote that is not closed at its end: write a quote "
                'within quotes as "", or set quoted = False.'
            ), []
        spanned = [str(line) for _, line in taken]
        if "\r" in (written := "\n".join([first, *spanned])):
            cells = [_with_returns(cell, written) for cell in cells]
        return cells, spanned


def _with_returns(cell: str, record: str) -> str:
    """Within quotes, any kind of line break is a line feed."""
    cell = cell.replace(_HIDDEN_RETURN, "\r")
    is_quoted = '"{}"'.format(cell.replace('"', '""')) in record
    return cell.replace("\r", "\n") if is_quoted else cell


def _whole_lines(head: list[str]) -> Iterator[tuple[int, str]]:
    """Yields lines by their last number. One goes on where a name in quotes holds a line break."""
    start = 0
    while start < len(head):
        stop = start + 1
        while _OPEN_QUOTE.fullmatch("\n".join(head[start:stop])) and stop < len(head):
            stop += 1
        if stop - start > _MOST_NAME_LINES or not _WELL_QUOTED.fullmatch(
            "\n".join(head[start:stop])
        ):
            stop = start + 1
        yield stop, "\n".join(head[start:stop])
        start = stop


def _fields(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return line.split(separator)


def _cells(line: str, separator: str) -> list[str]:
    cells = [cell.strip() for cell in _fields(line, separator)]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _evident_names(cells: list[str]) -> list[list[str]]:
    """What two columns could be, if their first row is plainly data."""
    if len(cells) != 2:
        return []
    is_audio = [ending(cell) in AUDIO_ENDINGS for cell in cells]
    if sum(is_audio) == 1:
        return [["audio", other][:: 1 if is_audio[0] else -1] for other in ("text", "label")]
    return [["inputs", "targets"]] if all(map(_SENTENCE.fullmatch, cells)) else []
