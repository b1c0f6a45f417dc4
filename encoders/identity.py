"""What can be said of any encoder, also of a user's own that does not derive from `Encoder`."""

import hashlib
import json
import os
from typing import Any

from utterset.encoders.base import Encoder, Ids

_MOST_PIECES_COMPARED = 100_000


class _Foreign(Encoder):
    """Any object with `encode` and `decode`, held to Tensor2Tensor's reserved ids."""

    def __init__(self, inner: Any) -> None:
        self._inner = inner

    def encode(self, text: str) -> list[int]:
        return list(self._inner.encode(text))

    def decode(self, ids: Ids) -> str:
        return str(self._inner.decode(list(ids)))

    @property
    def vocab_size(self) -> int | None:
        return vocab_size_of(self._inner)

    @property
    def special_ids(self) -> dict[str, int]:
        return {"pad": 0, "eos": 1}


def as_encoder(encoder: Any) -> Encoder:
    return encoder if isinstance(encoder, Encoder) else _Foreign(encoder)


def vocab_size_of(encoder: Any) -> int | None:
    try:
        size = getattr(encoder, "vocab_size", None)
    except NotImplementedError:
        return None
    return None if size is None else int(size)


def is_trained(encoder: Any) -> bool:
    return as_encoder(encoder).is_trained


def is_registered(encoder: Any) -> bool:
    return isinstance(encoder, Encoder) and "name" in vars(type(encoder))


def identity(encoder: Any) -> str:
    """A digest that changes when the encoder's ids change their meaning."""
    if is_registered(encoder) and type(encoder).options is not Encoder.options:
        return str(encoder.fingerprint)
    # A path among its arguments says nothing of the vocabulary. Its pieces do.
    args, kwargs = getattr(encoder, "_call", ((), {}))
    arguments = [_argument(value) for value in args], {k: _argument(kwargs[k]) for k in kwargs}
    pieces = []
    for i in range(min(vocab_size_of(encoder) or 0, _MOST_PIECES_COMPARED)):
        try:
            pieces.append(str(encoder.decode([i])))
        except Exception:
            pieces.append("")
    facts = [type(encoder).__name__, vocab_size_of(encoder), arguments, pieces]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def _argument(value: Any) -> Any:
    if isinstance(value, str):
        return None if os.sep in value else value
    return value if isinstance(value, int | float) else None


def recipe(encoder: Any) -> dict[str, Any]:
    """All that an untrained encoder is."""
    facts = {"encoder": type(encoder).__name__, "options": encoder.options()}
    result: dict[str, Any] = json.loads(json.dumps(facts, default=os.fspath))
    return result
