"""Prepares a problem: decides whether there is work to do, has it done, and commits it."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from utterset import registry
from utterset.encoders.transcript import TranscriptEncoder
from utterset.encoders.vocab_kind import encoder_name_for
from utterset.errors import ConfigError, DataError, MismatchError, NotFoundError, UttersetError
from utterset.preparing import staging
from utterset.preparing.build import Builder
from utterset.preparing.faults import SKIPPED_FILE, Faults
from utterset.preparing.scan import Row, Scan, scan
from utterset.preparing.summary import summarise
from utterset.preparing.workers import usable_cores
from utterset.problems import generated, records, vocabularies
from utterset.problems.hparams import vocab_size_of
from utterset.problems.prepared import PathLike, absolute
from utterset.problems.vocabularies import Encoders
from utterset.sources.base import Source
from utterset.sources.choose import Location, make_source, open_source
from utterset.sources.corpus import open_corpus
from utterset.store.manifest import Column, Manifest, NewerFormatError, Origin
from utterset.store.reader import Store
from utterset.store.transaction import Transaction, transaction

if TYPE_CHECKING:
    from utterset.problems.problem import Problem

_log = logging.getLogger(__name__)


def prepare(
    problem: "Problem",
    tmp_dir: PathLike | None,
    workers: int | None,
    on_error: str,
    overwrite: bool,
    use_hook: bool = True,
) -> dict[str, Any]:
    """`use_hook` is off where the problem's own `generate_data` is the caller."""
    if on_error not in ("fail", "skip"):
        raise ConfigError(f"on_error is 'fail' or 'skip', not {on_error!r}.")
    if workers is not None and (type(workers) is not int or workers < 1):
        raise ConfigError(f"workers must be a whole number above 0, not {workers!r}.")
    prepared = problem._prepared
    prepared.temporary = None
    try:
        with transaction(prepared.folder) as made:
            run = _Run(
                problem, made, tmp_dir, workers or usable_cores(), Faults(on_error == "skip")
            )
            manifest, unchanged = run.execute(overwrite, use_hook)
            if manifest.generation == made.generation:
                made.commit(manifest)
                staging.publish(prepared.need_data_dir(), made.files)
    finally:
        prepared.store = prepared.stage = None
        prepared.forget()
    files = prepared.folder / manifest.generation
    summary = {"problem": problem.name, "unchanged": unchanged, "folder": str(files)}
    if manifest.summary["skipped"]:
        summary["skipped_list"] = str(files / SKIPPED_FILE)
        skipped = manifest.summary["skipped"]
        _log.warning("%s: skipped %d, listed in %s.", problem.name, skipped, files / SKIPPED_FILE)
    return summary | manifest.summary


