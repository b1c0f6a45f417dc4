"""Copies stored rows, once, into a padded array."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from utterset.pipeline.permutation import Keys
from utterset.store.buffers import BufferPool
from utterset.store.read_ahead import ReadAhead
from utterset.store.shards import PCM_SCALE, as_pcm16
from utterset.store.table import Rows, StoredFeature

_LONG_ROW = 512
"""From about this many values a row, a copy per row beats indexing the whole batch at once."""
_BEYOND = np.arange(2 * _LONG_ROW) >= _LONG_ROW
_PCM_SCALE = np.array(PCM_SCALE)
"""A scalar would be made into such an array for every row."""


class Padded(NamedTuple):
    values: NDArray[Any]
    lengths: NDArray[np.int32]


class Spec(NamedTuple):
    """An array's type, and its shape without the batch axis."""

    dtype: np.dtype[Any]
    shape: tuple[int | None, ...]


class Transform(Protocol):
    """Work on a gathered batch of float32, such as augmentation and log-mel.

    A row's result depends on that row and its key alone, and is zero beyond its length.
    """

    def for_evaluation(self) -> "Transform":
        """What stands in for it outside training."""

    def samples(self, lengths: NDArray[np.int32]) -> NDArray[np.int32]:
        """The most samples that each row stands for afterwards, which `max_seconds` counts."""

    def shape(self, shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        """Of one example afterwards."""

    def lengths(self, lengths: NDArray[np.int32]) -> NDArray[np.int32]:
        """The most that each row can have afterwards."""

    def __call__(
        self, values: NDArray[np.float32], lengths: NDArray[np.int32], keys: Keys | None
    ) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
        """May overwrite `values`, but not `lengths`. `keys` is None outside training."""


@dataclass(frozen=True)
class Reading:
    """How a stored feature is to be handed out."""

    pad_id: int = 0
    eos_id: int | None = None
    audio_format: str = "waveform"
    transform: Transform | None = None
    bos_id: int | None = None


class Window(NamedTuple):
    """The part of each stored row that shortening keeps."""

    starts: NDArray[np.int64]
    length: int


class FeatureGather:
    """Gathers one feature. It may be called from several threads at once."""

    def __init__(self, stored: StoredFeature, reading: Reading) -> None:
        self.stored = stored
        self.reading = reading
        self._pool, self._read_ahead = BufferPool(), ReadAhead()
        kind, shape = stored.column.kind, stored.column.shape
        self.padding: Any = {"int": reading.pad_id, "bytes": b""}.get(kind, 0)
        as_bytes = kind == "audio" and reading.audio_format == "pcm_bytes"
        # A memoryview gives Python integers, several times faster than an array gives its own.
        self._parts = [(values, offsets.data) for values, offsets in stored.parts]
        self._as_bytes = as_bytes and reading.transform is None and len(shape) == 1
        if self._as_bytes:
            self._raw = Spec(np.dtype(np.int32), (None, 2, 1))
        elif kind == "audio":
            self._raw = Spec(np.dtype(np.float32), shape)
        elif kind == "int":
            self._raw = Spec(np.dtype(np.int64 if stored.needs_int64 else np.int32), shape)
        else:
            self._raw = Spec(np.dtype(np.float32 if kind == "float" else object), shape)
        self.spec = self._raw
        if reading.transform is not None:
            self.spec = self.spec._replace(shape=tuple(reading.transform.shape(shape)))
        self._bytes_last = as_bytes and not self._as_bytes
        if self._bytes_last:
            self.spec = Spec(np.dtype(np.int32), (None, 2, *(self.spec.shape[1:] or (1,))))

    def lengths(self, window: int = 0) -> NDArray[np.int32]:
        """The most that each stored row can have once it is gathered."""
        transform, lengths = self.reading.transform, capped(self.stored.lengths, window)
        return lengths if transform is None else np.asarray(transform.lengths(lengths), np.int32)

    def __call__(
        self,
        rows: Rows,
        shards: Rows,
        positions: Rows,
        limit: int = 0,
        keys: Keys | None = None,
        window: Window | None = None,
        at_least: tuple[int, int] = (0, 0),
    ) -> Padded:
        """The rows, which lie at `positions` of `shards`. A `limit` cuts them, and keeps an EOS.

        The values, but not the lengths, may be padded up to `at_least`, which saves a copy later.
        """
        transform = self.reading.transform
        if transform is None:
            values, lengths = self._gather(rows, shards, positions, limit, window, at_least)
        else:
            values, lengths = self._gather(rows, shards, positions, 0, window, (0, 0))
            values, lengths = transform(values, lengths, keys)
            lengths = np.asarray(capped(lengths, limit), np.int32)
            values = np.ascontiguousarray(values[:, : lengths.max()])
        return Padded(_as_pcm_bytes(values) if self._bytes_last else values, lengths)

    def _gather(
        self,
        rows: Rows,
        shards: Rows,
        positions: Rows,
        limit: int,
        window: Window | None,
        at_least: tuple[int, int],
    ) -> Padded:
        stored, item = self.stored, self.stored.item_size
        whole = stored.lengths[rows]
        lengths = capped(capped(whole, window.length if window else 0), limit)
        starts = window.starts * item if window else np.zeros(len(rows), np.int64)
        count, width = max(len(rows), at_least[0]), max(int(lengths.max()), at_least[1])
        shape = (count, width, *(n or 1 for n in self._raw.shape[1:]))
        out = self._pool.empty(shape, self._raw.dtype)
        out[len(rows) :] = self.padding
        flat = out.reshape(count, math.prod(shape[1:]))[: len(rows)]
        sizes = lengths.astype(np.int64) * item
        if stored.column.kind not in ("int", "float") or flat.shape[1] >= _LONG_ROW:
            self._by_row(flat, self._rows(shards, positions, starts, sizes))
        else:
            beyond = _windows(_BEYOND, flat.shape[1])[_LONG_ROW - sizes]
            if len(stored.parts) * 16 <= len(rows):
                self._by_shard(flat, shards, positions, starts)
            else:
                flat[~beyond] = np.concatenate(self._rows(shards, positions, starts, sizes))
            np.copyto(flat, self.padding, where=beyond)

        if (limit or window) and stored.column.kind == "int" and len(self._raw.shape) == 1:
            for i in np.flatnonzero(whole > lengths):
                row = stored.row(shards[i], positions[i])
                if row[0] == self.reading.bos_id:
                    out[i, 0] = row[0]
                if row[-1] == self.reading.eos_id:
                    out[i, lengths[i] - 1] = row[-1]
        return Padded(out if self._raw.shape else out.reshape(-1), lengths)

    def _rows(self, shards: Rows, positions: Rows, starts: Rows, sizes: Rows) -> list[Any]:
        # Python's own cost in these loops is a large part of a batch's, so they call little.
        parts, rows = self._parts, []
        places = (part.tolist() for part in (shards, positions, starts, sizes))
        for shard, position, start, size in zip(*places, strict=True):
            values, offsets = parts[shard]
            first = offsets[position] + start
            rows.append(values[first : first + size])
        return rows

    def _by_row(self, out: NDArray[Any], rows: list[Any]) -> None:
        kind, padding = self.stored.column.kind, self.padding
        if kind == "audio":
            self._read_ahead(rows)
        if kind == "bytes":
            rows = [row.to_pylist() for row in rows]
        elif self._as_bytes:
            rows = [as_pcm16(row).view(np.uint8) for row in rows]
        heads = []
        for target, row in zip(out, rows, strict=True):
            target[len(row) :] = padding
            heads.append(target[: len(row)])
        # Each copy pushes the interpreter out of the cache, so little else is done between them.
        for head, row in zip(heads, rows, strict=True):
            head[:] = row
            if kind == "audio" and row.itemsize == 2:
                # One multiply that also casts is slower than these two steps.
                np.multiply(head, _PCM_SCALE, head)

    def _by_shard(self, out: NDArray[Any], shards: Rows, positions: Rows, starts: Rows) -> None:
        """Copies each row with whatever follows it in its shard, for the caller to pad over."""
        parts, width = self.stored.parts, out.shape[1]
        for shard, (values, offsets) in enumerate(parts):
            mine = slice(None) if len(parts) == 1 else np.flatnonzero(shards == shard)
            firsts = offsets[positions[mine]] + starts[mine]
            if firsts.max(initial=0) + width <= values.size:
                out[mine] = _windows(values, width)[firsts]
            elif values.size:
                out[mine] = values.take(firsts[:, None] + np.arange(width), mode="clip")


def _windows(values: NDArray[Any], width: int) -> NDArray[Any]:
    """NumPy's `sliding_window_view`, whose checks take longer than a batch's copy does."""
    return np.ndarray((values.size - width + 1, width), values.dtype, values, 0, values.strides * 2)


def capped(lengths: NDArray[Any], limit: int) -> NDArray[Any]:
    """A `limit` of 0 is none."""
    return np.minimum(lengths, min(limit, 2**31 - 1)) if limit else lengths


def _as_pcm_bytes(samples: NDArray[np.float32]) -> NDArray[np.int32]:
    pcm = as_pcm16(samples).astype(np.int32)
    pcm = pcm[:, :, None] if pcm.ndim == 2 else pcm
    return np.stack([pcm & 0xFF, (pcm >> 8) & 0xFF], axis=2)
