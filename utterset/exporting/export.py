"""Exports a problem's prepared data, with its vocabularies."""

import io
import os
import shutil
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from utterset.data.opened import Data
from utterset.data.vocabularies import encoders_of, vocabulary_file
from utterset.errors import ConfigError
from utterset.exporting.destination import Destination, as_os_error, destination
from utterset.exporting.parts import Parts, deal
from utterset.features.base import Features
from utterset.paths import PathLike, absolute
from utterset.preparing.progress import progress
from utterset.store.description import described_stems, description_folder
from utterset.store.reader import Store

FORMATS = ("tfrecord", "tfds")

Names = dict[str, list[str]]
"""Of files, by split."""

_TFDS_INFO = "dataset_info.json"


class RecordFiles(Protocol):
    """How a problem names and lays out its TFRecords."""

    def files(self, folder: Path) -> Mapping[str, list[Path]]:
        """Those that are in the folder, by split."""

    def least_shards(self) -> Mapping[str, int]:
        """The number of files that it declares for each split, if it does."""

    def export(self, store: Store, parts: Parts, made: Destination, advance: Any) -> Names: ...


def check_options(format: str, num_shards: int | None) -> None:
    if format not in FORMATS:
        raise ConfigError(f"format is {' or '.join(map(repr, FORMATS))}, not {format!r}.")
    if num_shards is not None and (type(num_shards) is not int or not 0 < num_shards < 100_000):
        raise ConfigError(f"num_shards must be a whole number, 1 to 99,999, not {num_shards!r}.")


def export(
    data: Data,
    declared: Callable[[], Features],
    records: RecordFiles,
    output_dir: PathLike,
    format: str,
    num_shards: int | None,
    shuffle: bool,
    overwrite: bool,
) -> dict[str, Any]:
    """The work of `Problem.export`, which has the defaults.

    `declared` gives the features with the encoders of the problem's class.
    """
    store, folder = data.prepared, absolute(output_dir)
    if store.manifest.origin.kind == "records" and folder == data.data_dir:
        raise ConfigError(
            f"{folder} holds the TFRecords that {data.spec.name} is read from. "
            "Use another output_dir."
        )
    if (num_shards or shuffle) and "train" not in store.manifest.splits:
        raise ConfigError(
            f"num_shards and shuffle are for the train split, which {data.spec.name} lacks. "
            "Leave them out."
        )
    parts = _parts(store, num_shards, shuffle, records if format == "tfrecord" else None)
    total = sum(len(store.split(split)) for split in parts)
    stem = data.spec.stem
    with (
        destination(
            folder, stem, lambda: _earlier(records, stem, folder, format), overwrite
        ) as made,
        progress("Exporting", total) as advance,
        as_os_error(),
    ):
        named = _write_vocabulary_files(data, declared, made.draft)
        made.check_replaced()
        write = partial(_write_tfds, stem) if format == "tfds" else records.export
        files = write(store, parts, made, advance)
    saved = description_folder(folder, stem)
    return {
        "problem": data.spec.name,
        "format": format,
        "folder": str(folder),
        "splits": {s: {"examples": len(store.split(s)), "files": files[s]} for s in parts},
        "vocabularies": {
            feature: str(folder / named[feature] if feature in named else saved / kept.folder)  # type: ignore[operator]
            for feature, kept in store.manifest.vocabularies.items()
            if (feature in named or kept.folder) and not _is_audio(store, feature)
        },
    }


def tfds_builder(data: Data, tfds_dir: PathLike | None) -> Any:
    from utterset.exporting.tfds_builder import StoreBuilder

    store, parts = data.prepared, _parts(data.prepared, None, False, None)
    root = None if tfds_dir is None else absolute(tfds_dir)
    return StoreBuilder(store, parts, data.spec.stem, root)


def _is_audio(store: Store, feature: str) -> bool:
    return feature in store.manifest.columns and store.manifest.columns[feature].kind == "audio"


