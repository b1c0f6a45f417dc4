"""Finds what a format gives, by converting batches that hold no data."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from utterset.errors import ConfigError, UttersetError
from utterset.formats.info import BatchInfo
from utterset.formats.weights import WEIGHTS
from utterset.pipeline.gather import Spec
from utterset.pipeline.packing import SUFFIXES
from utterset.pipeline.ranks import INDEX, MEMBER, Batch
from utterset.pipeline.view import JOINED, length_name

JOINED_ENTRIES = (length_name(JOINED), *(JOINED + suffix for suffix in SUFFIXES))


class Size(NamedTuple):
    rows: int
    width: int
    """Of an entry's first axis that varies."""
    samples: int
    """In place of `width` for a list of floats, which may be a waveform or go with the ids."""
    is_full: bool
    """Whether rows count as examples that fill the width, or else as fillers."""


# Far apart, so that a width that is rounded up, or cut at a limit, is seen to vary.
SIZES = (
    Size(1, 1, 1, is_full=True),
    Size(3, 4, 4, is_full=False),
    Size(2, 67, 67, is_full=True),
    Size(1, 1031, 1031, is_full=True),
    Size(2, 9, 4099, is_full=True),
    Size(1, 18, 65537, is_full=True),
)
_WIDEST_INNER = 9
"""Keeps an entry small that has several axes that vary."""


def blank(info: BatchInfo, size: Size) -> Batch:
    """A plain batch in which every value is padding."""
    batch: Batch = {}
    for name, (dtype, shape) in info.spec.items():
        is_waveform = dtype.kind == "f" and name != WEIGHTS and shape == (None,)
        width = size.samples if is_waveform else size.width
        axes = [min(width, _WIDEST_INNER) if axis is None else axis for axis in shape]
        if None in shape:
            axes[shape.index(None)] = width
        pad_id = info.ids(name).pad_id if dtype.kind in "iu" else 0
        batch[name] = np.full((size.rows, *axes), b"" if dtype.hasobject else pad_id, dtype)
    for name in batch.keys() & {INDEX, MEMBER}:
        # Under packing, the index has a column for each example of a row.
        by_row = batch[name].reshape(size.rows, -1)
        by_row[:], by_row[:, 0] = -1, 0 if size.is_full else -1
    if size.is_full:
        for name, values in batch.items():
            if length_name(name) in batch:
                batch[length_name(name)][:] = values.shape[1] if values.ndim > 1 else 1
            if info.is_packed(name):
                batch[f"{name}_segmentation"][:] = 1
            if info.is_packed(name) and f"{name}_position" in batch:
                positions = batch[f"{name}_position"]
                positions[:] = np.arange(positions.shape[-1])
    return batch


def spec_of(convert: Callable[[Batch], Any], info: BatchInfo, who: str) -> dict[str, Spec]:
    """An axis is fixed if it is the same in every result. `who` heads errors."""
    results, failures = [], []
    for size in SIZES:
        try:
            with np.errstate(all="ignore"):
                result = convert(blank(info, size))
        except Exception as error:
            # A format may rightly refuse rows that are shorter or longer than its model takes.
            failures.append(error)
        else:
            results.append(entries(result, who))
    if not results:
        raise _failure(failures[0], info, who) from failures[0]
    spec = {}
    for name, last in results[-1].items():
        shapes = [r[name].shape[1:] for r in results if name in r and r[name].ndim == last.ndim]
        is_known = len(shapes) > 1
        axes = [n[0] if is_known and len(set(n)) == 1 else None for n in zip(*shapes, strict=True)]
        spec[name] = Spec(last.dtype, tuple(axes))
    return spec


def entries(result: Any, who: str) -> Batch:
    """What `convert` gave, if every framework can take it, and less what only the plan needs."""
    if not isinstance(result, Mapping) or not result:
        found = "an empty dict" if isinstance(result, Mapping) else type(result).__name__
        raise ConfigError(
            f"{who} must return a dict of NumPy arrays from convert, but gave {found}. To hand "
            "out a tuple, regroup the dict in nest."
        )
    for name, values in result.items():
        if fault := _fault(name, values):
            raise ConfigError(f"{who} gave the entry {name!r} {fault}.")
    return {name: values for name, values in result.items() if name not in JOINED_ENTRIES}


def _fault(name: Any, values: Any) -> str | None:
    if not isinstance(name, str):
        return "from convert, but a name must be a string"
    if not isinstance(values, np.ndarray):
        return f"as {type(values).__name__}, but it must be a NumPy array with at least one axis"
    if not values.ndim:
        return "with no axis, but it must have at least one"
    if values.dtype.kind not in "biufcO":
        return f"as {values.dtype}, but it must hold numbers, or bytes with dtype=object"
    return None


def _failure(error: Exception, info: BatchInfo, who: str) -> ConfigError:
    has = ", ".join(name for name in info.spec if name not in JOINED_ENTRIES)
    if isinstance(error, UttersetError):
        return ConfigError(f"{who} refuses these batches: {error}")
    if isinstance(error, KeyError):
        return ConfigError(f"{who} needs the entry {error}, but these batches have only {has}.")
    return ConfigError(
        f"{who} failed on the blank batches that show what it gives: "
        f"{type(error).__name__}: {error}. They have {has}."
    )
