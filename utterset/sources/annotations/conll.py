"""CoNLL's columns: a token a line, and a blank line after each sentence."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from utterset.errors import DataError

_BLANK = " \t\r"
"""Other white space, such as a no-break space, may be a token."""


class Sentence(NamedTuple):
    place: str
    """`file:line` of its first token."""
    columns: list[list[str]]
    """Each has an item for each token."""


def read_conll(text: str, place: str) -> Iterator[Sentence]:
    """Yields the sentences of a file in CoNLL's columns, each with its `place` and `columns`.

    The words are usually `columns[0]`, and the entity tags `columns[-1]`. A line is split at its
    tabs, or at spaces if it has none. `-DOCSTART-` lines are left out. There are no comments, since
    a token may start with `#`. A line with more or fewer columns than the first is a `DataError`.

        for sentence in read_conll(corpus.text(path), corpus.place(path)):
            words, *_, tags = sentence.columns

    Args:
        text: All of the file.
        place: The file's name, for messages.
    """
    width = first = 0
    for block in blocks(text):
        rows = [(number, _cells(line)) for number, line in block]
        rows = [(number, cells) for number, cells in rows if cells[0] != "-DOCSTART-"]
        for number, cells in rows:
            width, first = width or len(cells), first or number
            if "" in cells:
                raise DataError(f"{place}:{number}: column {cells.index('') + 1} is empty.")
            if len(cells) != width:
                raise DataError(
                    f"{place}:{number}: the number of columns is {len(cells)} here, and {width} "
                    f"on line {first}. Give every token the same columns, and remove any comments."
                )
        if rows:
            columns = zip(*(cells for _, cells in rows), strict=True)
            yield Sentence(f"{place}:{rows[0][0]}", list(map(list, columns)))


def blocks(text: str) -> Iterator[list[tuple[int, str]]]:
    """Yields each run of lines that are not blank, with their numbers."""
    lines = enumerate(text.removeprefix("\ufeff").split("\n"), 1)
    for is_blank, run in groupby(lines, lambda line: not line[1].strip(_BLANK)):
        if not is_blank:
            yield [(number, line.rstrip(_BLANK)) for number, line in run]


def _cells(line: str) -> list[str]:
    if "\t" in line:
        return [cell.strip(" ") for cell in re.split("\t+", line)]
    return [cell for cell in line.split(" ") if cell]
