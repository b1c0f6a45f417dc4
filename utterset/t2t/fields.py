"""Features as Tensor2Tensor's hooks declare them."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from utterset.errors import DataError
from utterset.features import Feature
from utterset.features.base import TRANSCRIPT_SETTINGS
from utterset.modalities import ModalityType
from utterset.store.manifest import Column

_DTYPES = {"int": "int32", "float": "float32", "bytes": "bytes"}


class Field(Feature):
    """A field of a reading spec. As in a record, its values may come flat."""

    settings = TRANSCRIPT_SETTINGS

    def __init__(self, column: Column, encoder: Any = None) -> None:
        self.dtype, self.shape, self.encoder = _DTYPES[column.kind], column.shape, encoder

    def encode(self, value: Any) -> Any:
        array = np.asarray(value, object if self.dtype == "bytes" else None)
        size = math.prod(n for n in self.shape if n is not None)
        is_ragged = self.shape[:1] == (None,)
        if array.size % size if is_ragged else array.size != size:
            return array
        return array.reshape([array.size // size if n is None else n for n in self.shape])


class ClassNumber(Field):
    """The targets of `Text2ClassProblem`: `[label]`, from a sample's integer `label`."""

    modality = ModalityType.CLASS_LABEL
    metrics = ("accuracy",)

    def __init__(self, encoder: Any = None) -> None:
        super().__init__(Column("int", (1,)), encoder)


def with_class_number(fields: Mapping[str, Any]) -> dict[str, Any]:
    label = fields.get("label")
    if label is None:
        raise DataError("this example has no label.")
    if not isinstance(label, numbers.Integral) and getattr(label, "ndim", None) != 0:
        raise DataError(f"its label must be a class's number, not {label!r}.")
    return {name: value for name, value in fields.items() if name != "label"} | {"targets": label}