@dataclass
class _Run:
    problem: "Problem"
    made: Transaction
    tmp_dir: PathLike | None
    workers: int
    faults: Faults

    def __post_init__(self) -> None:
        self.prepared = self.problem._prepared
        self.data_dir = self.prepared.need_data_dir()
        self.notes: list[str] = []
        self.origin = Origin("samples")
        self.location: Location | None = None
        self.source_format: str | Source | None = None
        self.source_options: dict[str, dict[str, Any]] = {}

    def execute(self, overwrite: bool, use_hook: bool) -> tuple[Manifest, bool]:
        """The manifest that is to stand, and whether its data is what was there before."""
        problem, prepared = self.problem, self.prepared
        earlier = self._earlier(overwrite)
        self.origin, self.location = prepared.origin(), problem.source
        self.source_format = problem.source_format
        if earlier and problem.source is None:
            # With no source named, the earlier one is meant, read as it was then.
            old = earlier.manifest.origin
            self.origin, self.location = Origin("samples", old.source, old.path), old.path
            self.source_format = self.source_format or old.source_format
            if old.source_format and old.path is None:
                self.location = make_source(old.source_format, old.source_options)
        if earlier and (old := earlier.manifest.origin).source_format and not overwrite:
            self.source_options = {old.source_format: old.source_options or {}}
            if old.path == self.origin.path:
                self.source_format = self.source_format or old.source_format
        kept = None if overwrite else self._checked(earlier)
        if overwrite:
            self._start_afresh(earlier)

        own_writer = use_hook and problem._overrides("generate_data")
        sourceless = problem._needs_source() and self.location is None
        sourceless |= not problem._needs_source() and not problem._overrides("generate_samples")
        if kept and kept.manifest.origin.kind == "records":
            prepared.check_source(kept)
            if kept.manifest.origin.reading_spec == records.spec_digest(problem):
                return kept.manifest, True
        from_files = (own_writer and not overwrite) or (sourceless and not own_writer)
        if from_files and prepared.records() and (not kept or kept.manifest.origin.records):
            return records.copy(problem, self.made, self.data_dir, self.origin), False
        with generated.seeded(), prepared.declaring():
            if own_writer and (manifest := self._written_records()):
                return manifest, False
            if sourceless:
                raise self._nothing_to_read()
            return self._from_samples(kept)

    def _earlier(self, overwrite: bool) -> Store | None:
        try:
            earlier = Store.open(self.prepared.folder)
        except DataError as error:
            if not overwrite or isinstance(error, NewerFormatError):
                raise
            return None
        if earlier:
            staging.publish(self.data_dir, earlier.files)
        return earlier

    def _checked(self, earlier: Store | None) -> Store | None:
        """The earlier store, if it is whole and was made with what the problem has now."""
        self.prepared.store = None
        self.prepared.refresh()
        if self.prepared.store is None:
            return None
        self.prepared.encoders()
        self.prepared.store.verify()
        return earlier

    def _start_afresh(self, earlier: Store | None) -> None:
        """What `--overwrite` makes depends on this run's settings, not on an earlier run's."""
        self.prepared.store = None
        self.problem._settings.adopt({}, ())
        if earlier:
            old, new = earlier.manifest, self.problem._settings.shaping()
            lapsed = set(old.given) - set(self.problem._settings.shaping_given())
            for name in sorted(
                name for name in lapsed & set(new) if new[name] != old.settings[name]
            ):
                self.notes.append(f"{name} was {old.settings[name]!r}, and is now {new[name]!r}.")

    def _nothing_to_read(self) -> Exception:
        problem = self.problem
        if problem._needs_source():
            return ConfigError(
                f"{problem.name} needs a source: pass --source=PATH, or bind Problem.source in gin."
            )
        return ConfigError(
            f"{problem.name} has no way to its data. Define generate_samples or generate_data in "
            f"{type(problem).__name__}, or put TFRecords at "
            f"{problem.filepattern(str(self.data_dir), 'train')}."
        )

    def _tmp_dir(self) -> Path:
        folder = absolute(self.tmp_dir) if self.tmp_dir else self.made.scratch / "tmp"
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _written_records(self) -> Manifest | None:
        """Runs the problem's own `generate_data`. None means that it left the work to its base."""
        problem = self.problem
        old = [path for files in self.prepared.records().values() for path in files]
        stage = staging.make_stage(self.data_dir, self.made.files, old)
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
        manifest = records.copy(problem, self.made, stage, self.origin)
        staging.seal_stage(self.prepared.need_data_dir(), self.made.files)
        return manifest

    def _from_samples(self, kept: Store | None) -> tuple[Manifest, bool]:
        problem, prepared, made = self.problem, self.prepared, self.made
        if kept:
            encoders, given = (
                dict(prepared.encoders()),
                prepared.chosen_by_settings(prepared.encoders()),
            )
        else:
            prepared.vocabulary_files.clear()
            encoders = prepared.declared(self.data_dir)
            chosen = prepared.given(encoders)
            encoders, given = encoders | chosen, set(chosen)
        others = problem._columns() | records.extra_columns(problem, encoders)
        texts = [feature for feature in encoders if feature not in others]
        columns = dict(sorted(({feature: Column("int") for feature in texts} | others).items()))
        found = self._scan(columns)
        origin = replace(self.origin, content=found.content, stamp=found.stamp)
        if kept:
            old = kept.manifest.origin
            if old.content != origin.content or kept.manifest.columns != columns:
                raise self._other_source(kept)
            if replace(old, source=origin.source) == origin:
                return kept.manifest, True

        for feature, path in found.vocabularies.items():
            if not kept:
                encoders[feature] = self._source_vocabulary(feature, path, encoders, given)
                given.add(feature)
        untrained = {f: e for f, e in encoders.items() if not vocabularies.is_trained(e)}
        trained = encoders | self._train(untrained, found)
        built = Builder(
            made.files,
            columns,
            {
                feature: vocabularies.transcript(problem, feature, trained[feature])
                for feature in texts
            },
            {feature: vocab_size_of(trained[feature]) for feature in trained if feature in columns},
            problem._audio_chain(),
        ).build(found.tasks, self.faults, self.workers)
        if not built.splits:
            raise self._no_examples()
        self.faults.write(made.files)
        stored = vocabularies.keep_copies(made.files, trained, untrained, given)
        if self.data_dir != prepared.data_dir:
            staging.seal_stage(prepared.need_data_dir(), made.files)
        if kept:
            # Only the files' place or times differed. The checksums tell whether the audio does.
            if built.splits != kept.manifest.splits:
                raise self._other_source(kept)
            records.keep_vocabulary_files(kept, made.files)
            return replace(kept.manifest, generation=made.generation, origin=origin), True
        origins = {f: self._describe(f, encoders[f], trained[f], f in given) for f in texts}
        summary = summarise(built, columns, origins, len(self.faults.skipped))
        summary |= {
            "source": origin.path,
            "source_format": origin.source_format,
            "facts": found.facts,
            "notes": found.notes + summary.get("notes", []) + self.notes,
        }
        return prepared.manifest(made, columns, built.splits, stored, origin, summary), False

    def _scan(self, columns: dict[str, Column]) -> Scan:
        problem, scratch = self.problem, self.made.scratch
        if problem._needs_source() and self.location is not None:
            if problem._wanted is not None:
                opened = open_source(
                    self.location, self.source_format, problem._wanted, scratch, self.source_options
                )
                self.faults.describe, samples = opened.describe, opened.samples(problem._wanted)
                name, options = opened.source.name, opened.source.options()
                self.origin = replace(self.origin, source_format=name, source_options=options)
            elif isinstance(self.location, Source) or self.source_format:
                raise ConfigError(f"{problem.name} reads its own corpus. Give it only a path.")
            else:
                corpus = open_corpus(self.location, scratch)
                self.faults.describe, samples = corpus.describe, problem._read_corpus(corpus)
        else:
            if problem.source is None and self.origin.path:
                problem.source = self.origin.path
            samples = generated.generated_samples(problem, self.data_dir, self._tmp_dir())
        found = scan(samples, columns, scratch, self.faults)
        if not found.tasks:
            raise self._no_examples()
        return found

    def _source_vocabulary(
        self, feature: str, path: Path, chosen: Encoders, given: set[str]
    ) -> Any:
        encoder = registry.encoder(encoder_name_for(path))(str(path))  # type: ignore[call-arg]
        if feature in given and vocabularies.identity(chosen[feature]) != encoder.fingerprint:
            raise ConfigError(
                f"The source's {feature} are ids of {self.faults.describe(str(path))}, so a "
                "setting cannot give them another encoder."
            )
        self.notes.append(f"The {feature} are ids of {self.faults.describe(str(path))}.")
        return encoder

    def _train(self, untrained: Encoders, found: Scan) -> Encoders:
        """Features that share an encoder train it together, on the training split alone."""
        problem, trained = self.problem, {}
        for feature, encoder in untrained.items():
            if feature in trained:
                continue
            if not vocabularies.is_registered(encoder):
                raise ConfigError(
                    f"{type(encoder).__name__} needs @registry.register_encoder, "
                    "for prepare to keep the vocabulary that it trains."
                )
            if not any(task.split == "train" for task in found.tasks):
                raise DataError(
                    f"{problem.name} has no training examples to learn its {feature} vocabulary "
                    f"from. Add a training split, or give {feature}_encoder a vocabulary."
                )
            sharing = [name for name in untrained if untrained[name] is encoder]
            rows = islice(found.rows("train"), problem.max_samples_for_vocab)
            ways = {name: vocabularies.transcript(problem, name, encoder) for name in sharing}
            trained.update(dict.fromkeys(sharing, encoder.train(_training_texts(rows, ways))))
        return trained

    def _describe(self, feature: str, before: Any, after: Any, given: bool) -> dict[str, Any]:
        """Where a feature's vocabulary came from, for the summary."""
        file = self.prepared.vocabulary_files.get(id(before))
        if before is after:
            in_data_dir = file and self.prepared.need_data_dir() / file.name
            origin = (
                f"read from {in_data_dir}" if file else "given" if given else "the problem's own"
            )
        else:
            origin = "trained on the training split"
            if file:
                # Under the name that the problem looks for, so that it can be copied elsewhere.
                after.store_to_file(self.made.files / file.name)
                origin += f", and kept with the data as {file.name}"
        return {
            "encoder": type(after).__name__,
            "vocab_size": vocab_size_of(after),
            "origin": origin,
        }

    def _no_examples(self) -> Exception:
        if skipped := self.faults.skipped:
            return DataError(
                f"{self.problem.name}: all {len(skipped):,} examples were skipped. The first, "
                f"{skipped[0].place}: {skipped[0].reason}"
            )
        reader = self.origin.path if self.problem._needs_source() else "generate_samples"
        return NotFoundError(f"{self.problem.name}: {reader} gave no examples.")

    def _other_source(self, kept: Store) -> MismatchError:
        old, new = kept.manifest.origin.path, self.origin.path
        if old != new:
            change = f"the source is {new}, and was {old or 'none'}"
        elif self.problem._needs_source():
            change = f"the source, {new}, has changed"
        else:
            change = "its source, generate_samples, now gives other samples"
        return MismatchError(
            f"{kept.folder} holds other examples than {self.problem.name} would now have: "
            f"{change}. Pass --overwrite to replace them, or use another data_dir."
        )


def _training_texts(rows: Iterable[Row], ways: Mapping[str, TranscriptEncoder]) -> Iterator[Any]:
    for row in rows:
        for feature, way in ways.items():
            # What is not text is either ids already, or a fault that encoding will report.
            if isinstance(text := row.fields[feature], str | list):
                with suppress(UttersetError):
                    yield way.normalized(text, row.lang)
