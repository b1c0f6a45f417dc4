"""NeMo's tarred sets: `audio_N.tar`, and a manifest whose lines have a `shard_id`."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from utterset import registry
from utterset.audio.clip import Clip
from utterset.audio.decoding import AUDIO_ENDINGS
from utterset.errors import ConfigError, DataError
from utterset.sources.base import Wanted
from utterset.sources.columns import cells
from utterset.sources.columns.mapping import Keys
from utterset.sources.corpus import Corpus, counted
from utterset.sources.layouts.shards import reading
from utterset.sources.layouts.shards.base import Records, ShardFilesSource, is_one_recording
from utterset.sources.layouts.shards.naming import gaps, is_hand_picked, splits_of
from utterset.sources.layouts.shards.reading import MANIFEST_ENDINGS, Entry
from utterset.sources.sample import Fault, Note, Omission, Sample, Samples
from utterset.sources.sharded import Shard

_TAR = re.compile(r"audio_(\d+)\.tar")
_WHOLE_MANIFEST = re.compile(r"tarred_audio_manifest(?:_version_(\d+))?\.json")
_FURTHER_USE = re.compile(r"-sub\d+$")
_SHARDED = "sharded_manifests"
_READ_HERE = ("audio_filepath", "offset", "duration")


@dataclass
class _Run:
    """Lines of one shard that follow each other, so that a shard is read without the others'."""

    manifest: Path
    start_byte: int
    first_line: int
    last_line: int


class _Line(NamedTuple):
    place: str
    entry: Entry


@registry.register_source("nemo_tarred")
class NemoTarredSource(ShardFilesSource):
    """NeMo's tarred sets: `audio_N.tar`, with `tarred_audio_manifest.json` or `sharded_manifests/`.

    Args:
        text_key: The manifest's key of transcripts. The default is `text`.
        label_key: The key of labels. The default is `label`.
        id_key: The key of ids. Without one, an id is the audio file's name and any offset. With "",
            the shard's name is put before that.
        lang_key: The key of languages. None finds it by its usual names.
        speaker_key: The key of speakers. None finds it by its usual names.
        metadata_keys: Further keys to keep beside each example, such as ["accent"].
    """

    precedence = 77

    def __init__(
        self,
        *,
        text_key: str | None = None,
        label_key: str | None = None,
        id_key: str | None = None,
        lang_key: str | None = None,
        speaker_key: str | None = None,
        metadata_keys: Sequence[str] | None = None,
    ) -> None:
        self._keys = Keys.among(locals())

    def looks_for(self, wanted: Wanted) -> str | None:
        return "NeMo's tarred sets" if is_one_recording(wanted) else None

    def _has_files(self, corpus: Corpus) -> bool:
        return bool(_manifests(corpus))

    def _is_own(self, corpus: Corpus, wanted: Wanted) -> bool:
        """Not where the audio lies loose too: then the manifests are plain ones."""
        if any(corpus.files.ending_in(AUDIO_ENDINGS)):
            return False
        for home, manifests in _manifests(corpus).items():
            audio = home / str(reading.first_entry(corpus, manifests[0]).get("audio_filepath"))
            # A name made of a whole path can be too long for a file's, on which pathlib raises.
            if any(home.glob("audio_*.tar")) and not os.path.isfile(audio):  # noqa: PTH113
                return True
        return False

    def _shards(self, corpus: Corpus, wanted: Wanted) -> Iterator[Shard | Fault | Note]:
        held, is_picked = _tars(corpus), is_hand_picked(corpus)
        sets = {home: _chosen(corpus, home, found) for home, found in _manifests(corpus).items()}
        for home in dict.fromkeys(tar.parent for tar in held if tar.parent not in sets):
            yield Fault(corpus.place(home), "the tar files in this folder have no manifest.")
        splits, notes = splits_of(corpus, [manifests[0] for manifests in sets.values()])
        yield from notes
        for home, manifests in sets.items():
            if not (split := splits.get(manifests[0])):
                continue
            yield Note(f"The manifest is {corpus.listing(manifests)}.")
            if len(manifests) > 1:
                yield from gaps(corpus, manifests)
            runs: dict[int, list[_Run]] = defaultdict(list)
            for manifest in manifests:
                yield from _index(corpus, manifest, runs)
            own = {n: tar for tar, n in held.items() if tar.parent == home}
            if corpus.is_one_file and _WHOLE_MANIFEST.fullmatch(corpus.files[0].name):
                own = {n: tar for tar, n in _numbered(home.glob("*.tar")).items()}
            for number in own if is_picked and held else sorted({*own, *runs}):
                tar = own.get(number, home / f"audio_{number}.tar")
                if number not in runs:
                    yield Fault(corpus.place(tar), "the manifest has no line for this shard.")
                elif not tar.is_file():
                    yield Fault(corpus.place(tar), "the manifest has this shard, which is missing.")
                else:
                    yield Shard(
                        split, partial(self._read, corpus, tar, runs[number], split, wanted)
                    )

    def _read(
        self, corpus: Corpus, tar: Path, runs: list[_Run], split: str, wanted: Wanted
    ) -> Samples:
        records, place = Records(self, corpus, tar, split, wanted), corpus.place(tar)
        waiting, skipped = _Waiting(_lines(corpus, runs)), 0
        with closing(reading.members(corpus, tar)) as files:
            for name, content in files:
                if not (lines := waiting.take(name, place)):
                    yield Fault(f"{place}/{name}", "the manifest has no line for this file.")
                for line in lines:
                    if line.entry.get("_skipme"):
                        skipped += 1
                    else:
                        yield _sample(records, line, Path(f"{place}/{name}"), content)
        for line in waiting.rest():
            yield Fault(line.place, f"{place} has no file {line.entry['audio_filepath']}.")
        if skipped:
            yield Omission(f"Passed over {counted(skipped, 'line')} with _skipme in {place}.")
        yield from records.notes


