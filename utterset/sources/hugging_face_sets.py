"""Opens one Hugging Face set, and reads its shards as Arrow, which decodes no audio."""

import logging
import os
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pyarrow as pa

from utterset.errors import ConfigError, DataError, NotFoundError, UttersetError, need_extra
from utterset.registry.plugins import expanded
from utterset.sources.secrets import scrubbed
from utterset.sources.splits import is_split_word

SAVED_MARKS = ("dataset_dict.json", "state.json")
"""`save_to_disk` writes one of these."""

# Arguments of `load_dataset` that only bear on its cache, or that its builder does not take.
_NOT_FOR_BUILDERS = (
    "split",
    "num_proc",
    "keep_in_memory",
    "verification_mode",
    "save_infos",
    "trust_remote_code",
)
_MOST_COLUMNS = 1000
_lock = threading.RLock()
"""Guards what `datasets` keeps in its modules."""


class HuggingFaceSet:
    """The set that `datasets.load_dataset(**arguments)` names."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        self._datasets = need_extra("datasets", "hf", "Reading a Hugging Face set")
        self._arguments = dict(arguments)
        self._builder: Any = None
        self._path = os.path.expanduser(self._arguments.pop("path"))  # noqa: PTH111
        self._files = list(_strings(arguments.get("data_files")))
        label = self._path + (f" ({arguments['name']})" if arguments.get("name") else "")
        if self._files and "/" not in self._path:
            label = self._files[0] + (" and others" if self._files[1:] else "")
        self.label = scrubbed(label, self._arguments)
        for handler in logging.getLogger("datasets").handlers:
            handler.addFilter(_scrub_record)

    def splits(self, streaming: bool) -> dict[str, Any]:
        """An `IterableDataset` for each split that is asked for, by the set's own names."""
        asked = self._arguments.get("split")
        several = asked if isinstance(asked, list | tuple) else [asked]
        names = [str(name) for name in several if name is not None]
        is_sliced = any("[" in name for name in names)
        is_saved = any(Path(self._path, mark).is_file() for mark in SAVED_MARKS)
        if is_sliced and (streaming or is_saved):
            raise ConfigError(
                f"{self.label}: a slice of a split, as in {asked!r}, cannot be "
                f"{'taken from a saved set' if is_saved else 'streamed'}. Name whole splits."
            )
        if self._path.startswith((".", "/")) and not Path(self._path).is_dir():
            raise NotFoundError(f"{self.label} is no folder. Name a folder, or a set on the Hub.")
        with self.errors("cannot be opened"), _lock, self._uncounted():
            if is_saved:
                found = self._datasets.load_from_disk(self._path)
                if not isinstance(found, Mapping):
                    folder = Path(self._path).name
                    own = folder if is_split_word(folder) else str(found.split or "train")
                    found = {names[0] if names else own: found}
            elif is_sliced:
                load, arguments = self._datasets.load_dataset, self._arguments | self._build()
                found = {n: load(self._path, **arguments | {"split": n}) for n in names}
            else:
                self._build()
                found = self._builder.as_streaming_dataset()
        if not is_sliced and names != ["all"]:
            names = [name.strip() for joined in names for name in joined.split("+")]
            if missing := [name for name in names if name not in found]:
                raise NotFoundError(
                    f"{self.label} has no split {missing[0]!r}, only {', '.join(map(str, found))}."
                )
            found = {name: found[name] for name in names or found}
        return {str(name): self._iterable(each) for name, each in found.items()}

    def _build(self) -> dict[str, Any]:
        """Makes the builder, and returns the arguments that it was given beyond the user's."""
        options = {k: v for k, v in self._arguments.items() if k not in _NOT_FOR_BUILDERS}
        self._builder = self._datasets.load_dataset_builder(self._path, **options)
        is_typed = self._builder.info.features or "converters" in options
        if self._builder.name != "csv" or is_typed:
            return {}
        # pandas would make a number of `007`, and nothing of `NA`.
        as_text = {"converters": dict.fromkeys(range(_MOST_COLUMNS), str), "keep_default_na": False}
        as_text = {name: value for name, value in as_text.items() if name not in options}
        self._builder = self._datasets.load_dataset_builder(self._path, **options, **as_text)
        return as_text

    def _iterable(self, dataset: Any) -> Any:
        if isinstance(dataset, self._datasets.Dataset):
            shards = min(len(dataset.cache_files), len(dataset))
            return dataset.with_format(None).to_iterable_dataset(max(shards, 1))
        return dataset

    def tables(self, dataset: Any, shard: int, place: str, rows: int) -> Iterator[pa.Table]:
        """Yields a shard's rows, `rows` at a time."""
        done = 0
        try:
            tables = dataset.shard(dataset.num_shards, shard).with_format("arrow").iter(rows)
            while (table := self._next(tables)) is not None:
                yield table
                done += len(table)
        except Exception as error:
            raise DataError(
                f"{place} breaks off after {done:,} rows ({self._cause(error)}). Mend the file or "
                "the connection, and start again."
            ) from None

    def _next(self, tables: Iterator[pa.Table]) -> pa.Table | None:
        with _lock:
            # `datasets` reads every set with the token and headers of the last one that it opened.
            if self._builder is not None:
                self._datasets.streaming.extend_dataset_builder_for_streaming(self._builder)
            return next(tables, None)

    def files(self, split: str) -> list[str]:
        """Those of one split, which may be a slice, where the set is made of files."""
        by_split = (self._builder and self._builder.config.data_files) or {}
        names = re.findall(r"[\w.]+", re.sub(r"\[.*?]", "", split))
        return [str(file) for name in names for file in by_split.get(name, ())]

    def folders(self, split: str, shard: int, shards: int) -> list[Path]:
        """Those of the local files that a shard's rows may come from."""
        files = self.files(split)
        files = [files[shard]] if len(files) == shards and "[" not in split else files
        return list(dict.fromkeys(Path(file).parent for file in files if "://" not in file))

    def locate(self, written: str, folders: list[Path]) -> Path:
        """A relative path starts from one of the `folders`, or else from the set's own."""
        path = expanded(written)
        found = {folder / path for folder in folders if os.path.isfile(folder / path)}  # noqa: PTH113
        if len(found) > 1:
            either = " and ".join(sorted(map(str, found)))
            raise DataError(f"{written} could be each of {either}: give its whole path.")
        own = Path(self._path, self._arguments.get("data_dir") or "", path)
        return next(iter(found), own if os.path.isfile(own) else path).absolute()  # noqa: PTH113

    def fetch(self, address: str) -> bytes | None:
        """A file in an archive, or beside a remote set. None for a host that nobody named."""
        last = urlsplit(address.rpartition("::")[2])
        hosts = {urlsplit(file.rpartition("::")[2])[:2] for file in self._files}
        on_hub = not self._files and not Path(self._path).is_dir() and "/" in self._path
        is_local = last.scheme in ("", "file")
        if not (is_local or last[:2] in hosts or (last.scheme == "hf" and on_hub)):
            return None
        config = self._datasets.DownloadConfig(
            token=self._arguments.get("token"),
            storage_options=dict(self._arguments.get("storage_options") or {}),
        )
        xopen = self._datasets.utils.file_utils.xopen
        with self.errors(f"lacks {address}"), xopen(address, "rb", download_config=config) as file:
            return bytes(file.read())

    @contextmanager
    def errors(self, what: str) -> Iterator[None]:
        try:
            yield
        except UttersetError:
            raise
        except Exception as error:
            kind = NotFoundError if isinstance(error, FileNotFoundError) else DataError
            message = f"{self.label} {what} ({self._cause(error)}). Check hf_data_cfg and the data."
            # The original may hold a secret, so it is not chained.
            raise kind(scrubbed(message, self._arguments)) from None

    def _cause(self, error: BaseException) -> str:
        if isinstance(error, self._datasets.exceptions.DatasetGenerationError):
            error = error.__cause__ or error
        if isinstance(error, StopIteration):
            return "it has no rows"
        text = scrubbed(f"{type(error).__name__}: {error}", self._arguments)
        text = " ".join(text.split()).rstrip(".")
        # The cause often comes last, after a whole config.
        return text if len(text) <= 500 else f"{text[:250]} ... {text[-250:]}"

    @contextmanager
    def _uncounted(self) -> Iterator[None]:
        """`datasets` reports each load to a download counter, even of local files."""
        config = self._datasets.config
        before, config.HF_UPDATE_DOWNLOAD_COUNTS = config.HF_UPDATE_DOWNLOAD_COUNTS, False
        try:
            yield
        finally:
            config.HF_UPDATE_DOWNLOAD_COUNTS = before


def _scrub_record(record: logging.LogRecord) -> bool:
    record.msg, record.args = scrubbed(record.getMessage()), None
    return True


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str | os.PathLike):
        yield os.fspath(value)
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _strings(item)
