"""Ties one problem object to its prepared data: the store, its settings and its encoders."""

import logging
import os
import re
import shlex
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from utterset import registry
from utterset.errors import ConfigError, MismatchError, NotFoundError, StorageError, UttersetError
from utterset.exporting.description import read_description
from utterset.preparing import record_files, staging
from utterset.problems import vocabularies
from utterset.problems.hparams import ProblemHParams
from utterset.problems.setting_values import restored
from utterset.problems.vocabularies import Encoders
from utterset.registry import plugins
from utterset.registry.plugins import expanded
from utterset.sources.base import Source
from utterset.sources.choose import make_source, named_set
from utterset.store.manifest import Column, Manifest, Origin, Shard, Vocabulary
from utterset.store.reader import Store
from utterset.store.transaction import Transaction, locked

if TYPE_CHECKING:
    from utterset.problems.problem import Problem

PathLike = str | os.PathLike[str]
_Result = TypeVar("_Result")
_log = logging.getLogger(__name__)


def absolute(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise ConfigError(f"A path was expected, not {path!r}. Check the order of the arguments.")
    if _is_url(path):
        raise ConfigError(
            f"{path!r} is no path on this machine. Mount a bucket, or copy its files to a folder."
        )
    return expanded(path).resolve()


def _is_url(path: PathLike) -> bool:
    return re.match(r"[A-Za-z][\w+]+://", os.fspath(path)) is not None


class Prepared:
    """Remembers the last `data_dir`, and what was found there."""

    def __init__(self, problem: "Problem") -> None:
        self.problem = problem
        self.data_dir: Path | None = None
        self.store: Store | None = None
        self.exported: Store | None = None
        """With no store yet, the settings and vocabularies of an export in `data_dir`."""
        self.is_declaring = False
        """While set, hooks see the class's own encoders, and nothing is looked up in a store."""
        self.stage: Path | None = None
        """Stands in for `data_dir` while a user's `generate_data` runs."""
        self.vocabulary_files: list[tuple[Any, Path]] = []
        """Encoders of built-in problems, each with the file in `data_dir` that was looked for."""
        self.temporary: tempfile.TemporaryDirectory[str] | None = None
        """Holds the copy of TFRecords whose `data_dir` cannot be written to."""
        self.hparams: tuple[Any, ProblemHParams] | None = None
        self._encoders: Encoders | None = None
        self._verified_stamp = ""

    def __reduce__(self) -> tuple[Any, ...]:
        # Mapped files do not pickle. The copy opens them again.
        return Prepared, (self.problem,), {"data_dir": self.data_dir}

    def forget(self) -> None:
        self._encoders = self.hparams = None

    def use(self, data_dir: PathLike | None) -> None:
        if data_dir is not None and absolute(data_dir) != self.data_dir:
            self.data_dir, self.store, self.temporary = absolute(data_dir), None, None
            self.forget()

    def vocabulary_file(self, encoder: Any) -> Path | None:
        return next((path for known, path in self.vocabulary_files if known is encoder), None)

    def need_data_dir(self) -> Path:
        if self.data_dir is None:
            raise ConfigError(f"{self.problem.name} needs a data_dir.")
        return self.data_dir

    @property
    def folder(self) -> Path:
        parent = Path(self.temporary.name) if self.temporary else self.need_data_dir()
        return parent / f"{self.problem.dataset_filename()}.store"

    def not_prepared(self, lack: str) -> NotFoundError:
        problem = self.problem
        words = ["utterset", "prepare", f"--problem={problem.name}"]
        words.append(f"--data_dir={self.data_dir or 'DIR'}")
        if source := self.origin().source or (problem._needs_source() and not problem.source):
            words.append(f"--source={'PATH' if source is True else source}")
        words += [f"--usr_dir={folder}" for folder in plugins.usr_dirs()]
        given = problem._settings.given
        where = f"in {self.data_dir}" if self.data_dir else "without a data_dir"
        if problem._settings.shaping_given() or any(n.endswith("coder") for n in given):
            where += ". With the same gin settings, run"
        else:
            where += ". Run"
        return NotFoundError(f"{problem.name} has no {lack} {where}:\n  {shlex.join(words)}")

    def records(self, data_dir: Path | None = None) -> record_files.Records:
        """The problem's TFRecord files."""
        folder = str(data_dir or self.need_data_dir())
        modes = {"train": "train", "dev": "eval", "test": "test"}
        return record_files.find_records(
            {split: self.problem.filepattern(folder, mode) for split, mode in modes.items()}
        )

    def is_outdated(self, manifest: Manifest) -> bool:
        """Whether the store is a copy of TFRecords that have been written again since."""
        if manifest.origin.kind != "records" or not (records := self.records()):
            return False
        stamp = record_files.stamp(records)
        if stamp not in (manifest.origin.stamp, self._verified_stamp):
            if record_files.content(records) != manifest.origin.content:
                return True
            self._verified_stamp = stamp
        return False

    def refresh(self) -> None:
        """Looks at what `data_dir` holds now."""
        store = Store.open(self.folder) if self.data_dir else None
        if store and (store.files / staging.STAGE).exists():
            with locked(self.folder):
                staging.publish(self.need_data_dir(), store.files)
        earlier = self.store
        if store and earlier and store.manifest.generation == earlier.manifest.generation:
            store = earlier
        elif store and earlier and earlier.is_mapped and _other_ids(store, earlier):
            _log.warning(
                "%s was prepared again, with another vocabulary. This problem object reads on in "
                "the earlier data; make a new one for the new data.",
                self.folder,
            )
            return
        manifest, exported = store and store.manifest, None
        if store and self.is_outdated(store.manifest):
            store = None
        if self.data_dir and not store:
            exported = read_description(self.data_dir, self.problem.dataset_filename())
            manifest = exported.manifest if exported else manifest
        self.problem._settings.adopt(
            *((manifest.settings, manifest.given) if manifest else ({}, ()))
        )
        if store is not earlier or exported or self.exported:
            self.store, self.exported = store, exported
            self.forget()

    def retrying(self, read: Callable[[], _Result]) -> _Result:
        """Refreshes and reads, again if a `prepare` took the files away in between."""
        while True:
            with _naming_what_is_denied():
                self.refresh()
                store = self.store
                try:
                    return read()
                except UttersetError:
                    if store is None or store.is_mapped or store.is_current():
                        raise

    def manifest(
        self,
        made: Transaction,
        columns: dict[str, Column],
        splits: dict[str, list[Shard]],
        stored: dict[str, Vocabulary],
        origin: Origin,
        summary: dict[str, Any],
    ) -> Manifest:
        """The manifest for data made with the problem's settings as they are now."""
        settings = self.problem._settings
        values, given = settings.shaping(), settings.shaping_given()
        name = self.problem.name
        return Manifest(
            name, made.generation, columns, splits, values, given, stored, origin, summary, {}
        )

    def check_settings(self, store: Store) -> None:
        old, new = store.manifest.settings, self.problem._settings.shaping()
        changed = [name for name in new if old.get(name, new[name]) != new[name]]
        if changed:
            now, before = restored(new), restored(old)
            changes = "; ".join(f"{n} is {now[n]!r}, and was {before[n]!r}" for n in changed)
            raise MismatchError(
                f"The settings of {self.problem.name} differ from those that {store.folder} was "
                f"prepared with: {changes}. Set them back, or run prepare with --overwrite."
            )

    def origin(self) -> Origin:
        """Where the problem's settings say that its examples come from."""
        source = self.problem.source
        if source is None or isinstance(source, Source):
            return Origin("samples")
        is_name = named_set(source) or _is_url(source)
        path = os.fspath(source) if is_name else str(absolute(source))
        return Origin("samples", os.fspath(source), path)

    def check_source(self, store: Store) -> None:
        problem, old, new = self.problem, store.manifest.origin, self.origin()
        reader = problem.source if isinstance(problem.source, Source) else problem.source_format
        name = reader.name if isinstance(reader, Source) else reader or old.source_format
        change = None
        if new.source not in (None, old.source) and new.path != old.path:
            change = f"it is {new.source}, and was {old.path or old.source_format or 'none'}"
        elif old.source_format and name != old.source_format:
            change = f"its format is {name}, and was {old.source_format}"
        elif old.source_format and name in registry.list_sources():
            before = old.source_options or {}
            now = (reader if isinstance(reader, Source) else make_source(name, before)).options()
            changed = [key for key in now | before if now.get(key) != before.get(key)]
            change = "; ".join(f"{k} is {now.get(k)!r}, and was {before.get(k)!r}" for k in changed)
        if change:
            raise MismatchError(
                f"The source of {problem.name} differs from the one that {store.folder} was "
                f"prepared from: {change}. If the examples are the same, run prepare again. "
                "For others, add --overwrite or use another data_dir."
            )

    @contextmanager
    def declaring(self) -> Iterator[None]:
        before, self.is_declaring = self.is_declaring, True
        try:
            yield
        finally:
            self.is_declaring = before

    def declared(self, data_dir: PathLike | None) -> Encoders:
        """What the class's `feature_encoders` gives."""
        with self.declaring():
            return dict(self.problem.feature_encoders(data_dir and os.fspath(data_dir)))  # type: ignore[arg-type]

    def given(self, features: Encoders) -> Encoders:
        not_text = self.problem._columns()
        return vocabularies.from_settings(self.problem, (f for f in features if f not in not_text))

    def encoders(self) -> Encoders:
        """Trained ones, that fit the store if there is one. Call `refresh` first."""
        if self._encoders is None:
            self._encoders = self._find_encoders()
        return self._encoders

    def _find_encoders(self) -> Encoders:
        store = self.store or self.exported
        if store:
            self.check_settings(store)
        self.vocabulary_files.clear()
        try:
            declared = self.declared(self.data_dir)
        except FileNotFoundError as error:
            if not store:
                raise self.not_prepared(f"vocabulary ({str(error).rstrip('.')})") from None
            if not all(stored.folder for stored in store.manifest.vocabularies.values()):
                raise
            declared = {}
        except TypeError:
            if self.data_dir is None:
                raise ConfigError(
                    f"{self.problem.name} needs a data_dir for its encoders."
                ) from None
            raise
        given = self.given(declared or dict(store.manifest.vocabularies if store else {}))
        if store:
            paths = {f: self.vocabulary_file(e) for f, e in (declared | given).items()}
            files = {feature: path for feature, path in paths.items() if path and path.exists()}
            return vocabularies.match_stored(store, declared, given, files)
        encoders = declared | given
        for feature, encoder in encoders.items():
            if not vocabularies.is_trained(encoder):
                file = self.vocabulary_file(encoder)
                raise self.not_prepared(
                    f"{feature} vocabulary" + (f" ({file.name})" if file else "")
                )
        return encoders

    def chosen_by_settings(self, encoders: Encoders) -> set[str]:
        """The features whose encoder is not the class's own."""
        store = self.store or self.exported
        stored = store.manifest.vocabularies if store else {}
        return {f for f in stored if stored[f].from_setting} | {*self.given(encoders)}


@contextmanager
def _naming_what_is_denied() -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise StorageError(
            f"{error.filename} cannot be read: {error.strerror}. Check the permissions of the "
            "folders on that path."
        ) from None


def _other_ids(one: Store, other: Store) -> bool:
    first, second = (
        {feature: stored.fingerprint for feature, stored in store.manifest.vocabularies.items()}
        for store in (one, other)
    )
    return first != second
