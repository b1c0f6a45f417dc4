"""Common Voice: `train.tsv`, `dev.tsv` and `test.tsv` beside `clips/`."""

from collections.abc import Iterator
from pathlib import Path

from utterset import registry
from utterset.sources.base import Wanted
from utterset.sources.corpus import Corpus, text_file
from utterset.sources.layouts.tables.base import TableSource
from utterset.sources.layouts.tables.delimited import Delimited
from utterset.sources.layouts.tables.rows import Table
from utterset.sources.sample import SPLITS, Note
from utterset.sources.splits import splits_note


@registry.register_source("common_voice")
class CommonVoiceSource(TableSource):
    """Common Voice, in one language or several. Without splits, `validated.tsv` is read.

    It takes the arguments of `TableSource`.
    """

    precedence = 80
    _title = "Common Voice"
    _endings = (".tsv",)
    _audio_folder = "clips"
    _is_bare = True  # Its sentences have quotation marks of their own, often unbalanced.

    def looks_for(self, wanted: Wanted) -> str | None:
        return self._title if "audio" in wanted.values() else None

    def resembles(self, corpus: Corpus, wanted: Wanted) -> bool:
        return False

    def _is_own(self, table: Table, path: Path, wanted: Wanted) -> bool:
        return isinstance(table, Delimited) and {"client_id", "path"} <= set(table.names)

    def _candidates(self, corpus: Corpus) -> Iterator[Path]:
        tables = list(super()._candidates(corpus))
        if corpus.is_one_file:
            return iter(tables)
        splits = [p for p in tables if p.stem.lower() in SPLITS and self._has_rows(corpus, p)]
        done = {path.parent for path in splits}
        wholes = [p for p in tables if p.stem.lower() == "validated" and p.parent not in done]
        return (path for path in tables if path in splits + wholes)

    def _splits(self, corpus: Corpus, paths: list[Path]) -> tuple[dict[Path, str], list[Note]]:
        splits = {path: path.stem.lower() if path.stem.lower() in SPLITS else "" for path in paths}
        notes = []
        if any(splits.values()):
            notes.append(splits_note(splits, "The corpus's own splits", corpus.listing))
        if others := [path for path in corpus.files.ending_in((".tsv",)) if path not in splits]:
            notes.append(Note(f"Passed over {corpus.listing(others)}."))
        return splits, notes

    def _has_rows(self, corpus: Corpus, path: Path) -> bool:
        return (
            sum(bool(line.strip()) for line in text_file(corpus, path, self._encoding).head(5)) > 1
        )
