"""Tensor2Tensor's subwords: a lossless encoder whose vocabulary is learnt from text."""

import copy
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, Self

from utterset import registry
from utterset.encoders.base import Ids
from utterset.encoders.checks import (
    check_size,
    check_texts,
    each_text,
    id_list,
    look_up_tokens,
    untrained,
    warn_if_unused,
)
from utterset.encoders.subword_builder import SubwordBuilder, check_settings
from utterset.encoders.subword_pieces import WordCutter, format_pieces, read_pieces
from utterset.encoders.text import EOS, PAD, TextEncoder
from utterset.encoders.vocab_file import write_bytes
from utterset.encoders.words import join_words, split_words, unescape_words
from utterset.errors import ConfigError

_FILE = "vocab.subwords"
_DEFAULT_SIZE = 8192


@registry.register_encoder("subword")
class SubwordTextEncoder(TextEncoder):
    """Cuts words into the longest pieces of a vocabulary, with the ids that Tensor2Tensor gave.

    Without `filename` it is untrained, and the other arguments tell `train` what to build: about
    `vocab_size` pieces, each shorter than `max_subtoken_length`, with `reserved_tokens` first.
    Those are `RESERVED_TOKENS` plus your own.

    Every string comes back exactly, since characters outside the vocabulary are spelt as their
    code points. That holds for NUL and lone surrogates too. Empty text has no ids. An id out of
    range adds nothing to `decode`, and is a `DataError` in `ids_to_tokens`. Encoding takes time in
    line with the text's length. In training, a word of over 10,000 characters adds only its
    characters, with a warning.
    """

    def __init__(
        self,
        filename: str | os.PathLike[str] | None = None,
        *,
        vocab_size: int = _DEFAULT_SIZE,
        max_subtoken_length: int | None = None,
        reserved_tokens: Sequence[str] | None = None,
    ) -> None:
        super().__init__()
        _check_target_size(vocab_size)
        check_settings(reserved_tokens, max_subtoken_length)
        self._target_size = vocab_size
        self._max_subtoken_length = max_subtoken_length
        self._reserved_tokens = list(reserved_tokens or (PAD, EOS))
        self._cutter = None if filename is None else WordCutter(read_pieces(filename))
        if filename is not None:
            warn_if_unused(
                self,
                vocab_size=vocab_size != _DEFAULT_SIZE,
                max_subtoken_length=max_subtoken_length,
                reserved_tokens=reserved_tokens,
            )

    def _vocabulary(self) -> WordCutter:
        if self._cutter is None:
            raise untrained(self, "a filename")
        return self._cutter

    @property
    def is_trained(self) -> bool:
        return self._cutter is not None

    @property
    def vocab_size(self) -> int:
        return len(self.all_subtoken_strings)

    @property
    def all_subtoken_strings(self) -> tuple[str, ...]:
        """Every piece, in the order of the ids. `_` marks the end of a word."""
        return self._vocabulary().pieces

    def encode(self, text: str) -> list[int]:
        if not isinstance(text, str):
            check_texts(self, [text])
        cutter = self._vocabulary()
        ids: list[int] = []
        for word in split_words(text):
            ids += cutter[word]
        return ids

    def decode(self, ids: Ids, strip_extraneous: bool = False) -> str:
        escaped = "".join(self.decode_list(self._row(ids, strip_extraneous)))
        return join_words(unescape_words(escaped))

    def decode_list(self, ids: Ids) -> list[str]:
        pieces, size = self.all_subtoken_strings, self.vocab_size
        return [pieces[i] if 0 <= i < size else "" for i in id_list(self, ids)]

    def ids_to_tokens(self, ids: Ids) -> list[str]:
        pieces = self.all_subtoken_strings
        return [pieces[i] for i in id_list(self, ids, len(pieces))]

    def tokens_to_ids(self, tokens: Iterable[str]) -> list[int]:
        return look_up_tokens(self, self._vocabulary().ids, tokens)

    def train(self, texts: Iterable[str]) -> Self:
        """Builds the vocabulary that Tensor2Tensor would, whatever the order of `texts`.

        Its size is the nearest to `vocab_size` that a search of count thresholds finds. A size
        that the text cannot fill gives the largest of them, and logs a warning.
        """
        counts = Counter(chain.from_iterable(map(split_words, each_text(self, texts))))
        builder = SubwordBuilder(counts, self._reserved_tokens, self._max_subtoken_length)
        trained = copy.copy(self)
        trained._cutter = WordCutter(builder.with_size(self._target_size))
        return trained

    @classmethod
    def build_from_generator(
        cls,
        generator: Iterable[str],
        target_size: int,
        max_subtoken_length: int | None = None,
        reserved_tokens: Sequence[str] | None = None,
    ) -> Self:
        """Tensor2Tensor's name for `train`."""
        settings = cls(
            vocab_size=target_size,
            max_subtoken_length=max_subtoken_length,
            reserved_tokens=reserved_tokens,
        )
        return settings.train(generator)

    @classmethod
    def build_to_target_size(
        cls,
        target_size: int,
        token_counts: Mapping[str, int],
        min_val: float,
        max_val: float,
        max_subtoken_length: int | None = None,
        reserved_tokens: Sequence[str] | None = None,
        num_iterations: int = 4,
    ) -> Self:
        """As `train`, from word counts, searching the thresholds from `min_val` to `max_val`."""
        _check_target_size(target_size)
        builder = SubwordBuilder(token_counts, reserved_tokens, max_subtoken_length, num_iterations)
        built = cls()
        built._cutter = WordCutter(builder.with_size(target_size, min_val, max_val))
        return built

    def build_from_token_counts(
        self,
        token_counts: Mapping[str, int],
        min_count: float,
        num_iterations: int = 4,
        reserved_tokens: Sequence[str] | None = None,
        max_subtoken_length: int | None = None,
    ) -> None:
        """Replaces this encoder's vocabulary with the pieces that occur `min_count` times."""
        builder = SubwordBuilder(
            token_counts,
            self._reserved_tokens if reserved_tokens is None else reserved_tokens,
            self._max_subtoken_length if max_subtoken_length is None else max_subtoken_length,
            num_iterations,
        )
        self._cutter = WordCutter(builder.with_threshold(min_count))

    def store_to_file(self, filename: str | os.PathLike[str]) -> None:
        """Writes the vocabulary in Tensor2Tensor's format."""
        write_bytes(filename, format_pieces(self.all_subtoken_strings))

    def options(self) -> dict[str, Any]:
        if self.is_trained:
            return {}
        return {
            "vocab_size": self._target_size,
            "max_subtoken_length": self._max_subtoken_length,
            "reserved_tokens": list(self._reserved_tokens),
        }

    def files(self) -> dict[str, bytes]:
        return {_FILE: format_pieces(self.all_subtoken_strings)} if self.is_trained else {}

    @classmethod
    def restore(cls, options: Mapping[str, Any], folder: Path) -> Self:
        return cls(**options) if options else cls(folder / _FILE)


def _check_target_size(size: int | None) -> None:
    if size is None:
        raise ConfigError("SubwordTextEncoder needs a vocab_size to aim at, such as 8192.")
    check_size(size)
