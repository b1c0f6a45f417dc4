"""Remembers ids on disk, so that finding a repeated one takes the same memory for any corpus."""

import errno
import sqlite3
from pathlib import Path


class SeenIds:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._database: sqlite3.Connection | None = None

    def add(self, name: str, place: str) -> str | None:
        """The place of an earlier example with this id, if there is one."""
        try:
            database = self._database or self._open()
            row = name, place.encode(errors="backslashreplace")
            if database.execute("INSERT OR IGNORE INTO ids VALUES (?, ?)", row).rowcount:
                return None
            earlier = database.execute("SELECT place FROM ids WHERE id = ?", (name,)).fetchone()
        except sqlite3.OperationalError as error:
            raise OSError(errno.ENOSPC, str(error)) from None
        return str(earlier[0].decode())

    def _open(self) -> sqlite3.Connection:
        # The file is this run's alone and is thrown away, so it needs no journal and no lock,
        # which some network file systems would refuse.
        self._database = sqlite3.connect(f"{self._path.absolute().as_uri()}?nolock=1", uri=True)
        self._database.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -8000;"
            "CREATE TABLE ids (id TEXT PRIMARY KEY, place BLOB) WITHOUT ROWID;"
        )
        return self._database

    def close(self) -> None:
        if self._database:
            self._database.close()
