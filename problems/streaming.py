"""From a problem and a source to a `Stream`, by the same encoders and steps as stored data."""

import hashlib
import logging
import numbers
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from utterset.errors import ConfigError, DataError, NotFoundError
from utterset.formats import BatchFormat
from utterset.pipeline import packing
from utterset.pipeline.batching import Batching
from utterset.pipeline.budget import budget
from utterset.pipeline.ranks import INDEX, Batch
from utterset.pipeline.stream import Planned, Stream
from utterset.pipeline.stream_held import Decode, DecodingView, Held, blank
from utterset.pipeline.stream_reading import Window, Windows
from utterset.pipeline.view import View
from utterset.preparing.build import Builder
from utterset.preparing.losses import refuse_losses
from utterset.preparing.scan import Row, to_row
from utterset.problems import planning, vocabularies
from utterset.problems.hparams import data_dir_of
from utterset.problems.loading import Loader
from utterset.problems.names import mode_name, split_name
from utterset.problems.prepared import PathLike
from utterset.problems.run_settings import gin_writer
from utterset.problems.stream_sources import StreamSource
from utterset.problems.training import make_builder
from utterset.registry import gin_names
from utterset.sources.choose import Location
from utterset.sources.sample import Fault
from utterset.store.shards import Ragged
from utterset.store.table import Rows

if TYPE_CHECKING:
    from utterset.problems.problem import Problem

_log = logging.getLogger(__name__)
_AUDIO_WINDOW, _TEXT_WINDOW = 1_000, 10_000
_RECENT_WINDOWS = 16


