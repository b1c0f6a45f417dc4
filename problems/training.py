"""Completes a problem's encoders from its samples."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from utterset import registry
from utterset.encoders.transcript import TranscriptEncoder
from utterset.encoders.vocab_kind import encoder_name_for
from utterset.errors import ConfigError, DataError, UttersetError
from utterset.preparing.build import Builder
from utterset.preparing.scan import Row, Scan
from utterset.problems import records, vocabularies
from utterset.problems.hparams import vocab_size_of
from utterset.problems.vocabularies import Encoders
from utterset.store.manifest import Column, Vocabulary

if TYPE_CHECKING:
    from utterset.problems.problem import Problem


@dataclass
class Training:
    problem: "Problem"
    encoders: Encoders
    given: set[str]
    """The features whose encoder is not the class's own."""

    def __post_init__(self) -> None:
        self._untrained: Encoders = {}
        self._from_source: dict[str, str] = {}

    @classmethod
    def afresh(cls, problem: "Problem", data_dir: Path) -> Self:
        prepared = problem._prepared
        prepared.vocabulary_files.clear()
        declared = prepared.declared(data_dir)
        chosen = prepared.given(declared)
        return cls(problem, declared | chosen, set(chosen))

    @classmethod
    def as_stored(cls, problem: "Problem") -> Self:
        encoders = problem._prepared.encoders()
        return cls(problem, dict(encoders), problem._prepared.chosen_by_settings(encoders))

    def borrow(self, feature: str, path: Path, name: str) -> None:
        """Takes the vocabulary that a source's ids were made with. `name` is for messages."""
        encoder = registry.encoder(encoder_name_for(path))(str(path))
        chosen = self.encoders[feature]
        if feature in self.given and vocabularies.identity(chosen) != encoder.fingerprint:
            raise ConfigError(
                f"The source's {feature} are ids of {name}, so a setting cannot give them "
                "another encoder."
            )
        self.encoders[feature], self._from_source[feature] = encoder, name
        self.given.add(feature)

    def train(self, found: Scan) -> None:
        """Features that share an encoder train it together, on the training split alone."""
        problem = self.problem
        self._untrained = {f: e for f, e in self.encoders.items() if not vocabularies.is_trained(e)}
        for feature, encoder in self._untrained.items():
            if self.encoders[feature] is not encoder:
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
            sharing = [name for name, other in self._untrained.items() if other is encoder]
            rows = islice(found.rows("train"), problem.max_samples_for_vocab)
            ways = {name: vocabularies.transcript(problem, name, encoder) for name in sharing}
            self.encoders.update(dict.fromkeys(sharing, encoder.train(_texts(rows, ways))))

    def keep(self, generation: Path) -> dict[str, Vocabulary]:
        """Saves the encoders beside the shards."""
        for feature, encoder in self._untrained.items():
            if file := self._file(encoder):
                # Under the name that the problem looks for, so that it can be copied elsewhere.
                self.encoders[feature].store_to_file(generation / file.name)
        return vocabularies.keep_copies(generation, self.encoders, self._untrained, self.given)

    def describe(self, feature: str) -> dict[str, Any]:
        """A feature's vocabulary, for the summary."""
        encoder = self.encoders[feature]
        if feature in self._untrained:
            origin = "trained on the training split"
            if file := self._file(self._untrained[feature]):
                origin += f", and kept with the data as {file.name}"
        elif feature in self._from_source:
            origin = f"read from {self._from_source[feature]}"
        elif file := self._file(encoder):
            origin = f"read from {self.problem._prepared.need_data_dir() / file.name}"
        else:
            origin = "given" if feature in self.given else "the problem's own"
        name, size = type(encoder).__name__, vocab_size_of(encoder)
        return {"encoder": name, "vocab_size": size, "origin": origin}

    def _file(self, encoder: Any) -> Path | None:
        return self.problem._prepared.vocabulary_file(encoder)


def _texts(rows: Iterable[Row], ways: Mapping[str, TranscriptEncoder]) -> Iterator[Any]:
    for row in rows:
        for feature, way in ways.items():
            # What is not text is either ids already, or a fault that encoding will report.
            if isinstance(text := row.fields[feature], str | list):
                with suppress(UttersetError):
                    yield way.normalized(text, row.lang)


def layout(problem: "Problem", encoders: Encoders) -> tuple[dict[str, Column], list[str]]:
    """The columns that samples are stored in, and the features among them that are text."""
    others = problem._columns() | records.extra_columns(problem, encoders)
    texts = [feature for feature in encoders if feature not in others]
    return dict(sorted((dict.fromkeys(texts, Column("int")) | others).items())), texts


def make_builder(problem: "Problem", encoders: Encoders, folder: Path) -> Builder:
    columns, texts = layout(problem, encoders)
    return Builder(
        folder,
        columns,
        {name: vocabularies.transcript(problem, name, encoders[name]) for name in texts},
        {name: vocab_size_of(encoders[name]) for name in encoders if name in columns},
        problem._audio_chain(),
    )
