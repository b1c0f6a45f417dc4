"""Rows of ids, packed or not, and the few ways in which batch formats rearrange them."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from utterset.formats.info import Tokens
from utterset.pipeline.packing import SUFFIXES
from utterset.pipeline.ranks import INDEX, Batch

Mask = NDArray[np.bool_]
_Entry = TypeVar("_Entry")


@dataclass(frozen=True)
class IdRows:
    """A row that is not packed is one segment. Padding is segment 0, and comes last."""

    ids: NDArray[Any]
    segments: NDArray[np.int32]
    weights: NDArray[np.float32]
    """Each id's weight in the loss, which moves with it. Padding has 0."""
    tokens: Tokens

    @classmethod
    def read(cls, batch: Batch, feature: str, tokens: Tokens) -> Self:
        ids, segments = batch[feature], batch.get(f"{feature}_segmentation")
        if segments is None:
            segments = np.arange(ids.shape[1]) < batch[f"{feature}_length"][:, None]
        weights = (segments > 0).astype(np.float32)
        return cls(ids, segments.astype(np.int32, copy=False), weights, tokens)

    def entries(self, feature: str, is_packed: bool) -> Batch:
        result = {feature: self.ids, f"{feature}_length": self.real.sum(1, dtype=np.int32)}
        if is_packed:
            result[f"{feature}_segmentation"] = self.segments
            result[f"{feature}_position"] = self.positions
        return result

    @property
    def real(self) -> Mask:
        return self.segments > 0

    @property
    def firsts(self) -> Mask:
        firsts = self.real
        firsts[:, 1:] &= self.segments[:, 1:] != self.segments[:, :-1]
        return firsts

    @property
    def lasts(self) -> Mask:
        lasts = self.real
        lasts[:, :-1] &= self.segments[:, :-1] != self.segments[:, 1:]
        return lasts

    @property
    def positions(self) -> NDArray[np.int32]:
        steps = np.arange(self.ids.shape[1], dtype=np.int32)
        starts = np.maximum.accumulate(steps * self.firsts, axis=1)
        return ((steps - starts) * self.real).astype(np.int32, copy=False)

    @property
    def eos(self) -> Mask:
        """Where a segment ends in EOS."""
        return np.asarray(self.lasts & (self.ids == self.tokens.eos_id))

    @property
    def bos(self) -> Mask:
        """Where a segment begins with BOS. One id may serve as both, and then a lone one is EOS."""
        tokens = self.tokens
        if tokens.bos_id is None or (tokens.bos_id == tokens.eos_id and not tokens.has_bos):
            return np.zeros(self.ids.shape, bool)
        return np.asarray(self.firsts & (self.ids == tokens.bos_id) & ~self.eos)

    def sizes(self, most: int) -> NDArray[np.int32]:
        """`[rows, most + 1]`: how many ids each segment up to `most` has. Padding has none."""
        sizes = np.zeros((len(self.ids), most + 1), np.int32)
        counted = self.real & (self.segments <= most)
        np.add.at(sizes, (np.nonzero(counted)[0], self.segments[counted]), 1)
        return sizes

    def shifted(self) -> NDArray[Any]:
        """Each id one step later, after BOS or else the pad id. None crosses into a new segment."""
        pad_id, bos_id = self.tokens.pad_id, self.tokens.bos_id
        out = np.where(self.real, np.roll(self.ids, 1, axis=1), pad_id)
        out[self.firsts] = pad_id if bos_id is None else bos_id
        return out.astype(self.ids.dtype, copy=False)

    def without(self, dropped: Mask) -> Self:
        """The rest moves up, and the width stays."""
        if not dropped.any():
            return self
        kept = self.real & ~dropped
        places = np.arange(kept.shape[1]) < kept.sum(1)[:, None]
        ids, segments = np.full_like(self.ids, self.tokens.pad_id), np.zeros_like(self.segments)
        weights = np.zeros_like(self.weights)
        ids[places], segments[places] = self.ids[kept], self.segments[kept]
        weights[places] = self.weights[kept]
        return replace(self, ids=ids, segments=segments, weights=weights)

    def weighted(self, factor: Any) -> Self:
        return replace(self, weights=np.multiply(self.weights, factor, dtype=np.float32))

    def after(self, first: Self, width: int | None = None) -> tuple[Self, Mask]:
        """Each segment of `first`, then the same one of these; and where the ids of `first` are.

        The result is as wide as both together, or else `width`, which must hold every row.
        """
        ids = np.concatenate([first.ids, self.ids], axis=1)
        segments = np.concatenate([first.segments, self.segments], axis=1)
        weights = np.concatenate([first.weights, self.weights], axis=1)
        keys = np.where(segments > 0, segments, np.iinfo(np.int32).max)
        order = np.argsort(keys, axis=1, kind="stable")[:, :width]
        ids, segments, weights = (np.take_along_axis(a, order, 1) for a in (ids, segments, weights))
        ids[segments == 0] = self.tokens.pad_id
        from_first = (order < first.ids.shape[1]) & (segments > 0)
        return replace(self, ids=ids, segments=segments, weights=weights), from_first

    def unanswered(self, is_real: Mask, is_weighted: bool) -> Self:
        """One step of padding in place of the answer, and no weights. Not for packed rows.

        The answer is the whole row, or with stored weights, all from the first id that has one.
        """
        pad_id, width = self.tokens.pad_id, self.ids.shape[1] * is_weighted
        prompt = (self.real & ~np.logical_or.accumulate(self.weights != 0, axis=1))[:, :width]
        ids = np.full((len(prompt), width + 1), pad_id, self.ids.dtype)
        np.copyto(ids[:, :width], self.ids[:, :width], where=prompt)
        segments = (np.arange(width + 1) < (prompt.sum(1) + is_real)[:, None]).astype(np.int32)
        return replace(self, ids=ids, segments=segments, weights=np.zeros(ids.shape, np.float32))

    def seam(self, first: Self) -> Mask:
        """In segments that begin with those of `first`: the pad id and the BOS that follow."""
        lengths = first.sizes(int(self.segments.max(initial=0)))
        past = self.positions - np.take_along_axis(lengths, self.segments, axis=1)
        is_pad = (past == 0) & (self.ids == self.tokens.pad_id)
        is_bos = (past == 1) & (self.ids == self.tokens.bos_id) & self.tokens.has_bos
        return np.asarray(self.real & (is_pad | is_bos))

    def framed(self, is_real: Mask) -> Self:
        """With the BOS and EOS that the encoder has and did not add. Not for packed rows."""
        tokens, (count, width) = self.tokens, self.ids.shape
        adds_bos, adds_eos = _missing_frame(tokens)
        if not adds_bos and not adds_eos:
            return self
        before = is_real & adds_bos & ~self.bos.any(1)
        after = is_real & adds_eos & ~self.eos.any(1)
        steps = np.arange(width + adds_bos + adds_eos)
        ends = before + self.real.sum(1)
        ids = np.full((count, len(steps)), tokens.pad_id, self.ids.dtype)
        real = steps < (ends + after)[:, None]
        weights = real.astype(np.float32)
        places = (steps >= before[:, None]) & (steps < ends[:, None])
        ids[places], weights[places] = self.ids[self.real], self.weights[self.real]
        if adds_bos:
            ids[before, 0] = tokens.bos_id
        if adds_eos:
            ids[after, ends[after]] = tokens.eos_id
        return replace(self, ids=ids, segments=real.astype(np.int32), weights=weights)


def real_rows(batch: Batch) -> Mask:
    """False for a filler."""
    index = batch[INDEX]
    return np.asarray((index >= 0).any(axis=tuple(range(1, index.ndim))))


def without_features(batch: Mapping[str, _Entry], *features: str) -> dict[str, _Entry]:
    """The entries of a batch, but for those that tell of these features."""
    gone = _entries_of(features)
    return {name: entry for name, entry in batch.items() if name not in gone}


@functools.cache
def _entries_of(features: tuple[str, ...]) -> set[str]:
    return {feature + suffix for feature in features for suffix in ("_length", *SUFFIXES)}


def _missing_frame(tokens: Tokens) -> tuple[bool, bool]:
    """Whether the encoder has a BOS, and an EOS, that its rows were encoded without."""
    return (
        tokens.bos_id is not None and not tokens.has_bos,
        tokens.eos_id is not None and not tokens.has_eos,
    )
