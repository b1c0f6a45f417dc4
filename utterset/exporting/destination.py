"""Puts an export into its folder only once it is whole."""

import filecmp
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from utterset.errors import ConfigError, StorageError, UttersetError
from utterset.store.lock import lock
from utterset.store.transaction import sync


class Destination:
    """Files are written into `draft`, a hidden folder, and then published."""

    def __init__(self, folder: Path, draft: Path, earlier: list[Path], overwrite: bool) -> None:
        self.folder, self.draft = folder, draft
        self._earlier, self._overwrite = earlier, overwrite
        self._refuse(earlier, "is there already")

    def _refuse(self, paths: list[Path], state: str) -> None:
        if paths and not self._overwrite:
            raise ConfigError(
                f"{paths[0]} {state}. Pass --overwrite to replace it, or use another output_dir."
            )

    def check_replaced(self) -> None:
        """Refuses to replace a file, such as another problem's vocabulary, with a different one."""
        other = [old for new, old in self._moves() if old.exists() and not _same(new, old)]
        self._refuse(other, "is there already, with other content")

    def _moves(self) -> list[tuple[Path, Path]]:
        files = sorted(path for path in self.draft.rglob("*") if path.is_file())
        return [(path, self.folder / path.relative_to(self.draft)) for path in files]

    def publish(self, last: str) -> None:
        """Moves the draft in. Until the file named `last` is there, the export lacks a part."""
        self.check_replaced()
        moves = sorted(self._moves(), key=lambda m: (m[0].name == last, "-of-" in m[0].name))
        for path, _ in moves:
            sync(path)
        # All of the old goes before any of the new comes, so that the two are never mixed.
        for path in self._earlier:
            _remove(path)
        for path, target in moves:
            if not _same(path, target):
                target.parent.mkdir(parents=True, exist_ok=True)
                path.replace(target)


@contextmanager
def destination(
    folder: Path, name: str, find_earlier: Callable[[], list[Path]], overwrite: bool
) -> Iterator[Destination]:
    """`find_earlier` lists an earlier export's files. The first is one that it cannot lack."""
    draft, lock_file = folder / f".{name}.incomplete", folder / f".{name}.lock"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with lock(lock_file, wait=False):
            try:
                _remove(draft)  # A killed run's.
                made = Destination(folder, draft, find_earlier(), overwrite)
                draft.mkdir()
                yield made
            finally:
                shutil.rmtree(draft, ignore_errors=True)
                # Windows may refuse while it is open. There, releasing the lock deletes it.
                with suppress(PermissionError):
                    lock_file.unlink(missing_ok=True)
    except filelock.Timeout:
        raise StorageError(f"Another export is writing {name} to {folder}. Wait for it.") from None
    except OSError as error:
        if isinstance(error, UttersetError):
            raise
        raise StorageError(
            f"Cannot write to {folder}: {error.strerror or error}. Check its free space and "
            "permissions, or choose another output_dir."
        ) from None


@contextmanager
def as_os_error() -> Iterator[None]:
    """TensorFlow's writers report a full disk with an exception of their own."""
    import tensorflow as tf

    try:
        yield
    except tf.errors.OpError as error:
        raise OSError(error.message) from None


def _same(new: Path, old: Path) -> bool:
    return new.is_file() and old.is_file() and filecmp.cmp(new, old, shallow=False)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
