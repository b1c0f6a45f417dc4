"""Reads vocabulary files the same way, whichever system saved them."""

import codecs
import os
from pathlib import Path

from utterset.errors import DataError, NotFoundError, StorageError


def read_lines(path: str | os.PathLike[str]) -> list[str]:
    """The lines of a UTF-8 file, without their ends.

    A byte-order mark, CRLF and a missing last newline change nothing. Only a newline ends a line,
    since form feeds, U+2028 and the like can be pieces of a vocabulary.
    """
    try:
        content = Path(path).read_bytes().removeprefix(codecs.BOM_UTF8)
    except (FileNotFoundError, NotADirectoryError):
        raise NotFoundError(f"There is no vocabulary file at {path}.") from None
    except IsADirectoryError:
        raise NotFoundError(f"{path} is a folder. Name the vocabulary file itself.") from None
    except OSError as error:
        raise StorageError(f"{path} cannot be read: {error.strerror}.") from None
    try:
        lines = content.decode().split("\n")
    except UnicodeDecodeError as error:
        number = content.count(b"\n", 0, error.start) + 1
        raise DataError(
            f"{path}:{number}: byte 0x{content[error.start]:02x} is not UTF-8. "
            "Save the file as UTF-8."
        ) from None
    if not lines[-1]:
        lines.pop()
    return [line.removesuffix("\r") for line in lines]
