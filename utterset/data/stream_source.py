"""The shards of one split of a problem's source, for a stream."""

import logging
import os
import random
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from utterset import registry
from utterset.data.opened import Data
from utterset.data.readers import Request, seeded
from utterset.data.spec import ProblemSpec
from utterset.encoders.identity import identity
from utterset.encoders.vocab_kind import encoder_name_for
from utterset.errors import ConfigError, DataError, NotFoundError, harmless
from utterset.preparing.rows import roleless, split_role
from utterset.preparing.vocabulary_fit import check_fit
from utterset.sources.base import Source
from utterset.sources.choose import Location
from utterset.sources.sample import Fault, Note, Omission, Sample, Samples, VocabularyFile
from utterset.sources.sharded import Shard

_log = logging.getLogger(__name__)
_SAMPLES_A_TURN = 32
_IDS_REMEMBERED = 10_000
"""Data that is there twice repeats from its start, and a stream's memory must not grow."""


class StreamSource:
    """`split` may be `all`. Unless it `is_named`, a source's only split stands in for it."""

    def __init__(
        self,
        spec: ProblemSpec,
        data: Data,
        location: Location | None,
        split: str,
        is_named: bool,
        skip: bool,
    ) -> None:
        if spec.reader is None:
            raise ConfigError(
                f"{spec.name} has no samples to stream. Define read or generate_samples in its "
                "class, or prepare it and use batches."
            )
        self._spec, self._data, self._reader = spec, data, spec.reader
        self.split, self._split, self._is_named, self._skip = split, split, is_named, skip
        self.features = spec.reader.stored_features(data.features)
        self.skipped: dict[str, str] = {}
        self.options: dict[str, Any] = {}
        self._describe: Callable[[str], str] = str
        self._lacking: Sample | None = None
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
                    *(self._spec.name, known[name], number, harmless(name)),
                )
                return

    @cached_property
    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        """For an archive's members, and a generator's `tmp_dir`. It goes with the stream."""
        return tempfile.TemporaryDirectory(prefix="utterset-stream-")

    def _open(self, location: Location | None) -> list[Callable[[], Generator[Sample, None, None]]]:
        spec, scratch = self._spec, Path(self._scratch.name)
        if not isinstance(location, str | os.PathLike | Source | None):
            raise ConfigError(
                f"The source to stream is a path, a name such as 'hf:NAME', or a Source, not a "
                f"{type(location).__name__}. For load_dataset's arguments, pass "
                "HuggingFaceSource(hf_data_cfg=...)."
            )
        if location is None and len(spec.sources) > 1:
            raise ConfigError(
                f"{spec.name} has several sources, and a stream reads one. Pass that one, or "
                "prepare them and use batches."
            )
        location = next(iter(spec.sources), None) if location is None else location
        data_dir = self._data.data_dir or scratch
        request = Request(
            spec.name, location, spec.source_format, spec.encoding, data_dir, scratch, scratch
        )
        supply = self._reader.open(request, self._data.features)
        self._describe = supply.describe
        self.options = supply.opened.source.options() if supply.opened else {}
        if (shards := supply.shards()) is not None:
            return self._sharded(shards)
        read = partial(_seeded, supply.read) if self._reader.is_users_code else supply.read
        return [partial(self._whole, read)]

    def absent(self) -> tuple[str, ...]:
        """The features that the split lacks, as its first example says."""
        is_training = split_role(self.split, self._spec.split_roles) in (None, "train")
        if is_training or not self._reader.may_omit_features:
            return ()
        with closing(self.shards[0]()) as samples:
            self._lacking = next(samples, None)
        return self._lacking.absent if self._lacking else ()

    def _names(self, split: str) -> set[str]:
        """Those by which a split can be asked for."""
        return {split, split_role(split, self._spec.split_roles) or split}

    def _is_asked(self, split: str) -> bool:
        return self._split == "all" or self._split in self._names(split)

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
        self._settle({part.split for part in parts})
        return [partial(self._samples, part.read) for part in parts if self._is_asked(part.split)]

    def _whole(self, read: Callable[[], Samples]) -> Generator[Sample, None, None]:
        """A source that tells its splits only by being read."""
        split, found = self._split, dict[str, bool]()
        for sample in self._samples(read):
            if (is_asked := found.get(sample.split)) is None:
                if split_role(sample.split, self._spec.split_roles) is None:
                    self.fault(roleless(sample))
                    continue
                is_asked = found[sample.split] = self._is_asked(sample.split)
            if is_asked:
                self._check_alike(sample)
                yield sample
        self._settle(set(found))
        if self._split != split:
            yield from self._samples(read)

    def _check_alike(self, sample: Sample) -> None:
        first = self._lacking
        for name in set(first.absent) - set(sample.absent) if first and first.absent else ():
            raise DataError(
                self._describe(f"{sample.place}: this example has {name}, which the first of ")
                + f"{self.split} lacks. Give {name} to all of them or to none, or name one split."
            )

    def _settle(self, found: set[str]) -> None:
        name, split = self._spec.name, self._split
        if not found:
            skipped = f", but for {len(self.skipped):,} that were skipped" if self.skipped else ""
            raise NotFoundError(f"{name}: the source gave no examples{skipped}.")
        if any(map(self._is_asked, found)):
            return
        roles = {split_role(each, self._spec.split_roles) or each for each in found}
        if self._is_named or len(roles) > 1:
            raise NotFoundError(
                f"{name}: the source has no {split} split, only {' and '.join(sorted(found))}. "
                "Pass one of those, or 'all', as dataset_split."
            )
        (self._split,) = roles
        _log.warning(
            "%s: the source has no %s split, so its only one, %s, is streamed.", name, split, *roles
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
            _log.log(level, "%s: %s", self._spec.name, harmless(self._describe(note.text)))

    def _check_vocabulary(self, file: VocabularyFile) -> None:
        check_fit(file, self._describe)
        theirs = registry.encoder(encoder_name_for(file.path))(str(file.path))
        ours = self._data.encoders.get(file.feature)
        if identity(ours) != theirs.fingerprint:
            raise ConfigError(
                f"The source's {file.feature} are ids of {self._describe(str(file.path))}. Give "
                f"that vocabulary, in a {type(theirs).__name__}, as {file.feature}_encoder."
            )


def _seeded(read: Callable[[], Samples]) -> Iterator[Any]:
    """As in `prepare`, the global generators are seeded, so every rank gets the same samples.

    Between turns they are the user's again.
    """
    samples, states = read(), None
    while True:
        with seeded():
            if states:
                random.setstate(states[0])
                np.random.set_state(states[1])
            turn = list(islice(samples, _SAMPLES_A_TURN))
            states = random.getstate(), np.random.get_state()
        if not turn:
            return
        yield from turn
