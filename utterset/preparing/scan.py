"""Reads a source once, and puts its samples aside as tasks. No audio is decoded yet.

Vocabularies are learnt from the tasks, and workers then encode them. So a generator that never
gives the same samples twice still gets a vocabulary that fits them.
"""

import hashlib
import pickle
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from utterset.audio.clip import Clip, Waveform
from utterset.preparing.faults import Faults
from utterset.preparing.progress import progress
from utterset.sources.sample import SPLITS, Fault, Note, Sample, Samples, VocabularyFile

_TASK_BYTES = 64 << 20
# A task closes on its weight: about the bytes that it decodes to, and more for work per sample.
_CLIP_WEIGHT = 256 << 10
_TEXT_WEIGHT = 1 << 10
_UNCOMPRESSED = frozenset({".wav", ".sph"})


class Row(NamedTuple):
    id: str
    place: str
    lang: str | None
    fields: dict[str, Any]


@dataclass(frozen=True)
class Task:
    """The rows of one future shard, in a file."""

    split: str
    path: Path
    count: int

    def rows(self) -> list[Row]:
        return list(map(Row._make, pickle.loads(self.path.read_bytes())))


@dataclass
class Scan:
    tasks: list[Task] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    vocabularies: dict[str, Path] = field(default_factory=dict)
    """The files that the source's ids were made with, by feature."""
    content: str = ""
    """A digest of ids, splits, text, and the sizes of audio files."""
    stamp: str = ""
    """A digest of audio files' names and modification times."""

    def rows(self, split: str) -> Iterator[Row]:
        return (row for task in self.tasks if task.split == split for row in task.rows())


def scan(samples: Samples, features: Collection[str], folder: Path, faults: Faults) -> Scan:
    """Sorts `samples` by split into files in `folder`. One with no id is given its number."""
    result, digests = Scan(), _Digests()
    pending: dict[str, list[tuple[Any, ...]]] = {split: [] for split in SPLITS}
    weights, counts = dict.fromkeys(SPLITS, 0), dict.fromkeys(SPLITS, 0)
    places: dict[str, str] = {}
    unused: set[str] = set()

    def flush(split: str) -> None:
        path = folder / f"{split}-{sum(task.split == split for task in result.tasks):05d}"
        path.write_bytes(pickle.dumps(pending[split], pickle.HIGHEST_PROTOCOL))
        result.tasks.append(Task(split, path, len(pending[split])))
        pending[split], weights[split] = [], 0

    with progress("Reading") as advance:
        for item in samples:
            if isinstance(item, Note):
                result.notes.append(faults.describe(item.text))
            elif isinstance(item, VocabularyFile):
                result.vocabularies[item.feature] = item.path
                digests.content.update(item.path.read_bytes())
            elif isinstance(item, Fault):
                faults.add(item)
            elif fault := _fault(item, features, places):
                faults.add(fault)
            else:
                split, fields = item.split, {name: item.fields[name] for name in features}
                if len(fields) != len(item.fields):
                    unused.update(item.fields.keys() - fields.keys())
                # A file's name may hold bytes that are not UTF-8.
                name = item.id.encode(errors="backslashreplace").decode()
                name = name or f"{split}-{counts[split]}"
                counts[split] += 1
                weights[split] += digests.add(name, item, fields)
                pending[split].append((name, item.place, item.lang, fields))
                if weights[split] >= _TASK_BYTES:
                    flush(split)
            advance(1)
    for split in SPLITS:
        if pending[split]:
            flush(split)
    if unused:
        names = ", ".join(sorted(map(str, unused)))
        result.notes.append(f"Not stored, for want of an encoder or a reading spec: {names}.")
    result.content, result.stamp = digests.content.hexdigest(), digests.stamp.hexdigest()
    return result


def _fault(sample: Sample, features: Collection[str], places: dict[str, str]) -> Fault | None:
    for name in features:
        value = sample.fields.get(name)
        if value is None:
            return Fault(sample.place, f"this example has no {name}.", sample.id or None)
        if isinstance(value, str) and not value.isascii():
            try:
                value.encode()
            except UnicodeEncodeError as error:
                reason = f"character {error.start} of its {name} is a lone surrogate."
                return Fault(sample.place, reason, sample.id or None)
    if sample.id in places:
        return Fault(sample.place, f"{places[sample.id]} has the id {sample.id} too.", sample.id)
    if sample.id:
        places[sample.id] = sample.place
    return None


class _Digests:
    def __init__(self) -> None:
        self.content = hashlib.sha256()
        self.stamp = hashlib.sha256()

    def add(self, name: str, sample: Sample, fields: dict[str, Any]) -> int:
        """Takes in a sample, and gives its weight."""
        parts: list[Any] = [name, sample.split, sample.lang]
        weight = 0
        for value in fields.values():
            if isinstance(value, str):
                weight += _TEXT_WEIGHT + 8 * len(value)
            elif isinstance(value, Clip):
                size = self._size(value)
                weight += max(_CLIP_WEIGHT, _decoded_bytes(value, size))
                value = size, value.offset_seconds, value.duration_seconds
            elif isinstance(value, Waveform | np.ndarray):
                array, rate = value if isinstance(value, Waveform) else (value, None)
                weight += _TEXT_WEIGHT + array.nbytes
                value = rate, array.shape, hashlib.sha256(array.tobytes()).hexdigest()
            else:
                weight += _TEXT_WEIGHT
            parts.append(value)
        self.content.update(ascii(parts).encode())
        return weight

    def _size(self, clip: Clip) -> int:
        if clip.content is not None:
            self.content.update(clip.content)
            return len(clip.content)
        path = Path(clip.path)
        try:
            status = path.stat()
        except (OSError, ValueError):
            return 0  # Decoding will say what is wrong.
        self.stamp.update(ascii((path.name, status.st_mtime_ns)).encode())
        return status.st_size


def _decoded_bytes(clip: Clip, file_bytes: int) -> int:
    whole = file_bytes * (1 if Path(clip.path).suffix.lower() in _UNCOMPRESSED else 4)
    seconds = clip.duration_seconds
    return int(seconds * 64_000) if seconds and 0 < seconds * 64_000 < whole else whole
