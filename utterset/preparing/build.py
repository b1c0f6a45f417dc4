"""Encodes tasks into shards."""

import math
import reprlib
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from utterset.audio.chain import AudioChain
from utterset.audio.decoding import decode
from utterset.encoders.base import EncodedBatch
from utterset.encoders.transcript import TranscriptEncoder
from utterset.errors import DataError, MissingExtraError, StorageError, UttersetError
from utterset.preparing import segments
from utterset.preparing.arrays import Arrays
from utterset.preparing.scan import Row, Task
from utterset.sources.sample import Fault
from utterset.store.buffers import BufferPool
from utterset.store.manifest import Column, Shard
from utterset.store.shards import Ragged, write_shard

Counts = Counter[tuple[str, str]]
"""By feature, and by `items`, `characters`, `unknown` or `dropped`.

Examples that a filter left out are under `FILTERED` and the filter's name.
"""
FILTERED = "__filtered__"

# A user's own encoder refuses a text in whatever way comes to hand.
_REFUSALS = (UttersetError, ValueError, LookupError)


@dataclass
class Built:
    splits: dict[str, list[Shard]] = field(default_factory=dict)
    counts: dict[str, Counts] = field(default_factory=lambda: defaultdict(Counter))

    def filtered(self) -> dict[str, dict[str, int]]:
        """How many examples were left out, by filter and split."""
        found: dict[str, dict[str, int]] = {}
        for split, counts in self.counts.items():
            for (feature, name), count in sorted(counts.items()):
                if feature == FILTERED:
                    found.setdefault(name, {})[split] = count
        return found

    def filter_notes(self) -> list[str]:
        return [
            f"{name} left out {', '.join(f'{n:,} of {split}' for split, n in splits.items())}."
            for name, splits in self.filtered().items()
        ]


class Encoded(NamedTuple):
    """A chunk of rows, as a shard would hold it."""

    kept: list[int]
    """The positions of the rows that are neither faults nor filtered out."""
    data: dict[str, Ragged]
    """Empty if no row is kept."""
    counts: Counts
    faults: list[Fault]


class Outcome(NamedTuple):
    shard: Shard | None
    counts: Counts
    faults: list[Fault]


