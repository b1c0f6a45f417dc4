"""Text as its UTF-8 bytes."""

from collections.abc import Sequence

import numpy as np

from utterset import registry
from utterset.encoders.base import EncodedBatch, Ids
from utterset.encoders.checks import check_utf8, id_list
from utterset.encoders.text import TextEncoder, reserved_name


@registry.register_encoder("byte")
class ByteTextEncoder(TextEncoder):
    """An id for each UTF-8 byte, after the reserved ids. It is lossless and needs no vocabulary.

    Empty text has no ids, and NUL is a byte like any other. A lone surrogate, which UTF-8 cannot
    hold, is a `DataError`, and so is an id out of range. Bytes that are not UTF-8 decode as U+FFFD.
    """

    _has_short_cuts = True

    @property
    def vocab_size(self) -> int:
        return 256 + self.num_reserved_ids

    def encode(self, text: str) -> list[int]:
        check_utf8(self, [text])
        shift = self.num_reserved_ids
        return [byte + shift for byte in text.encode()]

    def encode_arrays(self, texts: Sequence[str]) -> EncodedBatch:
        check_utf8(self, texts)
        rows = [text.encode() for text in texts]
        ids = np.frombuffer(b"".join(rows), np.uint8).astype(np.int32)
        ids += self.num_reserved_ids
        return EncodedBatch(ids, np.fromiter(map(len, rows), np.int32, len(rows)))

    def decode(self, ids: Ids, strip_extraneous: bool = False) -> str:
        return b"".join(self.decode_list(self._row(ids, strip_extraneous))).decode(errors="replace")

    def decode_list(self, ids: Ids) -> list[bytes]:
        """What each id adds to the text, as bytes, since one byte need not be a character."""
        shift = self.num_reserved_ids
        row = id_list(self, ids, self.vocab_size)
        return [reserved_name(i).encode() if i < shift else bytes([i - shift]) for i in row]

    def ids_to_tokens(self, ids: Ids) -> list[str]:
        """The piece of each id: an ASCII character, or a byte written like `<0xC3>`."""
        return [p.decode() if p.isascii() else f"<0x{p[0]:02X}>" for p in self.decode_list(ids)]
