"""Lets users' code write "into data_dir", without touching it until the run has succeeded.

The code writes into a stand-in folder inside the new generation. Committing the generation
commits those files too: whoever next opens the store finishes moving them, if the writer died.
"""

import json
import shutil
from collections.abc import Collection
from contextlib import suppress
from itertools import islice
from pathlib import Path

from utterset.preparing.record_files import SHARD_NUMBER
from utterset.store.transaction import STAGED

STAGE, _REPLACED = STAGED
_COPIED_BYTES = 256 << 20
_LEAST_COST_BYTES = 256 << 10
_SMALL_FOLDER_ENTRIES = 100


class Stage:
    """A folder that looks like `data_dir`, less the `replaced` files and the store.

    Code often writes its vocabulary or labels again, and through a link that would reach the
    original. So small files are copies, and only shards, stores and corpora are links.
    """

    def __init__(self, data_dir: Path, generation: Path, replaced: Collection[Path]) -> None:
        self.path = generation / STAGE
        self._folders: list[Path] = []
        self._hidden, self._store = set(replaced), generation.parent
        entries = self._mirror(data_dir, self.path)
        left, room = [path for path in entries if path in self._hidden], _COPIED_BYTES
        self._untouched: dict[Path, tuple[int, ...]] = {}
        for path in sorted(entries - self._hidden, key=lambda p: ("vocab" not in p.name, _cost(p))):
            stand_in = self.path / path.relative_to(data_dir)
            if _cost(path) <= room:
                room -= _cost(path)
                with suppress(PermissionError):
                    shutil.copy2(path, stand_in)
            if not stand_in.exists():
                stand_in.symlink_to(path)
            self._untouched[stand_in] = _stamp(stand_in)
        names = [str(path.relative_to(data_dir)) for path in left]
        (generation / _REPLACED).write_text(json.dumps(names), encoding="utf-8")

    def _mirror(self, folder: Path, stand_in: Path) -> set[Path]:
        """Makes the small folders, and gives all else that is in them."""
        stand_in.mkdir()
        entries = set()
        for path in folder.iterdir():
            if _is_small_folder(path):
                entries |= self._mirror(path, stand_in / path.name)
                self._folders.append(stand_in / path.name)
            elif path != self._store:
                entries.add(path)
        return entries

    def seal(self) -> None:
        """Leaves in the stage only what the code wrote or changed."""
        for path, stamp in self._untouched.items():
            with suppress(FileNotFoundError, NotADirectoryError):
                if _stamp(path) == stamp:
                    path.unlink()
        for folder in self._folders:
            with suppress(OSError):
                folder.rmdir()


def _is_small_folder(path: Path) -> bool:
    if path.is_symlink() or not path.is_dir() or path.suffix in (".store", ".export"):
        return False
    return 0 < len(list(islice(path.rglob("*"), _SMALL_FOLDER_ENTRIES))) < _SMALL_FOLDER_ENTRIES


def _cost(path: Path) -> int:
    if not path.is_file() or SHARD_NUMBER.search(path.name):
        return _COPIED_BYTES + 1
    return max(path.stat().st_size, _LEAST_COST_BYTES)


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.lstat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def publish(data_dir: Path, generation: Path) -> None:
    """Moves the staged files into `data_dir`. The caller holds the store's lock."""
    stage, replaced = generation / STAGE, generation / _REPLACED
    if replaced.exists():
        for name in json.loads(replaced.read_bytes()):
            (data_dir / name).unlink(missing_ok=True)
        replaced.unlink()
    if stage.exists():
        _move_into(stage, data_dir)


def _move_into(source: Path, folder: Path) -> None:
    for path in source.iterdir():
        if (folder / path.name).is_dir() and path.is_dir() and not path.is_symlink():
            _move_into(path, folder / path.name)
        else:
            shutil.move(path, folder / path.name)
    source.rmdir()
