"""Trains SentencePiece models that lose nothing, and that come out the same each time."""

import io
import logging
import random
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from utterset.errors import ConfigError, DataError

MODEL_TYPES = ("unigram", "bpe", "char")
SPACE_MARK = "\u2581"

_DEFAULTS = {
    "byte_fallback": True,
    "normalization_rule_name": "identity",
    "remove_extra_whitespaces": False,
    "allow_whitespace_only_pieces": True,
    "character_coverage": 1.0,
    # Padding and EOS are where Tensor2Tensor and T5 have them.
    "pad_id": 0,
    "eos_id": 1,
    "unk_id": 2,
    "bos_id": 3,
    "hard_vocab_limit": False,
    # The model's bytes depend on the number of threads.
    "num_threads": 1,
    "minloglevel": 2,
}
# The trainer skips a sentence of more than 4,192 bytes, and a character has up to four.
_MAX_CHARACTERS = 1000
# It also skips any sentence that holds its own mark for an unknown character.
_UNKNOWN_MARK = "\u2585"
# Far above any model's size. The trainer does not return for sizes near 2**31.
_MAX_SIZE = 10_000_000
# The trainer aborts the process at 2**31 characters, and needs some 30 bytes of memory for each.
_MAX_CORPUS = 500_000_000
# It adds a space before each sentence, and a boundary after it.
_ADDED = 2
_KEPT_ON_THINNING = 0.9
_log = logging.getLogger(__name__)


def train_model(
    texts: Iterable[str], vocab_size: int, model_type: str, options: Mapping[str, Any]
) -> bytes:
    """The bytes of a `.model` file."""
    import sentencepiece

    parts = (part for text in texts for part in _sentences(text))
    # The trainer holds them all anyway, and would hide an error that reading them raises.
    sentences = list(parts) if options.get("train_extremely_large_corpus") else _sample(parts)
    if not sentences:
        raise DataError("SentencePieceEncoder has no text to learn from: all of it is empty.")
    model = io.BytesIO()
    settings = {**_DEFAULTS, **options, "model_type": model_type}
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sentences),
            model_writer=model,
            vocab_size=min(vocab_size, _MAX_SIZE),
            **settings,
        )
    except (RuntimeError, OSError, ValueError) as error:
        if needed := re.search(r"smaller than required_chars\. \d+ vs (\d+)", str(error)):
            raise too_small(vocab_size, f"at least {needed[1]}") from None
        if "(vocab_size) >= (0)" in str(error):
            raise too_small(vocab_size, "more") from None
        raise ConfigError(
            f"SentencePiece cannot train with vocab_size={vocab_size} and "
            f"trainer_options={dict(options)}: {error}"
        ) from None
    return model.getvalue()


def too_small(vocab_size: int, needed: str) -> ConfigError:
    return ConfigError(
        f"vocab_size={vocab_size} is too small: the special tokens, the text's characters and the "
        f"256 bytes that make it lossless need {needed}. Raise it, or give up the bytes with "
        "trainer_options={'byte_fallback': False}."
    )


def _sample(sentences: Iterable[str]) -> list[str]:
    """All of them if they fit, and otherwise a share that is drawn evenly from first to last."""
    draw = random.Random(0).random
    kept: list[str] = []
    characters: set[str] = set()
    share, size, seen = 1.0, 0, 0
    for sentence in sentences:
        seen += len(sentence)
        if share < 1:
            characters.update(sentence)
        if draw() < share:
            kept.append(sentence)
            size += len(sentence) + _ADDED
        while size > _MAX_CORPUS:
            if share == 1:
                characters.update(chain.from_iterable(kept))
            share *= _KEPT_ON_THINNING
            kept = [each for each in kept if draw() < _KEPT_ON_THINNING]
            size = sum(map(len, kept)) + _ADDED * len(kept)
    if share == 1:
        return kept
    _log.warning(
        "The text has %s characters, so SentencePiece learns from a sample of %s. To learn from "
        "all of it, which takes far more memory, set "
        "trainer_options={'train_extremely_large_corpus': True}.",
        f"{seen:,}",
        f"{sum(map(len, kept)):,}",
    )
    # A rare character keeps its piece, though its sentences were not drawn.
    return kept + sorted(characters.difference(chain.from_iterable(kept), "\r\n"))


def _sentences(text: str) -> Iterator[str]:
    """Parts that the trainer will not skip, cut at spaces where there are any."""
    text = text.replace(_UNKNOWN_MARK, " ")
    start = 0
    while start < len(text):
        end = after = start + _MAX_CHARACTERS
        if end < len(text) and (space := text.rfind(" ", start + 1, end)) > 0:
            # The trainer puts a space before each part.
            end, after = space, space + 1
        if part := text[start:end].rstrip("\r\n"):
            yield part
        start = after
