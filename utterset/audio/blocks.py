"""Cuts stretches out of audio that can only be decoded from its start, block by block."""

import tempfile
from collections import deque
from collections.abc import Generator, Hashable
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from utterset.audio.parts import needing_room
from utterset.audio.stretch import ROUNDING_SECONDS, UNSTATED, Span, check_length
from utterset.errors import DataError

_MOST_KEPT, _MOST_KEPT_BYTES = 64, 2 << 30


class Block(NamedTuple):
    samples: NDArray[Any]
    """`[frames, channels]`, and never empty."""
    sample_rate: int
    promised_frames: int = 0
    """The least that the whole recording has, by its header."""

    @property
    def kind(self) -> tuple[int, np.dtype[Any], int]:
        """What all of a recording's blocks must share."""
        return self.samples.shape[1], self.samples.dtype, self.sample_rate

    @property
    def described(self) -> str:
        channels, dtype, rate = self.kind
        return f"{channels} channel{'s' * (channels > 1)} of {dtype} at {rate:,} Hz"


Blocks = Generator[Block]


class Cutter:
    """Holds only the blocks from the last stretch's start on, so starts must not go back."""

    def __init__(self, blocks: Blocks, first_frame: int = 0) -> None:
        self._blocks = blocks
        self._held: deque[tuple[int, NDArray[Any]]] = deque()
        """Samples, after the number of their first frame."""
        self._first: Block | None = None
        self._end = first_frame
        self._failure: Exception | None = None

    def close(self) -> None:
        self._blocks.close()

    def cut(self, span: Span) -> tuple[NDArray[Any], int]:
        """The samples and their rate. Damage is a DataError for each stretch that reaches it."""
        if self._first is None:
            self._decode()
        if self._first is None:
            raise DataError("the audio file has no samples")
        samples, rate, promised = self._first
        start, stop = span(UNSTATED, rate)
        check_length(min(stop, promised) - start, rate, samples.shape[1])
        # A stretch from the start is the whole recording, if that ends soon after it.
        needed = stop if start else stop + round(ROUNDING_SECONDS * rate) + 1
        while True:
            while self._held and self._held[0][0] + len(self._held[0][1]) <= start:
                self._held.popleft()
            check_length(min(stop, self._end) - start, rate, samples.shape[1])
            if self._end >= needed or not self._decode():
                break
        start, stop = span(self._end, rate)
        within = takewhile(lambda held: held[0] < stop, self._held)
        return np.concatenate([held[max(start - at, 0) : stop - at] for at, held in within]), rate

    def _decode(self) -> bool:
        """Whether there was another block."""
        try:
            block = next(self._blocks, None)
        except Exception as error:
            block, self._failure = None, error
        if self._failure:
            # A generator that has failed would from then on seem to have ended.
            raise self._failure.with_traceback(None)
        if block:
            self._first = self._first or block
            self._held.append((self._end, block.samples))
            self._end += len(block.samples)
        return block is not None


class _Copy(NamedTuple):
    """A decoded recording in a mapped temporary file, as far as it could be decoded."""

    whole: Block | None = None
    failure: str | None = None

    @classmethod
    def of(cls, blocks: Blocks) -> "_Copy":
        block = failure = None
        with needing_room(), tempfile.TemporaryFile() as file:
            try:
                for block in blocks:
                    file.write(np.ascontiguousarray(block.samples).data)
            except DataError as error:
                failure = str(error)
            if block:
                file.flush()
                mapped = np.memmap(file, block.samples.dtype, "r")
                block = Block(np.asarray(mapped).reshape(-1, block.samples.shape[1]), block[1])
        return cls(block, failure)

    def blocks(self) -> Blocks:
        if self.whole:
            yield self.whole
        if self.failure:
            raise DataError(self.failure)


_kept: dict[Hashable, _Copy | None] = {}
"""The latest last. None marks a recording that was asked for once."""


def kept(identity: Hashable, blocks: Blocks) -> Blocks:
    """`blocks`, or the same samples from a copy, which is made when they are asked for again.

    This serves readers that cannot know which stretches will follow, such as a stream.
    """
    is_known, copy = identity in _kept, _kept.pop(identity, None)
    if is_known and copy is None:
        copy = _Copy.of(blocks)
    size = 0
    for count, (other, entry) in enumerate(reversed(_kept.copy().items())):
        size += entry.whole.samples.nbytes if entry and entry.whole else 0
        if count >= _MOST_KEPT or size > _MOST_KEPT_BYTES:
            _kept.pop(other, None)
    _kept[identity] = copy
    return copy.blocks() if copy else blocks
