"""Hugging Face sets: on the Hub, in local or remote files, or saved with `save_to_disk`."""

import itertools
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import pyarrow as pa

from utterset import registry
from utterset.audio.clip import Clip
from utterset.errors import ConfigError
from utterset.sources.base import Wanted, check_options
from utterset.sources.columns import Columns, Keys, find_columns
from utterset.sources.corpus import Corpus
from utterset.sources.hugging_face_sets import SAVED_MARKS, HuggingFaceSet
from utterset.sources.parquet import blank_value, python_values
from utterset.sources.sample import SPLITS, Fault, Note, Omission, Sample, Samples
from utterset.sources.secrets import scrubbed, without_secrets
from utterset.sources.sharded import Part, ShardedSource, own_splits
from utterset.sources.splits import missing_shards

_log = logging.getLogger(__name__)
_AUDIO_ROWS, _TEXT_ROWS = 32, 512
_BUILDERS = {"jsonl": "json", "ndjson": "json", "txt": "text", "tar": "webdataset", "tsv": "csv"}


@registry.register_source("hf")
class HuggingFaceSource(ShardedSource):
    """One set or several, joined in order. Audio is never decoded by `datasets`.

    `hf_data_cfg` holds the arguments of `datasets.load_dataset`, or is a list of such. Each may
    also have its own `*_key`, `lang` and `dataset_split` (the split that all its rows go to).
    A key is a dotted path into a row. None finds the column by its usual names; "" uses none.
    """

    precedence: ClassVar[int] = 95

    def __init__(
        self,
        *,
        hf_data_cfg: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
        audio_key: str | None = None,
        text_key: str | None = None,
        label_key: str | None = None,
        inputs_key: str | None = None,
        targets_key: str | None = None,
        sample_rate_key: str | None = None,
        id_key: str | None = None,
        lang_key: str | None = None,
        speaker_key: str | None = None,
        lang: str | None = None,
    ) -> None:
        self._keys = Keys.among(locals(), split_key="")
        check_options(str, "a string, such as 'en'", lang=lang)
        self._lang = lang
        entries: Any = {} if hf_data_cfg is None else hf_data_cfg
        entries = [entries] if isinstance(entries, Mapping) else entries
        is_list = isinstance(entries, Sequence) and all(isinstance(e, Mapping) for e in entries)
        if not (is_list and entries):
            raise ConfigError(
                "hf_data_cfg must be a dict of load_dataset's arguments, such as "
                "{'path': 'NAME', 'split': 'train'}, or a list of such dicts."
            )
        self._entries = [dict(entry) for entry in entries]
        if hf_data_cfg is not None:
            self._options["hf_data_cfg"] = _plain(hf_data_cfg)

    def options(self) -> dict[str, Any]:
        options: dict[str, Any] = without_secrets(super().options())
        return options

    def looks_for(self, wanted: Wanted) -> str | None:
        return "a Hugging Face set saved with save_to_disk"

    def recognises(self, corpus: Corpus, wanted: Wanted) -> bool:
        whole, one_split = ((corpus.root / mark).is_file() for mark in SAVED_MARKS)
        has_info = (corpus.root / "dataset_info.json").is_file()
        return not corpus.is_one_file and (whole or (one_split and has_info))

    def _parts(
        self, where: Corpus | str | None, wanted: Wanted, streaming: bool
    ) -> Iterator[Part | Fault | Note]:
        for number, entry in enumerate(self._entries, 1):
            arguments = _arguments(entry, where, streaming)
            keys = {name: arguments.pop(name) for name in asdict(self._keys) if name in arguments}
            lang, forced = arguments.pop("lang", self._lang), arguments.pop("dataset_split", None)
            if keys.get("split_key"):
                raise ConfigError(
                    "hf_data_cfg takes no split_key. Set dataset_split, or give the files "
                    "themselves as the source, with TableSource.split_key."
                )
            if forced not in (None, *SPLITS):
                raise ConfigError(f"dataset_split is train, dev or test, not {forced!r}.")
            check_options(str, "a string, such as 'en'", lang=lang)
            found = HuggingFaceSet(arguments)
            datasets = found.splits(streaming)
            if forced:
                splits = dict.fromkeys(datasets, forced)
                yield Note(f"All of {found.label} ({', '.join(datasets)}) is {forced}.")
            else:
                chosen = arguments.get("split") not in (None, "all")
                splits, note = own_splits(datasets, found.label, chosen)
                yield note
            prefix = f"{number}/" if len(self._entries) > 1 else ""
            reader = _Reader(found, wanted, replace(self._keys, **keys), lang, prefix)
            for name, split in splits.items():
                for gap in missing_shards(map(scrubbed, found.files(name))):
                    is_chosen = "data_files" in arguments
                    yield Omission(f"{gap.place}: {gap.reason}") if is_chosen else gap
                for shard in range(datasets[name].num_shards):
                    yield Part(split, partial(reader.samples, datasets[name], name, shard, split))


