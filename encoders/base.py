"""The interface that every encoder shares."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self, overload

import numpy as np
from numpy.typing import NDArray

from utterset import registry
from utterset.errors import ConfigError, DataError, NotFoundError, UnknownNameError, UttersetError
from utterset.registry import gin_names

DESCRIPTION_FILE = "encoder.json"

Ids = Iterable[int] | NDArray[np.integer[Any]]


class EncodedBatch(NamedTuple):
    """Several texts' ids end to end, with what encoding lost."""

    ids: NDArray[np.int32]
    lengths: NDArray[np.int32]
    unknown: int = 0
    """Characters that became the unknown id."""
    dropped: int = 0
    """Characters that vanished, or that decode as another."""

    @classmethod
    def from_rows(cls, rows: Sequence[Sequence[int]], unknown: int = 0, dropped: int = 0) -> Self:
        """From one list of ids a text."""
        lengths = np.fromiter(map(len, rows), np.int32, len(rows))
        ids = np.fromiter(chain.from_iterable(rows), np.int32, int(lengths.sum()))
        return cls(ids, lengths, unknown, dropped)


class Encoder:
    """Text to ids and back. A subclass needs `encode`, `decode` and `vocab_size`.

    An encoder made without its vocabulary is untrained: it holds only its settings, and `train`
    gives the one that can encode. `prepare` calls that on the training split.
    """

    name: ClassVar[str]
    """The registered name. A subclass that is not registered itself has its parent's."""
    _registry_kind: ClassVar[str] = "encoder"
    _call: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        self._call = (args, kwargs)
        return self

    @classmethod
    def _registered_as(cls, name: str) -> None:
        cls.name = name
        if not gin_names.is_exposed(cls):
            gin_names.expose(cls, cls.__name__)

    def encode(self, text: str) -> list[int]:
        """The ids of `text`, with no BOS or EOS."""
        raise NotImplementedError(f"{type(self).__name__} must define encode.")

    def decode(self, ids: Ids) -> str:
        """The text of `ids`."""
        raise NotImplementedError(f"{type(self).__name__} must define decode.")

    @property
    def vocab_size(self) -> int | None:
        """One more than the highest id, or None where there is no bound."""
        raise NotImplementedError(f"{type(self).__name__} must define vocab_size.")

    @property
    def special_ids(self) -> dict[str, int]:
        """The special ids that it has, under `pad`, `bos`, `eos`, `unk` and the like."""
        return {}

    def encode_batch(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids of each text."""
        return [self.encode(text) for text in texts]

    def encode_arrays(self, texts: Sequence[str]) -> EncodedBatch:
        """As `encode_batch`, in arrays. An encoder that can lose characters counts them here."""
        return EncodedBatch.from_rows(self.encode_batch(texts))

    def decode_batch(self, rows: Iterable[Ids]) -> list[str]:
        """The text of each row of ids."""
        return [self.decode(ids) for ids in rows]

    def ids_to_tokens(self, ids: Ids) -> list[str]:
        """The piece of each id."""
        return [self.decode([int(i)]) for i in ids]

    def tokens_to_ids(self, tokens: Iterable[str]) -> list[int]:
        """The id of each piece."""
        pieces = self.ids_to_tokens(range(self.vocab_size or 0))
        table = {piece: i for i, piece in reversed(list(enumerate(pieces)))}
        try:
            return [table[token] for token in tokens]
        except KeyError as error:
            raise UnknownNameError(f"{type(self).__name__} has no piece {error}.") from None

    @overload
    def __call__(self, text: str) -> list[int]: ...
    @overload
    def __call__(self, text: list[str]) -> list[list[int]]: ...
    def __call__(self, text: str | list[str]) -> list[int] | list[list[int]]:
        return self.encode(text) if isinstance(text, str) else self.encode_batch(text)

    @property
    def is_trained(self) -> bool:
        """Whether it has its vocabulary, and so can encode."""
        return True

    def train(self, texts: Iterable[str]) -> Self:
        """A new encoder with these settings and a vocabulary learnt from `texts`, read once."""
        raise ConfigError(f"{type(self).__name__} cannot be trained. Give it its vocabulary.")

    def options(self) -> dict[str, Any]:
        """The settings that, with `files`, fix its ids, as JSON values. No path is among them.

        An untrained encoder gives its training settings too. The default is the constructor's
        arguments.
        """
        args, kwargs = self._call
        return {"args": list(args), "kwargs": kwargs}

    def files(self) -> dict[str, bytes]:
        """Its vocabulary, by file name."""
        return {}

    @classmethod
    def restore(cls, options: Mapping[str, Any], folder: Path) -> Self:
        """The encoder that gave these `options`, and whose `files` are in `folder`."""
        return cls(*options["args"], **options["kwargs"])

    @property
    def fingerprint(self) -> str:
        """A digest that is the same for the same ids, wherever the vocabulary was read from."""
        digest = hashlib.sha256(self._description().encode())
        files = self.files()
        for name in sorted(files):
            digest.update(f"\0{name}\0{len(files[name])}\0".encode())
            digest.update(files[name])
        return digest.hexdigest()

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes all that `Encoder.load` needs into `folder`."""
        for name, content in {
            **self.files(),
            DESCRIPTION_FILE: self._description().encode(),
        }.items():
            path = Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

    @staticmethod
    def load(folder: str | os.PathLike[str]) -> "Encoder":
        """The encoder that `save` wrote. Gin's bindings have no effect on it."""
        path = Path(folder, DESCRIPTION_FILE)
        try:
            description = json.loads(path.read_bytes())
            name, options = description["encoder"], description["options"]
        except (FileNotFoundError, NotADirectoryError):
            raise NotFoundError(f"{folder} holds no saved encoder: {path} is missing.") from None
        except (ValueError, KeyError, TypeError) as error:
            raise DataError(f"{path} is damaged: {error!r}.") from None
        cls = registry.encoder(str(name))
        try:
            return cls.restore(options, Path(folder))
        except UttersetError:
            raise
        except (KeyError, TypeError) as error:
            raise DataError(f"{path} does not hold the options of {name}: {error!r}.") from error

    def _description(self) -> str:
        name = vars(type(self)).get("name") or registry.default_name(type(self))
        try:
            description = {"encoder": name, "options": self.options()}
            return json.dumps(description, sort_keys=True, default=os.fspath)
        except TypeError as error:
            raise ConfigError(
                f"{type(self).__name__} has a setting that JSON cannot hold ({error}). "
                "Define its options() and restore()."
            ) from None
