"""Paths as users give them."""

import os
import re
from pathlib import Path

from utterset.buckets.addresses import is_address, stand_in
from utterset.buckets.client import follow_environment
from utterset.errors import ConfigError
from utterset.registry.plugins import expanded

PathLike = str | os.PathLike[str]


def data_folder(path: PathLike) -> Path:
    """A `data_dir`, which may be in a bucket."""
    if not is_address(path):
        return absolute(path)
    follow_environment()
    return stand_in(os.fspath(path))


def absolute(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise ConfigError(f"A path was expected, not {path!r}. Check the order of the arguments.")
    if is_url(path) or is_address(path):
        raise ConfigError(
            f"{path!r} is no path on this machine. Only a data_dir, or a source of shards, can be "
            "in a bucket, and its address then begins with s3://, gs:// or az://."
        )
    return expanded(path).resolve()


def is_url(path: PathLike) -> bool:
    return re.match(r"[A-Za-z][\w+]+://", os.fspath(path)) is not None
