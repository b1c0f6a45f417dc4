"""Where a problem's samples come from: its settings say, or else its earlier data does."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from utterset.errors import ConfigError
from utterset.problems import generated
from utterset.sources.base import Source
from utterset.sources.choose import Location, Opened, make_source, open_source
from utterset.sources.corpus import open_corpus
from utterset.sources.sample import Samples
from utterset.store.manifest import Origin
from utterset.text_decoding import checked_encoding

if TYPE_CHECKING:
    from utterset.problems.problem import Problem


class Supplied(NamedTuple):
    samples: Samples
    origin: Origin
    describe: Callable[[str], str] = str
    id_setting: str = ""


@dataclass(frozen=True)
class Supply:
    problem: "Problem"
    origin: Origin
    location: Location | None
    source_format: str | Source | None
    options: dict[str, dict[str, Any]]
    """By source name: those that the earlier data was read with."""

    @classmethod
    def of(cls, problem: "Problem", earlier: Origin | None, overwrite: bool) -> Self:
        origin, location = problem._prepared.origin(), problem.source
        source_format, options = problem.source_format, {}
        if earlier and location is None:
            origin, location = Origin("samples", earlier.source, earlier.path), earlier.path
            source_format = source_format or earlier.source_format
            if earlier.source_format and location is None:
                location = make_source(earlier.source_format, earlier.source_options)
        if earlier and earlier.source_format and (problem.source is None or not overwrite):
            options = {earlier.source_format: earlier.source_options or {}}
            if earlier.path == origin.path:
                source_format = source_format or earlier.source_format
        return cls(problem, origin, location, source_format, options)

    @property
    def exists(self) -> bool:
        if self.problem._needs_source():
            return self.location is not None
        return self.problem._overrides("generate_samples")

    def missing(self, data_dir: Path) -> ConfigError:
        problem = self.problem
        if problem._needs_source():
            return ConfigError(
                f"{problem.name} needs a source: pass --source=PATH, or bind Problem.source in gin."
            )
        return ConfigError(
            f"{problem.name} has no way to its data. Define generate_samples or generate_data in "
            f"{type(problem).__name__}, or put TFRecords at "
            f"{problem.filepattern(str(data_dir), 'train')}."
        )

    def read(self, data_dir: Path, tmp_dir: Path, scratch: Path) -> Supplied:
        problem, location = self.problem, self.location
        if location is None or not problem._needs_source():
            if problem.source is None and self.origin.path:
                problem.source = self.origin.path
            return Supplied(generated.generated_samples(problem, data_dir, tmp_dir), self.origin)
        read, describe, opened = open_location(
            problem, location, self.source_format, scratch, self.options
        )
        origin = self.origin
        if opened:
            options = opened.source.options()
            origin = replace(origin, source_format=opened.source.name, source_options=options)
        return Supplied(read(), origin, describe, opened.id_setting if opened else "")


class Reader(NamedTuple):
    read: Callable[[], Samples]
    describe: Callable[[str], str]
    opened: Opened | None
    """None for a problem that reads its own corpus."""


def open_location(
    problem: "Problem",
    location: Location,
    source_format: str | Source | None,
    scratch: Path,
    options: dict[str, dict[str, Any]] | None = None,
) -> Reader:
    encoding = checked_encoding(problem._settings.later("encoding"))
    if (wanted := problem._wanted) is not None:
        opened = open_source(location, source_format, wanted, scratch, options, encoding)
        return Reader(partial(opened.samples, wanted), opened.describe, opened)
    if isinstance(location, Source) or source_format:
        raise ConfigError(f"{problem.name} reads its own corpus. Give it only a path.")
    corpus = replace(open_corpus(location, scratch), encoding=encoding)
    return Reader(partial(problem._read_corpus, corpus), corpus.describe, None)
