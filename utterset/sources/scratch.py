"""Tables on disk, for sorting and joining a corpus's lists without holding them in memory."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from utterset.errors import StorageError


@contextmanager
def database(schema: str) -> Iterator[sqlite3.Connection]:
    """SQLite keeps a small cache, spills to the temporary folder, and leaves no file behind."""
    try:
        # A stream may be read by one thread after another.
        with closing(sqlite3.connect("", check_same_thread=False)) as connection:
            connection.executescript(f"PRAGMA journal_mode = OFF; {schema}")
            yield connection
    except sqlite3.OperationalError as error:
        raise StorageError(
            f"The list of examples cannot be sorted in the temporary folder ({error}). "
            "Make room there, or point TMPDIR at another."
        ) from error
