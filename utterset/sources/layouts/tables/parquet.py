"""Parquet files, Hugging Face's audio and class labels included."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from utterset import registry
from utterset.errors import DataError
from utterset.sources.columns.classes import Classes
from utterset.sources.columns.names import MissingColumnError, Row
from utterset.sources.corpus import Corpus
from utterset.sources.files import ending
from utterset.sources.layouts.tables.base import DELIMITED_OPTIONS, Find, TableSource
from utterset.sources.layouts.tables.rows import Table

_ENDINGS = (".parquet", ".pq")
_BUFFER_BYTES = 1 << 20
_AUDIO_ROWS, _TEXT_ROWS = 16, 1024


class Parquet:
    def __init__(self, path: Path, place: str, find: Find) -> None:
        self._path, self._place = path, place
        self.notes: list[str] = []
        with self._opened() as file:
            schema = file.schema_arrow
        self.blank = {field.name: blank_value(field.type) for field in schema}
        self.columns = find(self.blank)
        self._classes = Classes(_features(schema.metadata), self.columns)

    def rows(self) -> Iterator[tuple[int, Row | DataError]]:
        for number, row in enumerate(self._stored(self.columns.names), 1):
            try:
                yield number, self._classes.named(row)
            except DataError as error:
                yield number, error

    def labels(self) -> Iterator[Any]:
        """Yields each row's as it is stored, and reads no other column."""
        rows = self._stored([self.columns.paths["label"][0]])
        return (self.columns.value(row, "label") for row in rows)

    def _stored(self, names: list[str]) -> Iterator[Row]:
        size = _AUDIO_ROWS if "audio" in self.columns.paths else _TEXT_ROWS
        with self._opened() as file:
            # Arrow reads ahead over all the row groups that it is given.
            for group in range(file.num_row_groups):
                for batch in file.iter_batches(size, [group], names, use_threads=False):
                    for values in zip(*(python_values(batch[name]) for name in names), strict=True):
                        yield dict(zip(names, values, strict=True))

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        import pyarrow
        from pyarrow import parquet

        try:
            with self._path.open("rb") as file:
                start = file.read(32)
                if start.startswith(b"version https://git-lfs"):
                    raise DataError(f"{self._place} is only a Git LFS pointer. Run `git lfs pull`.")
                if not start.startswith(b"PAR1") and ending(self._path.name) not in _ENDINGS:
                    raise MissingColumnError(f"{self._place} is not a Parquet file.")
                yield parquet.ParquetFile(
                    file,
                    buffer_size=_BUFFER_BYTES,
                    pre_buffer=False,
                    page_checksum_verification=True,
                )
        except (OSError, UnicodeDecodeError, pyarrow.ArrowException) as error:
            cause = str(error).partition("\n")[0].rstrip(".")
            raise DataError(
                f"{self._place} is cut off, damaged or unreadable ({cause}). Fetch it again."
            ) from error


def blank_value(kind: Any) -> Any:
    """A value that shows `find_columns` the type's keys, and whether it is a string."""
    from pyarrow import types

    if types.is_struct(kind):
        return {field.name: blank_value(field.type) for field in kind}
    kind = kind.value_type if types.is_dictionary(kind) else kind
    if "string" in str(kind).partition("<")[0]:
        return ""
    return None if types.is_null(kind) or _is_json(kind) else 0


def python_values(array: Any) -> list[Any]:
    """As `to_pylist`, but JSON is parsed, and a list of numbers keeps its type, on which audio's
    scale depends.
    """
    from pyarrow import types

    if _is_json(array.type):
        return [_json_value(text) for text in array.to_pylist()]
    if types.is_struct(array.type) and array.type.num_fields:
        keys = [field.name for field in array.type]
        rows = zip(*map(python_values, array.flatten()), strict=True)
        return [dict(zip(keys, row, strict=True)) for row in rows]
    is_list = types.is_list(array.type) or types.is_large_list(array.type)
    if is_list or types.is_fixed_size_list(array.type):
        inner = array.type.value_type
        if types.is_integer(inner) or types.is_floating(inner):
            return [x.values.to_numpy(zero_copy_only=False) if x.is_valid else None for x in array]
        if "arrow.json" in str(inner):
            return [python_values(x.values) if x.is_valid else None for x in array]
    return list(array.to_pylist())


def _is_json(kind: Any) -> bool:
    return getattr(kind, "extension_name", None) == "arrow.json"


def _json_value(text: str | None) -> Any:
    """`datasets` quotes no string that could pass for JSON, so `007` and `1.50` stay as written."""
    if text is None or text == "null":
        return None
    if text.lstrip().startswith(('"', "{", "[")):
        with suppress(ValueError):
            return json.loads(text)
    return text


def _features(metadata: dict[bytes, bytes] | None) -> Any:
    with suppress(LookupError, TypeError, ValueError):
        return json.loads((metadata or {})[b"huggingface"])["info"]["features"]
    return {}


@registry.register_source("parquet")
class ParquetSource(TableSource):
    """`.parquet` files, with audio as paths, as files' bytes or as arrays.

    It takes the arguments of `TableSource`.
    """

    precedence = 60
    _title = "Parquet files"
    _endings = _ENDINGS
    _idle = ("encoding", *DELIMITED_OPTIONS)

    def _labels(self, table: Table) -> Iterator[Any]:
        return cast(Parquet, table).labels()

    def _open(self, corpus: Corpus, path: Path, find: Find) -> Table:
        return Parquet(path, corpus.place(path), find)

    def _names_files(self, table: Table) -> bool:
        return isinstance(table, Parquet) and table.columns.value(table.blank, "audio") == ""
