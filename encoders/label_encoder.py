"""A fixed list of labels for CTC, with the ids of NeMo's character parsers."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from utterset import registry
from utterset.encoders import checks
from utterset.encoders.base import EncodedBatch, Encoder, Ids
from utterset.encoders.char_table import NO_ID, CharTable
from utterset.encoders.label_parsers import PARSERS, BaseParser
from utterset.encoders.own_parsers import Parser, SavedParser, offer, saved_name
from utterset.encoders.rows import to_lists, without
from utterset.encoders.vocab_file import read_json, read_lines
from utterset.errors import ConfigError, DataError

_FILE = "labels.json"
_INSIDE_WORD = -2


@registry.register_encoder("label")
class LabelEncoder(Encoder):
    """A label's id is its position in `labels`: a list, or the path of a file of them.

    A label of several characters matches only a whole word between spaces. An unknown character
    gets `unk_index`, and ids equal to `blank_index` or -1 are then removed. `parser` is "en",
    "base" or a function from text to text, and `normalize=False` skips it.

    Without `labels` it is untrained.
    """

    _has_short_cuts = True

    def __init__(
        self,
        labels: Iterable[str] | str | os.PathLike[str] | None = None,
        *,
        parser: str | Parser = "en",
        normalize: bool = True,
        unk_index: int = -1,
        blank_index: int = -1,
        bos_id: int | None = None,
        eos_id: int | None = None,
        pad_id: int | None = None,
    ) -> None:
        if callable(parser):
            offer(parser)
        elif not isinstance(parser, str) or parser not in PARSERS:
            raise ConfigError(f'parser is "en", "base" or a function, not {parser!r}.')
        self._parser, self._normalize = parser, bool(normalize)
        self._id_arguments = {
            "blank_index": blank_index,
            "pad_id": pad_id,
            "bos_id": bos_id,
            "eos_id": eos_id,
            "unk_index": unk_index,
        }
        self._special_ids: dict[str, int] = {}
        for argument, i in self._id_arguments.items():
            name, _, kind = argument.partition("_")
            unset = NO_ID if kind == "index" else None
            if i == unset:
                continue
            if type(i) is not int or not 0 <= i < 2**31 - 1:
                raise ConfigError(f"{argument} is an id from 0, or {unset} for none, not {i!r}.")
            self._special_ids[name] = i
        if unk_index == blank_index:
            self._special_ids.pop("unk", None)

        self._labels = None if labels is None else _read_labels(labels)
        # An apostrophe is part of English words, so training must find it still there.
        known = self._labels or ["'"]
        self._parse = parser if callable(parser) else PARSERS[parser](known)
        self._ids = {label: i for i, label in enumerate(self._labels or ())}
        kept = {label: NO_ID if i == blank_index else i for label, i in self._ids.items()}
        self._words = {label: i for label, i in kept.items() if len(label) > 1}
        characters = {label: i for label, i in kept.items() if len(label) == 1}
        self._table = CharTable(characters, self._special_ids.get("unk", NO_ID))
        # An id such as pad_id=0 may also be a letter's, and that letter must still be decoded.
        marks = {self._special_ids.get(name) for name in ("pad", "bos", "eos")}
        self._texts = {i: label for label, i in kept.items() if len(label) == 1 or i not in marks}

    @property
    def labels(self) -> list[str]:
        if self._labels is None:
            raise checks.untrained(self, "labels")
        return list(self._labels)

    @property
    def vocab_size(self) -> int:
        return max([len(self.labels), *(i + 1 for i in self._special_ids.values())])

    @property
    def special_ids(self) -> dict[str, int]:
        return dict(self._special_ids)

    def encode(self, text: str) -> list[int]:
        return LabelEncoder.encode_batch(self, [text])[0]

    def encode_batch(self, texts: Sequence[str]) -> list[list[int]]:
        return to_lists(LabelEncoder.encode_arrays(self, texts))

    def encode_arrays(self, texts: Sequence[str]) -> EncodedBatch:
        """The counts are of the parsed text: what the parser removes is not lost by accident."""
        if self._labels is None:
            raise checks.untrained(self, "labels")
        checks.check_texts(self, texts)
        parsed = list(map(self._parsed, texts))
        batch = self._with_words(parsed) if self._words else self._table.encode_arrays(parsed)
        if batch.dropped:
            spelt = (" ".join(w for w in t.split(" ") if w not in self._words) for t in parsed)
            self._table.report_dropped("".join(spelt if self._words else parsed), "unk_index")
        return batch

    def _with_words(self, parsed: list[str]) -> EncodedBatch:
        ids = self._table.look_up("".join(parsed))
        start = 0
        for text in parsed:
            for word in text.split(" "):
                if word in self._words:
                    ids[start] = self._words[word]
                    ids[start + 1 : start + len(word)] = _INSIDE_WORD
                start += len(word) + 1
            start -= 1
        batch = EncodedBatch(ids, np.fromiter(map(len, parsed), np.int32, len(parsed)))
        return self._table.settle(without(batch, ids == _INSIDE_WORD))

    def _parsed(self, text: str) -> str:
        parsed = self._parse(text) if self._normalize else text
        if not isinstance(parsed, str):
            raise ConfigError(f"The parser must return a string, but gave {parsed!r} for {text!r}.")
        return parsed

    def _dotless(self, text: str) -> str:
        """Turkish text, made ready for the parser. Only "base" would lower its I wrongly."""
        parse = self._parse
        return parse.dotless(text) if self._normalize and type(parse) is BaseParser else text

    def decode(self, ids: Ids) -> str:
        """The labels, joined. The blank and ids without a label give nothing; repeats stay."""
        return "".join([self._texts.get(i, "") for i in checks.id_list(self, ids, self.vocab_size)])

    def ids_to_tokens(self, ids: Ids) -> list[str]:
        """An id without a label is shown by its use, as `<pad>`, or else as `<unused_31>`."""
        tokens = self._tokens()
        row = checks.id_list(self, ids, self.vocab_size)
        return [tokens.get(i) or f"<unused_{i}>" for i in row]

    def tokens_to_ids(self, tokens: Iterable[str]) -> list[int]:
        tokens = list(tokens)
        ids = {token: i for i, token in self._tokens().items()}
        for token in tokens:
            if (match := re.fullmatch(r"<unused_(\d+)>", token)) and (
                len(self._ids) <= int(match[1]) < self.vocab_size
            ):
                ids.setdefault(token, int(match[1]))
        return checks.look_up_tokens(self, ids, tokens)

    def _tokens(self) -> dict[int, str]:
        uses = {i: f"<{name}>" for name, i in reversed(self._special_ids.items())}
        return {**uses, **dict(enumerate(self.labels))}

    @property
    def is_trained(self) -> bool:
        return self._labels is not None

    def train(self, texts: Iterable[str]) -> Self:
        """The labels are the parsed texts' characters, sorted, around the special ids."""
        characters: set[str] = set()
        for text in checks.each_text(self, texts):
            characters.update(self._parsed(text))
        if not characters:
            raise DataError("LabelEncoder learnt no label. Check that the text is not empty.")
        labels = sorted(characters)
        for i, name in sorted({i: name for name, i in reversed(self._special_ids.items())}.items()):
            if i <= len(labels):
                labels.insert(i, f"<{name}>")
        settings: dict[str, Any] = {"normalize": self._normalize, **self._id_arguments}
        return type(self)(labels, parser=self._parser, **settings)

    def options(self) -> dict[str, Any]:
        name = self._parser if isinstance(self._parser, str) else saved_name(self._parser)
        if name is None:
            raise ConfigError(
                f"The parser {self._parser!r} has no name to be saved under. Use a function "
                "that is defined at the top level of a module."
            )
        settings = {"parser": name, "normalize": self._normalize, **self._id_arguments}
        return {**settings, "trained": self.is_trained}

    def files(self) -> dict[str, bytes]:
        return {_FILE: f"{json.dumps(self._labels)}\n".encode()} if self.is_trained else {}

    @classmethod
    def restore(cls, options: Mapping[str, Any], folder: Path) -> Self:
        settings = dict(options)
        if settings["parser"] not in PARSERS:
            settings["parser"] = SavedParser(settings["parser"])
        return cls(folder / _FILE if settings.pop("trained") else None, **settings)


