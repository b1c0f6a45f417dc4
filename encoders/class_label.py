"""A class's name as its index."""

import os
import re
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from utterset import registry
from utterset.encoders.base import Ids
from utterset.encoders.checks import check_texts, each_text, id_list, ordered, untrained
from utterset.encoders.text import TextEncoder
from utterset.encoders.vocab_file import read_lines
from utterset.errors import ConfigError, DataError, suggestion


@registry.register_encoder("class_label")
class ClassLabelEncoder(TextEncoder):
    """Maps a label to its index in `class_labels`, or in a file with a label a line.

    No id is reserved. A label is any string, matched whole and exactly, so empty text, NUL and lone
    surrogates are no special case. One listed twice has its first index. An unknown label and an
    id out of range are each a `DataError`. With neither argument it is untrained, and `train`
    learns the labels.
    """

    def __init__(
        self,
        class_labels: Iterable[str] | None = None,
        class_labels_fname: str | os.PathLike[str] | None = None,
    ) -> None:
        super().__init__(num_reserved_ids=0)
        if class_labels is not None and class_labels_fname:
            raise ConfigError("Give ClassLabelEncoder one of class_labels and class_labels_fname.")
        labels = _read_labels(class_labels_fname) if class_labels_fname else []
        if class_labels is not None:
            labels = ordered("class_labels", class_labels)
            if not labels or not all(isinstance(label, str) for label in labels):
                raise ConfigError(
                    "class_labels is a list of one or more strings, "
                    f"not {reprlib.repr(class_labels)}."
                )
        self._labels = labels
        self._ids = {label: i for i, label in reversed(list(enumerate(labels)))}

    @property
    def is_trained(self) -> bool:
        return bool(self._labels)

    def train(self, texts: Iterable[str]) -> Self:
        """An encoder of the distinct labels, sorted: by value if all are whole numbers."""
        labels = sorted(set(each_text(self, texts)))
        if not labels:
            raise DataError(f"{type(self).__name__} was given no labels to learn.")
        if all(re.fullmatch(r"-?[0-9]{1,18}", label) for label in labels):
            labels.sort(key=int)
        return type(self)(labels)

    @property
    def vocab_size(self) -> int:
        self._need_labels()
        return len(self._labels)

    def _need_labels(self) -> None:
        if not self._labels:
            raise untrained(self, "class_labels")

    def encode(self, text: str) -> int:  # type: ignore[override]
        """The index itself, as in Tensor2Tensor. The batch methods give rows of one id."""
        self._need_labels()
        check_texts(self, [text])
        if text not in self._ids:
            # The nearest names are sought for the start alone, as a wrong column can be very long.
            raise DataError(
                f"{type(self).__name__} has no label {reprlib.repr(text)}. "
                f"{suggestion(text[:200], self._ids)}"
            )
        return self._ids[text]

    def encode_batch(self, texts: Sequence[str]) -> list[list[int]]:
        check_texts(self, texts)
        return [[self.encode(text)] for text in texts]

    def decode(self, ids: int | Ids, strip_extraneous: bool = False) -> str:
        """The label of an index, or of a row of one. With no reserved ids, nothing is stripped."""
        bare = isinstance(ids, int) or hasattr(ids, "__array__")
        labels = self.decode_list(np.ravel(ids) if bare else ids)  # type: ignore[arg-type]
        if len(labels) != 1:
            raise DataError(
                f"{type(self).__name__} decodes one id, not {len(labels)}. Use decode_list."
            )
        return labels[0]

    def decode_list(self, ids: Ids) -> list[str]:
        return [self._labels[i] for i in id_list(self, ids, self.vocab_size)]

    def ids_to_tokens(self, ids: Ids) -> list[str]:
        return self.decode_list(ids)

    def tokens_to_ids(self, tokens: Iterable[str]) -> list[int]:
        return [self.encode(token) for token in tokens]

    def options(self) -> dict[str, Any]:
        return {"class_labels": list(self._labels) or None}

    @classmethod
    def restore(cls, options: Mapping[str, Any], folder: Path) -> Self:
        return cls(options["class_labels"])


def _read_labels(path: str | os.PathLike[str]) -> list[str]:
    labels = [line.strip() for line in read_lines(path)] or [""]
    if "" in labels:
        raise DataError(
            f"{path}:{labels.index('') + 1}: this line is blank. Put one label on each line."
        )
    return labels
