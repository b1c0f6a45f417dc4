"""SentencePiece models, with the library's own ids."""

import copy
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from utterset import registry
from utterset.encoders import checks
from utterset.encoders.base import EncodedBatch, Encoder, Ids
from utterset.encoders.sentencepiece_training import MODEL_TYPES, SPACE_MARK, too_small, train_model
from utterset.encoders.vocab_file import read_bytes
from utterset.errors import ConfigError, DataError

_FILE = "sentencepiece.model"
_DEFAULT_SIZE = 8192
# Below this, starting the library's threads costs more than they save.
_MIN_THREADED_TEXTS = 64


@registry.register_encoder("sentencepiece")
class SentencePieceEncoder(Encoder):
    """Reads any SentencePiece `.model` file. Without one it is untrained.

    The keywords serve `train`. `vocab_size` defaults to 8,192, `model_type` is "unigram", "bpe" or
    "char", and `trainer_options` go to the library's trainer. A model trained without those loses
    nothing but U+2581, the library's own space mark, which comes back as a space.
    """

    _has_short_cuts = True

    def __init__(
        self,
        model_file: str | os.PathLike[str] | None = None,
        *,
        vocab_size: int | None = None,
        model_type: str = "unigram",
        trainer_options: Mapping[str, Any] | None = None,
    ) -> None:
        checks.check_size(vocab_size)
        if model_type not in MODEL_TYPES:
            raise ConfigError(f"model_type is one of {', '.join(MODEL_TYPES)}, not {model_type!r}.")
        self._wanted_size, self._model_type = vocab_size, model_type
        self._trainer_options = dict(trainer_options or {})
        for key in ("vocab_size", "model_type", "input", "model_prefix"):
            if key in self._trainer_options:
                raise ConfigError(
                    f"SentencePieceEncoder sets {key}. Take it out of trainer_options."
                )
        self._model = None if model_file is None else read_bytes(model_file)
        if self._model is not None:
            try:
                self._processor = _load(self._model)
            except (RuntimeError, OSError, ValueError) as error:
                raise DataError(
                    f"{model_file} is not a SentencePiece model, or is damaged ({error}). Give the "
                    "binary .model file, not the .vocab beside it."
                ) from None
            checks.warn_if_unused(
                self,
                vocab_size=vocab_size,
                model_type=model_type != "unigram",
                trainer_options=trainer_options,
            )

    @cached_property
    def _processor(self) -> Any:
        if self._model is None:
            raise checks.untrained(self, "a model_file")
        return _load(self._model)

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {piece: i for i, piece in enumerate(self.ids_to_tokens(range(self.vocab_size)))}

    def __getstate__(self) -> dict[str, Any]:
        return {
            key: value for key, value in vars(self).items() if key not in ("_processor", "_ids")
        }

    @property
    def vocab_size(self) -> int:
        return int(self._processor.get_piece_size())

    @property
    def special_ids(self) -> dict[str, int]:
        if not self.is_trained:
            return {}
        ids = {
            name: getattr(self._processor, f"{name}_id")() for name in ("pad", "bos", "eos", "unk")
        }
        return {name: i for name, i in ids.items() if i >= 0}

    def encode(self, text: str) -> list[int]:
        checks.check_utf8(self, [text])
        ids: list[int] = self._processor.encode(text)
        return ids

    def encode_batch(self, texts: Sequence[str]) -> list[list[int]]:
        checks.check_utf8(self, texts)
        processor = self._processor
        if len(texts) < _MIN_THREADED_TEXTS:
            return [processor.encode(text) for text in texts]
        rows: list[list[int]] = processor.encode(list(texts))
        return rows

    def encode_arrays(self, texts: Sequence[str]) -> EncodedBatch:
        """Counts U+2581 as dropped. What a borrowed model normalises is not counted."""
        batch = EncodedBatch.from_rows(SentencePieceEncoder.encode_batch(self, texts))
        unk_id, unknown = self._processor.unk_id(), 0
        ends = batch.lengths.cumsum()
        # One unknown id stands for a whole run of characters, which only its piece shows.
        for row in np.unique(np.searchsorted(ends, np.flatnonzero(batch.ids == unk_id), "right")):
            ids = batch.ids[ends[row] - batch.lengths[row] : ends[row]].tolist()
            pieces = self._processor.encode_as_pieces(texts[row])
            unknown += sum(len(piece) for piece, i in zip(pieces, ids, strict=True) if i == unk_id)
        return batch._replace(unknown=unknown, dropped="".join(texts).count(SPACE_MARK))

    def decode(self, ids: Ids) -> str:
        """Padding, BOS and EOS give nothing, and the unknown id gives ` ⁇ `."""
        row = checks.id_list(self, ids, self.vocab_size)
        return str(self._processor.decode(row)) if row else ""

    def ids_to_tokens(self, ids: Ids) -> list[str]:
        return list(map(self._processor.id_to_piece, checks.id_list(self, ids, self.vocab_size)))

    def tokens_to_ids(self, tokens: Iterable[str]) -> list[int]:
        return checks.look_up_tokens(self, self._ids, tokens)

    @property
    def is_trained(self) -> bool:
        return self._model is not None

    def train(self, texts: Iterable[str]) -> Self:
        """Holds the text in memory, or a sample of it beyond 500 million characters."""
        size = self._wanted_size or _DEFAULT_SIZE
        trained = copy.copy(self)
        trained._model = train_model(
            self._checked(texts), size, self._model_type, self._trainer_options
        )
        # A character model that is cut short can lack the space, and bytes cannot stand in for it.
        if (
            self._model_type == "char"
            and trained.vocab_size == size
            and SPACE_MARK not in trained._ids
        ):
            raise too_small(size, "more")
        # A character model is complete at any size, so only one that was asked for can be missed.
        checks.warn_if_unfilled(
            self._wanted_size if self._model_type == "char" else size, trained.vocab_size
        )
        return trained

    def _checked(self, texts: Iterable[str]) -> Iterator[str]:
        for text in checks.each_text(self, texts):
            if not text.isascii():
                checks.check_utf8(self, [text])
            yield text

    def options(self) -> dict[str, Any]:
        if self.is_trained:
            return {}
        return {
            "vocab_size": self._wanted_size,
            "model_type": self._model_type,
            "trainer_options": dict(self._trainer_options),
        }

    def files(self) -> dict[str, bytes]:
        return {} if self._model is None else {_FILE: self._model}

    @classmethod
    def restore(cls, options: Mapping[str, Any], folder: Path) -> Self:
        return cls(**options) if options else cls(folder / _FILE)


def _load(model: bytes) -> Any:
    import sentencepiece

    # The constructor would take empty bytes for no model at all, and not complain.
    processor = sentencepiece.SentencePieceProcessor()
    processor.LoadFromSerializedProto(model)
    return processor
