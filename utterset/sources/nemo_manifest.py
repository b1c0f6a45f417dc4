"""NeMo's manifests: a JSON object a line, with `audio_filepath` and `text`."""

import json
import math
import reprlib
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from utterset import registry
from utterset.audio.clip import Clip
from utterset.errors import DataError
from utterset.sources.audio_paths import AudioFinder, short_names
from utterset.sources.base import Source, Wanted
from utterset.sources.corpus import NOT_UTF8, Corpus, counted, read_text
from utterset.sources.sample import Fault, Note, Sample, Samples
from utterset.sources.splits import fixed_split, named_splits

_ENDINGS = (".json", ".jsonl", ".ndjson", ".manifest")
_LOOK_AHEAD_CHARS = 1 << 16


@dataclass(frozen=True, slots=True)
class _Line:
    manifest: Path
    place: str
    clip: Clip
    text: str | list[dict[str, Any]]
    lang: str | None


def read_manifest(corpus: Corpus) -> Samples:
    """Yields each line of each manifest: a `Clip` as `inputs`, and `text` as `targets`.

    An id is the audio file's stem, after as many of its folders as tell it from the others.
    A clip with an offset adds `@<seconds>`, and a further use of the same id adds `#2`, `#3`.
    """
    manifests = yield from _choose(corpus)
    stated, notes = named_splits(corpus, manifests)
    finders = {path: AudioFinder(corpus, path) for path in stated or manifests}
    read = {path: list(_read(corpus, path, finder)) for path, finder in finders.items()}
    yield from notes
    for finder in finders.values():
        yield from finder.notes()
    # Of a manifest and its copy from another machine, the one that is right as written is kept.
    order = sorted(finders, key=lambda path: bool(finders[path].detours))
    items = yield from _without_copies(corpus, {path: read[path] for path in order}, stated)
    lines = [item for item in items if isinstance(item, _Line)]
    names = short_names(line.clip.path for line in lines)
    if stated:
        splits = [stated[line.manifest] for line in lines]
    else:
        # By file, so that no recording has clips on both sides, unless there is only one.
        by_clip = len(names) == 1 and any(line.clip.offset_seconds for line in lines)
        units = [(names[x.clip.path], x.clip.offset_seconds if by_clip else 0) for x in lines]
        by_unit, note = fixed_split(sorted(units), "clip" if by_clip else "audio file")
        splits = [by_unit[unit] for unit in units]
        yield note
    yield from _repeats(lines, splits)
    ids_and_splits = zip(_ids(lines, names), splits, strict=True)
    for item in items:
        if isinstance(item, Fault):
            yield item
        else:
            fields = {"inputs": item.clip, "targets": item.text}
            yield Sample(*next(ids_and_splits), fields, item.place, item.lang)


def _choose(corpus: Corpus) -> Generator[Note, None, list[Path]]:
    """Returns the manifests. Yields a note on the other JSON files."""
    candidates = [p for p in corpus.files if corpus.is_one_file or p.suffix.lower() in _ENDINGS]
    manifests = [path for path in candidates if _is_manifest(path)]
    if not manifests:
        raise corpus.nothing_found(
            "NeMo manifest",
            f"{', '.join(_ENDINGS)} files with a line such as "
            '{"audio_filepath": "a.wav", "text": "yes"} for each utterance',
        )
    if others := sorted(set(candidates) - set(manifests)):
        yield Note(
            f"Passed over {counted(len(others), 'file')} with no audio_filepath: "
            f"{corpus.listing(others)}."
        )
    return manifests


def _is_manifest(path: Path) -> bool:
    try:
        return "audio_filepath" in read_text(path, _LOOK_AHEAD_CHARS)
    except DataError:
        # It may well be one, and reading it gives the Fault that says what is wrong.
        return path.suffix.lower() in _ENDINGS


def _read(corpus: Corpus, path: Path, finder: AudioFinder) -> Iterator[_Line | Fault]:
    file = corpus.place(path)
    try:
        content = read_text(path)
    except DataError as error:
        yield Fault(file, str(error))
        return
    start, end = content[:_LOOK_AHEAD_CHARS].lstrip(), content[-_LOOK_AHEAD_CHARS:].rstrip()
    if start.startswith("[") and end.endswith("]"):
        yield Fault(f"{file}:1", "this is one JSON array: write one object a line instead.")
        return
    # splitlines() would also cut at U+2028, which JSON allows within a string.
    for number, line in enumerate(content.split("\n"), 1):
        if line.strip():
            place = f"{file}:{number}"
            try:
                yield _Line(path, place, *_parse(line, finder))
            except DataError as error:
                yield Fault(place, str(error))


