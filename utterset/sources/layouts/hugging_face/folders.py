"""Hugging Face's audio folders: files that a `metadata` table lists, or with a folder a class."""

import posixpath
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from utterset.audio.decoding import AUDIO_ENDINGS
from utterset.errors import ConfigError, DataError
from utterset.sources.columns.mapping import Columns
from utterset.sources.columns.names import Row, usual_column
from utterset.sources.corpus import counted
from utterset.sources.files import ending
from utterset.sources.layouts.hugging_face.files import Find, Record, Records, SetFile
from utterset.sources.layouts.tables.delimited import Delimited
from utterset.sources.layouts.tables.json_lines import JsonLines
from utterset.sources.layouts.tables.parquet import Parquet
from utterset.sources.layouts.tables.rows import Table
from utterset.sources.sample import Omission
from utterset.sources.splits import is_split_word


class AudioFolder:
    """`addresses` are those of each split's files, the members of its zips included."""

    def __init__(
        self,
        addresses: Mapping[str, Sequence[str]],
        builder: Any,
        file: Callable[[str], SetFile],
        quoted: bool | None,
        named: Sequence[str],
    ) -> None:
        config, self._file, self._quoted = builder.config, file, quoted
        self._named = named
        names = config.metadata_filenames or builder.METADATA_FILENAMES
        endings = {*builder.EXTENSIONS, *AUDIO_ENDINGS}
        self._audio, self._tables = {}, {}
        for split, found in addresses.items():
            self._audio[split] = [
                a for a in found if ending(_path(a).removesuffix(".gz")) in endings
            ]
            self._tables[split] = [a for a in found if posixpath.basename(_path(a)) in names]
        has_tables = any(self._tables.values())
        self._is_listed = has_tables and not config.drop_metadata
        self._labelled = set() if has_tables or config.drop_labels else self._labelled_splits()
        if config.drop_labels is False and not has_tables:
            self._labelled = set(addresses)

    def _labelled_splits(self) -> set[str]:
        """The folders are classes if there are several, all at one depth."""
        splits, classes, depths = set(), set(), set()
        for split, addresses in self._audio.items():
            folders = set(map(_folder, addresses))
            if len(folders) > 1 or not any(not f or is_split_word(f) for f in folders):
                splits.add(split)
                classes |= folders
                depths |= {address.count("/") for address in addresses}
        return splits if len(classes) > 1 and len(depths) == 1 else set()

    def records(self, split: str, label: str, find: Find) -> Records:
        if not self._is_listed:
            keys = {"audio": "", "label": ""} if self._labelled else {"audio": ""}
            columns = find(keys, label, {"audio": "audio"})
            for address in self._audio[split]:
                folder = _folder(address) if split in self._labelled else None
                yield Record({"audio": address, "label": folder}, columns, "", str)
            return
        unlisted = dict.fromkeys(self._audio[split])
        for address in self._tables[split]:
            yield from self._listed(address, find, unlisted)
        if unlisted:
            first = self._file(next(iter(unlisted))).place
            yield Omission(
                f"Passed over {counted(len(unlisted), 'audio file')} that no metadata file of "
                f"the split {split} lists, starting with {first}."
            )

    def _listed(self, address: str, find: Find, unlisted: dict[str, None]) -> Records:
        file = replace(self._file(address), locate=lambda written: _beside(address, written))

        def found(row: Row) -> Columns:
            files = (name for name in row if name == "file_name" or name.endswith("_file_name"))
            return find(row, file.place, {n[: -len("_file_name")] or "audio": n for n in files})

        table: Table
        if ending(file.name) == ".csv":
            table = Delimited(file.text(), found, quoted=self._quoted)
        elif ending(file.name) == ".jsonl":
            table = JsonLines(file.text(), found, self._named)
        else:
            table = Parquet(cast(Path, file), file.place, found)
        listed = set()
        for item in file.records(table):
            if "audio" not in table.columns.paths:
                unlisted.clear()
            elif isinstance(item, Record) and isinstance(item.row, Mapping):
                audio = _joined(address, str(item.columns.value(item.row, "audio")))
                if audio in listed:
                    _refuse_uncut(item)
                listed.add(audio)
                unlisted.pop(audio, None)
            yield item


def _refuse_uncut(record: Record) -> None:
    """For a file's second row. If it has a start, each row is a part of the file."""
    unread = dict(record.columns.unread)
    if start := usual_column(list(unread), "offset", record.place):
        raise ConfigError(
            f"{record.place}: an earlier row has this audio file too, and the column {start!r} is "
            f"not read: {unread[start]}."
        )


def _path(address: str) -> str:
    """Without the archive that it is in."""
    return address.partition("::")[0]


def _folder(address: str) -> str:
    return _path(address).split("/")[-2]


def _tidy(written: str) -> str:
    return posixpath.normpath(written.strip().replace("\\", "/"))


def _joined(table: str, written: str) -> str:
    path, *archives = table.split("::")
    return "::".join([f"{path.rpartition('/')[0]}/{_tidy(written)}", *archives])


def _beside(table: str, written: str) -> str:
    """A set from elsewhere must not have any other file of this machine read."""
    if _tidy(written).startswith(("/", "../")) or "://" in written or "::" in written:
        raise DataError(
            f"{written} is not within the folder of its metadata file. Give the folder as the "
            "source, without hf:."
        )
    return _joined(table, written)
