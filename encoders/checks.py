"""Checks of texts, ids and settings, so that the encoders refuse them in the same words."""

import logging
import operator
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from utterset.errors import ConfigError, DataError, UnknownNameError

if TYPE_CHECKING:
    from utterset.encoders.base import Encoder, Ids

_log = logging.getLogger(__name__)


def check_batch(texts: object) -> None:
    """Refuses a string, and an iterator, which checking its texts would use up."""
    if isinstance(texts, str):
        raise DataError("An encoder was given one string for a batch. Put it in a list.")
    if not hasattr(texts, "__len__"):
        raise DataError(f"A batch is a list of texts, not {reprlib.repr(texts)}.")


def check_texts(owner: object, texts: Sequence[object]) -> None:
    """Refuses anything but a batch of strings."""
    check_batch(texts)
    if set(map(type, texts)) <= {str}:
        return
    for text in texts:
        if not isinstance(text, str):
            raise DataError(f"{type(owner).__name__} encodes strings, not {reprlib.repr(text)}.")


def each_text(owner: object, texts: Iterable[str]) -> Iterator[str]:
    """Yields training texts, checking each as it comes, since they can be read only once."""
    if isinstance(texts, str):
        check_batch(texts)
    for text in texts:
        if not isinstance(text, str):
            check_texts(owner, [text])
        yield text


def check_utf8(owner: object, texts: Sequence[str]) -> None:
    """Refuses lone surrogates, for the encoders that work on UTF-8, which cannot hold them."""
    check_texts(owner, texts)
    for text in texts:
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise DataError(
                f"{type(owner).__name__} cannot encode {reprlib.repr(text)}: character "
                f"{error.start} is the lone surrogate U+{ord(text[error.start]):04X}. "
                "Check the encoding that the text was read with."
            ) from None


def id_list(owner: object, ids: "Ids", vocab_size: int | None = None) -> list[int]:
    """`ids` as Python integers, each within the vocabulary if its size is given."""
    name = type(owner).__name__
    try:
        # A tensor yields its items a thousand times more slowly than its array does.
        items = np.asarray(ids).tolist() if hasattr(ids, "__array__") else ids
        row = list(map(operator.index, items))
    except TypeError:
        raise DataError(f"{name} takes one row of integer ids, not {reprlib.repr(ids)}.") from None
    if vocab_size is not None and row and not 0 <= min(row) <= max(row) < vocab_size:
        place = next(place for place, i in enumerate(row) if not 0 <= i < vocab_size)
        raise DataError(
            f"{name} has the ids 0 to {vocab_size - 1}, but position {place} holds {row[place]}."
        )
    return row


def checked_ids(encoder: "Encoder", ids: "Ids") -> list[int]:
    """For an encoder's `decode`: the ids as Python integers, or an error that names a wrong one.

    Args:
        encoder: Whose `vocab_size` the ids must be below.
        ids: One row, as a list, an array or a tensor.
    """
    return id_list(encoder, ids, encoder.vocab_size)


def look_up_tokens(owner: object, ids: Mapping[str, int], tokens: Iterable[str]) -> list[int]:
    """The id of each piece, all of which must be in `ids`."""
    try:
        return [ids[token] for token in tokens]
    except KeyError as error:
        raise UnknownNameError(
            f"{type(owner).__name__} has no piece {error}. To split a text, use encode."
        ) from None


def warn_if_unfilled(wanted: int | None, reached: int) -> None:
    """Says so when training gave fewer ids than were asked for."""
    if wanted is not None and reached < wanted:
        _log.warning(
            "The text cannot fill a vocabulary of %d, so it has the largest possible size, %d.",
            wanted,
            reached,
        )


def warn_if_unused(owner: object, **training: object) -> None:
    """For an encoder that was given its vocabulary. Gin may bind both, so it is no error."""
    if given := [name for name, value in training.items() if value]:
        _log.warning(
            "%s was given its vocabulary, so it ignores what serves only training: %s.",
            type(owner).__name__,
            ", ".join(given),
        )


def ordered(argument: str, items: Any) -> list[Any]:
    """Items whose places are their ids. A set would give each process other ones."""
    if not isinstance(items, Iterable) or isinstance(items, str | set | frozenset):
        raise ConfigError(
            f"{argument} is a list, whose order gives the ids, not {reprlib.repr(items)}."
        )
    return list(items)


def check_size(vocab_size: object) -> None:
    """Refuses a requested size that is neither None nor a positive integer."""
    if vocab_size is not None and (type(vocab_size) is not int or vocab_size < 1):
        raise ConfigError(f"vocab_size must be a positive integer, not {vocab_size!r}.")


def untrained(owner: object, argument: str) -> ConfigError:
    """The error for using an encoder that has no vocabulary."""
    return ConfigError(
        f"This {type(owner).__name__} has no vocabulary yet. Give it {argument}, or use the "
        "encoder that its train(texts) returns."
    )
