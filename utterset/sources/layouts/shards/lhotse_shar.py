"""Lhotse's Shar: `cuts.000000.jsonl.gz`, and a file for each other field, all in the same order."""

import re
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from utterset.audio.clip import Clip
from utterset.errors import DataError
from utterset.sources.corpus import Corpus
from utterset.sources.layouts.shards.reading import Entry, entries, members, parsed

_CUTS = re.compile(r"cuts\.(\d+)\.jsonl(\.gz)?")
_RECORDINGS = re.compile(r"recording\.(\d+)\.tar")
_FIELD = re.compile(r"(?!cuts)\w+\.(\d+)\.jsonl(\.gz)?")
_SLACK_SECONDS = 0.01

Cuts = Generator[tuple[int, Entry | DataError, Clip | None], None, None]


def tar_of(cuts: Path) -> Path | None:
    """Where the audio is, if this is a shard of Shar."""
    match = _CUTS.fullmatch(cuts.name)
    return cuts.with_name(f"recording.{match[1]}.tar") if match else None


def cuts_of(tar: Path) -> Path | None:
    if not (match := _RECORDINGS.fullmatch(tar.name)):
        return None
    plain = tar.with_name(f"cuts.{match[1]}.jsonl")
    return plain if plain.is_file() else tar.with_name(f"{plain.name}.gz")


def joined(corpus: Corpus, path: Path) -> Cuts:
    """Yields each cut with its number, and with its audio if a tar has that."""
    tar = tar_of(path)
    with ExitStack() as stack:
        files = None
        if tar and tar.is_file():
            files = stack.enter_context(closing(members(corpus, tar)))
        fields = {p: stack.enter_context(closing(entries(corpus, p))) for p in _field_files(path)}
        for number, cut in stack.enter_context(closing(entries(corpus, path))):
            place = corpus.place(path, number)
            for other, lines in fields.items():
                _add_field(cut, next(lines, (0, None))[1], place, corpus.place(other))
            clip = _audio(cut, files, place, corpus.place(tar)) if tar and files else None
            yield number, cut, clip
        for longer, rest in [*fields.items(), (tar, files)]:
            if longer and rest and next(rest, None):
                raise _disagreement(corpus.place(path), corpus.place(longer), "it has more cuts")


def is_field(path: Path) -> bool:
    """Whether the file adds a key to each of a shard's cuts."""
    match = _FIELD.fullmatch(path.name)
    names = (f"cuts.{match[1]}.jsonl{last}" for last in (".gz", "")) if match else ()
    return any(path.with_name(name).is_file() for name in names)


def _field_files(cuts: Path) -> list[Path]:
    match = _CUTS.fullmatch(cuts.name)
    return sorted(filter(is_field, cuts.parent.glob(f"*.{match[1]}.jsonl*"))) if match else []


def _add_field(
    cut: Entry | DataError, line: Entry | DataError | None, place: str, other: str
) -> None:
    if not isinstance(line, dict):
        raise _disagreement(place, other, "it has no readable line for this cut")
    if isinstance(cut, dict):
        if (name := line.pop("cut_id", None)) != cut.get("id"):
            raise _disagreement(place, other, f"it has {name} in place of {cut.get('id')}")
        cut["custom"] = {**(cut.get("custom") or {}), **line}


def _audio(
    cut: Entry | DataError, files: Iterator[tuple[str, bytes]], place: str, tar: str
) -> Clip | None:
    audio, about = next(files, None), next(files, None)
    if not audio or not about:
        raise _disagreement(place, tar, "it ends before this cut")
    if isinstance(cut, DataError):
        return None
    for name, _ in (audio, about):
        if name.rpartition(".")[0] != cut.get("id"):
            raise _disagreement(place, tar, f"it has {name} in place of {cut.get('id')}")
    if audio[0].endswith(".nodata"):
        return None
    stated = parsed(about[1])
    seconds = stated.get("duration") if isinstance(stated, dict) else None
    length = cut.get("duration")
    # Cuts that were trimmed after they were written are shorter than their audio.
    if (
        isinstance(seconds, int | float)
        and isinstance(length, int | float)
        and length > seconds + _SLACK_SECONDS
    ):
        raise _disagreement(place, tar, f"it has {seconds:g} s for a cut of {length:g} s")
    return Clip(Path(f"{tar}/{audio[0]}"), content=audio[1])


def _disagreement(place: str, other: str, found: str) -> DataError:
    return DataError(
        f"{place} disagrees with {other}: {found}. The files of a Shar shard must have the same "
        "cuts in the same order. Fetch them again, or write them anew with CutSet.to_shar."
    )