def _arguments(entry: dict[str, Any], where: Corpus | str | None, streaming: bool) -> Any:
    arguments = _plain(entry)
    if bool(asked := arguments.pop("streaming", streaming)) != streaming:
        call = "stream" if streaming else "prepare"
        _log.warning("hf_data_cfg has streaming=%r, which %s overrides.", asked, call)
    if isinstance(where, Corpus) and where.is_one_file:
        ending = where.files[0].suffix.lower()[1:]
        arguments |= {"path": _BUILDERS.get(ending, ending), "data_files": str(where.files[0])}
        arguments |= {"sep": "\t"} if ending == "tsv" else {}
    elif where is not None:
        path = str(where.root) if isinstance(where, Corpus) else where
        if arguments.setdefault("path", path) != path:
            raise ConfigError(
                scrubbed(f"The source is {path}, but hf_data_cfg has the path {arguments['path']}")
                + ". Give only one of them."
            )
    if not (isinstance(arguments.get("path"), str) and arguments["path"]):
        raise ConfigError(
            "No Hugging Face set is named. Pass --source=hf:NAME, or give "
            "HuggingFaceSource.hf_data_cfg a 'path'."
        )
    return arguments


def _plain(value: Any) -> Any:
    """Built-in containers and strings, in place of OmegaConf's and of paths."""
    if isinstance(value, Mapping) and (type(value) is dict or not isinstance(value, dict)):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str | bytes | tuple):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


@dataclass
class _Reader:
    found: HuggingFaceSet
    wanted: Wanted
    keys: Keys
    lang: str | None
    id_prefix: str

    def samples(self, dataset: Any, name: str, shard: int, split: str) -> Samples:
        place = f"{self.found.label}, {name}, shard {shard}"
        columns, numbers = None, itertools.count()
        addresses: list[str] = []
        folders = self.found.folders(name, shard, dataset.num_shards)

        def locate(written: str) -> Path:
            if "://" not in written:
                return self.found.locate(written, folders)
            addresses.append(written)
            return Path(scrubbed(written).partition("::")[0].rpartition("/")[2])

        at_once = _AUDIO_ROWS if "audio" in self.wanted.values() else _TEXT_ROWS
        for table in self.found.tables(dataset, shard, place, at_once):
            if columns is None:
                columns = self._columns(table, dataset.features or {})
                yield columns.note()
            present = [column for column in columns.names if column in table.column_names]
            for row in python_values(table.select(present).to_struct_array().combine_chunks()):
                number = next(numbers)
                default_id = f"{self.id_prefix}{name}-{shard}-{number}"
                addresses.clear()
                item = columns.sample(
                    row, default_id, split, f"{place}, row {number}", lang=self.lang, locate=locate
                )
                yield self._fetched(item, addresses) if addresses else item

    def _columns(self, table: pa.Table, features: Mapping[str, Any]) -> Columns:
        (first,) = python_values(table.slice(0, 1).to_struct_array().combine_chunks())
        audio = [name for name, feature in features.items() if type(feature).__name__ == "Audio"]
        keys = self.keys.with_audio(audio, self.wanted)
        row = blank_value(pa.struct(table.schema))
        columns = find_columns(row, self.wanted, keys, self.found.label, "HuggingFaceSource")
        if keys.id_key is None and str(columns.value(first, "id")).isdigit():
            # Such numbers start again in each split, or are a sentence's, shared by its readings.
            keys = replace(keys, id_key="")
            columns = find_columns(row, self.wanted, keys, self.found.label, "HuggingFaceSource")
        names = getattr(columns.value(features, "label"), "names", None)
        return replace(columns, label_names=names)

    def _fetched(self, item: Sample | Fault, addresses: list[str]) -> Sample | Fault:
        if isinstance(item, Fault):
            return item
        fields = dict(item.fields)
        clips = [name for name, v in fields.items() if isinstance(v, Clip) and v.content is None]
        for feature, address in zip(clips, addresses, strict=False):
            if (content := self.found.fetch(address)) is None:
                reason = f"its audio is at {scrubbed(address)}, which is not where the set is."
                return Fault(item.place, reason, item.id)
            fields[feature] = replace(fields[feature], content=content)
        return replace(item, fields=fields)
