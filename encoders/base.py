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
from utterset.encoders.checks import check_batch, look_up_tokens
from utterset.encoders.vocab_file import read_bytes, write_bytes
from utterset.errors import ConfigError, DataError, NotFoundError, UttersetError
from utterset.registry import gin_names

DESCRIPTION_FILE = "encoder.json"

Ids = Iterable[int] | NDArray[np.integer[Any]]


class EncodedBatch(NamedTuple):
    """Several texts' ids end to end, with what encoding lost."""

    ids: NDArray[np.int32]
    lengths: NDArray[np.int32]
    """How many ids each text has."""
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
    _has_short_cuts: ClassVar[bool] = False
    """Whether its batch methods do without `encode`. The three then call one another by their
    class and not by `self`, or a subclass's `super().encode` would come round again."""
    _call: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        self._call = (args, kwargs)
        return self

    def __init_subclass__(cls, **kwargs: Any) -> None:
        """Drops a parent's short cut for batches where it would pass by the subclass's own code."""
        super().__init_subclass__(**kwargs)

        nearest = len(cls.__mro__)
        for method in ("encode", "encode_batch", "encode_arrays"):
            distance = next(i for i, base in enumerate(cls.__mro__) if method in vars(base))
            if nearest < distance and vars(cls.__mro__[distance]).get("_has_short_cuts"):
                setattr(cls, method, getattr(Encoder, method))
            nearest = min(nearest, distance)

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
        check_batch(texts)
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
        return look_up_tokens(self, table, tokens)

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
        # Prepared data is checked against it. So what `options` and `files` give for a saved
        # encoder may never change: a later option is left out while it has its default.
        digest = hashlib.sha256(self._description().encode())
        files = self.files()
        for name in sorted(files):
            digest.update(f"\0{name}\0{len(files[name])}\0".encode())
            digest.update(files[name])
        return digest.hexdigest()

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes all that `Encoder.load` needs into `folder`."""
        files = {**self.files(), DESCRIPTION_FILE: self._description().encode()}
        for name, content in files.items():
            write_bytes(Path(folder, name), content)

    @staticmethod
    def load(folder: str | os.PathLike[str]) -> "Encoder":
        """The encoder that `save` wrote. Gin's bindings have no effect on it."""
        path = Path(folder, DESCRIPTION_FILE)
        try:
            description = json.loads(read_bytes(path))
            name, options = description["encoder"], description["options"]
        except NotFoundError:
            raise NotFoundError(f"{folder} holds no saved encoder: {path} is missing.") from None
        except (ValueError, KeyError, TypeError) as error:
            raise DataError(f"{path} is damaged: {error!r}.") from None
        cls = registry.encoder(str(name))
        try:
            return cls.restore(options, Path(folder))
        except UttersetError:
            raise
        except (KeyError, TypeError, ValueError) as error:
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