def _is_json_list(lines: list[str]) -> bool:
    return len(lines) == 1 and lines[0].startswith('["') and lines[0].endswith('"]')


def _read_labels(source: Iterable[str] | str | os.PathLike[str]) -> list[str]:
    """From a list, from a JSON list in a `.json` file, or from any other file, a label a line."""
    error: type[Exception] = DataError
    if not isinstance(source, str | os.PathLike):
        labels = checks.ordered("labels", source)
        error, whole, place = ConfigError, "labels", "labels[{1}]"
    elif Path(source).suffix == ".json" or _is_json_list(read_lines(source)):
        labels, whole, place = read_json(source), os.fspath(source), "{0}, item {1}"
    else:
        labels, whole, place = read_lines(source), os.fspath(source), "{0}:{2}"
    if not isinstance(labels, list) or not labels:
        raise error(f"{whole} must hold a list of at least one label.")
    seen: set[str] = set()
    for i, label in enumerate(labels):
        if not isinstance(label, str) or not label:
            fault = "is no label. Give a string that is not empty; the space is one too"
        elif label in seen:
            fault = "is there twice, so it has no single id. Remove one"
        elif len(label) > 1 and " " in label:
            fault = "can never match, since words are split at spaces. Remove the space"
        else:
            seen.add(label)
            continue
        raise error(f"{place.format(whole, i, i + 1)}: {label!r} {fault}.")
    return labels
