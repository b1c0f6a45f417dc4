"""Finds the audio files that a manifest names, also after the corpus was moved, and names them."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath

from utterset.errors import DataError
from utterset.sources.corpus import Corpus, counted, portable
from utterset.sources.sample import Note

# Unlike pathlib's, these answer False for a path that is too long or may not be looked at.
_is_file, _is_dir = os.path.isfile, os.path.isdir


class AudioFinder:
    """The audio files of one manifest."""

    def __init__(self, corpus: Corpus, manifest: Path) -> None:
        self._corpus = corpus
        self._manifest = manifest
        self._folders = [path for path in manifest.parents if path.is_relative_to(corpus.root)]
        self._claims: dict[Path, Path] = {}
        self.detours: Counter[str] = Counter()
        """How many paths were not found as written, by where they were found."""

    def find(self, written: str) -> Path:
        """The file that `written` stands for, or a DataError worded as a Fault's reason."""
        if "://" in written:
            raise DataError(f"{written} is a remote address: download it, and give its path.")
        path = Path(os.path.expanduser(written))  # noqa: PTH111 (pathlib's can raise)
        expected = self._manifest.parent / path
        if _is_file(expected):
            return _tidy(expected)
        # Windows writes backslashes, and macOS stores an accent apart from its letter.
        slashed = str(path).replace("\\", "/")
        forms = (slashed, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD")))
        for spelling in dict.fromkeys(forms):
            if _is_file(self._manifest.parent / spelling):
                return _tidy(self._manifest.parent / spelling)
        # Where the folder is there and the file is not, a namesake elsewhere is other audio.
        if not path.is_absolute() or not _is_dir(path.parent):
            for spelling in dict.fromkeys(forms):
                for candidate, detour in self._elsewhere(spelling):
                    # Two paths that end alike are two recordings: one file cannot be both.
                    if _is_file(candidate) and self._claims.setdefault(candidate, path) == path:
                        self.detours[detour] += 1
                        return _tidy(candidate)
        raise DataError(self._corpus.describe(f"there is no audio file {portable(str(expected))}."))

    def _elsewhere(self, written: str) -> Iterator[tuple[Path, str]]:
        """Yields other places to look, best first, each with the words for a note."""
        path = Path(written)
        if path.is_absolute() or PureWindowsPath(written).is_absolute():
            for start in range(1, len(path.parts)):
                for folder in self._folders:
                    detour = f"with {folder} in place of {Path(*path.parts[:start])}"
                    yield folder.joinpath(*path.parts[start:]), detour
            return
        for folder in self._folders[1:]:
            yield folder / path, f"relative to {folder}"
        if self._corpus.unpacked is None or self._corpus.is_one_file:
            # A compressed manifest lies in scratch, but its paths start from where it came from.
            folder = self._corpus.source.parent.absolute()
            if self._corpus.unpacked:
                yield folder / path, f"relative to {folder}"
            yield path.absolute(), "relative to the working directory"

    def notes(self) -> Iterator[Note]:
        """Yields a note for each place, other than the written one, where files were found."""
        for detour, count in self.detours.items():
            text = (
                f"{self._corpus.name(self._manifest)} has {counted(count, 'audio path')} "
                f"not found as written, but found {detour}."
            )
            yield Note(portable(self._corpus.describe(text)))


def _tidy(path: Path) -> Path:
    """Without `..`, so that one file has one path. A linked file keeps its own name."""
    return path.parent.resolve() / path.name if ".." in path.parts else path


def short_names(paths: Iterable[Path]) -> dict[Path, str]:
    """A name for each file that no other has: its stem, after as few folders as that takes.

    Files that differ only in their endings keep them.
    """
    left = list(dict.fromkeys(paths))
    # The folders that all share would tie a name to where the corpus lies.
    shared = len(Path(os.path.commonpath(left)).parts) if len(left) > 1 else -1
    whole = {path: path.parts[shared:] for path in left}
    stems = {path: (*whole[path][:-1], path.stem) for path in left}
    twins = Counter([*stems.values(), *whole.values()])
    parts = {path: stem if twins[stem] == 1 else whole[path] for path, stem in stems.items()}
    names: dict[Path, str] = {}
    length = 0
    while left:
        length += 1
        tails = {path: portable("/".join(parts[path][-length:])) for path in left}
        uses = Counter(tails.values())
        names |= {p: t for p, t in tails.items() if uses[t] == 1 or length >= len(parts[p])}
        left = [path for path in left if path not in names]
    return names
