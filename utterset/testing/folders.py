"""Where a made-up corpus may be written."""

import os
from collections.abc import Iterable
from pathlib import Path

from utterset.errors import ConfigError, StorageError
from utterset.registry.plugins import expanded


def write_corpus(folder: str | os.PathLike[str], files: Iterable[tuple[str, bytes]]) -> Path:
    """The folder must be new: a real corpus has the same file names, and would be overwritten."""
    root = expanded(folder)
    try:
        if root.exists() and any(root.iterdir()):
            raise ConfigError(f"{root} is not empty. Give a new folder for the made-up corpus.")
        for name, content in files:
            path = root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    except OSError as error:
        raise StorageError(f"{error.filename} cannot be written: {error.strerror}.") from None
    return root
