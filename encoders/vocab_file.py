"""Writes vocabulary files, and reads them the same way whichever system saved them."""

import io
import json
import os
from pathlib import Path
from typing import Any

from utterset.errors import ConfigError, DataError, NotFoundError, StorageError
from utterset.text_decoding import SAVE_AS_UTF8, Decoded


def write_bytes(path: str | os.PathLike[str], content: bytes) -> None:
    """Writes a vocabulary file, and the folders above it."""
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(content)
    except OSError as error:
        raise StorageError(f"{path} cannot be written: {error.strerror}.") from None


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """The content of a vocabulary file."""
    if not isinstance(path, str | os.PathLike):
        raise ConfigError(f"A vocabulary file is named by its path, not by {path!r}.")
    try:
        return Path(path).read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        raise NotFoundError(f"There is no vocabulary file at {path}.") from None
    except IsADirectoryError:
        raise NotFoundError(f"{path} is a folder. Name the vocabulary file itself.") from None
    except OSError as error:
        raise StorageError(f"{path} cannot be read: {error.strerror}.") from None


def read_lines(path: str | os.PathLike[str]) -> list[str]:
    """The lines of a UTF-8 file, without their ends.

    A byte-order mark, CRLF and a missing last newline change nothing. Only a newline ends a line,
    since form feeds, U+2028 and the like can be pieces of a vocabulary.
    """
    lines = _read_text(path).split("\n")
    if not lines[-1]:
        lines.pop()
    return [line.removesuffix("\r") for line in lines]


def read_json(path: str | os.PathLike[str]) -> Any:
    """The value in a UTF-8 JSON file, with or without a byte-order mark."""
    try:
        return json.loads(_read_text(path))
    except json.JSONDecodeError as error:
        raise DataError(
            f"{path}:{error.lineno}: this is not JSON at column {error.colno} ({error.msg}). "
            "Mend the file, or fetch it again."
        ) from None


def _read_text(path: str | os.PathLike[str]) -> str:
    content = io.BytesIO(read_bytes(path))
    return "".join(Decoded(content, os.fspath(path), "utf-8", SAVE_AS_UTF8).sound_pieces())
