"""Looks up, sorts and joins a corpus's lists on disk, so that memory does not grow with them."""

import errno
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from utterset.errors import StorageError

Database = sqlite3.Connection

_SEEN = "PRAGMA cache_size = -8000; CREATE TABLE seen (key PRIMARY KEY, text) WITHOUT ROWID"


@contextmanager
def database(schema: str) -> Iterator[Database]:
    """SQLite keeps a small cache, spills to the temporary folder, and leaves no file behind."""
    try:
        with closing(_connect(schema)) as connection:
            yield connection
    except sqlite3.OperationalError as error:
        raise _no_room(error) from error


def sorted_on_disk(rows: Iterable[tuple[Any, ...]], width: int) -> Iterator[Any]:
    """As `sorted`, for rows of `width` strings, bytes or numbers."""
    columns = ", ".join(f"c{number}" for number in range(width))
    with database(f"CREATE TABLE rows ({columns})") as db:
        db.executemany(f"INSERT INTO rows VALUES ({', '.join('?' * width)})", rows)
        yield from db.execute(f"SELECT * FROM rows ORDER BY {columns}")


class FirstSeen:
    """The first text that each key was given, in `file` or else in the temporary folder."""

    def __init__(self, file: Path | None = None) -> None:
        self._file = file
        self._db: Database | None = None

    def add(self, key: str, text: str) -> str | None:
        """Returns the text that the key already has, if any."""
        added = self._execute("INSERT OR IGNORE INTO seen VALUES (?, ?)", _held(key), _held(text))
        return None if added.rowcount else self.get(key)

    def get(self, key: str) -> str | None:
        row = self._execute("SELECT text FROM seen WHERE key = ?", _held(key)).fetchone()
        text = row[0] if row else None
        return text.decode(errors="surrogatepass") if isinstance(text, bytes) else text

    def close(self) -> None:
        if self._db:
            self._db.close()

    def _execute(self, statement: str, *values: str | bytes) -> sqlite3.Cursor:
        try:
            self._db = self._db or _connect(_SEEN, self._file)
            return self._db.execute(statement, values)
        except sqlite3.OperationalError as error:
            # Whoever chose the file's folder can best say how to make room in it.
            raise OSError(errno.ENOSPC, str(error)) if self._file else _no_room(error) from error


def _connect(schema: str, file: Path | None = None) -> Database:
    # The data is thrown away, so it needs no journal, and no lock, which some network file
    # systems would refuse. A stream may be read by one thread after another.
    address = f"{file.absolute().as_uri()}?nolock=1" if file else ""
    connection = sqlite3.connect(address, uri=True, check_same_thread=False)
    connection.executescript(f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {schema}")
    return connection


def _held(text: str) -> str | bytes:
    """A file's name may hold bytes that are not UTF-8, which SQLite refuses in text."""
    return text if text.isascii() else text.encode(errors="surrogatepass")


def _no_room(error: sqlite3.OperationalError) -> StorageError:
    return StorageError(
        f"The list of examples cannot be sorted in the temporary folder ({error}). "
        "Make room there, or point TMPDIR at another."
    )
