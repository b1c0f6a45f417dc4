"""The class of an example, or its classes."""

import numbers
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from utterset import registry
from utterset.encoders.base import EncodedBatch
from utterset.encoders.class_label import ClassLabelEncoder
from utterset.encoders.transcript import TranscriptEncoder
from utterset.errors import DataError
from utterset.features.base import Misfit
from utterset.features.text import Text
from utterset.modalities import ModalityType


@registry.register_feature
class Label(Text):
    """A class's name, which a batch holds as `[id]`.

    Args:
        names: The classes, in the order of their ids. A whole number is then an index among
            them. With None, they are learnt from the training split, and sorted.
        multiple: The value is a list of any number of classes. A batch holds a 0 or a 1 for each.
    """

    source_kind = "label"

    def __init__(self, names: Sequence[str] | None = None, *, multiple: bool = False) -> None:
        modality = ModalityType.SIGMOID_CLASS_LABEL if multiple else ModalityType.CLASS_LABEL
        super().__init__(ClassLabelEncoder(names), modality=modality)
        self.multiple, self._names = multiple, None if names is None else list(names)
        self.metrics = ("micro_f1",) if multiple else ("accuracy",)

    @property
    def shape(self) -> tuple[int | None, ...]:  # type: ignore[override]
        return (self.vocab_size if self.multiple and self.encoder.is_trained else None,)

    @property
    def transcript(self) -> TranscriptEncoder | None:
        return None if self.multiple else super().transcript

    def accept(self, value: Any, example: Mapping[str, Any]) -> Any:
        if not self.multiple:
            is_ids = isinstance(value, np.ndarray) and value.ndim == 1
            return value if is_ids else label_name(value, self._names)
        if not isinstance(value, list | tuple | set | frozenset | np.ndarray):
            raise Misfit(f"must be a list of labels, not {reprlib.repr(value)}.")
        labels = {label_name(each, self._names) for each in value}
        if _are_marks(list(value)):
            raise Misfit(
                f"must list its classes by name or number, not mark each: {reprlib.repr(value)}."
            )
        return tuple(sorted(labels))

    def texts(self, value: Any, lang: str | None) -> Iterator[Any]:
        return iter(value) if self.multiple else super().texts(value, lang)

    def encode_batch(self, values: Sequence[Any], langs: Sequence[str | None]) -> EncodedBatch:
        if not self.multiple:
            try:
                return super().encode_batch(values, langs)
            except DataError:
                for value in values:
                    label_id(self.encoder, value, self._names)
                raise
        marks = np.zeros((len(values), self.encoder.vocab_size), np.int32)
        for row, labels in zip(marks, values, strict=True):
            row[[label_id(self.encoder, label, self._names) for label in labels]] = 1
        return EncodedBatch(marks.ravel(), np.full(len(values), marks.shape[1], np.int32))

    def decode(self, array: NDArray[Any]) -> Any:
        if self.multiple:
            return self.encoder.decode_list(np.flatnonzero(array).tolist())
        return super().decode(array)


def _are_marks(values: list[Any]) -> bool:
    """Booleans, or 0 and 1 with a repeat. As numbers they would name the first two classes."""
    if any(isinstance(each, bool | np.bool_) for each in values):
        return True
    return len(set(values)) < len(values) and set(values) <= {0, 1}


def label_id(encoder: Any, label: str, names: Sequence[str] | None) -> Any:
    try:
        return encoder.encode(label)
    except DataError as error:
        if names is not None or not isinstance(encoder, ClassLabelEncoder):
            raise
        raise DataError(
            f"{error} Classes are learnt from the training split alone, unless you list them: "
            "pass names to Label or Tags, or set a built-in problem's class_labels."
        ) from None


def label_name(value: Any, names: Sequence[str] | None) -> str:
    if isinstance(value, str):
        return str(value)
    if not isinstance(value, numbers.Integral | np.bool_):
        raise Misfit(f"must be a label's name or number, not {reprlib.repr(value)}.")
    if names is None:
        return str(int(value))
    if not 0 <= int(value) < len(names):
        raise Misfit(f"is {value}, but the labels are numbered from 0 to {len(names) - 1}.")
    return names[int(value)]
