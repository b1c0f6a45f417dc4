"""Opens one Hugging Face set, and reads its shards with no audio decoded."""

import logging
import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import pyarrow as pa

from utterset.errors import ConfigError, DataError, NotFoundError, UttersetError, need_extra
from utterset.registry.plugins import expanded
from utterset.sources.layouts.hugging_face import files as own
from utterset.sources.layouts.hugging_face.files import (
    Find,
    Record,
    Records,
    SetFile,
    TransferError,
)
from utterset.sources.layouts.hugging_face.folders import AudioFolder
from utterset.sources.layouts.tables.parquet import blank_value, python_values
from utterset.sources.secrets import scrubbed
from utterset.sources.splits import is_split_word, missing_shards
from utterset.text_decoding import NAME_THE_ENCODING, checked_encoding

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
_KEEPING_ALL_ROWS = {"batch_size", "chunksize", "columns", "decode_num_threads", "features"}
"""With any other option for its builder, a set need not have the rows that its card states."""
_SLICED_BY_DATASETS = ("parquet", "arrow", "cache")
_lock = threading.RLock()
"""Guards what `datasets` keeps in its modules."""


Shard = Callable[[Find], Records]


class NoAudioError(DataError):
    """Worded as a Fault's reason."""


class Split(NamedTuple):
    shards: list[Shard]
    features: Mapping[str, Any]


