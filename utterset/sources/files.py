"""The names of a corpus's files, in a few bytes each."""

import os
import unicodedata
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import overload

_BLOCK = 1024
_PASSED_OVER = ("__MACOSX", "lost+found")


class Files(Sequence[Path]):
    """Paths under one folder. A million `Path` objects would outweigh the rest of the process."""

    def __init__(self, root: Path, names: Iterable[str]) -> None:
        self._root = root
        self._blocks: list[bytes] = []
        self._endings: Counter[str] = Counter()
        names = iter(names)
        while block := list(islice(names, _BLOCK)):
            self._endings.update(map(ending, block))
            self._blocks.append(zlib.compress(os.fsencode("\0".join(block)), 1))

    def __len__(self) -> int:
        return self._endings.total()

    @overload
    def __getitem__(self, index: int) -> Path: ...
    @overload
    def __getitem__(self, index: slice) -> list[Path]: ...
    def __getitem__(self, index: int | slice) -> Path | list[Path]:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        block, position = divmod(range(len(self))[index], _BLOCK)
        return self._root / self._names(block)[position]

    def __iter__(self) -> Iterator[Path]:
        return (self._root / name for name in self.names())

    def names(self) -> Iterator[str]:
        """Yields each path from the root, as the system spells it."""
        return (name for block in range(len(self._blocks)) for name in self._names(block))

    def ending_in(self, endings: Collection[str]) -> Iterator[Path]:
        """Yields the files with one of these lower-case endings, in whatever case they have it."""
        if any(self._endings[each] for each in endings):
            yield from (self._root / name for name in self.names() if ending(name) in endings)

    def _names(self, block: int) -> list[str]:
        return os.fsdecode(zlib.decompress(self._blocks[block])).split("\0")


def ending(name: str) -> str:
    """`.wav` for `a/B.WAV`."""
    return os.path.splitext(name)[1].lower()  # noqa: PTH122 (many times as fast as a Path)


def files_under(root: Path) -> Files:
    """Follows links to folders, but enters no folder twice, and none above the root."""
    seen = set(root.parents)

    def entries(folder: str) -> Iterator[str]:
        names = []
        with os.scandir(root / folder) as found:
            for entry in found:
                if entry.name.startswith(".") or entry.name in _PASSED_OVER:
                    continue
                kind = Path(entry) if entry.is_symlink() else entry
                if kind.is_dir():
                    names.append(f"{entry.name}/")
                elif kind.is_file() or not Path(entry).exists():
                    names.append(entry.name)  # A broken link is the reader's to report.
        names.sort()
        names.sort(key=_order)
        return (folder + name for name in names)

    def is_new(folder: Path) -> bool:
        if (real := folder.resolve()) == folder:
            return True
        # A folder with two names is listed under its own.
        if real in seen or (real.is_relative_to(root) and "/." not in f"/{inner(real)}"):
            return False
        seen.add(real)
        return True

    def inner(path: Path) -> str:
        return "/".join(path.relative_to(root).parts)

    def walk() -> Iterator[str]:
        stack = [entries("")]
        while stack:
            if (name := next(stack[-1], None)) is None:
                stack.pop()
            elif not name.endswith("/"):
                yield name
            elif is_new(root / name):
                stack.append(entries(name))

    return Files(root, walk())


def _order(name: str) -> str:
    key = portable(name).lower()
    return name if key == name else key  # So that a huge folder's names are held once.


def portable(name: str) -> str:
    """A file's name as an id that is the same on every system.

    Accents are composed, which macOS keeps apart, and bytes that are not UTF-8 are escaped.

    Args:
        name: A file's name, or a relative path with forward slashes.
    """
    if name.isascii():
        return name
    return unicodedata.normalize("NFC", name.encode(errors="backslashreplace").decode())
