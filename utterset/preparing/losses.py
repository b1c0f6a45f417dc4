"""Refuses an encoder that would lose most of the text, and says why it does."""

import logging
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from types import ModuleType

from utterset.encoders import char_table
from utterset.encoders.label_encoder import LabelEncoder
from utterset.encoders.transcript import TranscriptEncoder
from utterset.errors import ConfigError
from utterset.preparing.build import count_characters
from utterset.preparing.rows import Row

_MOST_DROPPED = 0.6
"""The wrong script keeps the spaces and loses about 0.8. Keeping only the vowels loses 0.5."""
_TEXTS_NAMED, _CHARACTERS_NAMED = 200, 1000
_MOST_TOKENS = 100_000
_log = logging.getLogger(__name__)


def refuse_losses(
    ways: Mapping[str, TranscriptEncoder],
    sample: Sequence[Row],
    everything: Callable[[], Iterable[Sequence[Row]]],
) -> None:
    """`everything` is read only where the `sample` loses much.

    The unknown id keeps a character's place, and a small vocabulary may be meant to give many.
    So those are only a warning, unless the vocabulary plainly spells the text's letters otherwise.
    """
    for feature, way in ways.items():
        if sum(_shares(way, feature, [sample])) < 0.25:
            continue
        dropped, unknown = _shares(way, feature, everything())
        if (share := min(dropped + unknown, 1)) <= 0.5:
            continue
        texts = (row.fields.get(feature) for row in sample[:_TEXTS_NAMED])
        text = " ".join(text[:_CHARACTERS_NAMED] for text in texts if isinstance(text, str))
        cause = _wrong_spelling(way, text)
        message = (
            f"The {type(way.encoder).__name__} of the {feature} loses {share:.0%} of the text, "
            f"whose characters it does not know. {cause or _wrong_script(feature, text)}"
        )
        if cause or dropped > _MOST_DROPPED:
            raise ConfigError(message)
        _log.warning("%s", message)


def _shares(
    way: TranscriptEncoder, feature: str, chunks: Iterable[Sequence[Row]]
) -> tuple[float, float]:
    """Of the characters: those that are dropped, and those that become the unknown id."""
    dropped = unknown = characters = 0
    for chunk in chunks:
        rows = [row for row in chunk if isinstance(row.fields.get(feature), str | list)]
        # A text that cannot be encoded is a fault of its own.
        with quiet(char_table), suppress(ValueError, LookupError, TypeError):
            texts = [row.fields[feature] for row in rows]
            batch = way.encode_arrays(texts, [row.lang for row in rows])
            dropped, unknown = dropped + int(batch.dropped), unknown + int(batch.unknown)
            characters += sum(map(count_characters, texts))
    return dropped / max(characters, 1), unknown / max(characters, 1)


def _wrong_spelling(way: TranscriptEncoder, text: str) -> str | None:
    """The cause, where the vocabulary has the text's letters in some other form."""
    encoder, tokens = way.encoder, []
    with suppress(ValueError, LookupError, NotImplementedError):
        tokens = encoder.ids_to_tokens(range(min(encoder.vocab_size or 0, _MOST_TOKENS)))
    known = {char for token in tokens if not token.startswith(("<", "[")) for char in token}

    def share(spelt: str) -> float:
        letters = list(filter(str.isalpha, spelt))
        return sum(letter in known for letter in letters) / max(len(letters), 1)

    def fits(spelt: str, other: str) -> bool:
        return share(spelt) > max(0.5, 2 * share(other))

    if fits(text.upper(), text.lower()):
        return (
            "Its vocabulary is in upper case, and the text reaches it in lower case. Write the "
            "vocabulary in lower case; or give text in upper case, and leave it so: normalize_text "
            "lowers it, and so does a LabelEncoder unless it has normalize=False."
        )
    if isinstance(encoder, LabelEncoder) and fits(text.lower(), encoder._parsed(text).lower()):
        return 'Its parser respells the text, as "en" does in ASCII. Give it parser="base".'
    if fits(text.lower(), text):
        return (
            "Its vocabulary is in lower case, and the text is not. Pass "
            '--gin_param="Problem.normalize_text = True".'
        )
    if fits(unicodedata.normalize("NFC", text), text):
        return (
            "The text's letters are taken apart (NFD), and its own are not. Save the text as NFC."
        )
    return None


def _wrong_script(feature: str, text: str) -> str:
    common = " ".join(letter for letter, _ in Counter(filter(str.isalpha, text)).most_common(8))
    return (
        "Its vocabulary seems to be for another script or language than the text, which is mostly "
        f"{common or 'without letters'}. Give {feature}_encoder a vocabulary for this text, or "
        "none, so that prepare trains one."
    )


@contextmanager
def quiet(module: ModuleType) -> Iterator[None]:
    """Holds back a module's warnings, where an error or a finding says the same."""
    logger = logging.getLogger(module.__name__)
    logger.disabled, before = True, logger.disabled
    try:
        yield
    finally:
        logger.disabled = before
