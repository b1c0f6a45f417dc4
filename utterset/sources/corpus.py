"""The files of a source, whether it is a folder, a file, an archive or T2T's prefix."""

import difflib
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from utterset.errors import DataError, NotFoundError, StorageError
from utterset.registry.plugins import expanded
from utterset.sources.archives import bare_name, is_archive, unpack
from utterset.sources.files import Files, files_under, portable
from utterset.sources.lines import TextFile
from utterset.sources.sample import SPLITS, Fault, role_of

_MOST_NEIGHBOURS = 10_000


class Line(str):
    """A line of a corpus's file, which knows where it is from."""

    number: int
    """From 1."""
    place: str
    """`file:line`, for messages."""
    is_left = False


@dataclass(frozen=True, slots=True)
class Corpus:
    """Files to read, and never to write: what `--source` names, unpacked if it is an archive.

    It is path-like, so `Path(corpus)` and `corpus / "train.txt"` work. In an archive that holds
    one folder, that folder is the path.
    """

    source: Path
    """As the user named it."""
    root: Path
    """The folder that holds the files."""
    files: Files
    """Every file but hidden ones, in an order that is the same on every system."""
    is_one_file: bool = False
    """Whether the user named this very file, so that its name need not say what it is."""
    unpacked: Path | None = None
    """The scratch path that stands for the archive."""
    encoding: str | None = None
    """Of its text files, if the user named one."""
    _reading: list["Line"] = field(default_factory=list, repr=False, compare=False)

    def __fspath__(self) -> str:
        if self.is_one_file:
            return str(self.files[0])
        folder = self.root
        if self.unpacked and len(tops := {p.relative_to(folder).parts[0] for p in self.files}) == 1:
            top = folder / min(tops)
            # An archive of one split is not wrapped in that split's folder.
            folder = top if top.is_dir() and not role_of(top.name) else folder
        return str(folder)

    def __str__(self) -> str:
        return os.fspath(self)

    def __truediv__(self, name: str | os.PathLike[str]) -> Path:
        return Path(self, name)

    def lines(self, path: str | os.PathLike[str] = "") -> Iterator["Line"]:
        """Yields a text file's lines that are not blank, without their ends.

        While they are being read, errors name the file and the line.

        Args:
            path: The file, within the corpus or absolute. The default is a corpus of one file.
        """
        file, depth = self.text_file(Path(self, path)), len(self._reading)
        for number, text in file.lines():
            if isinstance(text, DataError):
                raise DataError(f"{file.place}:{number}: {text}")
            if text.strip():
                line = Line(text)
                line.number, line.place = number, f"{file.place}:{number}"
                self._reading[depth:] = [line]
                try:
                    yield line
                except GeneratorExit:
                    # A loop that ends in an error closes this before that error can be placed.
                    line.is_left = True
                    raise
        del self._reading[depth:]

    def current_place(self, failed: bool = False) -> str | None:
        """That of the line that is being read, or that was when reading `failed`."""
        while self._reading and self._reading[-1].is_left and not failed:
            self._reading.pop()
        return self._reading[-1].place if self._reading else None

    def describe(self, text: str) -> str:
        """`text`, with each scratch path rewritten as `<archive>/<member>`."""
        if self.unpacked is None:
            return text
        text = text.replace(str(self.unpacked), str(self.source))
        # A manifest in an archive can name a path beside the members, too.
        return text.replace(str(self.root.parent), str(self.source.parent))

    def place(self, path: Path, line: int | None = None) -> str:
        """`file` or `file:line`, as the user knows the file."""
        return self.describe(str(path)) + ("" if line is None else f":{line}")

    def text_file(self, path: Path, encoding: str | None = None) -> TextFile:
        """`encoding` is a source's own option, which the problem's setting overrides."""
        return TextFile(path, self.place(path), self.encoding or encoding)

    def fault(self, path: Path, error: DataError, id: str | None = None) -> Fault:
        """For an error that stops a whole file, and may start with its place."""
        place = self.place(path)
        return Fault(place, str(error).removeprefix(f"{place}: "), id)

    def name(self, path: Path) -> str:
        """The path within the corpus, which does not depend on where the corpus lies."""
        return portable(path.relative_to(self.root).as_posix())

    def listing(self, paths: Sequence[Path]) -> str:
        """The first few names, for a message."""
        more = f" and {len(paths) - 3:,} more" if len(paths) > 3 else ""
        return ", ".join(self.name(path) for path in paths[:3]) + more

    def nothing_found(self, what: str, looked_for: str, advice: str = "") -> NotFoundError:
        """The error for a source in which a reader finds no `what`."""
        held = self.listing(self.files) or "no files"
        return NotFoundError(
            f"No {what} found in {self.source}. Looked for {looked_for}; the source holds {held}. "
            + (advice or "Check that --source names the corpus.")
        )


def open_corpus(source: str | os.PathLike[str], scratch: Path) -> Corpus:
    """Lists a source's files. An archive is unpacked under `scratch`, which the caller removes."""
    if not os.fspath(source):
        raise NotFoundError("The source is empty. Give a folder, file or archive with --source.")
    named = Path(source)
    path = expanded(named)
    try:
        if path.is_dir():
            root = path.resolve()
            return Corpus(named, root, files_under(root))
        if path.is_file():
            if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods", ".numbers"):
                raise DataError(f"{named} is a workbook. Save its sheet as CSV, and give that.")
            if is_archive(path):
                return _open_archive(path, scratch)
            root = path.parent.resolve()
            return Corpus(named, root, Files(root, [path.name]), is_one_file=True)
        root = Path(os.path.realpath(path.parent))
        prefixed = [root / f"{path.name}_{split}.trees" for split in SPLITS]
        if names := [file.name for file in prefixed if file.is_file()]:
            return Corpus(named, root, Files(root, names))
    except StorageError:
        raise
    except OSError as error:
        raise StorageError(
            f"{error.filename or named} cannot be used: {error.strerror}. "
            "Check the path and its permissions."
        ) from error
    raise NotFoundError(f"The source {os.fspath(source)} is not there. {_advice(source, path)}")


def _advice(source: str | os.PathLike[str], path: Path) -> str:
    written = os.fspath(source)
    if "://" in written:
        return "An address is not fetched: download it, and give its path."
    if "*" in written or "," in written:
        return "A source is one path, not a pattern or a list: give the folder that holds them."
    with suppress(OSError):
        beside = [each.name for each in islice(path.parent.iterdir(), _MOST_NEIGHBOURS)]
        if near := difflib.get_close_matches(path.name, beside, n=1, cutoff=0.8):
            return f"Did you mean {Path(source).parent / near[0]}?"
    return "Check the path given as --source."


def _open_archive(archive: Path, scratch: Path) -> Corpus:
    Path(scratch).mkdir(parents=True, exist_ok=True)
    own = Path(tempfile.mkdtemp(prefix="unpacked-", dir=scratch)).resolve()
    # A reader may take a speaker from the name of the root, so that name must not be random.
    root = own / bare_name(archive)
    try:
        root.mkdir()
        unpacked = unpack(archive, root)
    except BaseException:
        shutil.rmtree(own, ignore_errors=True)
        raise
    return Corpus(archive, root, files_under(root), unpacked != root, unpacked)


def counted(count: int, noun: str) -> str:
    """`1 tree`, `3,914 trees`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
