"""The files of a source, whether it is a folder, a file, an archive or T2T's prefix."""

import difflib
import functools
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from utterset.errors import DataError, NotFoundError, StorageError, UttersetError, shown
from utterset.registry.plugins import expanded
from utterset.sources.archives import bare_name, is_archive, unpack
from utterset.sources.files import Files, files_under, portable
from utterset.sources.lines import TextFile
from utterset.sources.open_lines import Line, OpenLines
from utterset.sources.sample import SPLITS, Fault, role_of
from utterset.text_decoding import SURROGATE

_MOST_NEIGHBOURS = 10_000
_HEAD_CHARACTERS = 4096


@dataclass(frozen=True)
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
    """The path of every file but hidden ones, in an order that is the same on every system."""
    is_one_file: bool = False
    """Whether the user named this very file, so that its name need not say what it is."""
    _unpacked: Path | None = None
    """The scratch path that stands for the archive."""
    encoding: str | None = None
    """Of its text files, if the user named one."""
    _open_lines: OpenLines = field(default_factory=OpenLines, repr=False, compare=False)
    _is_at_top: bool = False
    """Whether `root` is known to be the corpus's top folder, whatever it holds."""
    _is_part: bool = False
    """Whether other sources are read with it, so that it may well be one split alone."""

    @functools.cached_property
    def _path(self) -> Path:
        if self.is_one_file:
            return self.files[0]
        if self._unpacked and not self._is_at_top:
            tops = {name.partition("/")[0] for name in self.files.names()}
            top = self.root / min(tops, default="")
            # An archive of one split is not wrapped in that split's folder.
            if len(tops) == 1 and top.is_dir() and not role_of(top.name):
                return top
        return self.root

    def __fspath__(self) -> str:
        return str(self._path)

    def __str__(self) -> str:
        return os.fspath(self)

    def __truediv__(self, name: str | os.PathLike[str]) -> Path:
        path = self._path / name
        if self._path == self.root or os.path.isabs(name):  # noqa: PTH117 (no Path to make)
            return path
        if self.is_one_file:
            if path == self._path:
                return path
            raise NotFoundError(
                f"{self.source} is one file, so it holds no {os.fspath(name)}. "
                "Give the corpus's folder or archive as --source."
            )
        # An archive's only folder may be a part of the layout, as `wav/` is, and no wrapping.
        top = self._path.name
        names_top = Path(name).parts[:1] == (top,) and not (self._path / top).exists()
        return self.root / name if names_top else path

    def lines(
        self, path: str | os.PathLike[str] = "", *, keep_blank: bool = False, strict: bool = True
    ) -> Iterator[Line]:
        """Yields a text file's lines that are not blank, without their ends.

        While they are being read, errors name the file and the line. Only a line feed ends a line,
        unless the file has none.

        Args:
            path: The file, within the corpus or absolute. The default is a corpus of one file.
            keep_blank: Yields blank lines too, as files that are aligned by line need.
            strict: If false, a line that cannot be decoded is no error, but has a `fault`.
        """
        return self._open_lines.follow(self._text_file(path), keep_blank, strict)

    def text(self, path: str | os.PathLike[str] = "", *, strict: bool = True) -> str:
        """A text file's whole text, with a line feed for each kind of line end.

        A file that cannot be read or is not text raises a `DataError`, which `fault` takes.

        Args:
            path: As for `lines`.
            strict: If false, bytes that cannot be decoded are no error, but become U+DCFF.
        """
        file = self._text_file(path)
        text = file.whole()
        if strict and not text.isascii() and (bad := SURROGATE.search(text)):
            line = text.count("\n", 0, bad.start()) + 1
            raise DataError(f"{file.place}:{line}: this line {file.misfit}")
        return text

    def head(self, path: str | os.PathLike[str] = "") -> str:
        """Any file's first 4,096 characters, to tell what it is. Empty if it cannot be read.

        Args:
            path: As for `lines`.
        """
        try:
            return self._text_file(path).start[:_HEAD_CHARACTERS]
        except DataError:
            return ""

    def place(self, path: str | os.PathLike[str], line: int | None = None) -> str:
        """`file` or `file:line`, as the user knows the file, even inside an archive.

        Args:
            path: One of `files`, or what `corpus / name` gave.
            line: From 1.
        """
        return described(self, str(path)) + ("" if line is None else f":{line}")

    def fault(self, path: str | os.PathLike[str], error: Exception, id: str | None = None) -> Fault:
        """The `Fault` to yield for a file that could not be read, so that it can be skipped.

        Args:
            path: As for `place`.
            error: What `text`, or your own code, raised.
            id: That of the example that is lost.
        """
        place, reason = self.place(path), described(self, str(error))
        if placed := re.match(rf"({re.escape(place)}(:\d+)?): ", reason):
            return Fault(placed[1], reason[placed.end() :], id)
        return Fault(place, reason, id)

    def listing(self, paths: Sequence[Path]) -> str:
        """The first three names, and how many more there are, for a message.

        Args:
            paths: Files or folders of the corpus.
        """
        more = f" and {len(paths) - 3:,} more" if len(paths) > 3 else ""
        return ", ".join(name_in(self, path) for path in paths[:3]) + more

    def nothing_found(self, what: str, looked_for: str, advice: str = "") -> NotFoundError:
        """The error to raise for a source that is not this corpus. It says what the source holds.

        Args:
            what: What there is none of, such as `"utterances"`.
            looked_for: The files that would have been read.
            advice: A sentence on what to do.
        """
        held = self.listing(self.files) or "no files"
        return NotFoundError(
            f"No {what} found in {self.source}. Looked for {looked_for}; the source holds {held}. "
            + (advice or "Check that --source names the corpus.")
        )

    def _text_file(self, path: str | os.PathLike[str]) -> TextFile:
        if os.fspath(path):
            return text_file(self, self / path)
        if len(self.files) != 1:
            raise self.nothing_found("single file", "one file", "Give that file as --source.")
        return text_file(self, self.files[0])


