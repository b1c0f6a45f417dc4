"""Looks up the characters of a whole batch at once."""

import logging
import multiprocessing
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from utterset.encoders.base import EncodedBatch
from utterset.encoders.rows import without

NO_ID = -1
_NO_BYTE = 255
_log = logging.getLogger(__name__)


class CharTable:
    """Characters to ids. One that it lacks gets `unk_id`; one whose id is `NO_ID` vanishes."""

    def __init__(self, ids: Mapping[str, int], unk_id: int = NO_ID) -> None:
        self._ids, self._unk_id = dict(ids), unk_id
        self._reported: set[str] = set()
        codes = list(map(ord, ids))
        # The last entry stands for every higher code point.
        self._by_code = np.full(max([127, *codes]) + 2, unk_id, np.int32)
        self._by_code[codes] = list(ids.values())
        ascii_ids = self._by_code[:128]
        fits = ascii_ids.max() < _NO_BYTE
        self._by_byte = ascii_ids.astype(np.uint8).tobytes().ljust(256) if fits else None

    def encode(self, text: str) -> list[int]:
        """For one short text, where NumPy's fixed costs would outweigh its speed."""
        get, unk_id = self._ids.get, self._unk_id
        return [i for char in text if (i := get(char, unk_id)) != NO_ID]

    def encode_arrays(self, texts: Sequence[str]) -> EncodedBatch:
        joined = "".join(texts)
        lengths = np.fromiter(map(len, texts), np.int32, len(texts))
        if self._by_byte is not None and joined.isascii():
            # On a byte a character, bytes.translate is much faster than NumPy's take.
            narrow = joined.encode().translate(self._by_byte)
            if _NO_BYTE not in narrow:
                has_unknown = 0 <= self._unk_id < _NO_BYTE and self._unk_id in narrow
                unknown = narrow.count(self._unk_id) if has_unknown else 0
                ids = np.frombuffer(narrow, np.uint8).astype(np.int32)
                return EncodedBatch(ids, lengths, unknown)
        return self.settle(EncodedBatch(self.look_up(joined), lengths))

    def look_up(self, text: str) -> NDArray[np.int32]:
        """One id or `NO_ID` for each character."""
        codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<i4")
        return self._by_code.take(codes, mode="clip")

    def settle(self, batch: EncodedBatch) -> EncodedBatch:
        """The batch without its `NO_ID`s, and with the losses counted."""
        gone = batch.ids == NO_ID
        dropped = int(np.count_nonzero(gone))
        unknown = int(np.count_nonzero(batch.ids == self._unk_id)) if self._unk_id != NO_ID else 0
        batch = batch._replace(unknown=unknown, dropped=dropped)
        return without(batch, gone) if dropped else batch

    def report_dropped(self, text: str, setting: str) -> None:
        """Warns of each character of `text` that it lacks, the first time that it meets it."""
        # Each worker would repeat the others. Their parent has the counts of `encode_arrays`.
        is_silent = _log.disabled or multiprocessing.parent_process() is not None
        if self._unk_id != NO_ID or is_silent:
            return
        for char in sorted(set(text).difference(self._ids) - self._reported):
            self._reported.add(char)
            _log.warning(
                "%r (U+%04X) is not in the vocabulary, and is dropped. Add it to the vocabulary, "
                "or set %s to mark its place.",
                char,
                ord(char),
                setting,
            )