class _Waiting:
    """A shard's lines, until their audio comes by. The two need not be in the same order."""

    def __init__(self, lines: Iterator[_Line]) -> None:
        self._by_stem: dict[str, list[_Line]] = defaultdict(list)
        self._further: dict[str, dict[str, None]] = defaultdict(dict)
        self._taken_as_further: set[str] = set()
        for line in lines:
            stem = _stem(line.entry["audio_filepath"])
            self._by_stem[stem].append(line)
            if _FURTHER_USE.search(stem):
                self._further[_FURTHER_USE.sub("", stem)][stem] = None

    def take(self, name: str, place: str) -> list[_Line]:
        stem = _stem(name)
        if stem in self._taken_as_further:
            raise DataError(
                f"{place} has {name}, but to NeMo that name means a further line for "
                f"{_FURTHER_USE.sub('', stem)}, which it has too. Rename one, and tar them again."
            )
        # NeMo's force_codec changes a file's ending, and leaves the old one in the manifest.
        alike = self._by_stem.pop(stem, [])
        lines = [line for line in alike if line.entry["audio_filepath"] == name] or alike
        if others := [line for line in alike if line not in lines]:
            self._by_stem[stem] = others
        taken = {line.entry["audio_filepath"] for line in others}
        for further in self._further.get(stem, ()):
            for line in self._by_stem.pop(further, ()):
                if stem + posixpath.splitext(line.entry["audio_filepath"])[1] in taken:
                    self._by_stem[further].append(line)
                else:
                    self._taken_as_further.add(further)
                    lines.append(line)
        return lines

    def rest(self) -> list[_Line]:
        return [line for lines in self._by_stem.values() for line in lines]


def _stem(name: str) -> str:
    return posixpath.splitext(name)[0]


