"""Prepares a problem: decides whether there is work to do, has it done, and commits it."""

import functools
import hashlib
import itertools
import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from utterset.audio.clip import to_float
from utterset.data.folder import DataFolder, feature_facts
from utterset.data.readers import Reader, Request, seeded
from utterset.data.training import Training
from utterset.encoders.identity import identity
from utterset.errors import ConfigError, DataError, MismatchError, NotFoundError, StorageError
from utterset.features.base import Features
from utterset.features.storing import columns_of
from utterset.paths import PathLike, absolute
from utterset.preparing import labels, staging
from utterset.preparing.build import Builder, Built
from utterset.preparing.cluster import run_on_cluster
from utterset.preparing.faults import SKIPPED_FILE, Faults
from utterset.preparing.losses import refuse_losses
from utterset.preparing.reuse import EarlierAudio, link, version
from utterset.preparing.run import Runner, build_shards, forget_unfinished
from utterset.preparing.scan import Scan, scan
from utterset.preparing.summary import IN_SUMMARY, summarise
from utterset.preparing.workers import run_tasks, usable_cores
from utterset.sources.choose import make_source
from utterset.sources.sample import Note, Samples
from utterset.sources.standard import recounted
from utterset.store.manifest import Manifest, NewerFormatError, Origin, Shard, Vocabulary
from utterset.store.reader import Store, open_split
from utterset.store.setting_values import restored
from utterset.store.table import read_rows
from utterset.store.transaction import NOT_WRITABLE, Transaction, transaction
from utterset.store.writing import write_index

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    """How to prepare. None of this shapes the data."""

    tmp_dir: PathLike | None = None
    workers: int | None = None
    scheduler: str | None = None
    on_error: str = "fail"
    overwrite: bool = False
    may_write: bool = True
    """Off where the code that writes a problem's files for import is itself the caller."""

    def __post_init__(self) -> None:
        if self.on_error not in ("fail", "skip"):
            raise ConfigError(f"on_error is 'fail' or 'skip', not {self.on_error!r}.")
        if self.workers is not None and (type(self.workers) is not int or self.workers < 1):
            raise ConfigError(f"workers must be a whole number above 0, not {self.workers!r}.")


def prepare(folder: DataFolder, options: Options) -> dict[str, Any]:
    folder.temporary = None
    try:
        manifest, unchanged = _committed(folder, options)
    except StorageError as error:
        earlier = Store.open(folder.folder) if error.errno in NOT_WRITABLE else None
        if not earlier or options.overwrite or not _is_up_to_date(folder, options):
            raise
        manifest, unchanged = earlier.manifest, True
    finally:
        folder.stage = None
        folder.close()
    name, files = folder.spec.name, folder.folder / manifest.generation
    summary = {"problem": name, "unchanged": unchanged, "folder": str(files)}
    if skipped := manifest.summary["skipped"]:
        summary["skipped_list"] = str(files / SKIPPED_FILE)
        _log.warning("%s: skipped %d, listed in %s.", name, skipped, files / SKIPPED_FILE)
    for warning in manifest.summary.get("warnings", ()):
        _log.warning("%s: %s", name, warning, extra={IN_SUMMARY: True})
    return summary | manifest.summary


def _committed(folder: DataFolder, options: Options) -> tuple[Manifest, bool]:
    with transaction(folder.folder) as made:
        manifest, unchanged = _Run(folder, made, options).execute()
        if manifest.generation == made.generation:
            made.commit(manifest)
            staging.publish(folder.need_data_dir(), made.files)
        forget_unfinished(folder.folder)
    return manifest, unchanged


def _is_up_to_date(folder: DataFolder, options: Options) -> bool:
    """For a folder that cannot be written to. The source is compared in a temporary one."""
    with tempfile.TemporaryDirectory(prefix="utterset-") as scratch:
        return _Run(folder, Transaction(Path(scratch)), options).execute()[1]


def outlook(folder: DataFolder, options: Options) -> tuple[Features, dict[str, Any] | None]:
    """The features as `prepare` would begin with them, and the encoders of data that it would keep.

    There are no features if it would not encode the examples itself.
    """
    folder.close()
    if options.overwrite:
        folder.adopt(None)
    else:
        folder.refresh()
    reader, importer, data_dir = folder.spec.reader, folder.spec.importer, folder.need_data_dir()
    imports = importer and (importer.writes or (importer.files(data_dir) and not options.overwrite))
    if imports or not reader or reader.writes_vocabulary:
        return {}, None
    kept = folder.data().encoders if folder.store else None
    try:
        with seeded():
            return folder.declared(data_dir, folder.store).features, kept
    except (FileNotFoundError, NotFoundError):
        return {}, None  # An earlier member may yet write its vocabulary's file.