class HuggingFaceSet:
    """The set that `datasets.load_dataset(**arguments)` names.

    Arrow gives `rows` at a time. `named` are the columns that the user asked for.
    """

    def __init__(
        self, arguments: Mapping[str, Any], encoding: str | None, rows: int, named: Sequence[str]
    ) -> None:
        self._datasets = need_extra("datasets", "hf", "Reading a Hugging Face set")
        self._arguments, self._rows, self._named = dict(arguments), rows, named
        self._builder: Any = None
        self._path = os.path.expanduser(self._arguments.pop("path"))  # noqa: PTH111
        stated = checked_encoding(self._arguments.pop("encoding", None))
        self._encoding = encoding or stated
        self._quoted = self._arguments.pop("quoted", True if "quoting" in arguments else None)
        files = list(_strings(arguments.get("data_files")))
        label = self._path + (f" ({arguments['name']})" if arguments.get("name") else "")
        if files and "/" not in self._path:
            label = files[0] + (" and others" if files[1:] else "")
        self.label = scrubbed(label, self._arguments)
        self._stated_sizes: dict[str, int] = {}
        self.absent: list[str] = []
        """Splits that the card states, and that have no files."""
        for handler in logging.getLogger("datasets").handlers:
            handler.addFilter(_scrub_record)

    def splits(self, streaming: bool) -> dict[str, Split]:
        """Each split that is asked for, by the set's own names."""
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
            if not is_saved:
                self._build()
            if is_sliced and self._builder.name in _SLICED_BY_DATASETS:
                return {name: self._downloaded(name) for name in names}
            found = self._saved(names) if is_saved else self._streamed()
        found = {name: self._guarded(name, split) for name, split in found.items()}
        if names in ([], ["all"]):
            self.absent = [name for name in self._stated_sizes if name not in found]
            return found
        wholes = [whole for name in names for whole in _whole_splits(name)]
        if missing := [name for name in wholes if name not in found]:
            raise NotFoundError(
                f"{self.label} has no split {missing[0]!r}, only {', '.join(found)}."
            )
        if not is_sliced:
            return {name: found[name] for name in wholes}
        return {name: self._slice(name, found) for name in names}

    def _build(self) -> None:
        options = {k: v for k, v in self._arguments.items() if k not in _NOT_FOR_BUILDERS}
        with tempfile.TemporaryDirectory() as empty:
            # A builder trusts its cache over the card, though a local folder may have changed.
            options |= {"cache_dir": empty} if Path(self._path).is_dir() else {}
            builder = self._builder = self._datasets.load_dataset_builder(self._path, **options)
        builder.config.decode_num_threads = 0  # Or the audio of a folder on the Hub is decoded.
        if self._encoding:
            builder.config.encoding = self._encoding
        elif (stated := getattr(builder.config, "encoding", None)) != "utf-8":
            self._encoding = stated  # The card's.
        modes = self._datasets.VerificationMode
        mode = modes(self._arguments.get("verification_mode") or modes.BASIC_CHECKS)
        if mode != modes.NO_CHECKS and builder.config_kwargs.keys() <= _KEEPING_ALL_ROWS:
            splits = (builder.info.splits or {}).items()
            self._stated_sizes = {name: s.num_examples for name, s in splits if s.num_examples}

    def _saved(self, names: list[str]) -> dict[str, Split]:
        found = self._datasets.load_from_disk(self._path)
        if not isinstance(found, Mapping):
            folder = Path(self._path).name
            name = folder if is_split_word(folder) else str(found.split or "train")
            found = {names[0] if names else name: found}
        return {str(name): self._arrow(str(name), each) for name, each in found.items()}

    def _downloaded(self, name: str) -> Split:
        arguments = self._arguments | {"split": name}
        arguments |= {} if self._stated_sizes else {"verification_mode": "no_checks"}
        dataset = self._datasets.load_dataset(self._path, **arguments)
        return self._guarded(name, self._arrow(name, dataset))

    def _streamed(self) -> dict[str, Split]:
        builder, config = self._builder, self._builder.config
        features = builder.info.features or {}
        names = [str(name) for name in config.data_files or ()]
        if builder.name == "audiofolder" and config.filters is None:
            addresses = {name: self._unzipped(self.files(name)) for name in names}
            folder = AudioFolder(addresses, builder, self._file, self._quoted, self._named)
            return {n: Split([partial(folder.records, n, self.label)], features) for n in names}
        read: Callable[[SetFile, Find], Records]
        # Only the readers of `datasets` can replace or ignore bytes that do not fit.
        is_strict = getattr(config, "encoding_errors", None) in (None, "strict")
        match builder.name:
            case "csv":
                read = partial(
                    own.csv_records, config=config, quoted=self._quoted, features=features
                )
            case "json" if is_strict:
                read = partial(
                    own.json_records, field=config.field, features=features, named=self._named
                )
            case "text" if is_strict:
                read = partial(own.text_records, config=config, features=features)
            case "webdataset":
                read = partial(own.tar_records, decoders=builder.DECODERS)
            case _:
                found = builder.as_streaming_dataset()
                return {str(name): self._arrow(str(name), each) for name, each in found.items()}
        shards = {name: self.files(name) for name in names}
        return {
            name: Split([partial(self._file_records, file, read) for file in files], features)
            for name, files in shards.items()
        }

    def _file_records(
        self, data_file: str, read: Callable[[SetFile, Find], Records], find: Find
    ) -> Records:
        is_tar = self._builder.name == "webdataset"
        for address in [data_file] if is_tar else self._unpacked(data_file):
            yield from read(self._file(address, [data_file]), find)

    def _unpacked(self, data_file: str) -> Iterator[str]:
        """The addresses of a zip's members, or of what a compressed file holds."""
        manager = self._datasets.StreamingDownloadManager(download_config=self._access())
        yield from manager.iter_files(manager.extract(data_file))

    def _unzipped(self, files: list[str]) -> list[str]:
        zips = dict.fromkeys(file for file in files if file.lower().endswith(".zip"))
        return [*(f for f in files if f not in zips), *chain(*map(self._unpacked, zips))]

    def _file(self, address: str, beside: Sequence[str] = ()) -> SetFile:
        locate = partial(self._locate, beside)
        return SetFile(address, scrubbed(address), self._open, locate, self._encoding)

    def _open(self, address: str, mode: str) -> Any:
        return self._datasets.utils.file_utils.xopen(address, mode, download_config=self._access())

    def _access(self) -> Any:
        return self._datasets.DownloadConfig(
            token=self._arguments.get("token"),
            storage_options=dict(self._arguments.get("storage_options") or {}),
        )

    def _arrow(self, name: str, dataset: Any) -> Split:
        if isinstance(dataset, self._datasets.Dataset):
            count = min(len(dataset.cache_files), len(dataset))
            dataset = dataset.with_format(None).to_iterable_dataset(max(count, 1))
        read = partial(self._arrow_records, name, dataset)
        return Split([partial(read, n) for n in range(dataset.num_shards)], dataset.features or {})

    def _arrow_records(self, name: str, dataset: Any, shard: int, find: Find) -> Records:
        files = self.files(name)
        is_a_file = len(files) == dataset.num_shards and "[" not in name
        locate = partial(self._locate, [files[shard]] if is_a_file else files)
        tables = dataset.shard(dataset.num_shards, shard).with_format("arrow").iter(self._rows)
        columns = None
        while (table := self._next(tables)) is not None:
            columns = columns or find(blank_value(pa.struct(table.schema)), self.label, {})
            present = [column for column in columns.names if column in table.column_names]
            for row in python_values(table.select(present).to_struct_array().combine_chunks()):
                yield Record(row, columns, "", locate)

    def _next(self, tables: Iterator[pa.Table]) -> pa.Table | None:
        with _lock:
            # `datasets` reads every set with the token and headers of the last one that it opened.
            if self._builder is not None:
                self._datasets.streaming.extend_dataset_builder_for_streaming(self._builder)
            return next(tables, None)

    def _guarded(self, name: str, split: Split) -> Split:
        """With an error for a shard that breaks off, and for another size than the card's."""
        # A shard that is missing by its name is a fault already, which can be skipped.
        stated = None if any(missing_shards(self.files(name))) else self._stated_sizes.get(name)
        sizes: dict[int, int] = {}

        def read(number: int, find: Find) -> Records:
            size = 0
            try:
                for item in split.shards[number](find):
                    size += isinstance(item, Record)
                    yield item
            except UttersetError:
                raise
            except Exception as error:
                advice = "Mend the file or the connection, and start again."
                raise DataError(
                    f"{self.label}, {name}, shard {number} breaks off after {size:,} rows "
                    f"({self._cause(error)}). "
                    + (NAME_THE_ENCODING if isinstance(error, UnicodeError) else advice)
                ) from None
            sizes[number] = size
            if len(sizes) == len(split.shards) and stated not in (None, sum(sizes.values())):
                raise DataError(
                    f"The card of {self.label} states {stated:,} rows for the split {name}, but "
                    f"its files hold {sum(sizes.values()):,}. Fetch them again. If the card is "
                    "out of date, give hf_data_cfg the key 'verification_mode': 'no_checks'."
                )

        return split._replace(shards=[partial(read, n) for n in range(len(split.shards))])

    def _slice(self, spec: str, splits: Mapping[str, Split]) -> Split:
        """It is counted before it is read: it can be a share of a split, or start from the end.

        Each term of a sum makes a shard, all of one size, as in `datasets`. Ids depend on that.
        """
        wholes = _whole_splits(spec)
        sizes: dict[str, int] = {}

        def items(name: str, find: Find) -> Records:
            return chain.from_iterable(shard(find) for shard in splits[name].shards)

        def rows(part: Any, find: Find) -> Records:
            records = (item for item in items(part.splitname, find) if isinstance(item, Record))
            return islice(records, part.from_, part.to)

        def read(shard: int, find: Find) -> Records:
            for name in (name for name in wholes if name not in sizes):
                size = 0
                for item in items(name, find):
                    if isinstance(item, Record):
                        size += 1
                    else:
                        yield item
                sizes[name] = size
            with self.errors(f"has no slice {spec}"):
                parts = self._datasets.ReadInstruction.from_spec(spec).to_absolute(sizes)
            parts = [part for part in parts if part.to > part.from_]
            if shard < len(parts):
                share, rest = divmod(sum(part.to - part.from_ for part in parts), len(parts))
                start, stop = (n * share + min(n, rest) for n in (shard, shard + 1))
                yield from islice(chain.from_iterable(rows(p, find) for p in parts), start, stop)

        return Split([partial(read, n) for n in range(len(wholes))], splits[wholes[0]].features)

    def files(self, split: str) -> list[str]:
        """Those of one split, which may be a slice, where the set is made of files."""
        by_split = (self._builder and self._builder.config.data_files) or {}
        return [str(file) for name in _whole_splits(split) for file in by_split.get(name, ())]

    def _locate(self, files: Sequence[str], written: str) -> str:
        """A relative path starts beside one of the local `files`, or else in the set's folder."""
        if "://" in written:
            return written
        path = expanded(written)
        beside = {Path(file).parent / path for file in files if "://" not in file}
        found = set(filter(os.path.isfile, beside))
        if len(found) > 1:
            either = " and ".join(sorted(map(str, found)))
            raise DataError(f"{written} could be each of {either}: give its whole path.")
        within = Path(self._path, self._arguments.get("data_dir") or "", path)
        return str(next(iter(found), within if os.path.isfile(within) else path).absolute())  # noqa: PTH113

    @cached_property
    def _hosts(self) -> set[tuple[str, str]]:
        by_split = (self._builder and self._builder.config.data_files) or {}
        return {_host(file) for files in by_split.values() for file in files}

    def fetch(self, address: str) -> bytes:
        """A file in an archive, or beside a remote set. A `NoAudioError` spoils only its row."""
        scheme, _ = host = _host(address)
        if scheme not in ("", "file") and host not in self._hosts:
            raise NoAudioError(
                f"its audio is at {scrubbed(address)}, which is not where the set is."
            )
        try:
            with self.errors(f"lacks {address}"), self._open(address, "rb") as file:
                return bytes(file.read())
        except NotFoundError:
            if scheme.startswith("http"):  # fsspec says the same of a server that is down.
                raise
            raise NoAudioError(f"there is no audio file {scrubbed(address)}.") from None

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
        if isinstance(error, TransferError | self._datasets.exceptions.DatasetGenerationError):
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


def _whole_splits(spec: str) -> list[str]:
    """`train` and `test` for `train[:10%]+test`."""
    return [name.strip() for name in re.sub(r"\[.*?](\(\w*\))?", "", spec).split("+")]


def _host(address: str) -> tuple[str, str]:
    parts = urlsplit(address.rpartition("::")[2])
    return parts.scheme, parts.netloc


def _scrub_record(record: logging.LogRecord) -> bool:
    record.msg, record.args = scrubbed(record.getMessage()), None
    return True


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str | os.PathLike):
        yield os.fspath(value)
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _strings(item)
