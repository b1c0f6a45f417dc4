"""Plain text with an example a line, and pairs of such files whose lines belong together."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from utterset import registry
from utterset.errors import ConfigError, DataError
from utterset.sources.archives import COMPRESSED_ENDINGS
from utterset.sources.base import Source, Wanted, check_options, names_splits
from utterset.sources.columns.names import LANGUAGE
from utterset.sources.corpus import Corpus, counted, name_in, text_file
from utterset.sources.files import ending
from utterset.sources.layouts.tables.base import TABLE_ENDINGS
from utterset.sources.lines import MAX_LINE_CHARS, TOO_LONG, Line, TextFile
from utterset.sources.sample import Fault, Note, Omission, Sample, Samples
from utterset.sources.short_names import short_names
from utterset.sources.splits import dealt, named_splits, split_named, with_path_names
from utterset.text_decoding import NOT_TEXT, checked_encoding

_TEXT_ENDINGS = (".txt", ".text", ".tokens", ".raw")
_NO_TEXT = (*TABLE_ENDINGS, *COMPRESSED_ENDINGS, ".bin", ".idx", ".py", ".sh", ".md")
_ABOUT = re.compile(r"(readme|licen[sc]e|copying|notice|citation)\b", re.IGNORECASE)
_INPUTS = ("src", "source", "sources", "input", "inputs", "in")
_TARGETS = ("tgt", "trg", "target", "targets", "output", "outputs", "out", "ref")
_CODE = re.compile(r"[a-z]{2,3}([_-][A-Z][A-Za-z]{1,3})?")
_ENGLISH = re.compile(r"(en|eng|english)([_-].+)?")
# IWSLT's training files.
_ABOUT_A_TALK = re.compile(
    r"<(url|talkid|keywords|speaker|title|description|reviewer|translator)\b[^>]*>.*</\1>"
    r"|<doc [^>]*>|</doc>"
)
_UNITS = ("line", "paragraph", "file")


@registry.register_source("text")
class PlainTextSource(Source):
    """Plain text files.

    Args:
        unit: What makes one example: a "line", a "paragraph" or a "file".
        encoding: The encoding of its text files, such as "cp1252". The default is UTF-8.
        keep_white_space: Whether to keep the white space around a text.
    """

    precedence = 10

    def __init__(
        self, *, unit: str = "line", encoding: str | None = None, keep_white_space: bool = False
    ) -> None:
        check_options(bool, "True or False", keep_white_space=keep_white_space)
        self._keeps_white_space = keep_white_space
        if unit not in _UNITS:
            raise ConfigError(f"unit is {' or '.join(map(repr, _UNITS))}, not {unit!r}.")
        self._unit, self._encoding = unit, checked_encoding(encoding)

    def looks_for(self, wanted: Wanted) -> str | None:
        return ".txt files" if list(wanted.values()) == ["text"] else None

    def recognises(self, corpus: Corpus, wanted: Wanted) -> bool:
        return any(ending(path.name) not in TABLE_ENDINGS for path in self._files(corpus))

    def advice(self, corpus: Corpus, wanted: Wanted) -> str:
        return self._not_text(corpus)

    def _not_text(self, corpus: Corpus) -> str:
        paths = corpus.files if corpus.is_one_file else corpus.files.ending_in(_TEXT_ENDINGS)
        binary = (path for path in paths if text_file(corpus, path, self._encoding).is_binary)
        return next((f"{corpus.place(path)}: {NOT_TEXT}" for path in binary), "")

    @names_splits
    def read(self, corpus: Corpus, wanted: Wanted) -> Samples:
        if not (paths := list(self._files(corpus))):
            layout = f"{', '.join(_TEXT_ENDINGS)} files"
            raise corpus.nothing_found("text", layout, self._not_text(corpus))
        yield from _unread(corpus, set(paths))
        stated, notes = named_splits(corpus, paths)
        yield from notes
        stated = with_path_names(stated)
        names = dict(short_names(map(str, stated or paths)))
        items = (
            item
            for path in stated or paths
            for item in self._items(corpus, path, names[str(path)], stated.get(path, ""), wanted)
        )
        yield from dealt(items, wanted, self._unit)

    def _files(self, corpus: Corpus) -> Iterator[Path]:
        has_endings = any(not _ABOUT.match(p.name) for p in corpus.files.ending_in(_TEXT_ENDINGS))
        for path in corpus.files:
            last = ending(path.name)
            is_named = not has_endings and last not in _NO_TEXT and split_named(path.name)
            is_text = (last in _TEXT_ENDINGS or is_named) and not _ABOUT.match(path.name)
            is_meant = corpus.is_one_file or is_text
            if is_meant and not text_file(corpus, path, self._encoding).is_binary:
                yield path

    def _items(
        self, corpus: Corpus, path: Path, name: str, split: str, wanted: Wanted
    ) -> Iterator[Sample | Fault | Note]:
        [feature] = wanted
        file = text_file(corpus, path, self._encoding)
        for number, text in self._units(file.lines()):
            if isinstance(text, DataError):
                yield Fault(f"{file.place}:{number}", str(text))
            elif stripped := text.strip():
                text = text if self._keeps_white_space else stripped
                yield Sample(f"{name}#{number}", split, {feature: text}, f"{file.place}:{number}")

    def _units(self, lines: Iterator[Line]) -> Iterator[Line]:
        if self._unit == "line":
            yield from lines
            return
        for _, group in groupby(lines, lambda x: self._unit == "file" or not str(x[1]).strip()):
            yield _joined(group, self._unit)


def _unread(corpus: Corpus, read: set[Path]) -> Iterator[Note]:
    if others := [path for path in corpus.files if path not in read]:
        yield Omission(f"Passed over {counted(len(others), 'file')}: {corpus.listing(others)}.")


def _joined(lines: Iterator[Line], unit: str) -> Line:
    first, parts, size = 0, [], 0
    for number, line in lines:
        first = first or number
        if isinstance(line, DataError):
            return number, line
        if (size := size + len(line) + 1) > MAX_LINE_CHARS:
            return first, DataError(TOO_LONG.replace("line", unit))
        parts.append(line)
    return first, "\n".join(parts)


@registry.register_source("parallel_text")
class ParallelTextSource(Source):
    """Two files whose names differ in one word: `train.en` and `train.de`, `src.txt` and `tgt.txt`.

    Without the two sides, the inputs are the files called `src` or `source`. Failing that, they are
    the first of a pair such as `de-en` in the name, then English, then the first in the alphabet.

    Args:
        inputs_side: The word in the names of the files of inputs, such as "en".
        targets_side: The word in the names of the files of targets, such as "de".
        encoding: The encoding of its text files, such as "cp1252". The default is UTF-8.
        keep_white_space: Whether to keep the white space around a text.
    """

    precedence = 40

    def __init__(
        self,
        *,
        inputs_side: str | None = None,
        targets_side: str | None = None,
        encoding: str | None = None,
        keep_white_space: bool = False,
    ) -> None:
        check_options(bool, "True or False", keep_white_space=keep_white_space)
        self._keeps_white_space = keep_white_space
        check_options(
            str, "a word such as 'en'", inputs_side=inputs_side, targets_side=targets_side
        )
        if inputs_side and inputs_side == targets_side:
            raise ConfigError(f"inputs_side and targets_side are both {inputs_side!r}. Change one.")
        self._sides, self._encoding = (inputs_side, targets_side), checked_encoding(encoding)

    def looks_for(self, wanted: Wanted) -> str | None:
        fits = wanted == {"inputs": "text", "targets": "text"}
        return "pairs of files such as train.en and train.de" if fits else None

    def recognises(self, corpus: Corpus, wanted: Wanted) -> bool:
        return any(len(sides) > 1 for sides in self._groups(corpus).values())

    @names_splits
    def read(self, corpus: Corpus, wanted: Wanted) -> Samples:
        groups = self._groups(corpus)
        first, second = self._direction(corpus, [g for g in groups.values() if len(g) > 1])
        pairs: dict[Path, tuple[Path, str]] = {}
        lone: dict[Path, str] = {}
        for name, sides in groups.items():
            if first in sides and second in sides:
                pairs[sides[first]] = sides[second], name
            elif (path := sides.get(first) or sides.get(second)) and split_named(name) == "train":
                lone[path] = second if first in sides else first
        for path, other in lone.items():
            # Without its training files, a corpus's test data would be split and trained on.
            if not any(split_named(name) == "train" for _, name in pairs.values()):
                raise DataError(f"{corpus.place(path)} has no {other} file. Put it beside it.")
            yield Omission(
                f"Passed over {name_in(corpus, path)}, which has no {other} file beside it."
            )
        if not pairs:
            raise corpus.nothing_found("parallel text", f"files named for {first} and {second}")
        yield Note(f"The inputs are the {first} files, and the targets the {second} files.")
        yield from _unread(corpus, {*pairs, *lone, *(targets for targets, _ in pairs.values())})
        stated, notes = named_splits(corpus, list(pairs))
        yield from notes
        stated = with_path_names(stated)
        items = (
            item
            for path in stated or pairs
            for item in self._items(corpus, path, *pairs[path], stated.get(path, ""))
        )
        yield from dealt(items, wanted, "line")

    def _groups(self, corpus: Corpus) -> dict[str, dict[str, Path]]:
        """Files by what is left of their names without their side, and then by side."""
        groups: dict[str, dict[str, Path]] = defaultdict(dict)
        for path in corpus.files:
            name, last = name_in(corpus, path), ending(path.name)
            if last in _NO_TEXT or _ABOUT.match(path.name):
                continue
            name = name[: -len(last)] if last in _TEXT_ENDINGS else name
            for word in reversed(list(re.finditer(r"(?<=\.)[^./]+$|[^\W_]+", name))):
                is_ending = word.end() == len(name) and name[: word.start()].endswith(".")
                if self._is_side(word[0], is_ending):
                    with suppress(DataError):
                        if text_file(corpus, path, self._encoding).is_binary:
                            break
                    rest = name[: word.start()][:-1] + name[word.end() :]
                    side = word[0] if word[0] in self._sides else word[0].lower()
                    groups[rest.strip("./_-") or "line"].setdefault(side, path)
                    break
        return groups

    def _is_side(self, word: str, is_ending: bool) -> bool:
        if all(self._sides) or word in self._sides:
            return word in self._sides
        if word.lower() in (*_INPUTS, *_TARGETS) or LANGUAGE.fullmatch(word):
            return True
        return is_ending and bool(_CODE.fullmatch(word)) and not split_named(word)

    def _direction(self, corpus: Corpus, groups: list[dict[str, Path]]) -> tuple[str, str]:
        first, second = self._sides
        if first and second:
            return first, second
        sides = sorted({side for group in groups for side in group})
        if not sides:
            raise corpus.nothing_found("parallel text", "files such as train.en and train.de")
        # OPUS puts the sentences' ids in a third file.
        sides = [side for side in sides if side not in ("ids", "xml")] if len(sides) > 2 else sides
        if len(sides) != 2 or not {first, second} <= {*sides, None}:
            raise ConfigError(
                f"{corpus.source} has files for {', '.join(sides)}. Choose two with "
                "ParallelTextSource.inputs_side and ParallelTextSource.targets_side."
            )
        names = " ".join(name_in(corpus, path).lower() for path in groups[0].values())

        def rank(side: str) -> tuple[bool, ...]:
            other = sides[sides[0] == side]
            is_first = side in _INPUTS or other in _TARGETS or f"{side}-{other}" in names
            return side == first or other == second, is_first, bool(_ENGLISH.fullmatch(side))

        first, second = sorted(sides, key=rank, reverse=True)
        return first, second

    def _items(
        self, corpus: Corpus, inputs: Path, targets: Path, name: str, split: str
    ) -> Iterator[Sample | Fault | Note]:
        files = [text_file(corpus, path, self._encoding) for path in (inputs, targets)]
        # Counted first: after a lost line, every pair would be wrong.
        counts = [max((n for n, line in f.lines() if str(line).strip()), default=0) for f in files]
        if counts[0] != counts[1] and min(map(_length, files)) < max(counts):
            raise DataError(
                f"{files[0].place} has {counted(counts[0], 'line')} and {files[1].place} has "
                f"{counts[1]:,}, so they cannot be paired. Find the line that one of them lacks."
            )
        tagged = 0
        for pair in zip(*(file.lines() for file in files), strict=False):
            number, texts = pair[0][0], [str(line).strip() for _, line in pair]
            if not any(texts):
                continue
            if texts[0].startswith("<") and all(map(_ABOUT_A_TALK.fullmatch, texts)):
                tagged += 1
                continue
            for file, (_, line), text in zip(files, pair, texts, strict=True):
                if isinstance(line, DataError) or not text:
                    reason = text or "this line is empty, and the other side's is not."
                    yield Fault(f"{file.place}:{number}", reason, f"{name}#{number}")
                    break
            else:
                texts = [str(line) for _, line in pair] if self._keeps_white_space else texts
                fields = {"inputs": texts[0], "targets": texts[1]}
                yield Sample(f"{name}#{number}", split, fields, f"{files[0].place}:{number}")
        if tagged:
            yield Note(
                f"Passed over {counted(tagged, 'line')} of {name_in(corpus, inputs)} with a tag "
                "such as <url> or <title>, which describe a talk and are no part of it."
            )


def _length(file: TextFile) -> int:
    return sum(1 for _ in file.lines())
