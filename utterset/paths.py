"""Paths as users give them."""

import os
import re
from pathlib import Path

from utterset.errors import ConfigError
from utterset.registry.plugins import expanded

PathLike = str | os.PathLike[str]


def absolute(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise ConfigError(f"A path was expected, not {path!r}. Check the order of the arguments.")
    if is_url(path):
        raise ConfigError(
            f"{path!r} is no path on this machine. Mount a bucket, or copy its files to a folder."
        )
    return expanded(path).resolve()


def is_url(path: PathLike) -> bool:
    return re.match(r"[A-Za-z][\w+]+://", os.fspath(path)) is not None
