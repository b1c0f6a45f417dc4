"""The shards of one split of a problem's source, for a stream."""

import logging
import os
import random
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from utterset import registry
from utterset.encoders.vocab_kind import encoder_name_for
from utterset.errors import ConfigError, DataError, NotFoundError, harmless
from utterset.problems import generated, vocabularies
from utterset.problems.origins import open_location
from utterset.sources.base import Source
from utterset.sources.choose import Location
from utterset.sources.sample import Fault, Note, Omission, Sample, Samples, VocabularyFile, role_of
from utterset.sources.sharded import Shard

if TYPE_CHECKING:
    from utterset.problems.problem import Problem

_log = logging.getLogger(__name__)
_SAMPLES_A_TURN = 32
_IDS_REMEMBERED = 10_000
"""Data that is there twice repeats from its start, and a stream's memory must not grow."""


class StreamSource:
    """`split` may be `all`. Unless it `is_named`, a source's only split stands in for it."""

    def __init__(
        self,
        problem: "Problem",
        location: Location | None,
        split: str,
        is_named: bool,
        skip: bool,
    ) -> None:
        self._problem, self._split, self._is_named, self._skip = problem, split, is_named, skip
        self.skipped: dict[str, str] = {}
        self.options: dict[str, Any] = {}
        self._describe: Callable[[str], str] = str
        self._told: set[str] = set()
        self._first_numbers: dict[str, int] | None = {}
        self.shards = self._open(location)

    def fault(self, fault: Fault) -> None:
        place, reason = self._describe(fault.place), self._describe(fault.reason)
        if not self._skip:
            raise DataError(f"{place}: {reason} Fix it, or pass on_error='skip'.")
        if place not in self.skipped:
            self.skipped[place] = reason
            _log.warning("Skipped %s: %s", harmless(place), harmless(reason))

    def warn_of_repeats(self, ids: Iterable[str], numbers: Iterable[int]) -> None:
        """Once. To leave a repeat out, a resumed stream would need every earlier id."""
        if (known := self._first_numbers) is None:
            return
        for name, number in zip(ids, numbers, strict=False):
            if len(known) < _IDS_REMEMBERED:
                known.setdefault(name, number)
            if known.get(name, number) != number:
                self._first_numbers = None
                _log.warning(
                    "%s: examples %d and %d have the id %s, and both are streamed. Check that the "
                    "source does not hold its data twice.",
                    *(self._problem.name, known[name], number, harmless(name)),
                )
                return

    @cached_property
    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        """For an archive's members, and a generator's `tmp_dir`. It goes with the stream."""
        return tempfile.TemporaryDirectory(prefix="utterset-stream-")

    def _open(self, location: Location | None) -> list[Callable[[], Generator[Sample, None, None]]]:
        problem, scratch = self._problem, Path(self._scratch.name)
        read: Callable[[], Samples]
        if not isinstance(location, str | os.PathLike | Source | None):
            raise ConfigError(
                f"The source to stream is a path, a name such as 'hf:NAME', or a Source, not a "
                f"{type(location).__name__}. For load_dataset's arguments, pass "
                "HuggingFaceSource(hf_data_cfg=...)."
            )
        if not problem._needs_source():
            if not problem._overrides("generate_samples"):
                raise ConfigError(
                    f"{problem.name} has no samples to stream. Define generate_samples in "
                    f"{type(problem).__name__}, or prepare it and use batches."
                )
            if location is not None:
                problem.source = location
            read = partial(_generated, problem, problem._prepared.data_dir or scratch, scratch)
        elif (location := problem.source if location is None else location) is None:
            raise ConfigError(
                f"{problem.name} needs a source: pass one to stream, or bind Problem.source in gin."
            )
        else:
            read, self._describe, opened = open_location(
                problem, location, problem.source_format, scratch
            )
            if opened and (wanted := problem._wanted) is not None:
                self.options = opened.source.options()
                if (shards := opened.shards(wanted)) is not None:
                    return self._sharded(shards)
        return [partial(self._whole, read)]

    def _sharded(
        self, items: Iterable[Shard | Fault | Note]
    ) -> list[Callable[[], Generator[Sample, None, None]]]:
        parts = []
        for item in items:
            if isinstance(item, Shard):
                parts.append(item)
            elif isinstance(item, Fault):
                self.fault(item)
            else:
                self._tell(item)
        self._settle({str(role_of(part.split)) for part in parts})
        return [
            partial(self._samples, p.read)
            for p in parts
            if self._split in ("all", role_of(p.split))
        ]

    def _whole(self, read: Callable[[], Samples]) -> Generator[Sample, None, None]:
        """A source that tells its splits only by being read."""
        split, found = self._split, set()
        for sample in self._samples(read):
            found.add(str(role_of(sample.split)))
            if split in ("all", role_of(sample.split)):
                yield sample
        self._settle(found)
        if self._split != split:
            yield from self._samples(read)

    def _settle(self, found: set[str]) -> None:
        name, split = self._problem.name, self._split
        if not found:
            skipped = f", but for {len(self.skipped):,} that were skipped" if self.skipped else ""
            raise NotFoundError(f"{name}: the source gave no examples{skipped}.")
        if split == "all" or split in found:
            return
        if self._is_named or len(found) > 1:
            raise NotFoundError(
                f"{name}: the source has no {split} split, only {' and '.join(sorted(found))}. "
                "Pass one of those, or 'all', as dataset_split."
            )
        (self._split,) = found
        _log.warning(
            "%s: the source has no %s split, so its only one, %s, is streamed.", name, split, *found
        )

    def _samples(self, read: Callable[[], Samples]) -> Generator[Sample, None, None]:
        for item in read():
            if isinstance(item, Sample):
                yield item
            elif isinstance(item, Fault):
                self.fault(item)
            elif isinstance(item, VocabularyFile):
                self._check_vocabulary(item)
            else:
                self._tell(item)

    def _tell(self, note: Note) -> None:
        if note.text not in self._told:
            self._told.add(note.text)
            level = logging.WARNING if isinstance(note, Omission) else logging.INFO
            _log.log(level, "%s: %s", self._problem.name, harmless(self._describe(note.text)))

    def _check_vocabulary(self, file: VocabularyFile) -> None:
        theirs = registry.encoder(encoder_name_for(file.path))(str(file.path))
        ours = self._problem._prepared.encoders().get(file.feature)
        if vocabularies.identity(ours) != theirs.fingerprint:
            raise ConfigError(
                f"The source's {file.feature} are ids of {self._describe(str(file.path))}. Give "
                f"that vocabulary, in a {type(theirs).__name__}, as {file.feature}_encoder."
            )


def _generated(problem: "Problem", data_dir: Path, tmp_dir: Path) -> Iterator[Any]:
    """As in `prepare`, the global generators are seeded, so every rank gets the same samples.

    Between turns they are the user's again.
    """
    samples, states = generated.generated_samples(problem, data_dir, tmp_dir), None
    while True:
        with generated.seeded():
            if states:
                random.setstate(states[0])
                np.random.set_state(states[1])
            turn = list(islice(samples, _SAMPLES_A_TURN))
            states = random.getstate(), np.random.get_state()
        if not turn:
            return
        yield from turn
