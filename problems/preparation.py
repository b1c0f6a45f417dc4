"""Prepares a problem: decides whether there is work to do, has it done, and commits it."""

import functools
import hashlib
import itertools
import logging
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from utterset.errors import ConfigError, DataError, MismatchError, NotFoundError, StorageError
from utterset.preparing import labels, staging
from utterset.preparing.build import Builder, Built
from utterset.preparing.cluster import run_on_cluster
from utterset.preparing.faults import SKIPPED_FILE, Faults
from utterset.preparing.losses import refuse_losses
from utterset.preparing.run import Runner, build_shards, forget_unfinished
from utterset.preparing.scan import Scan, scan
from utterset.preparing.summary import IN_SUMMARY, summarise
from utterset.preparing.workers import run_tasks, usable_cores
from utterset.problems import generated, records, vocabularies
from utterset.problems.origins import Supply
from utterset.problems.prepared import PathLike, absolute
from utterset.problems.setting_values import restored
from utterset.problems.training import Training, layout, make_builder
from utterset.sources.sample import Note, Samples
from utterset.sources.standard import recounted
from utterset.store.manifest import Manifest, NewerFormatError, Origin, Vocabulary
from utterset.store.reader import Store, StoredSplit
from utterset.store.transaction import Transaction, transaction

if TYPE_CHECKING:
    from utterset.problems.problem import Problem

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    """How to prepare. None of this shapes the data."""

    tmp_dir: PathLike | None = None
    workers: int | None = None
    scheduler: str | None = None
    on_error: str = "fail"
    overwrite: bool = False
    use_hook: bool = True
    """Off where the problem's own `generate_data` is the caller."""

    def __post_init__(self) -> None:
        if self.on_error not in ("fail", "skip"):
            raise ConfigError(f"on_error is 'fail' or 'skip', not {self.on_error!r}.")
        if self.workers is not None and (type(self.workers) is not int or self.workers < 1):
            raise ConfigError(f"workers must be a whole number above 0, not {self.workers!r}.")


def prepare(problem: "Problem", options: Options) -> dict[str, Any]:
    prepared = problem._prepared
    prepared.temporary = None
    try:
        with transaction(prepared.folder) as made:
            manifest, unchanged = _Run(problem, made, options).execute()
            if manifest.generation == made.generation:
                made.commit(manifest)
                staging.publish(prepared.need_data_dir(), made.files)
            forget_unfinished(prepared.folder)
    finally:
        prepared.store = prepared.stage = None
        prepared.forget()
    files = prepared.folder / manifest.generation
    summary = {"problem": problem.name, "unchanged": unchanged, "folder": str(files)}
    if skipped := manifest.summary["skipped"]:
        summary["skipped_list"] = str(files / SKIPPED_FILE)
        _log.warning("%s: skipped %d, listed in %s.", problem.name, skipped, files / SKIPPED_FILE)
    for warning in manifest.summary.get("warnings", ()):
        _log.warning("%s: %s", problem.name, warning, extra={IN_SUMMARY: True})
    return summary | manifest.summary


