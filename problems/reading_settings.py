"""The settings that change how stored examples are handed out, and need no new `prepare`."""

from collections.abc import Mapping, Sequence
from typing import Any

from utterset.problems.settings import count, one_of, setting

_SPLITS = ("train", "dev", "test", "eval", "valid")
_LENGTH = "a whole number above 0 and below 2**31"


def split_list(value: str | Sequence[str] | None) -> list[Any]:
    """The splits that a list, or a comma-separated string, names. fairseq's `valid` is `dev`."""
    names = [n.strip() for n in value.split(",")] if isinstance(value, str) else value or []
    return ["dev" if name in ("eval", "valid") else name for name in names if name != ""]


def _splits(value: Any) -> str | None:
    fits = isinstance(value, str | list | tuple | None) and all(
        name in _SPLITS for name in split_list(value)
    )
    return None if fits else "some of train, dev and test, as a list or with commas"


def _length(value: Any) -> str | None:
    # Lengths are int32.
    return None if value is None or (not count()(value) and value < 2**31) else _LENGTH


def _lengths(value: Any) -> str | None:
    if isinstance(value, Mapping):
        fits = bool(value) and not any(n is None or _length(n) for n in value.values())
    else:
        fits = not _length(value)
    return None if fits else f"{_LENGTH}, a dict of them by feature, or None"


class ReadingSettings:
    """A base of `Problem`."""

    shorten_method: str = setting(
        "none", one_of("none", "truncate", "random_crop"), shapes_data=False
    )
    """How long sequences are cut: `none`, `truncate`, or `random_crop`, anew in each epoch."""
    tokens_per_sample: int | None = setting(None, _length, shapes_data=False)
    """What `shorten_method` leaves of a sequence, BOS and EOS included. Audio counts samples."""
    shorten_data_split_list: str | Sequence[str] | None = setting("", _splits, shapes_data=False)
    """The splits to shorten. Empty means all."""
    packed_length: int | Mapping[str, int] | None = setting(None, _lengths, shapes_data=False)
    """Puts several examples in each row of this length, in training and evaluation."""
