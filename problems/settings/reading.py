"""The settings that change how stored examples are handed out, and need no new `prepare`."""

from collections.abc import Mapping, Sequence
from typing import Any

from utterset import registry
from utterset.data.subset import Subset
from utterset.problems.settings.declaring import count, later_setting, of_type, one_of, setting
from utterset.registry import plugins
from utterset.transforms import Transform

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


def transform_list(value: Any) -> str | None:
    def fits(each: Any) -> bool:
        if isinstance(each, str):
            plugins.load_entry_points()
            return each in registry.TRANSFORMS.names()
        return isinstance(each, Transform)

    if value is None or (isinstance(value, list | tuple) and all(map(fits, value))):
        return None
    names = ", ".join(registry.TRANSFORMS.names())
    return f"a list of transforms, such as [@LogMel()], or of their names ({names})"


def _metadata(value: Any) -> str | None:
    lists = value.values() if isinstance(value, Mapping) else ()
    fits = isinstance(value, list | tuple | Mapping | None)
    fits = fits and all(isinstance(key, str) for key in value or ())
    fits = fits and all(isinstance(v, list | tuple) and len(set(v)) == len(v) for v in lists)
    return None if fits else "a list of keys, or a dict from key to a list of different values"


class ReadingSettings:
    """A base of `Problem`."""

    transforms: Sequence[Transform | str] | None = later_setting(transform_list, shapes_data=False)
    """What happens to examples on their way to a batch, in order."""
    batch_metadata: Sequence[str] | Mapping[str, Sequence[Any]] | None = later_setting(
        _metadata, shapes_data=False
    )
    """Metadata that batches hold as ids, such as `["speaker"]`. A dict lists each key's values."""
    subset: Subset | None = later_setting(
        of_type(Subset | None, "@Subset(), or None"), shapes_data=False
    )
    """A part of the prepared data to read. It applies to training, unless it names other splits."""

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
