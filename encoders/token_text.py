"""Whole words, looked up in a list."""

import copy
import logging
import os
import re
import reprlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, Self

from utterset import registry
from utterset.encoders import checks
from utterset.encoders.base import EncodedBatch, Ids
from utterset.encoders.text import EOS, PAD, TextEncoder
from utterset.encoders.vocab_file import read_lines, write_bytes
from utterset.errors import ConfigError, DataError, UnknownNameError

_log = logging.getLogger(__name__)

_FILE = "vocab.tokens"
# Other white space is let through: tools that split on ASCII alone leave it in their vocabularies.
_TOKEN = re.compile(r"[^ \t\r\n\ud800-\udfff]+")
_GAP = re.compile(r"\s+")


@registry.register_encoder("token")
class TokenTextEncoder(TextEncoder):
    """An id for each word between white space.

    The vocabulary is a file with a token a line, `<pad>` and `<EOS>` included, or a list, which
    gets those two put first. A token listed twice has its last id. With neither, the encoder is
    untrained, and `train` keeps the commonest words, up to `vocab_size` ids in all.

    An unknown word becomes the token `replace_oov`; without one it is an `UnknownNameError`, which
    is a `KeyError`. `reverse` flips the order of the words. Empty text has no ids. NUL is a
    character like any other. A word with a lone surrogate is always unknown. An id out of range
    decodes as `ID_n`.
    """

    def __init__(
        self,
        vocab_filename: str | os.PathLike[str] | None = None,
        reverse: bool = False,
        vocab_list: Iterable[str] | None = None,
        replace_oov: str | None = None,
        *,
        vocab_size: int | None = None,
    ) -> None:
        super().__init__()
        checks.check_size(vocab_size)
        if replace_oov is not None:
            _check_token(replace_oov, "replace_oov")
        self._reverse = bool(reverse)
        self._replace_oov = replace_oov
        self._target_size = vocab_size
        self._tokens: list[str] = []
        self._ids: dict[str, int] = {}
        if vocab_filename:
            if vocab_list is not None:
                raise ConfigError("Give TokenTextEncoder vocab_filename or vocab_list, not both.")
            self._use(_read_tokens(vocab_filename), os.fspath(vocab_filename))
        elif vocab_list is not None:
            self._use(_listed_tokens(vocab_list), "vocab_list")
        if self._tokens:
            checks.warn_if_unused(self, vocab_size=vocab_size)

    def _use(self, tokens: list[str], source: str) -> None:
        self._tokens = tokens
        self._ids = {token: i for i, token in enumerate(tokens)}
        if self._replace_oov is not None and self._replace_oov not in self._ids:
            raise ConfigError(
                f"replace_oov is {self._replace_oov!r}, which is not in {source}. Add it there, "
                "or name a token that is."
            )

    def _require_vocabulary(self) -> None:
        if not self._tokens:
            raise checks.untrained(self, "vocab_filename or vocab_list")

    @property
    def is_trained(self) -> bool:
        return bool(self._tokens)

    @property
    def vocab_size(self) -> int:
        self._require_vocabulary()
        return len(self._tokens)

    @property
    def special_ids(self) -> dict[str, int]:
        ids = super().special_ids
        if self._replace_oov is not None and self.is_trained:
            ids["unk"] = self._ids[self._replace_oov]
        return ids

    def encode(self, text: str) -> list[int]:
        checks.check_texts(self, [text])
        self._require_vocabulary()
        if self._replace_oov is None:
            ids = self.tokens_to_ids(text.split())
        else:
            find, unknown = self._ids.get, self._ids[self._replace_oov]
            ids = [find(word, unknown) for word in text.split()]
        return ids[::-1] if self._reverse else ids

    def encode_arrays(self, texts: Sequence[str]) -> EncodedBatch:
        """White space counts as dropped, but for one plain space between two words."""
        rows = self.encode_batch(texts)
        unknown = dropped = 0
        for text in texts:
            words = text.split()
            if self._replace_oov is not None:
                unknown += sum(len(word) for word in words if word not in self._ids)
            if text != " ".join(words):
                spaces_kept = sum(" " in gap for gap in _GAP.findall(text.strip()))
                dropped += len(text) - sum(map(len, words)) - spaces_kept
        return EncodedBatch.from_rows(rows, unknown, dropped)

    def decode_list(self, ids: Ids) -> list[str]:
        """The words in the order of the text, which under `reverse` is not that of the ids."""
        size = self.vocab_size
        words = [self._tokens[i] if 0 <= i < size else f"ID_{i}" for i in checks.id_list(self, ids)]
        return words[::-1] if self._reverse else words

    def ids_to_tokens(self, ids: Ids) -> list[str]:
        return [self._tokens[i] for i in checks.id_list(self, ids, self.vocab_size)]

    def tokens_to_ids(self, tokens: Iterable[str]) -> list[int]:
        self._require_vocabulary()
        try:
            return [self._ids[token] for token in tokens]
        except KeyError as error:
            raise UnknownNameError(
                f"{type(self).__name__} has no token {reprlib.repr(error.args[0])}. Add it to the "
                "vocabulary, or set replace_oov to the token that stands for unknown words."
            ) from None

    def train(self, texts: Iterable[str]) -> Self:
        """The reserved tokens, `replace_oov`, then words by falling count and first appearance."""
        first = _listed_tokens([] if self._replace_oov is None else [self._replace_oov])
        size = self._target_size
        if size is not None and size <= len(first):
            raise ConfigError(
                f"vocab_size={size} leaves no room for a word after {', '.join(first)}. Raise it."
            )
        counts = Counter(chain.from_iterable(map(str.split, checks.each_text(self, texts))))
        words = [w for w, _ in counts.most_common() if w not in first and _TOKEN.fullmatch(w)]
        tokens = (first + words)[:size]
        checks.warn_if_unfilled(size, len(tokens))
        trained = copy.copy(self)
        trained._use(tokens, "the trained vocabulary")
        return trained

    def store_to_file(self, filename: str | os.PathLike[str]) -> None:
        """Writes the vocabulary, a token a line."""
        self._require_vocabulary()
        write_bytes(filename, self.files()[_FILE])

    def options(self) -> dict[str, Any]:
        options = {"reverse": self._reverse, "replace_oov": self._replace_oov}
        return options if self.is_trained else {**options, "vocab_size": self._target_size}

    def files(self) -> dict[str, bytes]:
        if not self.is_trained:
            return {}
        return {_FILE: "".join(f"{token}\n" for token in self._tokens).encode()}

    @classmethod
    def restore(cls, options: Mapping[str, Any], folder: Path) -> Self:
        return cls(None if "vocab_size" in options else folder / _FILE, **options)


