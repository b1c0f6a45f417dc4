"""Reads a source once, and puts its samples aside as tasks. No audio is decoded yet.

Vocabularies are learnt from the tasks, and workers then encode them. So a generator that never
gives the same samples twice still gets a vocabulary that fits them.
"""

import hashlib
import json
import os
import pickle
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from utterset.audio.clip import Clip, Waveform
from utterset.preparing.faults import Faults
from utterset.preparing.progress import progress
from utterset.sources.sample import SPLITS, Fault, Note, Sample, Samples, VocabularyFile, role_of
from utterset.sources.scratch import FirstSeen
from utterset.store.manifest import Column

_TASK_BYTES = 16 << 20
# Small tasks share out evenly. A vast split gets larger ones, since a process can map few files.
_TASKS_A_SIZE, _MOST_GROWTH = 1024, 16
# A task closes on its weight: about the bytes that it decodes to, and more for work per sample.
# Other weights would give other shards, and a corpus that has moved would then seem changed.
_CLIP_WEIGHT = 256 << 10
_TEXT_WEIGHT = 1 << 10
_ROOM = 4
"""How many times its weight a task's audio may take, before the rest waits on disk."""
_UNCOMPRESSED = frozenset({".wav", ".sph"})


class Row(NamedTuple):
    id: str
    place: str
    lang: str | None
    fields: dict[str, Any]
    extras: dict[str, Any] | None = None

    def kept(self, text_features: Iterable[str]) -> str:
        """What is stored beside the row, as JSON: its extras, language and text as it was given."""
        kept: dict[str, Any] = dict(self.extras or {})
        if self.lang is not None:
            kept["lang"] = self.lang
        for name in text_features:
            if isinstance(self.fields[name], str | list):
                kept[name] = self.fields[name]
        text = json.dumps(kept, ensure_ascii=False, separators=(",", ":"), default=str)
        return text if text.isascii() else text.encode(errors="backslashreplace").decode()


@dataclass(frozen=True)
class Task:
    """The rows of one future shard, in a file."""

    split: str
    """Its role."""
    path: Path
    count: int
    digest: str = ""
    """Of all that the rows are, their audio files' times included."""
    has_segments: bool = False
    """Whether a clip starts after its file does."""
    most_bytes: int = _ROOM * _TASK_BYTES
    """How much decoded audio may be held in memory."""
    name: str = ""
    """Of its split, where that is not its role."""
    absent: tuple[str, ...] = ()

    def rows(self) -> list[Row]:
        return list(map(Row._make, pickle.loads(self.path.read_bytes())))


@dataclass
class Scan:
    tasks: list[Task] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)
    vocabularies: dict[str, Path] = field(default_factory=dict)
    """The files that the source's ids were made with, by feature."""
    content: str = ""
    """A digest of ids, splits, text, and the sizes of audio files."""
    stamp: str = ""
    """A digest of audio files' paths and times. Where it differs, only decoding can tell."""
    stamp_of_names: str = ""
    """The stamp that release 1.0.0 stored: of the files' bare names and modification times."""

    def rows(self, split: str) -> Iterator[Row]:
        return (row for task in self.tasks if task.split == split for row in task.rows())


def to_row(sample: Sample, features: Mapping[str, Column], number: int) -> Row | Fault:
    """A sample with no id is named for its split and its `number` there."""
    # A file's name may hold bytes that are not UTF-8.
    name = sample.id.encode(errors="backslashreplace").decode()
    if not role_of(sample.split):
        reason = f"its split is {sample.split!r}, not train, dev or test."
        return Fault(sample.place, reason, name or None)
    for feature in features:
        value = sample.fields.get(feature)
        if value is None:
            return Fault(sample.place, f"this example has no {feature}.", name or None)
        if isinstance(value, np.ndarray) and value.ndim > 1 and features[feature] == Column("int"):
            reason = f"its {feature} must be one row of ids, and has the shape {value.shape}."
            return Fault(sample.place, reason, name or None)
        if isinstance(value, str) and not value.isascii():
            try:
                value.encode()
            except UnicodeEncodeError as error:
                reason = f"character {error.start} of its {feature} is a lone surrogate."
                return Fault(sample.place, reason, name or None)
    fields = {feature: sample.fields[feature] for feature in features}
    extras = dict(sample.extras) if sample.extras else None
    return Row(name or f"{sample.split}-{number}", sample.place, sample.lang, fields, extras)


def scan(
    samples: Samples,
    features: Mapping[str, Column],
    folder: Path,
    faults: Faults,
    merged: bool = False,
) -> Scan:
    """Sorts `samples` by split into files in `folder`, in memory that does not grow with them."""
    result, spool = Scan(), _Spool(folder)
    unused: set[str] = set()
    with progress("Reading") as advance, closing(FirstSeen(folder / "ids")) as seen:
        for item in samples:
            if merged and isinstance(item, Sample):
                item = replace(item, split=role_of(item.split) or item.split)
            if isinstance(item, Note):
                result.notes.append(faults.describe(item.text))
                result.facts.update(item.facts or {})
            elif isinstance(item, VocabularyFile):
                result.vocabularies[item.feature] = item.path
                spool.content.update(item.path.read_bytes())
            elif isinstance(item, Fault):
                faults.add(item)
            elif isinstance(row := to_row(item, features, spool.counts[item.split]), Fault):
                faults.add(row)
            elif item.id and (earlier := seen.add(row.id, row.place)) is not None:
                faults.add_repeat(row.place, row.id, earlier)
            else:
                if len(row.fields) != len(item.fields):
                    unused.update(item.fields.keys() - row.fields.keys())
                spool.add(item.split, row)
                advance(1)
    if unused:
        names = ", ".join(sorted(map(str, unused)))
        result.notes.append(f"Not stored, for want of an encoder or a reading spec: {names}.")
    result.tasks = spool.finish()
    result.content, result.stamp = spool.content.hexdigest(), spool.stamp.hexdigest()
    result.stamp_of_names = spool.stamp_of_names.hexdigest()
    return result


