"""One vocabulary from one encoder per language."""

import json
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any, Self

import numpy as np

from utterset import registry
from utterset.encoders.base import EncodedBatch, Encoder, Ids
from utterset.encoders.checks import id_list
from utterset.encoders.rows import to_lists
from utterset.encoders.sentencepiece_training import SPACE_MARK
from utterset.encoders.spans import Text, join_spans, read_spans, row_langs
from utterset.errors import ConfigError, DataError, UnknownNameError, UttersetError


@registry.register_encoder("aggregate")
class AggregateEncoder(Encoder):
    """Lays the vocabularies of `encoders`, a mapping from language to encoder, end to end.

    A text is a string with a language, or a list of spans `{"str": ..., "lang": ...}`. The pad,
    BOS and EOS ids are each those of the first language that has one, and serve every language.
    """

    def __init__(self, encoders: Mapping[str, Encoder]) -> None:
        if not isinstance(encoders, Mapping) or not encoders:
            raise ConfigError(
                f"AggregateEncoder needs a mapping from language to encoder, not {encoders!r}."
            )
        for lang, member in encoders.items():
            if not isinstance(lang, str) or not lang:
                raise ConfigError(f"A language is a string such as 'en', not {lang!r}.")
            if not isinstance(member, Encoder) or isinstance(member, AggregateEncoder):
                raise ConfigError(
                    f"The language {lang!r} needs an encoder of one language, not {member!r}. "
                    "In gin, write it with brackets: @CharTokenizer()."
                )
            for option in ("special_token_to_prepend", "special_token_to_append"):
                if getattr(member, option, None):
                    raise ConfigError(
                        f"The encoder of {lang!r} has {option}, which would mark every span, and "
                        "not each text once. Set the problem's use_start_end_token instead."
                    )
            if member.is_trained and member.vocab_size is None:
                raise ConfigError(f"The encoder of {lang!r} has no vocab_size to offset ids by.")
        self.encoders = dict(encoders)

    @cached_property
    def _bounds(self) -> list[int]:
        """Each language's first id, and then the size of the whole."""
        waiting = [lang for lang, member in self.encoders.items() if not member.is_trained]
        if waiting:
            raise ConfigError(
                f"This AggregateEncoder has no vocabulary yet for {', '.join(waiting)}. Give "
                "each one its file, or use the encoder that train(texts) returns."
            )
        return [0, *accumulate(member.vocab_size or 0 for member in self.encoders.values())]

    @cached_property
    def _offsets(self) -> dict[str, int]:
        return dict(zip(self.encoders, self._bounds, strict=False))

    @property
    def vocab_size(self) -> int:
        return self._bounds[-1]

    @property
    def special_ids(self) -> dict[str, int]:
        found: dict[str, int] = {}
        if self.is_trained:
            for lang, member in self.encoders.items():
                for name, i in member.special_ids.items():
                    if name in ("pad", "bos", "eos"):
                        found.setdefault(name, i + self._offsets[lang])
        return found

    def encode(self, text: Text, lang: str | None = None) -> list[int]:
        return [
            i + self._offsets[language]
            for string, language in self._spans(text, lang)
            for i in self.encoders[language].encode(string)
        ]

    def encode_batch(
        self, texts: Sequence[Text], langs: Sequence[str | None] | str | None = None
    ) -> list[list[int]]:
        """`langs` is one language for all the texts, or one for each."""
        return to_lists(self.encode_arrays(texts, langs))

    def __call__(self, text: Any, lang: Any = None) -> Any:
        """Encodes a string or a list of spans as one text, and any other list as a batch."""
        is_spans = isinstance(text, list | tuple) and text and isinstance(text[0], Mapping)
        if isinstance(text, str) or is_spans:
            return self.encode(text, lang)
        return self.encode_batch(text, lang)

    def encode_arrays(
        self, texts: Sequence[Text], langs: Sequence[str | None] | str | None = None
    ) -> EncodedBatch:
        langs = row_langs(texts, langs)
        rows = zip(texts, langs, strict=True)
        if type(self).encode is not AggregateEncoder.encode:
            return EncodedBatch.from_rows([self.encode(text, lang) for text, lang in rows])
        offsets = self._offsets
        strings: dict[str, list[str]] = {}
        places: dict[str, list[int]] = {}
        span_rows: list[int] = []
        for row, (text, lang) in enumerate(rows):
            for string, language in self._spans(text, lang):
                strings.setdefault(language, []).append(string)
                places.setdefault(language, []).append(len(span_rows))
                span_rows.append(row)

        # Each member encodes its spans as one batch, and their ids are then dealt into place.
        batches = {lang: self.encoders[lang].encode_arrays(strings[lang]) for lang in strings}
        span_lengths = np.zeros(len(span_rows), np.int64)
        for lang, batch in batches.items():
            span_lengths[places[lang]] = batch.lengths
        span_ends = span_lengths.cumsum()
        ids = np.empty(span_lengths.sum(), np.int32)
        for lang, batch in batches.items():
            shifts = np.repeat(span_ends[places[lang]] - batch.lengths.cumsum(), batch.lengths)
            ids[np.arange(len(batch.ids)) + shifts] = batch.ids + offsets[lang]
        lengths = np.bincount(np.array(span_rows, np.intp), span_lengths, len(texts))
        return EncodedBatch(
            ids,
            lengths.astype(np.int32),
            sum(batch.unknown for batch in batches.values()),
            sum(batch.dropped for batch in batches.values()),
        )

    def decode(self, ids: Ids) -> str:
        parts: list[str] = []
        for lang, run in self._runs(ids):
            member = self.encoders[lang]
            text = member.decode(run)
            # SentencePiece drops the space that opens a text, but here it parts two words.
            if parts and member.ids_to_tokens(run[:1])[0].startswith(SPACE_MARK):
                text = join_spans([parts.pop(), text])
            if text:
                parts.append(text)
        return "".join(parts)

    def ids_to_langs(self, ids: Ids) -> list[str]:
        """The language of each id."""
        return [lang for lang, run in self._runs(ids) for _ in run]

    def ids_to_tokens(self, ids: Ids) -> list[str]:
        return [t for lang, run in self._runs(ids) for t in self.encoders[lang].ids_to_tokens(run)]

    def tokens_to_ids(self, tokens: Iterable[str], lang: str | None = None) -> list[int]:
        """The id of each piece in `lang`, since several languages can have the same piece."""
        lang = self._known(lang)
        return [i + self._offsets[lang] for i in self.encoders[lang].tokens_to_ids(tokens)]

    def _runs(self, ids: Ids) -> Iterator[tuple[str, list[int]]]:
        """Each stretch of one language, in that language's own ids."""
        langs, bounds = list(self.encoders), self._bounds
        row = id_list(self, ids, self.vocab_size)
        for number, run in groupby(row, lambda i: bisect_right(bounds, i) - 1):
            yield langs[number], [i - bounds[number] for i in run]

    def _spans(self, text: Text, lang: str | None) -> list[tuple[str, str]]:
        return [(string, self._known(language)) for string, language in read_spans(text, lang)]

    def _known(self, lang: object) -> str:
        if isinstance(lang, str) and lang in self.encoders:
            return lang
        known = f"This AggregateEncoder has: {', '.join(self.encoders)}."
        if lang is None:
            raise DataError(f"The text has no language: give it a lang. {known}")
        raise UnknownNameError(f"There is no encoder for the language {lang!r}. {known}")

    @property
    def is_trained(self) -> bool:
        return all(member.is_trained for member in self.encoders.values())

    def train(self, texts: Iterable[Text]) -> Self:
        """Trains each untrained member on its own language. Each text is a list of spans."""
        by_lang: dict[str, list[str]] = {
            lang: [] for lang, member in self.encoders.items() if not member.is_trained
        }
        for text in texts:
            for string, lang in self._spans(text, None):
                if lang in by_lang:
                    by_lang[lang].append(string)
        members = dict(self.encoders)
        for lang, strings in by_lang.items():
            try:
                members[lang] = members[lang].train(strings)
            except UttersetError as error:
                raise type(error)(f"For the language {lang!r}: {error}") from None
        return type(self)(members)

    def options(self) -> dict[str, Any]:
        # A list, since the description is written with its keys sorted.
        return {
            "languages": [
                {"lang": lang, **json.loads(member._description())}
                for lang, member in self.encoders.items()
            ]
        }

    def files(self) -> dict[str, bytes]:
        # Folders are numbered, since a language's name need not be a safe file name.
        return {
            f"{number}/{name}": content
            for number, member in enumerate(self.encoders.values())
            for name, content in member.files().items()
        }

    @classmethod
    def restore(cls, options: Mapping[str, Any], folder: Path) -> Self:
        members = {}
        for number, entry in enumerate(options["languages"]):
            kind = registry.encoder(entry["encoder"])
            members[entry["lang"]] = kind.restore(entry["options"], folder / str(number))
        return cls(members)