@contextmanager
def survey(folder: DataFolder, options: Options) -> Iterator[Scan]:
    """Reads the source as `prepare` would, with no audio decoded and nothing stored."""
    with transaction(folder.folder) as made:
        yield _Run(folder, made, options).survey()


class _Run:
    def __init__(self, folder: DataFolder, made: Transaction, options: Options) -> None:
        self.folder, self.made, self.options = folder, made, options
        self.name, self.data_dir = folder.spec.name, folder.need_data_dir()
        self.faults = Faults(skip=options.on_error == "skip")
        self.notes: list[str] = []
        self.replaced: dict[str, Vocabulary] = {}
        self.stage: staging.Stage | None = None
        self.earlier: Store | None = None

    def execute(self) -> tuple[Manifest, bool]:
        """The manifest that is to stand, and whether its data is what was there before."""
        folder, overwrite = self.folder, self.options.overwrite
        earlier = self._earlier()
        request, origin = self._request(earlier.origin if earlier else None)
        folder.close()
        if overwrite:
            self._start_afresh(earlier)
        kept = None if overwrite else self._kept()
        reader, importer = folder.spec.reader, folder.spec.importer
        if importer and kept and kept.manifest.origin.kind == "records":
            folder.check_source(kept)
            if importer.is_read_alike(kept.manifest):
                return kept.manifest, True
        writes = bool(importer and importer.writes and self.options.may_write)
        can_read = reader and (request.location is not None or not reader.needs_source)
        may_import = not kept or kept.manifest.origin.records
        imports = may_import and (not overwrite if writes else not can_read)
        if importer and imports and importer.files(self.data_dir):
            return importer.copy(folder, self.made, self.data_dir, origin), False
        with seeded(), folder.declaring():
            if importer and writes:
                old = [path for files in importer.files(self.data_dir).values() for path in files]
                self.stage = staging.Stage(self.data_dir, self.made.files, old)
                self.data_dir = folder.stage = self.stage.path
                if importer.write(self.data_dir, self._tmp_dir()):
                    manifest = importer.copy(folder, self.made, self.data_dir, origin)
                    self.stage.seal()
                    return manifest, False
            if not reader:
                advice = importer.advice(folder.need_data_dir()) if importer else "Define read."
                raise ConfigError(f"{self.name} has no way to its data. {advice}")
            request = replace(
                request,
                encoding=folder.spec.encoding,
                data_dir=self.data_dir,
                tmp_dir=self._tmp_dir(),
            )
            return self._from_samples(reader, request, origin, kept)

    def survey(self) -> Scan:
        earlier, spec = self._earlier(), self.folder.spec
        request, origin = self._request(earlier.origin if earlier else None)
        request = replace(request, encoding=spec.encoding, tmp_dir=self._tmp_dir())
        assert spec.reader
        with seeded(), self.folder.declaring():
            return self._read(spec.reader, request, origin, None)[0]

    def _request(self, earlier: Origin | None) -> tuple[Request, Origin]:
        """Where the examples come from: the problem's settings say, or else its earlier data."""
        spec, origin, options = self.folder.spec, self.folder.origin(), {}
        location, source_format = spec.source, spec.source_format
        if earlier and location is None:
            origin, location = Origin("samples", earlier.source, earlier.path), earlier.path
            source_format = source_format or earlier.source_format
            if earlier.source_format and location is None:
                location = make_source(earlier.source_format, earlier.source_options)
        if earlier and earlier.source_format and not (spec.source and self.options.overwrite):
            options = {earlier.source_format: earlier.source_options or {}}
            if earlier.path == origin.path:
                source_format = source_format or earlier.source_format
        scratch = self.made.scratch
        request = Request(spec.name, location, source_format, None, self.data_dir, scratch, scratch)
        return replace(request, options=options), origin

    def _earlier(self) -> Manifest | None:
        try:
            earlier = self.earlier = Store.open(self.folder.folder)
        except DataError as error:
            if not self.options.overwrite or isinstance(error, NewerFormatError):
                raise
            return None
        if earlier:
            staging.publish(self.data_dir, earlier.files)
        return earlier.manifest if earlier else None

    def _kept(self) -> Store | None:
        """The earlier store, which must be whole, and made with what the problem has now."""
        self.folder.refresh()
        if store := self.folder.store:
            self.folder.data()
            store.verify()
        return store

    def _start_afresh(self, old: Manifest | None) -> None:
        """What `--overwrite` makes depends on this run's settings, not on an earlier run's."""
        spec = self.folder.adopt(None)
        if old is None:
            return
        lapsed = set(old.given) - set(spec.given)
        for name, value in spec.shaping.items():
            if name in lapsed and value != old.settings[name]:
                before, now = restored(old.settings[name]), restored(value)
                self.notes.append(f"{name} was {before!r}, and is now {now!r}.")
        self.replaced = old.vocabularies

    def _note_lapsed_encoders(self, training: Training) -> None:
        for feature, old in self.replaced.items():
            if old.from_setting and feature in training.encoders.keys() - training.given:
                self.notes.append(
                    f"A setting gave {feature} a {old.encoder}. This run has no such setting, "
                    f"so it is now the problem's own {type(training.encoders[feature]).__name__}."
                )

    def _tmp_dir(self) -> Path:
        given = self.options.tmp_dir
        folder = absolute(given) if given else self.made.scratch / "tmp"
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StorageError(f"Cannot make the tmp_dir {folder}: {error.strerror}.") from None
        return folder

    def _from_samples(
        self, reader: Reader, request: Request, origin: Origin, kept: Store | None
    ) -> tuple[Manifest, bool]:
        found, training, origin = self._read(reader, request, origin, kept)
        if kept:
            old, columns = (
                kept.manifest.origin,
                columns_of(reader.stored_features(training.features)),
            )
            if old.content != origin.content or kept.manifest.columns != columns:
                raise self._other_source(kept, origin)
            as_released = replace(origin, stamp=found.stamp_of_names)
            if replace(old, source=origin.source) in (origin, as_released):
                return kept.manifest, True

        for feature, path in found.vocabularies.items():
            training.borrow(feature, path, self.faults.describe(str(path)))
        self._note_lapsed_encoders(training)
        training.train(found, self.folder.lent)
        files, spec = self.made.files, self.folder.spec
        builder = Builder.of(reader.stored_features(training.features), files)
        if self.earlier and builder.audio:
            builder = replace(builder, earlier=EarlierAudio.of(self.earlier, self.made.scratch))
        if not kept:
            _refuse_losses(builder, found)
        names = labels.label_names({n: way.encoder for n, way in builder.transcripts.items()})
        counts = (labels.count_given_labels(found, *each) for each in names.items())
        warnings = [text for each in counts for text in labels.label_warnings(each)]
        try:
            built = self._build(builder, found, training.encoders, origin)
        except DataError:
            # They may well be the cause: a label that train lacks is a fault.
            for warning in warnings:
                _log.warning("%s: %s", self.name, warning)
            raise
        self.faults.write(files)
        stored = training.keep(files)
        if self.stage:
            self.stage.seal()
        if kept:
            # Only the files' place or times differed. The values tell whether the audio does.
            if not _holds_the_same(kept, files, built.splits):
                raise self._other_source(kept, origin)
            _take_over_files(kept, files, built.splits)
            return replace(kept.manifest, generation=self.made.generation, origin=origin), True
        summary = self._summary(builder, built, found, training, origin)
        if names:
            splits = {n: open_split(files, s, builder.columns) for n, s in built.splits.items()}
            summary["labels"] = {f: labels.count_labels(splits, f, names[f]) for f in names}
            summary["warnings"] = warnings
        manifest = Manifest(
            spec.name,
            self.made.generation,
            builder.columns,
            built.splits,
            spec.shaping,
            spec.given,
            stored,
            origin,
            recounted(summary | {"facts": found.facts}),
            feature_facts(training.features),
            write_index(files, built.splits, builder.columns),
        )
        return manifest, False

    def _read(
        self, reader: Reader, request: Request, origin: Origin, kept: Store | None
    ) -> tuple[Scan, Training, Origin]:
        is_late = reader.writes_vocabulary and not kept
        training = None if is_late else self._training(kept)
        supply = reader.open(request, training.features if training else {})
        self.faults.describe = supply.describe
        if opened := supply.opened:
            source, self.faults.id_setting = opened.source, opened.id_setting
            origin = replace(origin, source_format=source.name, source_options=source.options())
        samples = supply.read()
        if training is None:
            samples, training = _started(samples), self._training(None)
        features, roles = reader.stored_features(training.features), self.folder.spec.split_roles
        columns_of(features)  # A feature that cannot be stored says so before all is read.
        # Format version 1 has no named splits, and such data is to count as unchanged.
        merged = bool(kept and kept.manifest.features is None)
        found = scan(samples, features, self.made.scratch, self.faults, roles, merged)
        if is_late:
            training = self._training(None)
        if not found.tasks:
            raise self._no_examples(origin)
        return found, training, replace(origin, content=found.content, stamp=found.stamp)

    def _training(self, kept: Store | None) -> Training:
        if kept:
            data = self.folder.data()
            return Training(data.spec, data.features, data.chosen)
        declared = self.folder.declared(self.data_dir)
        return Training(self.folder.spec, declared.features, declared.given)

    def _summary(
        self, builder: Builder, built: Built, found: Scan, training: Training, origin: Origin
    ) -> dict[str, Any]:
        data_dir = self.folder.need_data_dir()
        described = {feature: training.describe(feature, data_dir) for feature in builder.texts}
        summary = summarise(built, builder.columns, described, len(self.faults.skipped))
        notes = found.notes + summary.get("notes", []) + self.notes + self.faults.notes()
        return summary | {
            "notes": notes,
            "source": origin.path,
            "source_format": origin.source_format,
        }

    def _build(
        self, builder: Builder, found: Scan, encoders: dict[str, Any], origin: Origin
    ) -> Built:
        identities = list(map(identity, encoders.values()))
        facts = version(), self.folder.spec.shaping, feature_facts(builder.features), identities
        key = hashlib.sha256(ascii(facts).encode()).hexdigest()
        built, resumed = build_shards(builder, found.tasks, self.faults, self._runner(origin), key)
        if not built.splits:
            raise self._no_examples(origin)
        if resumed:
            self.notes.append(f"An interrupted run had made the shards of {resumed:,} examples.")
        return built

    def _runner(self, origin: Origin) -> Runner:
        if not self.options.scheduler:
            return functools.partial(run_tasks, workers=self.options.workers or usable_cores())
        shared = [Path(path) for path in (origin.path, self.made.scratch) if path]
        shared = [path for path in shared if path.exists()]
        return functools.partial(run_on_cluster, address=self.options.scheduler, shared=shared)

    def _no_examples(self, origin: Origin) -> Exception:
        if skipped := self.faults.skipped:
            return DataError(
                f"{self.name}: all {len(skipped):,} examples were skipped. The first, "
                f"{skipped[0].place}: {skipped[0].reason}"
            )
        return NotFoundError(f"{self.name}: {self._source_name(origin)} gave no examples.")

    def _other_source(self, kept: Store, origin: Origin) -> MismatchError:
        old = kept.manifest.origin
        if old.path != origin.path:
            change = f"the source is {origin.path or 'none'}, and was {old.path or 'none'}"
        elif (old.source_format, old.source_options) != (
            origin.source_format,
            origin.source_options,
        ):
            change = (
                f"the source is read as {origin.source_format} with {origin.source_options}, "
                f"and was read as {old.source_format} with {old.source_options}"
            )
        else:
            change = (
                f"the source, {self._source_name(origin)}, has changed, or an earlier release "
                "read it otherwise"
            )
        return MismatchError(
            f"{kept.folder} holds other examples than {self.name} would now have: "
            f"{change}. Pass --overwrite to replace them, or use another data_dir."
        )

    def _source_name(self, origin: Origin) -> str | None:
        reader = self.folder.spec.reader
        named = origin.path or origin.source_format if reader and reader.needs_source else None
        return named or (reader.label if reader else None)