class _Pending:
    def __init__(self) -> None:
        self.rows: list[tuple[Any, ...]] = []
        self.weight = 0
        self.has_segments = False
        self.digest = hashlib.sha256()


class _Spool:
    def __init__(self, folder: Path) -> None:
        self.content, self.stamp = hashlib.sha256(), hashlib.sha256()
        self.stamp_of_names = hashlib.sha256()
        self.counts: Counter[str] = Counter()
        self._folder = folder
        self._scratch = f"{folder}{os.sep}", f"{folder.resolve()}{os.sep}"
        self._pending: dict[str, _Pending] = defaultdict(_Pending)
        self._tasks: dict[str, list[Task]] = {role: [] for role in SPLITS}

    def add(self, split: str, row: Row) -> None:
        pending = self._pending[split]
        parts: list[Any] = [row.id, split, row.lang, row.extras]
        for value in row.fields.values():
            if isinstance(value, str):
                pending.weight += _TEXT_WEIGHT + 8 * len(value)
            elif isinstance(value, Clip):
                size, inner = self._stamped(value, pending)
                pending.has_segments |= bool(value.offset_seconds)
                pending.weight += max(_CLIP_WEIGHT, _decoded_bytes(value, size))
                value = size, inner, value.offset_seconds, value.duration_seconds, value.channel
            elif isinstance(value, Waveform | np.ndarray):
                array, rate = value if isinstance(value, Waveform) else (value, None)
                pending.weight += _TEXT_WEIGHT + array.nbytes
                data = ascii(array.tolist()).encode() if array.dtype.hasobject else array.tobytes()
                value = rate, array.shape, hashlib.sha256(data).hexdigest()
            else:
                pending.weight += _TEXT_WEIGHT
            parts.append(value)
        facts = ascii(parts).encode()
        self.content.update(facts)
        pending.digest.update(facts)
        pending.rows.append(tuple(row))
        self.counts[split] += 1
        if pending.weight >= self._task_bytes(split):
            self._flush(split)

    def _task_bytes(self, split: str) -> int:
        return _TASK_BYTES * min(
            1 + len(self._tasks[str(role_of(split))]) // _TASKS_A_SIZE, _MOST_GROWTH
        )

    def _stamped(self, clip: Clip, pending: _Pending) -> tuple[int, str]:
        """Adds its file to the stamps. Gives the size, and a digest of bytes that are at hand."""
        if clip.content is not None:
            return len(clip.content), hashlib.sha256(clip.content).hexdigest()
        try:
            status = clip.path.stat()
        except (OSError, ValueError):
            return 0, ""  # Decoding will say what is wrong.
        # A tool may put a file's modification time back, but not the time of its last change.
        place, changed = str(clip.path), status.st_ctime_ns
        if place.startswith(self._scratch):
            # Each run unpacks an archive anew, into a folder with a new name.
            within = place.removeprefix(self._scratch[0]).removeprefix(self._scratch[1])
            place, changed = within.partition(os.sep)[2], 0
        stamp = ascii((place, status.st_mtime_ns, changed)).encode()
        self.stamp.update(stamp)
        pending.digest.update(stamp)
        self.stamp_of_names.update(ascii((clip.path.name, status.st_mtime_ns)).encode())
        return status.st_size, ""

    def _flush(self, split: str) -> None:
        role = str(role_of(split))
        pending, tasks = self._pending.pop(split), self._tasks[role]
        path = self._folder / f"{role}-{len(tasks):05d}"
        with path.open("wb") as file:
            pickle.dump(pending.rows, file, pickle.HIGHEST_PROTOCOL)
        digest, room = pending.digest.hexdigest(), _ROOM * self._task_bytes(split)
        name = "" if split == role else split
        tasks.append(Task(role, path, len(pending.rows), digest, pending.has_segments, room, name))

    def finish(self) -> list[Task]:
        for split in list(self._pending):
            self._flush(split)
        order = {split: place for place, split in enumerate(self.counts)}
        return [
            task
            for tasks in self._tasks.values()
            for task in sorted(tasks, key=lambda task: order[task.name or task.split])
        ]


def _decoded_bytes(clip: Clip, file_bytes: int) -> int:
    whole = file_bytes * (1 if clip.path.suffix.lower() in _UNCOMPRESSED else 4)
    seconds = clip.duration_seconds
    return int(seconds * 64_000) if seconds and 0 < seconds * 64_000 < whole else whole
