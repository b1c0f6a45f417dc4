"""The kinds of thing that a metric can compare, and the check of a value against its kind."""

import math
import numbers
import os
import reprlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from utterset.errors import ConfigError, DataError


@dataclass(frozen=True)
class Kind:
    plural: str
    convert: Callable[[Any], Any]
    """Gives None for a value that is not of this kind."""
    advice: str
    empty: Callable[[], Any] | None
    """Makes what stands for a missing hypothesis, where anything can."""
    is_string: bool = False

    def read(self, value: Any, place: str) -> Any:
        if (converted := self.convert(value)) is None:
            raise DataError(f"{place} is {reprlib.repr(value)}. {self.advice}")
        return converted


def _string(value: Any) -> str | None:
    return value if isinstance(value, str) else None


def _number(value: Any) -> float | None:
    """Also from its digits, as a file has it, and from the one-element row of a batch."""
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    if not isinstance(value, numbers.Real | str):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def _labels(value: Any) -> list[str] | None:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    is_set = isinstance(value, set | frozenset)
    if (is_set or isinstance(value, list | tuple)) and all(isinstance(v, str) for v in value):
        return sorted(value) if is_set else list(value)
    return None


KINDS = {
    "text": Kind("text", _string, "Decode it to a string.", str, is_string=True),
    "tree": Kind("trees", _string, "Decode it to a string.", str, is_string=True),
    "number": Kind("numbers", _number, "Give a finite number.", None),
    "labels": Kind("lists of labels", _labels, "Give a list of the labels' names.", list),
    "any": Kind("any values", lambda value: value, "Give a value.", None),
}


def listed(name: str, values: Any, size: int | None = None) -> list[Any]:
    """An argument that has a value for each example."""
    is_single = isinstance(values, str | bytes | os.PathLike | Mapping | set)
    if is_single or not isinstance(values, Iterable):
        raise ConfigError(
            f"{name} is a list of strings or other values, one for each example, "
            f"not {reprlib.repr(values)}."
        )
    items = list(values)
    if size is not None and len(items) != size:
        raise DataError(
            f"The length of {name} is {len(items):,}, and that of references {size:,}. "
            "Give one for each."
        )
    return items
