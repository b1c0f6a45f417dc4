"""One id a character, with NeMo's vocabulary file and method names."""

import copy
import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from utterset import registry
from utterset.encoders import char_vocab, checks
from utterset.encoders.base import EncodedBatch, Encoder, Ids
from utterset.encoders.char_table import NO_ID, CharTable
from utterset.encoders.char_vocab import SPECIAL_NAMES, CharVocab
from utterset.encoders.rows import framed, to_lists
from utterset.encoders.vocab_file import write_bytes
from utterset.errors import ConfigError, DataError

_FILE = "vocab.txt"
_log = logging.getLogger(__name__)


def _special_id(name: str) -> property:
    def get(self: "CharTokenizer") -> int:
        if name not in self._specials:
            raise ConfigError(f"This CharTokenizer has no {name}_id. Give it a {name}_token.")
        return self.special_ids[name]

    return property(get)


@registry.register_encoder("char")
class CharTokenizer(Encoder):
    """Special tokens take the first ids, and the characters of `vocab_file` follow.

    For a `*_token`, a string adds or replaces that token, and False removes the file's. The last
    three positional arguments take short names, such as "eos". An unknown character becomes the
    unk token, and is dropped if there is none.

    Without `vocab_file` it is untrained; `vocab_size` and `characters_to_exclude` serve `train`.
    """

    _has_short_cuts = True

    def __init__(
        self,
        vocab_file: str | os.PathLike[str] | None = None,
        mask_token: str | bool | None = None,
        bos_token: str | bool | None = None,
        eos_token: str | bool | None = None,
        pad_token: str | bool | None = None,
        sep_token: str | bool | None = None,
        cls_token: str | bool | None = None,
        unk_token: str | bool | None = None,
        special_token_to_prepend: str | None = None,
        special_token_to_append: str | None = None,
        special_tokens_to_remove_while_decoding: Sequence[str] | str = "all",
        *,
        vocab_size: int | None = None,
        characters_to_exclude: Iterable[str] | None = None,
    ) -> None:
        stored = None if vocab_file is None else char_vocab.read_vocab(vocab_file)
        given = (pad_token, unk_token, bos_token, eos_token, sep_token, mask_token, cls_token)
        self._specials = _merged(stored.specials if stored else {}, given)

        for argument, name in (
            ("special_token_to_prepend", special_token_to_prepend),
            ("special_token_to_append", special_token_to_append),
        ):
            if name is not None:
                self._check_is_set(argument, name)
        self.special_token_to_prepend = special_token_to_prepend
        self.special_token_to_append = special_token_to_append

        hidden, argument = (
            special_tokens_to_remove_while_decoding,
            "special_tokens_to_remove_while_decoding",
        )
        if hidden == "all":
            hidden = list(self._specials)
        elif not isinstance(hidden, list | tuple):
            raise ConfigError(f'{argument} is "all" or a list such as ["eos"], not {hidden!r}.')
        for name in hidden:
            self._check_is_set(argument, name)
        self._hidden = sorted(set(hidden))

        checks.check_size(vocab_size)
        if vocab_size is not None and vocab_size < len(self._specials):
            raise ConfigError(
                f"vocab_size counts the {len(self._specials)} special tokens, so {vocab_size} is "
                "too small."
            )
        self._wanted_size = vocab_size
        self._excluded = char_vocab.check_excluded(characters_to_exclude)
        self._table: CharTable | None = None
        if stored is not None:
            self._adopt(stored.characters)
            checks.warn_if_unused(self, vocab_size=vocab_size, characters_to_exclude=self._excluded)

    def _check_is_set(self, argument: str, name: object) -> None:
        if not isinstance(name, str) or name not in self._specials:
            raise ConfigError(
                f"{argument} names {name!r}, which is not set. The special tokens here are: "
                f"{', '.join(self._specials) or 'none'}."
            )

    def _adopt(self, characters: Iterable[str]) -> None:
        self._tokens = list(dict.fromkeys([*self._specials.values(), *characters]))
        self._ids = {token: i for i, token in enumerate(self._tokens)}
        hidden = {self._specials[name] for name in self._hidden}
        self._texts = ["" if token in hidden else token for token in self._tokens]
        special = self.special_ids
        self._first = special.get(self.special_token_to_prepend or "")
        self._last = special.get(self.special_token_to_append or "")
        single = {token: i for token, i in self._ids.items() if len(token) == 1}
        self._table = CharTable(single, special.get("unk", NO_ID))

    def _trained_table(self) -> CharTable:
        if self._table is None:
            raise checks.untrained(self, "a vocab_file")
        return self._table

    @property
    def vocab_size(self) -> int:
        self._trained_table()
        return len(self._tokens)

    @property
    def special_ids(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self._specials)}

    pad_id = _special_id("pad")
    unk_id = _special_id("unk")
    bos_id = _special_id("bos")
    eos_id = _special_id("eos")
    sep_id = _special_id("sep")
    mask_id = _special_id("mask")
    cls_id = _special_id("cls")

    def encode(self, text: str) -> list[int]:
        """The ids of `text`, between the tokens to prepend and to append, if those are set."""
        checks.check_texts(self, [text])
        table = self._trained_table()
        ids = table.encode(text)
        if len(ids) < len(text):
            table.report_dropped(text, "unk_token")
        if self._first is not None:
            ids.insert(0, self._first)
        if self._last is not None:
            ids.append(self._last)
        return ids

    def encode_batch(self, texts: Sequence[str]) -> list[list[int]]:
        return to_lists(CharTokenizer.encode_arrays(self, texts))

    def encode_arrays(self, texts: Sequence[str]) -> EncodedBatch:
        checks.check_texts(self, texts)
        table = self._trained_table()
        batch = table.encode_arrays(texts)
        if batch.dropped:
            table.report_dropped("".join(texts), "unk_token")
        return framed(batch, self._first, self._last)

    def decode(self, ids: Ids) -> str:
        return "".join([self._texts[i] for i in checks.id_list(self, ids, self.vocab_size)])

    def ids_to_tokens(self, ids: Ids) -> list[str]:
        return [self._tokens[i] for i in checks.id_list(self, ids, self.vocab_size)]

    def tokens_to_ids(self, tokens: Iterable[str]) -> list[int]:
        self._trained_table()
        return checks.look_up_tokens(self, self._ids, tokens)

    def token_to_id(self, token: str) -> int:
        return self.tokens_to_ids([token])[0]

    def text_to_ids(self, text: str) -> list[int]:
        return self.encode(text)

    def ids_to_text(self, ids: Ids) -> str:
        return self.decode(ids)

    def text_to_tokens(self, text: str) -> list[str]:
        return self.ids_to_tokens(self.encode(text))

    def tokens_to_text(self, tokens: Iterable[str]) -> str:
        return self.decode(self.tokens_to_ids(tokens))

    @property
    def is_trained(self) -> bool:
        return self._table is not None

    def train(self, texts: Iterable[str]) -> Self:
        vocab = self._learn(checks.each_text(self, texts))
        if not vocab.characters:
            raise DataError(
                "CharTokenizer learnt no character. Check that the training text is not empty, "
                "and that vocab_size leaves room beside the special tokens."
            )
        trained = copy.copy(self)
        trained._adopt(vocab.characters)
        return trained

    def _learn(self, texts: Iterable[str]) -> CharVocab:
        return char_vocab.learn_vocab(texts, self._specials, self._excluded, self._wanted_size)

    @classmethod
    def build_vocab(
        cls,
        save_path: str | os.PathLike[str],
        text: str | None = None,
        text_file_name: str | os.PathLike[str] | None = None,
        characters_to_exclude: Iterable[str] | None = None,
        vocab_size: int | None = None,
        mask_token: str | None = None,
        bos_token: str | None = None,
        eos_token: str | None = None,
        pad_token: str | None = None,
        sep_token: str | None = None,
        cls_token: str | None = None,
        unk_token: str | None = None,
    ) -> None:
        """Writes the vocabulary of `text`, or of the UTF-8 file `text_file_name`, to `save_path`.

        Characters come by falling count. `vocab_size` counts the special tokens too.
        """
        tokens = (mask_token, bos_token, eos_token, pad_token, sep_token, cls_token, unk_token)
        learner = CharTokenizer(
            None, *tokens, vocab_size=vocab_size, characters_to_exclude=characters_to_exclude
        )
        if text is not None and text_file_name is None:
            vocab = learner._learn(checks.each_text(learner, [text]))
        elif text is None and text_file_name is not None:
            vocab = learner._learn(char_vocab.read_chunks(text_file_name))
        else:
            raise ConfigError("build_vocab needs exactly one of text and text_file_name.")
        write_bytes(save_path, vocab.to_bytes())

    def options(self) -> dict[str, Any]:
        options = {
            "special_token_to_prepend": self.special_token_to_prepend,
            "special_token_to_append": self.special_token_to_append,
            "special_tokens_to_remove_while_decoding": list(self._hidden),
        }
        if self.is_trained:
            return options
        tokens = {f"{name}_token": token for name, token in self._specials.items()}
        training = {"vocab_size": self._wanted_size, "characters_to_exclude": self._excluded}
        return {**options, **tokens, **training}

    def files(self) -> dict[str, bytes]:
        if not self.is_trained:
            return {}
        return {_FILE: CharVocab(self._specials, self._tokens[len(self._specials) :]).to_bytes()}

    @classmethod
    def restore(cls, options: Mapping[str, Any], folder: Path) -> Self:
        return cls(None if "vocab_size" in options else folder / _FILE, **options)


def _merged(stored: Mapping[str, str], given: Sequence[str | bool | None]) -> dict[str, str]:
    """A file's special tokens, changed by the arguments, which come in `SPECIAL_NAMES`' order."""
    specials = dict(stored)
    for name, token in zip(SPECIAL_NAMES, given, strict=True):
        if token is False:
            if specials.pop(name, None) is None:
                _log.warning("%s_token=False has no effect: there is none to remove.", name)
        elif isinstance(token, str) and token:
            specials[name] = token
        elif token is not None:
            raise ConfigError(
                f"{name}_token is a string that is not empty, or False to remove it, not {token!r}."
            )
    if clash := char_vocab.find_clash(specials):
        raise ConfigError(clash)
    return specials
