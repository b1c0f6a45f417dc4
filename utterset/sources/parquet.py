"""Parquet files, Hugging Face's audio and class labels included."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from utterset import registry
from utterset.errors import DataError
from utterset.sources.columns import MissingColumnError, Row
from utterset.sources.files import ending
from utterset.sources.table_rows import Table
from utterset.sources.tables import DELIMITED_OPTIONS, Find, TableSource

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
        if "label" in self.columns.paths:
            names = _class_names(schema.metadata, self.columns.paths["label"])
            self.columns = replace(self.columns, label_names=names)

    def rows(self) -> Iterator[tuple[int, Row | DataError]]:
        names, number = self.columns.names, 0
        size = _AUDIO_ROWS if "audio" in self.columns.paths else _TEXT_ROWS
        with self._opened() as file:
            # Arrow reads ahead over all the row groups that it is given.
            for group in range(file.num_row_groups):
                for batch in file.iter_batches(size, [group], names, use_threads=False):
                    for values in zip(*(python_values(batch[name]) for name in names), strict=True):
                        number += 1
                        yield number, dict(zip(names, values, strict=True))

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
    return None if types.is_null(kind) else 0


def python_values(array: Any) -> list[Any]:
    """As `to_pylist`, but a list of numbers keeps its type, on which audio's scale depends."""
    from pyarrow import types

    if types.is_struct(array.type) and array.type.num_fields:
        keys = [field.name for field in array.type]
        rows = zip(*map(python_values, array.flatten()), strict=True)
        return [dict(zip(keys, row, strict=True)) for row in rows]
    is_list = types.is_list(array.type) or types.is_large_list(array.type)
    if is_list or types.is_fixed_size_list(array.type):
        inner = array.type.value_type
        if types.is_integer(inner) or types.is_floating(inner):
            return [x.values.to_numpy(zero_copy_only=False) if x.is_valid else None for x in array]
    return list(array.to_pylist())


def _class_names(metadata: dict[bytes, bytes] | None, path: tuple[str, ...]) -> list[str] | None:
    with suppress(LookupError, TypeError, ValueError):
        feature = json.loads((metadata or {})[b"huggingface"])["info"]["features"]
        for key in path:
            feature = feature[key]
        return [str(name) for name in feature["names"]]
    return None


@registry.register_source("parquet")
class ParquetSource(TableSource):
    """`.parquet` files, with audio as paths, as files' bytes or as arrays."""

    precedence = 60
    _title = "Parquet files"
    _endings = _ENDINGS
    _idle = ("encoding", *DELIMITED_OPTIONS)

    def _open(self, path: Path, place: str, find: Find) -> Table:
        return Parquet(path, place, find)

    def _names_files(self, table: Table) -> bool:
        return isinstance(table, Parquet) and table.columns.value(table.blank, "audio") == ""
