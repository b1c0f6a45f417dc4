"""Sets of TFRecord files, as far as their names and bytes tell. This needs no TensorFlow."""

import fnmatch
import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from utterset.errors import DataError

Records = Mapping[str, list[Path]]
"""Files by split."""

INCOMPLETE_SUFFIX = ".incomplete"
SHARD_NUMBER = re.compile(r"-(\d+)-of-(\d+)")


def find_records(patterns: Mapping[str, str]) -> Records:
    """The files that each split's pattern matches. Only its last part can hold wildcards."""
    records = {}
    for split, pattern in patterns.items():
        folder, name = Path(pattern).parent, Path(pattern).name
        matches = (
            path
            for path in (folder.iterdir() if folder.is_dir() else ())
            if fnmatch.fnmatchcase(path.name, name) and path.suffix != INCOMPLETE_SUFFIX
        )
        if files := sorted(path for path in matches if _holds_records(path)):
            records[split] = files
    return records


def _holds_records(path: Path) -> bool:
    """Tells `name-train.csv`, which is never to be read or replaced, from `name-train.tfrecord`."""
    if not path.is_file():
        return False
    if SHARD_NUMBER.search(path.name):
        return True
    with suppress(OSError), path.open("rb") as file:
        # A record opens with its length, in 64 bits, low byte first. Gzip is refused later.
        start = file.read(8)
        return not start or start[5:] == bytes(3) or start.startswith(b"\x1f\x8b\x08\x00")
    return True


def check_whole(records: Records) -> None:
    """Refuses numbered shards with one missing or there twice, or which two runs have left."""
    for files in records.values():
        numbered = {path: match for path in files if (match := SHARD_NUMBER.search(path.name))}
        seen: dict[tuple[str, int, int], Path] = {}
        for path, match in numbered.items():
            first_seen = seen.setdefault(
                (path.name[: match.start()], int(match[1]), int(match[2])), path
            )
            if first_seen != path:
                raise DataError(
                    f"{first_seen} and {path} are the same shard by their names, so examples "
                    "would be repeated. Move one out of the folder."
                )
        totals = {int(match[2]): path for path, match in numbered.items()}
        if len(totals) > 1:
            raise DataError(
                f"{' and '.join(map(str, totals.values()))} are shards of different runs, so "
                "examples would be repeated. Delete the older set."
            )
        for total, path in totals.items():
            present = {int(match[1]) for match in numbered.values()}
            if len(present) < total:
                first = next(number for number in range(total) if number not in present)
                raise DataError(
                    f"{total - len(present)} of the {total} shards beside {path} are missing, "
                    f"the first being number {first}. Copy them in, or number the rest anew."
                )


def stamp(records: Records) -> str:
    """A digest of the names, sizes and modification times."""
    paths = [path for files in records.values() for path in files]
    facts = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def content(records: Records) -> str:
    """A digest of the names and bytes."""
    digest = hashlib.sha256()
    for path in (path for files in records.values() for path in files):
        with path.open("rb") as file:
            digest.update(ascii(path.name).encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