def text_file(corpus: Corpus, path: Path, encoding: str | None = None) -> TextFile:
    """`encoding` is a source's own option, which the problem's setting overrides."""
    return TextFile(path, corpus.place(path), corpus.encoding or encoding)


def name_in(corpus: Corpus, path: Path) -> str:
    """The path from the root, which does not depend on where the corpus lies."""
    return portable(path.relative_to(corpus.root).as_posix())


def is_unpacked(corpus: Corpus) -> bool:
    return corpus._unpacked is not None


def described(corpus: Corpus, text: str) -> str:
    """`text`, with each scratch path rewritten as `<archive>/<member>`."""
    if corpus._unpacked is None:
        return shown(text)
    text = text.replace(str(corpus._unpacked), str(corpus.source))
    # A manifest in an archive can name a path beside the members, too.
    return text.replace(str(corpus.root.parent), str(corpus.source.parent))


def followed(corpus: Corpus, lines: OpenLines) -> Corpus:
    """The corpus for one pass over it, which tells `lines` where that pass is."""
    return replace(corpus, _open_lines=lines)


def open_corpus(source: str | os.PathLike[str], scratch: Path) -> Corpus:
    """Lists a source's files. An archive is unpacked under `scratch`, which the caller removes."""
    if not os.fspath(source):
        raise NotFoundError("The source is empty. Give a folder, file or archive with --source.")
    named = Path(source)
    path = expanded(named)
    with storage_errors(named):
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
    raise NotFoundError(f"The source {os.fspath(source)} is not there. {_advice(source, path)}")


@contextmanager
def storage_errors(named: Path) -> Iterator[None]:
    try:
        yield
    except UttersetError:
        raise
    except OSError as error:
        raise StorageError(
            f"{error.filename or named} cannot be used: {error.strerror}. "
            "Check the path and its permissions."
        ) from error


def _advice(source: str | os.PathLike[str], path: Path) -> str:
    written = os.fspath(source)
    if "://" in written:
        return "An address is not fetched: download it, and give its path."
    if "*" in written or "," in written:
        return "A source is one path: give the folder that holds them, or repeat --source."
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
    """A number with its noun, for a note: `1 tree`, `3,914 trees`.

    Args:
        count: How many.
        noun: In the singular. Its plural must end in a plain s.
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
