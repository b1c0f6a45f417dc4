"""The base of Tensor2Tensor's encoders, and the ids that they reserve."""

import reprlib
from collections.abc import Iterable
from typing import Any

from utterset import registry
from utterset.encoders.base import Encoder, Ids
from utterset.encoders.checks import check_texts, id_list
from utterset.errors import ConfigError, DataError

PAD = "<pad>"
EOS = "<EOS>"
# A list, since Tensor2Tensor's problems add their own list to it.
RESERVED_TOKENS = [PAD, EOS]
NUM_RESERVED_TOKENS = len(RESERVED_TOKENS)
PAD_ID = RESERVED_TOKENS.index(PAD)
EOS_ID = RESERVED_TOKENS.index(EOS)

_INT32_SIZE = 2**31


@registry.register_encoder("text")
class TextEncoder(Encoder):
    """Reads integers parted by white space, and shifts them past the reserved ids.

    Empty text has no ids. A word that is no integer (as with NUL or a lone surrogate in it) is a
    `DataError`, and so is a number or an id that is negative or does not fit in int32.

    It is also the base for encoders in Tensor2Tensor's style. They define `encode`, `decode` and
    `vocab_size`, and need not call this constructor. Id 0 is then padding, and 1 is EOS.
    """

    _num_reserved_ids: int = NUM_RESERVED_TOKENS

    def __init__(self, num_reserved_ids: int = NUM_RESERVED_TOKENS) -> None:
        if type(num_reserved_ids) is not int or num_reserved_ids < 0:
            raise ConfigError(f"num_reserved_ids must be 0 or more, not {num_reserved_ids!r}.")
        self._num_reserved_ids = num_reserved_ids

    @property
    def num_reserved_ids(self) -> int:
        return self._num_reserved_ids

    @property
    def vocab_size(self) -> int | None:
        return None

    @property
    def special_ids(self) -> dict[str, int]:
        ids = {"pad": PAD_ID, "eos": EOS_ID}
        return {name: i for name, i in ids.items() if i < self.num_reserved_ids}

    def encode(self, text: str) -> list[int]:
        check_texts(self, [text])
        return [self._number_to_id(word) for word in text.split()]

    def decode(self, ids: Ids, strip_extraneous: bool = False) -> str:
        """The text of `ids`, reserved ones included. `strip_extraneous` cuts those off the end."""
        return " ".join(self.decode_list(self._row(ids, strip_extraneous)))

    def decode_list(self, ids: Ids) -> list[Any]:
        """What each id adds to the text."""
        shift = self.num_reserved_ids
        row = id_list(self, ids, _INT32_SIZE)
        return [reserved_name(i) if i < shift else str(i - shift) for i in row]

    def tokens_to_ids(self, tokens: Iterable[str]) -> list[int]:
        if self.vocab_size is not None:
            return super().tokens_to_ids(tokens)
        reserved = {reserved_name(i): i for i in range(self.num_reserved_ids)}
        return [reserved[t] if t in reserved else self._number_to_id(t) for t in tokens]

    def options(self) -> dict[str, Any]:
        if type(self).__init__ is not TextEncoder.__init__:
            return super().options()
        # One spelling, so that giving the default does not change the fingerprint.
        return {"args": [], "kwargs": {"num_reserved_ids": self.num_reserved_ids}}

    def _row(self, ids: Ids, strip_extraneous: bool) -> list[int]:
        row = id_list(self, ids)
        while strip_extraneous and row and 0 <= row[-1] < self.num_reserved_ids:
            row.pop()
        return row

    def _number_to_id(self, word: str) -> int:
        limit = _INT32_SIZE - self.num_reserved_ids
        try:
            number = int(word)
        except ValueError:
            number = -1
        if not 0 <= number < limit:
            raise DataError(
                f"{type(self).__name__} reads integers from 0 to {limit - 1}, not "
                f"{reprlib.repr(word)}. For words, use TokenTextEncoder or SubwordTextEncoder."
            )
        return number + self.num_reserved_ids


def reserved_name(i: int) -> str:
    """How a reserved id is printed. Only the first two have names."""
    return (PAD, EOS)[i] if i < NUM_RESERVED_TOKENS else f"ID_{i}"
