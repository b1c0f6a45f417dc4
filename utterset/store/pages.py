"""A column of JSON values in a pack, such as ids and metadata, in compressed pages."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from utterset.store.packs import Pack, PackWriter

_CODEC = pa.Codec("zstd", 3)
_FIELDS = 4
"""A page's first row, its rows, the end of its bytes, and their number before compression."""


def write_pages(writer: PackWriter, name: str, values: Sequence[Any], page_bytes: int) -> None:
    """Larger pages compress better, and smaller ones give a single row sooner."""
    sample = values[:: len(values) // 16 + 1]
    rows = max(page_bytes * len(sample) // len(_as_json(sample)), 1)
    pages, table, end = [], [], 0
    for first in range(0, len(values), rows):
        text = _as_json(some := values[first : first + rows])
        pages.append(np.frombuffer(_CODEC.compress(text), np.uint8))
        table += [first, len(some), end := end + len(pages[-1]), len(text)]
    writer.add(f"{name}/pages", np.int64, [np.array(table)])
    writer.add(f"{name}/bytes", np.uint8, pages)


def _as_json(values: Sequence[Any]) -> bytes:
    text = json.dumps(values, ensure_ascii=False, separators=(",", ":"), default=str)
    return text.encode(errors="backslashreplace")


def join_pages(writer: PackWriter, name: str, packs: Sequence[Pack]) -> None:
    """The column of these packs, end to end. A pack that lacks it leaves a gap."""
    tables, row, end = [], 0, 0
    for pack in packs:
        if f"{name}/pages" in pack:
            tables.append(_table(pack, name) + np.array([row, 0, end, 0]))
            end = tables[-1][-1, 2]
        row += pack.file.rows
    writer.add(f"{name}/pages", np.int64, (table.ravel() for table in tables))
    held = (pack for pack in packs if f"{name}/pages" in pack)
    writer.add(f"{name}/bytes", np.uint8, (pack.array(f"{name}/bytes") for pack in held))


def read_value(pack: Pack, name: str, row: int) -> Any:
    """The page that was last read is kept, so reading in order is quick."""
    first, values = pack.derived.get(name, (0, ()))
    if not first <= row < first + len(values):
        table = _table(pack, name)
        page = int(table[:, 0].searchsorted(row, "right")) - 1
        if page < 0 or row >= table[page, :2].sum():
            return None
        first, values = pack.derived[name] = int(table[page, 0]), _page(pack, name, table, page)
    return values[row - first]


def read_column(pack: Pack, name: str) -> Iterator[Any]:
    table, row = _table(pack, name) if f"{name}/pages" in pack else np.empty((0, _FIELDS)), 0
    if len(table):
        pack.array(f"{name}/bytes")  # A bucket gives it sooner whole than page by page.
    for page, (first, rows) in enumerate(table[:, :2].tolist()):
        yield from [None] * (first - row)
        yield from _page(pack, name, table, page)
        row = first + rows
    yield from [None] * (pack.file.rows - row)


def _table(pack: Pack, name: str) -> NDArray[Any]:
    return pack.array(f"{name}/pages").reshape(-1, _FIELDS)


def _page(pack: Pack, name: str, table: NDArray[Any], page: int) -> list[Any]:
    start, (stop, size) = table[page - 1, 2] if page else 0, table[page, 2:]
    pack.check(f"{name}/bytes", np.array([start]), np.array([stop]))
    compressed = pack.unchecked(f"{name}/bytes")[start:stop]
    values: list[Any] = json.loads(_CODEC.decompress(compressed, size, asbytes=True))
    return values
