"""The small state that resumes a run, and what it refuses."""

import dataclasses
import hashlib
import json
import os
import reprlib
from collections.abc import Iterator, Mapping
from typing import Any

from utterset.errors import ConfigError, MismatchError

VERSION = 1
"""Goes up if a release ever puts other rows at a step."""

FILES = "file_digests"
"""The fact that has digests of what batches draw on besides their split, such as noise."""

_MOST_NAMED = 8
_DIGESTED = ("data", "vocabulary", FILES)


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(plain(value), sort_keys=True).encode()).hexdigest()[:16]


def plain(value: Any) -> Any:
    """As JSON holds it. Of an object that is no dataclass, only the class's name is kept."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    name = getattr(value, "__qualname__", type(value).__qualname__)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = [field.name for field in dataclasses.fields(value) if field.init and field.compare]
        return {"class": name, **{field: plain(getattr(value, field)) for field in fields}}
    return name


def step_of(state: Any, facts: Mapping[str, Any], start_step: int) -> int:
    """The step to go on from, if `state` was made with these `facts`."""
    # A framework's checkpoint may give numbers back as arrays.
    step = plain(state.get("step")) if isinstance(state, Mapping) else None
    if not isinstance(state, Mapping) or type(step) is not int or "version" not in state:
        found = reprlib.repr(state)
        raise ConfigError(f"resume_from takes the dict from BatchPlan.state(step), not {found}.")
    if state["version"] != VERSION:
        raise MismatchError(
            f"This state has version {state['version']!r}, and this utterset orders batches as "
            f"version {VERSION} does. Resume with the release that made it."
        )
    if step < 0:
        raise ConfigError(f"The step to resume from must be 0 or more, not {step}.")
    before = {name: value for name, value in state.items() if name not in ("step", "version")}
    if changes := list(_changes((), plain(before), facts)):
        more = f"; and {len(changes) - _MOST_NAMED} more" if len(changes) > _MOST_NAMED else ""
        raise MismatchError(
            f"The run cannot be resumed at step {step:,} with the same examples: "
            f"{'; '.join(changes[:_MOST_NAMED])}{more}. Set these back, or go on with other "
            "batches by Batching(start_step=...)."
        )
    if start_step not in (0, step):
        raise ConfigError(
            f"Batching.start_step is {start_step}, but resume_from goes on at step {step}. "
            "Give only one of them."
        )
    return step


def _changes(path: tuple[str, ...], old: Any, new: Any) -> Iterator[str]:
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = ({str(i): item for i, item in enumerate(side)} for side in (old, new))
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for key in {**new, **old}:
            # The states of release 1.0.0 lack it.
            if key != FILES or key in old:
                yield from _changes((*path, key), old.get(key), new.get(key))
    elif old != new and any(key in _DIGESTED for key in path[-2:]) and isinstance(new, str):
        yield f"{'.'.join(path)} has changed"
    elif old != new:
        yield f"{'.'.join(path)} is {new!r}, and was {old!r}"