def _check_token(token: object, argument: str) -> None:
    if not isinstance(token, str) or not _TOKEN.fullmatch(token) or _trimmed(token) != token:
        raise ConfigError(
            f"{argument} is {reprlib.repr(token)}, but a token is a string that is not empty, "
            "with no white space and no lone surrogate."
        )


def _listed_tokens(tokens: Iterable[str]) -> list[str]:
    if isinstance(tokens, str | os.PathLike):
        raise ConfigError("vocab_list is a list of tokens. Give a file as vocab_filename.")
    listed = checks.ordered("vocab_list", tokens)
    for place, token in enumerate(listed):
        _check_token(token, f"vocab_list[{place}]")
    return [PAD, EOS, *(token for token in listed if token not in (PAD, EOS))]


def _trimmed(line: str) -> str:
    # A line of rare white space alone, such as a no-break space, is a token that holds its id.
    return line.strip() or line.strip(" \t")


def _read_tokens(path: str | os.PathLike[str]) -> list[str]:
    tokens = [_trimmed(line) for line in read_lines(path)]
    for number, token in enumerate(tokens, 1):
        if not _TOKEN.fullmatch(token):
            found = f"holds {reprlib.repr(token)}" if token else "is blank"
            raise DataError(f"{path}:{number}: this line {found}. Put one token on each line.")
    if len(tokens) < 2:
        raise DataError(
            f"{path}:{len(tokens) + 1}: the file ends here. It needs {PAD} and {EOS}, then the "
            "other tokens, a line each."
        )
    if tokens[:2] != [PAD, EOS]:
        _log.warning(
            "%s starts with %r and %r, whose ids stand for padding and EOS. If they are real "
            "words, put the lines %s and %s before them.",
            path,
            *tokens[:2],
            PAD,
            EOS,
        )
    return tokens
