"""Keeps a generation's files for as long as a reader may want to open them."""

import gc
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

if sys.platform != "win32":
    import fcntl


def hold(file: Path) -> Any:
    """Holds the file's folder while the result lives. A file system without locks does not."""
    with suppress(OSError):
        opened = pa.memory_map(str(file))
        if sys.platform != "win32":
            fcntl.flock(opened.fileno(), fcntl.LOCK_SH | fcntl.LOCK_NB)
        if sys.platform != "linux":
            return opened
        # There a map keeps the lock of the file that it was made from, and needs no descriptor.
        with opened:
            return opened.read_buffer()


def is_held(file: Path) -> bool:
    if _is_locked(file):
        gc.collect()  # The holder may be a reader of this process that is no longer in use.
        return _is_locked(file)
    return False


def _is_locked(file: Path) -> bool:
    try:
        if sys.platform == "win32":
            file.replace(file)  # Refused while the file is open.
        else:
            with file.open("r+b") as opened:
                fcntl.flock(opened, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, PermissionError if sys.platform == "win32" else BlockingIOError)
    return False
