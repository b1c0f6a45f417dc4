"""Exports a problem's prepared data, with its vocabularies."""

import io
import logging
import os
import shutil
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

from utterset.errors import ConfigError
from utterset.exporting.description import described_stems, description_folder, write_description
from utterset.exporting.destination import Destination, as_os_error, destination
from utterset.exporting.parts import Parts, deal
from utterset.preparing.progress import progress
from utterset.problems import generated, records
from utterset.problems.loading import open_store
from utterset.problems.prepared import PathLike, absolute
from utterset.store.reader import Store

if TYPE_CHECKING:
    from utterset.problems.problem import Problem

FORMATS = ("tfrecord", "tfds")

_TFDS_INFO = "dataset_info.json"
_log = logging.getLogger(__name__)


def export(
    problem: "Problem",
    output_dir: PathLike,
    data_dir: PathLike | None,
    format: str,
    num_shards: int | None,
    shuffle: bool,
    overwrite: bool,
) -> dict[str, Any]:
    """The work of `Problem.export`, which has the defaults."""
    if format not in FORMATS:
        raise ConfigError(f"format is {' or '.join(map(repr, FORMATS))}, not {format!r}.")
    if num_shards is not None and (type(num_shards) is not int or not 0 < num_shards < 100_000):
        raise ConfigError(f"num_shards must be a whole number, 1 to 99,999, not {num_shards!r}.")
    store, folder = open_store(problem, data_dir), absolute(output_dir)
    if store.manifest.origin.kind == "records" and folder == problem._prepared.data_dir:
        raise ConfigError(
            f"{folder} holds the TFRecords that {problem.name} is read from. "
            "Use another output_dir."
        )
    if (num_shards or shuffle) and "train" not in store.manifest.splits:
        raise ConfigError(
            f"num_shards and shuffle are for the train split, which {problem.name} lacks. "
            "Leave them out."
        )
    parts = _parts(problem, store, num_shards, shuffle, declared=format == "tfrecord")
    total = sum(len(store.split(split)) for split in parts)
    stem = problem.dataset_filename()
    with (
        destination(folder, stem, lambda: _earlier(problem, folder, format), overwrite) as made,
        progress("Exporting", total) as advance,
        as_os_error(),
    ):
        named = _write_vocabulary_files(problem, made.draft)
        made.check_replaced()
        write = _write_tfds if format == "tfds" else _write_tfrecords
        files = write(problem, store, parts, made, advance)
    saved = description_folder(folder, stem)
    return {
        "problem": problem.name,
        "format": format,
        "folder": str(folder),
        "splits": {s: {"examples": len(store.split(s)), "files": files[s]} for s in parts},
        "vocabularies": {
            feature: str(folder / named[feature] if feature in named else saved / kept.folder)  # type: ignore[operator]
            for feature, kept in store.manifest.vocabularies.items()
            if (feature in named or kept.folder) and not _is_audio(store, feature)
        },
    }


def tfds_builder(problem: "Problem", data_dir: PathLike | None, tfds_dir: PathLike | None) -> Any:
    from utterset.exporting.tfds_builder import StoreBuilder

    store = open_store(problem, data_dir)
    parts = _parts(problem, store, None, False, declared=False)
    root = None if tfds_dir is None else absolute(tfds_dir)
    return StoreBuilder(store, parts, problem.dataset_filename(), root)


def _is_audio(store: Store, feature: str) -> bool:
    return feature in store.manifest.columns and store.manifest.columns[feature].kind == "audio"


def _parts(
    problem: "Problem", store: Store, num_shards: int | None, shuffle: bool, declared: bool
) -> Parts:
    """With `declared`, a problem that has shard counts of its own keeps them."""
    least = {}
    if declared and (files := store.manifest.origin.records):
        least = {split: len(names) for split, names in files.items()}
    elif declared and problem._overrides("generate_samples"):
        least = generated.shard_counts(problem)
    return {
        split: deal(
            store.split(split),
            num_shards if split == "train" else None,
            least.get(split, 1),
            shuffle and split == "train",
        )
        for split in store.manifest.splits
    }


def _earlier(problem: "Problem", folder: Path, format: str) -> list[Path]:
    """What this export would replace in `folder`."""
    stem, is_tfds = problem.dataset_filename(), format == "tfds"
    found = [path for paths in problem._prepared.records(folder).values() for path in paths]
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


def _write_tfrecords(
    problem: "Problem", store: Store, parts: Parts, made: Destination, advance: Any
) -> dict[str, list[str]]:
    from utterset.exporting.tfrecords import RecordWriter

    spec, decoders = records._reading_spec(problem)
    if decoders:
        raise ConfigError(
            f"The example_reading_spec of {problem.name} has decoders, so its store holds what "
            "they made, and not the records' fields. Export with --format=tfds."
        )
    writer = RecordWriter(spec, store.manifest.columns, problem.name)
    if writer.unlisted:
        _log.warning(
            "The example_reading_spec of %s lacks %s. The records have it all the same.",
            *(problem.name, " and ".join(writer.unlisted)),
        )
    store.verify()
    files: dict[str, dict[Path, int]] = {split: {} for split in parts}
    for split, rows_by_file in parts.items():
        paths = map(Path, problem._filepaths(split, made.draft, len(rows_by_file), True))
        for path, rows in zip(paths, rows_by_file, strict=True):
            writer.write(path, store.split(split), rows, advance)
            files[split][path] = len(rows)
    write_description(store, description_folder(made.draft, problem.dataset_filename()), files)
    names = {split: [path.name for path in paths] for split, paths in files.items()}
    made.publish(last=next(iter(names.values()))[0])
    return names


def _write_tfds(
    problem: "Problem", store: Store, parts: Parts, made: Destination, advance: Any
) -> dict[str, list[str]]:
    from utterset.exporting.tfds_builder import StoreBuilder

    root = made.draft / ".tfds"
    builder = StoreBuilder(store, parts, problem.dataset_filename(), root, advance)
    # TFDS prints as it goes, with the draft's path.
    with redirect_stdout(io.StringIO()):
        builder.download_and_prepare()
    for path in Path(builder.data_dir).iterdir():
        path.replace(made.draft / path.name)
    shutil.rmtree(root)
    made.publish(last=_TFDS_INFO)
    return {split: list(info.filenames) for split, info in builder.info.splits.items()}


def _write_vocabulary_files(problem: "Problem", folder: Path) -> dict[str, str]:
    """Writes those that the class looks for in a `data_dir`. Gives their names, by feature."""
    prepared = problem._prepared
    encoders, data_dir, names = prepared.encoders(), prepared.need_data_dir(), {}
    try:
        declared = prepared.declared(data_dir)
    except FileNotFoundError:
        return {}  # The store's copies stand in for them, and will in the export too.
    for feature in sorted(declared.keys() - prepared.chosen_by_settings(encoders)):
        if path := prepared.vocabulary_file(declared[feature]):
            encoders[feature].store_to_file(folder / path.name)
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
