"""Refuses an encoder that would lose most of the text, and says why it does."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from types import ModuleType

from utterset.encoders import char_table
from utterset.encoders.transcript import TranscriptEncoder
from utterset.errors import ConfigError
from utterset.preparing.scan import Row

_TEXTS_NAMED = 200
_MOST_TOKENS = 100_000


def refuse_losses(
    ways: Mapping[str, TranscriptEncoder],
    trained: Iterable[str],
    sample: Sequence[Row],
    everything: Callable[[], Iterable[Sequence[Row]]],
) -> None:
    """`everything` is read only where the `sample` loses much.

    A vocabulary that was `trained` on this text has the unknown characters that its size asks for.
    """
    for feature, way in ways.items():
        losses = ("dropped",) if feature in trained else ("dropped", "unknown")
        if _lost_share(way, feature, [sample], losses) < 0.25:
            continue
        if (share := _lost_share(way, feature, everything(), losses)) > 0.5:
            texts = [row.fields[feature] for row in sample[:_TEXTS_NAMED]]
            text = "".join(each for each in texts if isinstance(each, str))
            raise ConfigError(
                f"The {type(way.encoder).__name__} of the {feature} would lose {share:.0%} of the "
                f"text, whose characters it does not know. {_cause(way, feature, text)}"
            )


def _lost_share(
    way: TranscriptEncoder, feature: str, chunks: Iterable[Sequence[Row]], losses: Sequence[str]
) -> float:
    lost = characters = 0
    for chunk in chunks:
        rows = [row for row in chunk if isinstance(row.fields[feature], str | list)]
        # A text that cannot be encoded is a fault of its own.
        with quiet(char_table), suppress(ValueError, LookupError, TypeError):
            texts = [row.fields[feature] for row in rows]
            batch = way.encode_arrays(texts, [row.lang for row in rows])
            lost += sum(int(getattr(batch, loss)) for loss in losses)
            spans = (s["str"] for text in texts if isinstance(text, list) for s in text)
            characters += sum(map(len, spans)) + sum(len(t) for t in texts if isinstance(t, str))
    return min(lost / max(characters, 1), 1)


def _cause(way: TranscriptEncoder, feature: str, text: str) -> str:
    tokens: list[str] = []
    with suppress(ValueError, LookupError, NotImplementedError):
        tokens = way.encoder.ids_to_tokens(range(min(way.encoder.vocab_size or 0, _MOST_TOKENS)))
    known = "".join(token for token in tokens if not token.startswith(("<", "[")))
    letters = Counter(filter(str.isalpha, text))

    def fits(change: Callable[[str], str]) -> bool:
        return (
            2 * sum(n for letter, n in letters.items() if change(letter) in known) > letters.total()
        )

    if known.isupper() and fits(str.upper):
        return (
            "Its vocabulary is in upper case, and the text reaches it in lower case. Write the "
            "vocabulary in lower case; or give text in upper case, and leave it so: normalize_text "
            "lowers it, and so does a LabelEncoder unless it has normalize=False."
        )
    if known.islower() and fits(str.lower) and not fits(str):
        return (
            "Its vocabulary is in lower case, and the text is not. Pass "
            '--gin_param="Problem.normalize_text = True".'
        )
    common = " ".join(letter for letter, _ in letters.most_common(8))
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
