"""NeMo's manifests: a JSON object a line, with `audio_filepath` and `text` or `label`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from utterset import registry
from utterset.errors import DataError
from utterset.sources.base import Wanted
from utterset.sources.columns.mapping import Columns, find_columns, roles
from utterset.sources.columns.names import Row
from utterset.sources.corpus import Corpus
from utterset.sources.layouts.tables.json_lines import JsonLines, JsonLinesSource
from utterset.sources.layouts.tables.rows import Table


class _Manifest(JsonLines):
    """Its lines as NeMo understands them."""

    def parsed(self) -> Iterator[tuple[int, Row | DataError]]:
        for number, row in super().parsed():
            if isinstance(row, dict):
                if row.get("duration") == 0:
                    row["duration"] = None
                if "text" not in row and isinstance(row.get("text_filepath"), str):
                    row["text"] = Path(row["text_filepath"])
            yield number, row


@registry.register_source("nemo")
class NemoManifestSource(JsonLinesSource):
    """JSON Lines under NeMo's keys. A `duration` cuts the audio even where there is no `offset`.

    It takes the arguments of `TableSource`.
    """

    precedence = 76
    _title = "NeMo manifests"
    _kind = _Manifest

    def looks_for(self, wanted: Wanted) -> str | None:
        return self._title if "audio" in wanted.values() else None

    def resembles(self, corpus: Corpus, wanted: Wanted) -> bool:
        return False  # JSON Lines says more about a file with other keys.

    def _is_own(self, table: Table, path: Path, wanted: Wanted) -> bool:
        return table.columns.paths["audio"] == ("audio_filepath",)

    def _find(self, row: Row, wanted: Wanted, place: str) -> Columns:
        own = {"audio": "audio_filepath", "text": "text", "label": "label"}
        read = [role for name, role in roles(wanted).items() if name not in self._keys.templates()]
        given = {role: key for role, key in own.items() if role in read}
        given |= {role: role if role in row else "" for role in ("offset", "duration")}
        given |= {"end": "", "split": ""}
        keys: dict[str, Any] = {
            f"{role}_key": key for role, key in given.items() if self._keys.of(role) is None
        }
        columns = find_columns(row, wanted, replace(self._keys, **keys), place, "TableSource")
        # Each stands in for the other, so neither goes unread.
        others = (path for path in columns.present if path not in [("text",), ("text_filepath",)])
        return replace(columns, present=tuple(others)) if "text_filepath" in row else columns