def stream(
    problem: "Problem",
    mode: str,
    source: Location | None = None,
    batching: Batching | None = None,
    *,
    data_dir: PathLike | None = None,
    dataset_split: str | None = None,
    hparams: Any = None,
    batch_format: str | BatchFormat | None = None,
    shuffle_n: int | None = None,
    shuffle_seed: int | None = None,
    global_rank: int | None = None,
    world_size: int | None = None,
    on_error: str = "fail",
    resume_from: Mapping[str, Any] | None = None,
) -> Stream:
    batching, batch_format = planning.for_mode(mode, batching, batch_format)
    batching = _with_ranks(batching, global_rank, world_size)
    _check(problem, batching, on_error, shuffle_n=shuffle_n, shuffle_seed=shuffle_seed)
    split = "all" if dataset_split == "all" else split_name(dataset_split or mode)
    mode = mode_name(mode)
    encoders = _encoders(problem, data_dir_of(data_dir, hparams))
    problem = problem._settings.in_mode(mode, with_source=True)
    with gin_names.in_mode(mode):
        supply = StreamSource(problem, source, split, bool(dataset_split), on_error == "skip")
    builder = make_builder(problem, encoders, Path())
    own_split = split_name(mode) if split == "all" else split
    loader = _WindowLoader.over(problem, mode, own_split, hparams, blank(builder.columns))
    (loader,) = planning.for_format([loader], batching, batch_format, resume_from)
    empty = planning.member(loader, batching, batch_format, problem.name)
    planner = _Planner(loader, batching, batch_format, builder, supply)

    multiple = batching.batch_size or 1
    usual = _AUDIO_WINDOW if planner.audio else _TEXT_WINDOW
    in_order = shuffle_n == 0 and batching.batch_size and not problem.packed_length
    size = shuffle_n or (multiple if in_order else usual)
    seed = batching.seed if shuffle_seed is None else int(shuffle_seed)
    windows = Windows(
        supply.shards,
        -(-int(size) // multiple) * multiple,
        multiple,
        seed if mode == "train" and shuffle_n != 0 else None,
        f"{problem.name} ({split})",
    )
    facts = planning.reading_facts(loader) | {
        "split": split,
        "batching": planning.batching_facts(batching, empty),
        "shuffle_n": windows.size,
        "shuffle_seed": windows.seed,
        "shards": len(supply.shards),
        "shaping": problem._settings.shaping(),
        "vocabulary": {name: vocabularies.identity(e)[:16] for name, e in encoders.items()},
    }
    ids = planner.sample_ids if planner.keeps_ids else None
    call = {
        "source": source,
        "dataset_split": dataset_split,
        "hparams": hparams,
        "shuffle_n": shuffle_n,
        "shuffle_seed": shuffle_seed,
        "on_error": on_error,
        "resume_from": resume_from,
    }
    return Stream(
        windows,
        planner.plan,
        empty,
        batching,
        mode == "train",
        bind=lambda spec: planning.formatter(loader, spec, batch_format, ids),
        facts=facts,
        skipped=supply.skipped,
        gin_config=gin_writer(problem, mode, batching, batch_format, [], call, "stream"),
        resume_from=planning.respelt(resume_from, batching, empty),
    )


def _with_ranks(batching: Batching, rank: int | None, world_size: int | None) -> Batching:
    given = {"rank": (rank, 0), "world_size": (world_size, 1)}
    for name, (value, default) in given.items():
        if value is not None and getattr(batching, name) not in (default, value):
            raise ConfigError(
                f"stream is given the {name} {value!r}, but Batching.{name} is "
                f"{getattr(batching, name)}. Give only one of them."
            )
    return replace(batching, **{n: value for n, (value, _) in given.items() if value is not None})


def _check(problem: "Problem", batching: Batching, on_error: str, **counts: Any) -> None:
    for name, value in counts.items():
        is_whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
        if value is not None and not (is_whole and 0 <= value < 2**62):
            raise ConfigError(f"{name} must be a whole number from 0 up to 2**62, not {value!r}.")
    if on_error not in ("fail", "skip"):
        raise ConfigError(f"on_error is 'fail' or 'skip', not {on_error!r}.")
    if batching.fixed_shapes:
        raise ConfigError(
            "fixed_shapes needs every length in advance, which a stream does not have. Set it to "
            "None, or prepare the data and use batches."
        )


def _encoders(problem: "Problem", data_dir: PathLike | None) -> dict[str, Any]:
    try:
        return problem.get_feature_encoders(data_dir)
    except NotFoundError as error:
        raise NotFoundError(
            "A stream trains no vocabulary. Give the problem a trained encoder, or pass a "
            f"data_dir that has one. {error}"
        ) from None


@dataclass(frozen=True)
class _WindowLoader(Loader):
    decode: Decode | None = None

    def batch_view(self) -> View:
        if self.decode is None or not isinstance(self.stored, Held):
            return super().batch_view()
        return DecodingView(
            self.stored, lambda held: Loader.batch_view(replace(self, stored=held)), self.decode
        )


class _Planner:
    """Encodes a window's text, measures its audio, and plans its batches."""

    def __init__(
        self,
        loader: _WindowLoader,
        batching: Batching,
        batch_format: BatchFormat,
        builder: Builder,
        supply: StreamSource,
    ) -> None:
        self._loader, self._batching, self._supply = loader, batching, supply
        self._format, self._columns, self._chain = batch_format, builder.columns, builder.chain
        self.keeps_ids = planning._has_id_key(supply.options)
        self.audio = {n: c for n, c in builder.columns.items() if c.kind == "audio" and self._chain}
        rest = {name: c for name, c in builder.columns.items() if name not in self.audio}
        self._encoder = replace(builder, columns=rest)
        # Shuffled segments of Opus would each cost decoding all that lies before them.
        self._decoder = replace(builder, columns=self.audio, transcripts={}, exact=False)
        self._recent_ids: deque[dict[int, str]] = deque(maxlen=_RECENT_WINDOWS)

    def plan(self, window: Window) -> Planned:
        rows, numbers, sizes = [], [], []
        for number, sample in zip(window.numbers, window.examples, strict=True):
            row = to_row(sample, self._columns, number)
            if isinstance(row, Fault):
                self._supply.fault(row)
            elif (measured := self._measure(row) if self.audio else []) is not None:
                rows.append(row)
                numbers.append(number)
                sizes.append(measured)
        if not window.place.epoch and not window.place.window:
            refuse_losses(self._encoder.transcripts, rows[:100], lambda: [rows])
        kept, data, _, faults = self._encoder.encode(rows)
        for fault in faults:
            self._supply.fault(fault)
        if not kept:
            return Planned(None, "")
        rows, ids = [rows[i] for i in kept], [rows[i].id for i in kept]
        for position, name in enumerate(self.audio):
            data[name] = Ragged.from_lengths(np.empty(0), [sizes[i][position] for i in kept])
        # The last entry is what a filler's index, -1, looks up.
        indices = np.array([*(numbers[i] for i in kept), -1])
        self._supply.warn_of_repeats(ids, indices.tolist())
        if self.keeps_ids:
            self._recent_ids.append(dict(zip(indices.tolist(), ids, strict=False)))
        digest = hashlib.sha256(ascii(ids).encode())
        for name, (values, offsets) in sorted(data.items()):
            digest.update(offsets.tobytes())
            if self._columns[name].kind == "int":
                digest.update(values.astype("<i8").tobytes())

        def decode(some: Rows) -> tuple[list[int], dict[str, Ragged]]:
            encoded = self._decoder.encode([rows[i] for i in some])
            for fault in encoded.faults:
                self._supply.fault(fault)
            return encoded.kept, encoded.data

        held = Held(ids, data, self._columns)
        loader = replace(self._loader, stored=held, decode=decode if self.audio else None)
        feed = None
        if self._any_fits(loader):
            batching, name = self._batching, loader.problem.name
            feed = planning.member(loader, batching, self._format, name, numbers=indices.take).feed
        return Planned(feed, digest.hexdigest()[:16])

    def sample_ids(self, batch: Batch) -> list[str]:
        recent = [{-1: ""}, *reversed(self._recent_ids.copy())]
        return [next(ids[i] for ids in recent if i in ids) for i in batch[INDEX].tolist()]

    def _measure(self, row: Row) -> list[int] | None:
        """The values that each audio feature will have, before trimming. None leaves it out."""
        assert self._chain is not None
        try:
            frames = [self._chain.frames(row.fields[name]) for name in self.audio]
        except DataError as error:
            self._supply.fault(Fault(row.place, str(error).removeprefix(f"{row.place}: "), row.id))
            return None
        for setting in map(self._chain.filters_out, frames):
            if setting and not (self._chain.trim and setting == "max_duration"):
                return None
        return [count * self._chain.channels for count in frames]

    def _any_fits(self, loader: Loader) -> bool:
        """For a stored split it is an error if nothing does. For one window it is not."""
        packed_length, label = loader.problem.packed_length, loader.problem.name
        if loader.mode != "train" or (self._batching.batch_size and not packed_length):
            return True
        view = loader.batch_view()
        lengths, most, name, _ = budget(view, self._batching, label)
        if packed_length:
            capacity = packing.capacities(view, packed_length, label)
            lengths, most, name = packing.sizes(view, capacity), max(capacity.values()), "packing"
        if lengths.min() <= most:
            return True
        _log.warning(
            "%s: %s examples from %s on are too long for %s, and are left out of training.",
            *(label, f"{len(lengths):,}", view.stored.id(0), name),
        )
        return False
