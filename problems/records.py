"""Problems whose examples are TFRecords: they are copied into a store, and read from there."""

import errno
import hashlib
import logging
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from utterset.errors import ConfigError, NotFoundError, StorageError
from utterset.exporting.description import read_description
from utterset.preparing import record_files
from utterset.preparing.summary import summarise
from utterset.problems import vocabularies
from utterset.problems.hparams import vocab_size_of
from utterset.problems.vocabularies import Encoders
from utterset.store.manifest import Column, Manifest, Origin
from utterset.store.reader import Store
from utterset.store.transaction import Transaction, transaction

if TYPE_CHECKING:
    from utterset.problems.problem import Problem

_log = logging.getLogger(__name__)


def _reading_spec(problem: "Problem") -> tuple[dict[str, Any], dict[str, Any] | None]:
    spec = problem.example_reading_spec()
    if not isinstance(spec, tuple | list) or len(spec) != 2 or not spec[0]:
        raise ConfigError(
            f"{type(problem).__name__}.example_reading_spec must return (fields, decoders or "
            f"None), not {spec!r}."
        )
    return dict(spec[0]), spec[1]


def spec_digest(problem: "Problem") -> str | None:
    """None for a built-in spec, which it would take TensorFlow to make."""
    if not problem._overrides("example_reading_spec"):
        return None
    fields, decoders = _reading_spec(problem)
    facts = sorted(fields.items()), [(n, list(d.keys)) for n, d in sorted((decoders or {}).items())]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def extra_columns(problem: "Problem", encoders: Encoders) -> dict[str, Column]:
    """What a user's own reading spec declares for `generate_samples`, besides text and audio."""
    if problem._needs_source() or not problem._overrides("example_reading_spec"):
        return {}
    from utterset.preparing.tf_records import field_column

    fields, _ = _reading_spec(problem)
    columns = problem._record_columns({n: field_column(n, f) for n, f in fields.items()})
    return {n: c for n, c in columns.items() if n not in encoders or c != Column("int")}


def copy(problem: "Problem", made: Transaction, data_dir: Path, origin: Origin) -> Manifest:
    """Writes the shards for the TFRecords in `data_dir`."""
    from utterset.preparing import tf_records

    prepared = problem._prepared
    files = prepared.records(data_dir)
    record_files.check_whole(files)
    exported = read_description(data_dir, problem.dataset_filename())
    if exported and any(".tfrecord-" in p.name for paths in files.values() for p in paths):
        raise ConfigError(
            f"{data_dir} holds a TFDS export, for tfds.builder_from_directory. As a data_dir, "
            "use one made with --format=tfrecord."
        )
    if exported:
        # The export says what made its ids and samples, whatever the class would choose.
        problem._settings.adopt(exported.manifest.settings, exported.manifest.given)
        prepared.store, prepared.exported = None, exported
        prepared.forget()
        encoders = prepared.encoders()
    else:
        encoders = prepared.declared(data_dir)
        _check_encoders(problem, encoders)
    origin = replace(
        origin,
        kind="records",
        stamp=record_files.stamp(files),
        content=record_files.content(files),
        reading_spec=spec_digest(problem),
    )
    parser = tf_records.RecordParser(*_reading_spec(problem))
    columns = problem._record_columns(parser.columns)
    built, counts = tf_records.copy_records(
        files, lambda records: problem._record_data(parser(records)), columns, made.files
    )
    filled = {name for counts in built.counts.values() for (name, _), n in counts.items() if n}
    if not filled:
        raise NotFoundError(
            f"{problem.name}: the TFRecords {', '.join(n for c in counts.values() for n in c)} "
            f"hold none of the fields of example_reading_spec: {', '.join(parser.columns)}."
        )
    origins = {
        name: {
            "encoder": type(e).__name__,
            "vocab_size": vocab_size_of(e),
            "origin": "the problem's own",
        }
        for name, e in encoders.items()
        if columns.get(name) == Column("int")
    }
    notes = [f"No record has a value for {name}." for name in columns if name not in filled]
    notes.append(f"Copied from {sum(map(len, counts.values()))} TFRecord files.")
    summary = summarise(built, columns, origins, 0)
    summary |= {"source": origin.path, "source_format": None, "facts": {}, "notes": notes}
    stored = vocabularies.keep_copies(made.files, encoders, {}, ())
    if exported:
        stored = {
            feature: replace(kept, folder=stored[feature].folder)
            for feature, kept in exported.manifest.vocabularies.items()
        }
    origin = replace(origin, records=counts)
    return prepared.manifest(made, columns, built.splits, stored, origin, summary)


def _check_encoders(problem: "Problem", encoders: Encoders) -> None:
    prepared = problem._prepared
    if given := prepared.given(encoders):
        raise ConfigError(
            f"The TFRecords of {problem.name} hold ids, so a setting cannot change the encoder of "
            f"{next(iter(given))}. Yield text from generate_samples to make that possible."
        )
    for feature, encoder in encoders.items():
        if not vocabularies.is_trained(encoder):
            file = prepared.vocabulary_file(encoder)
            raise NotFoundError(
                f"The TFRecords of {problem.name} need the {feature} vocabulary that they were "
                f"written with{f', at {file}' if file else ''}."
            )


def copy_if_needed(problem: "Problem") -> None:
    """Lets TFRecords be read with no `prepare`, as in Tensor2Tensor."""
    prepared = problem._prepared

    def is_needed() -> bool:
        store = prepared.store
        if store and (not store.manifest.origin.records or not store.is_current()):
            return False
        if store and store.manifest.origin.reading_spec == spec_digest(problem):
            return False
        return bool(prepared.records())

    def run() -> None:
        with transaction(prepared.folder) as made:
            prepared.refresh()  # Another process may have done it while this one waited.
            if is_needed():
                if prepared.store:
                    prepared.encoders()
                made.commit(copy(problem, made, prepared.need_data_dir(), prepared.origin()))
        prepared.store = None
        prepared.refresh()

    if not is_needed():
        return
    try:
        run()
    except StorageError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS) or prepared.temporary:
            raise
        _log.warning(
            "%s is read-only, so its TFRecords are copied for this run.", prepared.data_dir
        )
        prepared.temporary = tempfile.TemporaryDirectory(prefix="utterset-")
        run()


def keep_vocabulary_files(earlier: Store, generation: Path) -> None:
    """Brings along the trained vocabularies that lie beside the shards under their own names."""
    for path in earlier.files.iterdir():
        if path.is_file() and path.suffix != ".arrow" and not (generation / path.name).exists():
            shutil.copyfile(path, generation / path.name)
