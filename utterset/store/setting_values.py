"""Settings' values as a manifest holds them."""

import json
import os
from pathlib import Path
from typing import Any

_OPAQUE = "__object__"
_MAKERS: dict[str, Any] = {"__tuple__": tuple, "__set__": set, "__dict__": dict, "__path__": Path}


def as_json(value: Any) -> Any:
    return json.loads(json.dumps(value, default=_plain))


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if hasattr(value, "tolist"):
        return value.tolist()
    # All that can be kept of an object is its name, and a later reader cannot take that over.
    return {_OPAQUE: getattr(value, "__qualname__", type(value).__qualname__)}


def is_opaque(value: Any) -> bool:
    return f'"{_OPAQUE}"' in json.dumps(value)


def tagged(value: Any) -> Any:
    """Marks the types that JSON would change, for a user's `__init__`, which can tell."""
    if isinstance(value, list):
        return [tagged(item) for item in value]
    if isinstance(value, tuple):
        return {"__tuple__": tagged(list(value))}
    if isinstance(value, set | frozenset):
        return {"__set__": tagged(sorted(value, key=repr))}
    if isinstance(value, Path):
        return {"__path__": str(value)}
    if not isinstance(value, dict):
        return value
    if all(isinstance(key, str) for key in value):
        return {key: tagged(item) for key, item in value.items()}
    return {"__dict__": tagged([list(pair) for pair in value.items()])}


def restored(value: Any) -> Any:
    """Undoes `tagged`."""

    def made(fields: dict[str, Any]) -> Any:
        tag = next(iter(fields), "")
        return _MAKERS[tag](fields[tag]) if len(fields) == 1 and tag in _MAKERS else fields

    return json.loads(json.dumps(value), object_hook=made)