def _sample(records: Records, line: _Line, path: Path, content: bytes) -> Sample | Fault:
    name = _stem(line.entry["audio_filepath"])
    try:
        offset = cells.seconds(line.entry.get("offset"), "offset") or 0.0
        duration = cells.seconds(line.entry.get("duration"), "duration") or None
    except DataError as error:
        return Fault(line.place, str(error), name)
    # NeMo counts `-sub1` anew in each shard, so only the offset tells a file's clips apart.
    name += f"@{offset}" if offset else ""
    row = {key: value for key, value in line.entry.items() if key not in _READ_HERE}
    clip = Clip(path, offset, duration, content)
    return records.sample(row, name, line.place, clip, {"text": "text", "label": "label"})


def _tars(corpus: Corpus) -> dict[Path, int]:
    return _numbered(corpus.files.ending_in((".tar",)))


def _numbered(tars: Iterable[Path]) -> dict[Path, int]:
    matches = ((path, _TAR.fullmatch(path.name)) for path in tars)
    return {path: int(match[1]) for path, match in matches if match}


def _manifests(corpus: Corpus) -> dict[Path, list[Path]]:
    """By the folder of their tars. Where the user names only tars, they are looked for there."""
    paths, tars = reading.ending_in(corpus, MANIFEST_ENDINGS), _tars(corpus)
    homes = dict.fromkeys(tar.parent for tar in tars)
    if not paths and is_hand_picked(corpus):
        beside = (p for home in homes for f in (home, home / _SHARDED) for p in sorted(f.glob("*")))
        paths = [p for p in beside if p.name.endswith(MANIFEST_ENDINGS) and p.name[0] != "."]
    found = defaultdict(list)
    for path in paths if tars or is_hand_picked(corpus) else ():
        start = reading.head(corpus, path).lstrip().partition(b"\n")[0]
        if b'"shard_id"' in start and b'"audio_filepath"' in start:
            found[path.parent.parent if path.parent.name == _SHARDED else path.parent].append(path)
    return found


def _chosen(corpus: Corpus, home: Path, found: list[Path]) -> list[Path]:
    """NeMo writes the same lines whole and by shard, and a new version when a set grows."""
    if is_hand_picked(corpus) and not _tars(corpus):
        return found
    whole = [path for path in found if path.parent == home]
    versions = {int(m[1] or 0): p for p in whole if (m := _WHOLE_MANIFEST.fullmatch(p.name))}
    if len(whole) > max(len(versions), 1):
        raise ConfigError(
            f"The tar files in {corpus.place(home)} have several manifests: "
            f"{corpus.listing(whole)}. Give the one to read as --source."
        )
    return [versions[max(versions)]] if versions else whole or found


def _index(corpus: Corpus, manifest: Path, runs: dict[int, list[_Run]]) -> Iterator[Fault]:
    """Adds to `runs` where each shard's lines are."""
    position, previous = 0, None
    with reading.opened(corpus, manifest) as stream:
        for number, text in enumerate(stream, 1):
            start, position = position, position + len(text)
            if not text.strip():
                continue
            entry = reading.parsed(text, corpus.encoding)
            if isinstance(entry, dict) and not _is_tarred(entry):
                entry = DataError('this line lacks an "audio_filepath", or a number as "shard_id".')
            if isinstance(entry, DataError):
                previous = None
                yield Fault(corpus.place(manifest, number), str(entry))
            elif entry["shard_id"] == previous:
                runs[entry["shard_id"]][-1].last_line = number
            else:
                previous = entry["shard_id"]
                runs[previous].append(_Run(manifest, start, number, number))


def _is_tarred(entry: Entry) -> bool:
    return type(entry.get("shard_id")) is int and isinstance(entry.get("audio_filepath"), str)


def _lines(corpus: Corpus, runs: list[_Run]) -> Iterator[_Line]:
    for run in runs:
        with reading.opened(corpus, run.manifest) as stream:
            stream.seek(run.start_byte)
            texts = islice(stream, run.last_line + 1 - run.first_line)
            for number, text in enumerate(texts, run.first_line):
                if text.strip():
                    place = corpus.place(run.manifest, number)
                    entry = reading.parsed(text, corpus.encoding)
                    if isinstance(entry, DataError) or not _is_tarred(entry):
                        raise DataError(f"{place}: the manifest changed while it was being read.")
                    yield _Line(place, entry)
