"""Words with a tag each, as in part-of-speech tagging and named entities."""

import reprlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from utterset import registry
from utterset.encoders.base import EncodedBatch
from utterset.encoders.class_label import ClassLabelEncoder
from utterset.encoders.rows import framed, to_lists
from utterset.errors import ConfigError
from utterset.features.base import Feature, Misfit, changed, transcript_of
from utterset.features.label import label_id, label_name
from utterset.features.text import Text


@registry.register_feature
class Words(Text):
    """A list of words. Its ids are those of the words with spaces between them.

    It takes the arguments of `Text`.
    """

    def accept(self, value: Any, example: Mapping[str, Any]) -> tuple[str, ...]:
        if not isinstance(value, list | tuple) or not all(isinstance(w, str) for w in value):
            raise Misfit(f"must be a list of words, not {reprlib.repr(value)}.")
        return tuple(value)

    def texts(self, value: Any, lang: str | None) -> Iterator[Any]:
        return super().texts(" ".join(value), lang)

    def as_written(self, value: Any) -> str:
        return " ".join(value)

    def encode_batch(self, values: Sequence[Any], langs: Sequence[str | None]) -> EncodedBatch:
        return super().encode_batch([" ".join(words) for words in values], langs)


@registry.register_feature
class Tags(Text):
    """A tag for each word of a `Words` feature. A batch holds one id for each id of the words.

    A word's first token has the id of its tag, from 1. Its other tokens, BOS, EOS and padding have
    0, which a loss should ignore.

    Args:
        names: The tags, in the order of their ids. With None, they are learnt from the training
            split, and sorted.
        of: The name of the `Words` feature.
    """

    metrics = ("tag_accuracy",)
    source_kind = "label"
    transcript = None
    _words: Words

    def __init__(self, names: Sequence[str] | None = None, *, of: str = "inputs") -> None:
        super().__init__(ClassLabelEncoder(names))
        self.of, self._names = of, None if names is None else list(names)

    @property
    def vocab_size(self) -> int:
        return 1 + int(self.encoder.vocab_size)

    def accept(self, value: Any, example: Mapping[str, Any]) -> tuple[tuple[str, ...], ...]:
        words = example.get(self.of)
        if not isinstance(value, list | tuple | np.ndarray) or not isinstance(words, list | tuple):
            raise Misfit(f"must be a list of tags for a list of words in {self.of}.")
        if len(value) != len(words):
            raise Misfit(f"has {len(value)} tags for {len(words)} words.")
        return tuple(label_name(tag, self._names) for tag in value), tuple(words)

    def texts(self, value: Any, lang: str | None) -> Iterator[Any]:
        yield from value[0]

    def as_written(self, value: Any) -> str:
        return " ".join(value[0])

    def bound(self, features: Mapping[str, Feature]) -> Self:
        if not isinstance(words := features.get(self.of), Words):
            raise ConfigError(f"Tags(of={self.of!r}) needs a Words feature of that name.")
        return changed(self, _words=words)

    def encode_batch(self, values: Sequence[Any], langs: Sequence[str | None]) -> EncodedBatch:
        bare, rows = changed(self._words, use_start_end_token=False), []
        for (tags, words), lang in zip(values, langs, strict=True):
            row: list[int] = []
            for tag, size in zip(tags, _token_counts(bare, words, lang), strict=True):
                row += [1 + label_id(self.encoder, tag, self._names), *[0] * (size - 1)]
            rows.append(row)
        way = transcript_of(self._words)
        bos, eos = (None if mark is None else 0 for mark in (way.bos_id, way.eos_id))
        return framed(EncodedBatch.from_rows(rows), bos, eos)

    def decode(self, array: NDArray[Any]) -> list[str]:
        return list(self.encoder.decode_list((array[array > 0] - 1).tolist()))


def _token_counts(feature: Words, words: Sequence[str], lang: str | None) -> list[int]:
    """A word's tokens may depend on the space before it, so each is encoded after its neighbour."""
    texts = [words, *((word,) for word in words), *pairwise(words)]
    whole, *rest = to_lists(feature.encode_batch(texts, [lang] * len(texts)))
    alone, pairs = rest[: len(words)], rest[len(words) :]
    pieces = alone[:1] + [pair[len(first) :] for first, pair in zip(alone, pairs, strict=False)]
    encoder = type(feature.encoder).__name__
    if [i for piece in pieces for i in piece] != whole:
        raise Misfit(f"cannot be aligned, as the {encoder} has tokens that span several words.")
    for word, piece in zip(words, pieces, strict=True):
        if not piece:
            raise Misfit(f"has a tag for {word!r}, for which the {encoder} gives no token.")
    return list(map(len, pieces))
