"""Names for files, from which ids are made."""

import os
from collections.abc import Iterable, Iterator

from utterset.sources.files import portable
from utterset.sources.scratch import database


def short_names(paths: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yields distinct paths, each with a name that no other has: its stem, after as few folders
    as that takes. Files that differ only in their endings keep them.
    """
    schema = "CREATE TABLE files (path, whole, stem); CREATE TABLE named (n INTEGER PRIMARY KEY)"
    with database(schema) as db:
        shared = None
        for path in paths:
            whole = portable(path).replace(os.sep, "/")
            while shared is None or not whole.startswith(shared):
                above = whole if shared is None else shared[:-1]
                shared = above[: above.rfind("/") + 1]
            row = os.fsencode(path), whole, os.path.splitext(whole)[0]  # noqa: PTH122 (speed)
            db.execute("INSERT INTO files VALUES (?, ?, ?)", row)
        db.execute(
            "UPDATE files SET stem = whole WHERE stem IN (SELECT name FROM (SELECT stem name FROM "
            "files UNION ALL SELECT whole FROM files) GROUP BY name HAVING COUNT() > 1)"
        )
        # The folders that all share would tie a name to where the corpus lies.
        start = len(shared or "")
        db.create_function("tail", 2, lambda stem, n: "/".join(stem[start:].split("/")[-n:]))
        length = 0
        while db.execute("SELECT 1 FROM files").fetchone():
            length += 1
            for n, encoded, name in db.execute(
                "SELECT n, path, name FROM (SELECT *, COUNT() OVER (PARTITION BY name) uses FROM "
                "(SELECT rowid n, path, stem, tail(stem, ?) name FROM files)) "
                "WHERE uses = 1 OR name = SUBSTR(stem, ?) ORDER BY n",
                (length, start + 1),
            ):
                db.execute("INSERT INTO named VALUES (?)", (n,))
                yield os.fsdecode(encoded), name
            db.executescript("DELETE FROM files WHERE rowid IN named; DELETE FROM named")
