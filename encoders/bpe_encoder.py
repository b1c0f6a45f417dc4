"""Byte-level BPE, as in GPT-2 and RoBERTa."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from utterset import registry
from utterset.encoders import bpe_backend, bpe_files, checks
from utterset.encoders.base import EncodedBatch, Encoder, Ids
from utterset.errors import ConfigError, DataError

_FILE = "tokenizer.json"


@registry.register_encoder("bpe")
class BpeEncoder(Encoder):
    """Reads a `tokenizer.json`, a `vocab.json` with its `merges.txt`, or a model on the hub.

    `vocab_file` is either JSON file; `merges_file` defaults to the one beside `vocab.json`. Only
    `model_name`, with its optional `revision`, opens a connection. Special tokens are known by
    their customary names, such as `<s>`; the three `*_token` arguments name others.

    `encode` adds no special token, and a literal `<s>` stays text. `decode` leaves them out.
    """

    _has_short_cuts = True

    def __init__(
        self,
        vocab_file: str | os.PathLike[str] | None = None,
        merges_file: str | os.PathLike[str] | None = None,
        *,
        model_name: str | None = None,
        revision: str | None = None,
        bos_token: str | None = None,
        eos_token: str | None = None,
        pad_token: str | None = None,
    ) -> None:
        if model_name is not None and vocab_file is None and merges_file is None:
            vocab_file = bpe_files.download(model_name, revision)
        elif model_name is not None or vocab_file is None:
            raise ConfigError(
                "BpeEncoder needs either a vocab_file (tokenizer.json or vocab.json) or a "
                "model_name. To train BPE, use SentencePieceEncoder(model_type='bpe')."
            )
        elif revision is not None:
            raise ConfigError("revision is that of a model_name. With a vocab_file, leave it out.")
        self._content = bpe_files.to_bytes(bpe_files.read_spec(vocab_file, merges_file))
        try:
            self._backend = bpe_backend.load(self._content)
        except DataError as error:
            raise DataError(f"{vocab_file}: {error}") from None

        self._specials: dict[str, str] = {}
        for name, customary in bpe_files.SPECIAL_TOKENS.items():
            if found := [token for token in customary if token in self._backend.special_tokens]:
                self._specials[name] = found[0]
        for name, token in (("bos", bos_token), ("eos", eos_token), ("pad", pad_token)):
            if token is not None:
                if token not in self._backend.ids:
                    raise ConfigError(f"{name}_token is {token!r}, no piece of {vocab_file}.")
                self._specials[name] = token

    @classmethod
    def from_pretrained(cls, name: str, *, revision: str | None = None) -> Self:
        """The vocabulary of a model on the Hugging Face hub, such as "FacebookAI/roberta-base"."""
        return cls(model_name=name, revision=revision)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_backend"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._backend = bpe_backend.load(self._content)

    @property
    def vocab_size(self) -> int:
        return self._backend.vocab_size

    @property
    def special_ids(self) -> dict[str, int]:
        return {name: self._backend.ids[token] for name, token in self._specials.items()}

    def encode(self, text: str) -> list[int]:
        return BpeEncoder.encode_batch(self, [text])[0]

    def encode_batch(self, texts: Sequence[str]) -> list[list[int]]:
        """Uses all cores, except in a forked process."""
        checks.check_texts(self, texts)
        try:
            return self._backend.encode_batch(texts)
        except (TypeError, UnicodeError):
            # Looking for surrogates beforehand would cost a good part of the encoding's time.
            checks.check_utf8(self, texts)
            raise

    def encode_arrays(self, texts: Sequence[str]) -> EncodedBatch:
        rows, dropped = BpeEncoder.encode_batch(self, texts), 0
        if missing := self._backend.missing_bytes:
            counts = Counter("".join(texts))
            dropped = sum(n for char, n in counts.items() if not missing.isdisjoint(char.encode()))
        return EncodedBatch.from_rows(rows, dropped=dropped)

    def decode(self, ids: Ids) -> str:
        """Ids that stop within a character give U+FFFD for it."""
        return self._backend.decode(checks.id_list(self, ids, self.vocab_size))

    def ids_to_tokens(self, ids: Ids) -> list[str]:
        """An id that the file skips has the empty piece."""
        tokens = self._backend.tokens
        return [tokens.get(i, "") for i in checks.id_list(self, ids, self.vocab_size)]

    def tokens_to_ids(self, tokens: Iterable[str]) -> list[int]:
        return checks.look_up_tokens(self, self._backend.ids, tokens)

    def tokenize(self, text: str) -> list[str]:
        """The pieces of `text`, as the vocabulary spells them: a space is `Ġ`."""
        return self.batch_tokenize([text])[0]

    def batch_tokenize(self, texts: Sequence[str]) -> list[list[str]]:
        tokens = self._backend.tokens
        return [[tokens[i] for i in row] for row in self.encode_batch(texts)]

    def untokenize(self, tokens: Iterable[str]) -> str:
        return self.decode(self.tokens_to_ids(tokens))

    def batch_untokenize(self, rows: Iterable[Iterable[str]]) -> list[str]:
        return [self.untokenize(tokens) for tokens in rows]

    def options(self) -> dict[str, Any]:
        return {f"{name}_token": self._specials.get(name) for name in ("bos", "eos", "pad")}

    def files(self) -> dict[str, bytes]:
        return {_FILE: self._content}

    @classmethod
    def restore(cls, options: Mapping[str, Any], folder: Path) -> Self:
        return cls(folder / _FILE, **options)