def _holds_the_same(kept: Store, folder: Path, splits: dict[str, list[Shard]]) -> bool:
    columns = kept.manifest.columns
    for role in splits.keys() | kept.manifest.splits.keys():
        if role not in splits or role not in kept.manifest.splits:
            return False
        old = open_split(kept.files, kept.manifest.splits[role], columns)
        new = open_split(folder, splits[role], columns)
        if len(old) != len(new):
            return False
        rows = np.arange(len(old))
        for (row, one), (_, other) in zip(read_rows(old, rows), read_rows(new, rows), strict=True):
            if old.id(row) != new.id(row):
                return False
            for name, values in one.items():
                sides = values, other[name]
                first, second = map(to_float, sides) if columns[name].kind == "audio" else sides
                if not np.array_equal(first, second, equal_nan=first.dtype.kind == "f"):
                    return False
    return True


def _take_over_files(kept: Store, generation: Path, built: dict[str, list[Shard]]) -> None:
    """The earlier files stay, in their own version of the format, so that runs can resume."""
    for file in (file for shards in built.values() for shard in shards for file in shard.files):
        (generation / file.file).unlink()
    for path in kept.files.iterdir():
        if path.is_file() and not (generation / path.name).exists():
            link(path, generation / path.name)


def _refuse_losses(builder: Builder, found: Scan) -> None:
    """Before any audio is decoded."""
    tasks = found.tasks
    sample = [row for task in tasks[:: 1 + len(tasks) // 4] for row in task.rows()[:100]]
    refuse_losses(builder.transcripts, sample, lambda: (task.rows() for task in tasks))


def _started(samples: Samples) -> Samples:
    """The same samples, from a generator that has run up to the first."""
    rest, taken = iter(samples), []
    for item in rest:
        taken.append(item)
        if not isinstance(item, Note):
            break
    return itertools.chain(taken, rest)