def _parse(line: str, finder: AudioFinder) -> tuple[Clip, Any, str | None]:
    if NOT_UTF8.search(line):
        raise DataError("this line has bytes that are not UTF-8: save the file as UTF-8.")
    try:
        row = json.loads(line)
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        raise DataError(f"this line is not one JSON object ({cause}).") from error
    except (ValueError, RecursionError) as error:
        raise DataError("this line holds a number or a nesting too large to read.") from error
    if not isinstance(row, dict):
        raise DataError(f"this line is not a JSON object, but {reprlib.repr(row)}.")
    for key in ("audio_filepath", "text"):
        if key not in row:
            raise DataError(f'this line has no "{key}"; its keys are {reprlib.repr(list(row))}.')
    written, text, lang = row["audio_filepath"], row["text"], row.get("lang")
    if not isinstance(written, str) or not written.strip() or "\0" in written:
        raise _wrong("audio_filepath", "the path of one file", written)
    if not isinstance(lang, str | None):
        raise _wrong("lang", "a string", lang)
    _check_text(text)
    offset, duration = _seconds(row, "offset"), _seconds(row, "duration")
    if duration == 0:
        raise _wrong("duration", "above 0, or left out", row["duration"])
    return Clip(finder.find(written), offset or 0.0, duration), text, lang or None


def _check_text(text: Any) -> None:
    spans = [{"str": text}] if isinstance(text, str) else text
    if not isinstance(spans, list) or not all(
        isinstance(span, dict)
        and isinstance(span.get("str"), str)
        and isinstance(span.get("lang"), str | None)
        for span in spans
    ):
        raise _wrong("text", 'a string, or a list of {"str": ..., "lang": ...} spans', text)
    whole = "".join(span["str"] for span in spans)
    if not whole.strip():
        raise DataError('the transcript is missing: "text" is empty.')
    if NOT_UTF8.search(whole):
        raise DataError('"text" has half of a surrogate pair, which is no character.')


def _seconds(row: dict[str, Any], key: str) -> float | None:
    if (value := row.get(key)) is None:
        return None
    # A manifest that was made from a table often has its numbers in quotes.
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and 0 <= float(value) < math.inf:
            return float(value)
    raise _wrong(key, "a number of seconds, not below 0", value)


def _wrong(key: str, expected: str, value: object) -> DataError:
    return DataError(f'"{key}" must be {expected}, but is {reprlib.repr(value)}.')


def _without_copies(
    corpus: Corpus, read: dict[Path, list[_Line | Fault]], stated: dict[Path, str]
) -> Generator[Note, None, list[_Line | Fault]]:
    """Returns all lines but those that an earlier manifest of the same split has too."""
    owners: dict[tuple[str | None, Clip, str], Path] = {}
    kept: dict[Path, list[_Line | Fault]] = {}
    for manifest, items in read.items():
        copied: Counter[Path] = Counter()
        kept[manifest] = []
        for item in items:
            if isinstance(item, _Line) and len(read) > 1:
                key = (stated.get(manifest), item.clip, str(item.text))
                if (owner := owners.setdefault(key, manifest)) != manifest:
                    copied[owner] += 1
                    continue
            kept[manifest].append(item)
        for owner, count in copied.items():
            yield Note(
                f"Passed over {counted(count, 'line')} of {corpus.name(manifest)} "
                f"that {corpus.name(owner)} has too."
            )
    return [item for path in corpus.files if path in kept for item in kept[path]]


def _repeats(lines: list[_Line], splits: list[str]) -> Iterator[Note]:
    """Yields notes on audio that is given again. Writing a line twice is a way to weight it."""
    first: dict[tuple[Path, float], tuple[_Line, str]] = {}
    repeats: dict[str, list[tuple[_Line, _Line]]] = {}
    for line, split in zip(lines, splits, strict=True):
        key = (line.clip.path, line.clip.offset_seconds)
        earlier, its_split = first.setdefault(key, (line, split))
        if earlier is not line:
            where = f"within {split}"
            if split != its_split:
                where = f"in both {' and '.join(sorted((split, its_split)))}"
            repeats.setdefault(where, []).append((line, earlier))
    for where, pairs in repeats.items():
        yield Note(
            f"Audio is repeated {where}, and kept, on {counted(len(pairs), 'line')}: "
            f"the first is {pairs[0][0].place}, which repeats {pairs[0][1].place}."
        )


def _ids(lines: list[_Line], names: dict[Path, str]) -> Iterator[str]:
    taken: set[str] = set()
    uses: Counter[str] = Counter()
    for line in lines:
        offset = line.clip.offset_seconds
        line_id = plain = names[line.clip.path] + (f"@{offset}" if offset else "")
        while line_id in taken:
            uses[plain] += 1
            line_id = f"{plain}#{uses[plain] + 1}"
        taken.add(line_id)
        yield line_id


@registry.register_source("nemo")
class NemoManifestSource(Source):
    def looks_for(self, wanted: Wanted) -> str | None:
        return "NeMo manifests" if wanted == {"inputs": "audio", "targets": "text"} else None

    def recognises(self, corpus: Corpus, wanted: Wanted) -> bool:
        return corpus.is_one_file or any(path.suffix.lower() in _ENDINGS for path in corpus.files)

    def read(self, corpus: Corpus, wanted: Wanted) -> Samples:
        return read_manifest(corpus)