class _Run:
    def __init__(self, problem: "Problem", made: Transaction, options: Options) -> None:
        self.problem, self.made, self.options = problem, made, options
        self.prepared = problem._prepared
        self.data_dir = self.prepared.need_data_dir()
        self.faults = Faults(skip=options.on_error == "skip")
        self.notes: list[str] = []
        self.replaced: dict[str, Vocabulary] = {}
        self.stage: staging.Stage | None = None

    def execute(self) -> tuple[Manifest, bool]:
        """The manifest that is to stand, and whether its data is what was there before."""
        problem, prepared, overwrite = self.problem, self.prepared, self.options.overwrite
        earlier = self._earlier()
        supply = Supply.of(problem, earlier.origin if earlier else None, overwrite)
        prepared.store = None
        if overwrite:
            self._start_afresh(earlier)
        kept = None if overwrite else self._kept()
        if kept and kept.manifest.origin.kind == "records":
            prepared.check_source(kept)
            if kept.manifest.origin.reading_spec == records.spec_digest(problem):
                return kept.manifest, True
        writes_records = self.options.use_hook and problem._overrides("generate_data")
        takes_records = not overwrite if writes_records else not supply.exists
        if takes_records and prepared.records() and (not kept or kept.manifest.origin.records):
            return records.copy(problem, self.made, self.data_dir, supply.origin), False
        with generated.seeded(), prepared.declaring():
            if writes_records and (manifest := self._written_records(supply.origin)):
                return manifest, False
            if not supply.exists:
                raise supply.missing(prepared.need_data_dir())
            return self._from_samples(supply, kept)

    def _earlier(self) -> Manifest | None:
        try:
            earlier = Store.open(self.prepared.folder)
        except DataError as error:
            if not self.options.overwrite or isinstance(error, NewerFormatError):
                raise
            return None
        if earlier:
            staging.publish(self.data_dir, earlier.files)
        return earlier.manifest if earlier else None

    def _kept(self) -> Store | None:
        """The earlier store, which must be whole, and made with what the problem has now."""
        self.prepared.refresh()
        if store := self.prepared.store:
            self.prepared.encoders()
            store.verify()
        return store

    def _start_afresh(self, old: Manifest | None) -> None:
        """What `--overwrite` makes depends on this run's settings, not on an earlier run's."""
        settings = self.problem._settings
        settings.adopt({}, ())
        if old is None:
            return
        lapsed = set(old.given) - set(settings.shaping_given())
        for name, value in settings.shaping().items():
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

    def _written_records(self, origin: Origin) -> Manifest | None:
        """Runs the problem's own `generate_data`. None means that it left the work to its base."""
        problem = self.problem
        old = [path for files in self.prepared.records().values() for path in files]
        self.stage = staging.Stage(self.data_dir, self.made.files, old)
        stage = self.stage.path
        problem._generates_samples, self.prepared.stage = False, stage
        problem.generate_data(str(stage), str(self._tmp_dir()))
        self.data_dir = stage
        if problem._generates_samples:
            return None
        if not self.prepared.records(stage):
            pattern = Path(problem.filepattern(str(stage), "train")).name
            raise NotFoundError(
                f"{type(problem).__name__}.generate_data wrote no TFRecord file named like "
                f"{pattern}. Name them with training_filepaths, and shuffle the unshuffled ones."
            )
        manifest = records.copy(problem, self.made, stage, origin)
        self.stage.seal()
        return manifest

    def _from_samples(self, supply: Supply, kept: Store | None) -> tuple[Manifest, bool]:
        problem, made = self.problem, self.made
        # Tensor2Tensor's generate_samples may write the vocabulary, as it starts or as it ends.
        may_write_vocabulary = not kept and not problem._needs_source()
        if not may_write_vocabulary:
            training = Training.as_stored(problem) if kept else self._afresh()
        samples, origin, self.faults.describe, self.faults.id_setting = supply.read(
            self.data_dir, self._tmp_dir(), made.scratch
        )
        if may_write_vocabulary:
            samples, training = _started(samples), self._afresh()
        columns, texts = layout(problem, training.encoders)
        merged = bool(kept and kept.manifest.features is None)
        found = scan(samples, columns, made.scratch, self.faults, merged)
        if may_write_vocabulary:
            training = self._afresh()
        if not found.tasks:
            raise self._no_examples(origin)
        origin = replace(origin, content=found.content, stamp=found.stamp)
        if kept:
            old = kept.manifest.origin
            if old.content != origin.content or kept.manifest.columns != columns:
                raise self._other_source(kept, origin)
            as_released = replace(origin, stamp=found.stamp_of_names)
            if replace(old, source=origin.source) in (origin, as_released):
                return kept.manifest, True

        for feature, path in found.vocabularies.items():
            training.borrow(feature, path, self.faults.describe(str(path)))
        self._note_lapsed_encoders(training)
        training.train(found)
        builder = make_builder(problem, training.encoders, made.files)
        if not kept:
            _refuse_losses(builder, found)
        names = labels.label_names({feature: training.encoders[feature] for feature in texts})
        counts = (labels.count_given_labels(found, *each) for each in names.items())
        warnings = [text for each in counts for text in labels.label_warnings(each)]
        try:
            built = self._build(builder, found, training.encoders, origin)
        except DataError:
            # They may well be the cause: a label that train lacks is a fault.
            for warning in warnings:
                _log.warning("%s: %s", problem.name, warning)
            raise
        self.faults.write(made.files)
        stored = training.keep(made.files)
        if self.stage:
            self.stage.seal()
        if kept:
            # Only the files' place or times differed. The checksums tell whether the audio does.
            if built.splits != kept.manifest.splits:
                raise self._other_source(kept, origin)
            records.keep_vocabulary_files(kept, made.files)
            return replace(kept.manifest, generation=made.generation, origin=origin), True
        described = {feature: training.describe(feature) for feature in texts}
        summary = summarise(built, columns, described, len(self.faults.skipped))
        self.notes += self.faults.notes()
        summary["notes"] = found.notes + summary.get("notes", []) + self.notes
        summary |= {"source": origin.path, "source_format": origin.source_format}
        if names:
            splits = {n: StoredSplit(made.files, each, columns) for n, each in built.splits.items()}
            summary["labels"] = {f: labels.count_labels(splits, f, names[f]) for f in names}
            summary["warnings"] = warnings
        summary = recounted(summary | {"facts": found.facts})
        return self.prepared.manifest(made, columns, built.splits, stored, origin, summary), False

    def _afresh(self) -> Training:
        return Training.afresh(self.problem, self.data_dir)

    def _build(
        self, builder: Builder, found: Scan, encoders: dict[str, Any], origin: Origin
    ) -> Built:
        identities = [vocabularies.identity(encoder) for encoder in encoders.values()]
        facts = _version(), self.problem._settings.shaping(), builder.columns, identities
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
                f"{self.problem.name}: all {len(skipped):,} examples were skipped. The first, "
                f"{skipped[0].place}: {skipped[0].reason}"
            )
        return NotFoundError(f"{self.problem.name}: {self._source_name(origin)} gave no examples.")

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
            f"{kept.folder} holds other examples than {self.problem.name} would now have: "
            f"{change}. Pass --overwrite to replace them, or use another data_dir."
        )

    def _source_name(self, origin: Origin) -> str | None:
        reads = self.problem._needs_source()
        return origin.path or origin.source_format if reads else "generate_samples"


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


def _version() -> str:
    try:
        return metadata.version("utterset")
    except metadata.PackageNotFoundError:
        return ""