def _parts(
    store: Store, num_shards: int | None, shuffle: bool, records: RecordFiles | None
) -> Parts:
    """As `records`, a problem that has shard counts of its own keeps them."""
    least: Mapping[str, int] = {}
    if records and (files := store.manifest.origin.records):
        least = {split: len(names) for split, names in files.items()}
    elif records:
        least = records.least_shards()
    return {
        split: deal(
            store.split(split),
            num_shards if split == "train" else None,
            least.get(split, 1),
            shuffle and split == "train",
        )
        for split in store.manifest.splits
    }


def _earlier(records: RecordFiles, stem: str, folder: Path, format: str) -> list[Path]:
    """What this export would replace in `folder`."""
    is_tfds = format == "tfds"
    found = [path for paths in records.files(folder).values() for path in paths]
    if clashes := [path for path in found if (".tfrecord-" in path.name) != is_tfds]:
        raise ConfigError(
            f"{clashes[0]} is of the other format, and one file pattern would match both. "
            "Use another output_dir."
        )
    found = _earlier_tfds(folder, stem) if is_tfds else found
    return [path for path in (*found, description_folder(folder, stem)) if path.exists()]


def _earlier_tfds(folder: Path, stem: str) -> list[Path]:
    """A folder holds one TFDS data set, so that of any other problem has to go too."""
    from utterset.exporting.tfds_builder import tfds_name

    found: list[Path] = []
    for owner in sorted({stem, *described_stems(folder)}):
        if shards := sorted(folder.glob(f"{tfds_name(owner)}-*.tfrecord-*-of-*")):
            found += [*shards, description_folder(folder, owner)]
    is_ours = found or description_folder(folder, stem).exists()
    if (folder / _TFDS_INFO).exists() and not is_ours:
        raise ConfigError(
            f"{folder} holds a TFDS data set that is no export of utterset's. "
            "Delete it, or use another output_dir."
        )
    return [folder / _TFDS_INFO, *found]


def _write_tfds(stem: str, store: Store, parts: Parts, made: Destination, advance: Any) -> Names:
    from utterset.exporting.tfds_builder import StoreBuilder

    root = made.draft / ".tfds"
    builder = StoreBuilder(store, parts, stem, root, advance)
    # TFDS prints as it goes, with the draft's path.
    with redirect_stdout(io.StringIO()):
        builder.download_and_prepare()
    for path in Path(builder.data_dir).iterdir():
        path.replace(made.draft / path.name)
    shutil.rmtree(root)
    made.publish(last=_TFDS_INFO)
    return {split: list(info.filenames) for split, info in builder.info.splits.items()}


def _write_vocabulary_files(
    data: Data, features: Callable[[], Features], folder: Path
) -> dict[str, str]:
    """Writes those that the class looks for in a `data_dir`. Gives their names, by feature."""
    data_dir, names = Path(data.data_dir or ""), {}
    try:
        own = features()
    except FileNotFoundError:
        return {}  # The store's copies stand in for them, and will in the export too.
    declared = encoders_of(own)
    for feature in sorted(declared.keys() - data.chosen):
        if path := vocabulary_file(own[feature], data_dir):
            data.features[feature].encoder.store_to_file(folder / path.name)
            names[feature] = path.name
            continue
        # A user's own encoder was handed its file's path.
        args, kwargs = getattr(declared[feature], "_call", ((), {}))
        for value in (
            *args,
            *kwargs.values(),
            *getattr(declared[feature], "__dict__", {}).values(),
        ):
            if isinstance(value, str | os.PathLike) and os.path.isfile(value):  # noqa: PTH113
                path = Path(os.path.abspath(value))  # noqa: PTH100
                if path.is_relative_to(data_dir):
                    name = path.relative_to(data_dir)
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(path, folder / name)
                    names.setdefault(feature, str(name))
    return names