@dataclass(frozen=True)
class Builder:
    folder: Path
    columns: Mapping[str, Column]
    transcripts: Mapping[str, TranscriptEncoder]
    """For the features that are text."""
    vocab_sizes: Mapping[str, int | None]
    chain: AudioChain | None = None
    pool: BufferPool = field(default_factory=BufferPool)
    exact: bool = True
    """As for `decode`."""

    def shard(self, task: Task) -> Outcome:
        """Writes one task's shard. Run again, here or in another process, it writes the same."""
        rows = task.rows()
        kept, data, counts, faults = self.encode(rows, task)
        if not kept:
            return Outcome(None, counts, faults)
        path = self.folder / f"{task.path.name}.arrow"
        extras = [rows[i].kept(self.transcripts) for i in kept]
        shard = write_shard(path, [rows[i].id for i in kept], data, self.columns, extras)
        return Outcome(replace(shard, split=task.name, absent=task.absent), counts, faults)

    def encode(self, rows: list[Row], task: Task | None = None) -> Encoded:
        """Decodes, filters and encodes. Unless the rows are a task's, all is done in memory."""
        room = (task.path.parent, task.most_bytes) if task else (self.folder, math.inf)
        with ExitStack() as stack:
            arrays = {
                name: stack.enter_context(closing(Arrays(column, *room)))
                for name, column in self.columns.items()
                if name not in self.transcripts
            }
            return self._encoded(rows, task, arrays)

    def _encoded(self, rows: list[Row], task: Task | None, arrays: Mapping[str, Arrays]) -> Encoded:
        refused: dict[int, str] = {}
        filtered = self._filtered_unread(rows, task)
        for name, held in arrays.items():
            for i, array in self._each(name, rows, filtered, refused, task):
                held.add(i, array)
        filtered |= self._filtered(arrays)
        try:
            texts = self._texts(rows, {*refused, *filtered})
        except _REFUSALS:
            # Only now is it worth encoding row by row, to find the ones at fault.
            for name in self.transcripts:
                list(self._each(name, rows, filtered, refused))
            texts = self._texts(rows, {*refused, *filtered})
        faults = [_fault(rows[i], why) for i, why in sorted(refused.items()) if i not in filtered]
        kept = [i for i in range(len(rows)) if i not in refused and i not in filtered]
        counts: Counts = Counter((FILTERED, name) for name in filtered.values())
        if not kept:
            return Encoded(kept, {}, counts, faults)
        data = {name: held.joined(kept, self.pool) for name, held in arrays.items()}
        for name, batch in texts.items():
            data[name] = Ragged.from_lengths(batch.ids, batch.lengths)
            counts[name, "characters"] = sum(count_characters(rows[i].fields[name]) for i in kept)
            counts[name, "unknown"], counts[name, "dropped"] = batch.unknown, batch.dropped
        counts.update({(name, "items"): len(ragged.values) for name, ragged in data.items()})
        return Encoded(kept, data, counts, faults)

    def _filtered_unread(self, rows: list[Row], task: Task | None) -> dict[int, str]:
        return {
            i: setting
            for name, column in self.columns.items()
            if self.chain and column.kind == "audio"
            for i, row in enumerate(rows)
            if not segments.is_cut(task, i, name)
            and (setting := self.chain.filters_out_unread(row.fields[name]))
        }

    def _filtered(self, arrays: Mapping[str, Arrays]) -> dict[int, str]:
        """The rows that a filter leaves out, with its name."""
        return {
            i: setting
            for held in arrays.values()
            for i, frames in held.lengths.items()
            if self.chain and (setting := self.chain.filters_out(frames))
        }

    def _each(
        self,
        name: str,
        rows: list[Row],
        filtered: Container[int],
        refused: dict[int, str],
        task: Task | None = None,
    ) -> Iterator[tuple[int, NDArray[Any]]]:
        """Yields a feature's arrays, by row. What is wrong with the others goes into `refused`."""
        for i, row in enumerate(rows):
            if i in filtered:
                continue
            try:
                if name in self.transcripts:
                    yield i, self._encode(name, [row]).ids
                elif task and segments.is_cut(task, i, name):
                    yield i, segments.taken(task, i, name)
                else:
                    yield i, self._array(name, row.fields[name])
            except (MissingExtraError, StorageError):
                raise  # The example is not at fault, so it is not to be skipped.
            except UttersetError as error:
                refused.setdefault(i, str(error))
            except _REFUSALS as error:
                refused.setdefault(i, f"its {name} cannot be encoded ({error!r}).")

    def _texts(self, rows: list[Row], left_out: set[int]) -> dict[str, EncodedBatch]:
        rows = [row for i, row in enumerate(rows) if i not in left_out]
        return {name: self._encode(name, rows) for name in self.transcripts if rows}

    def _encode(self, name: str, rows: list[Row]) -> EncodedBatch:
        values, transcript = [row.fields[name] for row in rows], self.transcripts[name]
        if any(isinstance(value, np.ndarray) for value in values):
            ids = [
                self._array(name, value).tolist()
                if isinstance(value, np.ndarray)
                else transcript.encode(value, row.lang)
                for value, row in zip(values, rows, strict=True)
            ]
            batch = EncodedBatch.from_rows(ids)
        else:
            batch = transcript.encode_arrays(values, [row.lang for row in rows])
        self._check_ids(name, batch.ids)
        return batch

    def _array(self, name: str, value: Any) -> NDArray[Any]:
        column = self.columns[name]
        if column.kind == "audio" and self.chain:
            decoder = partial(decode, raw_sample_rate=self.chain.raw_sample_rate, exact=self.exact)
            return self.chain.load(value, decoder)
        array = np.asarray(value, object if column.kind == "bytes" else None)
        if column.kind == "bytes":
            fits = all(isinstance(item, str | bytes) for item in array.flat)
        else:
            kinds = "bui" if column.kind == "int" else "buif"
            fits = not array.size or array.dtype.kind in kinds
        if not fits:
            raise DataError(f"its {name} must hold {column.kind}, not {reprlib.repr(value)}.")
        size = int(np.prod([n for n in column.shape if n is not None]))
        if array.size % size if column.is_ragged else array.size != size:
            raise DataError(f"its {name} has {array.size} values, for the shape {column.shape}.")
        if column.kind == "int":
            self._check_ids(name, array)
        if column.kind == "bytes":
            return array
        with np.errstate(over="ignore"):
            stored = array.astype(np.int64 if column.kind == "int" else np.float32)
        lost = stored != array if column.kind == "int" else np.isinf(stored) != np.isinf(array)
        if lost.any():
            raise DataError(f"its {name} holds {array[lost][0]}, which is beyond {stored.dtype}.")
        return stored

    def _check_ids(self, name: str, ids: NDArray[Any]) -> None:
        if name not in self.vocab_sizes or not ids.size:
            return
        size = self.vocab_sizes[name] or 2**31
        if not 0 <= ids.min() <= ids.max() < size:
            wrong = ids[(ids < 0) | (ids >= size)][0]
            raise DataError(f"its {name} holds {wrong}, but the ids run from 0 to {size - 1}.")


def _fault(row: Row, reason: str) -> Fault:
    # An audio error starts with its file, which may be the example's place too.
    return Fault(row.place, reason.removeprefix(f"{row.place}: "), row.id)


def count_characters(text: Any) -> int:
    if isinstance(text, np.ndarray):
        return 0
    return len(text) if isinstance(text, str) else sum(len(span["str"]) for span in text)
