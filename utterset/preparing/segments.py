"""Decodes a recording once for all of its segments, where it cannot be read from the middle.

Its segments may lie in any tasks. Before those run, one job decodes the recording and leaves each
segment in a file, which its task then takes. A task with no such file decodes the same samples
itself, so the store does not depend on any of this.
"""

import math
import os
import pickle
import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from utterset.audio import decoding
from utterset.audio.blocks import Cutter
from utterset.audio.chain import AudioChain
from utterset.audio.clip import Clip
from utterset.errors import DataError
from utterset.preparing.scan import Task
from utterset.sources.scratch import sorted_on_disk

_ROUND = 256
"""A round ends at this many tasks and recordings: work for many workers, yet little to lose."""
_LEFT_TO_TASKS = decoding.REMEMBERED_FILES // 2
"""So many MP3 or Vorbis files need no job: with their parts remembered, they read as FLAC does."""


class Round(NamedTuple):
    jobs: list[Path]
    """For `cut`, before the tasks run. Each file lists the segments of one recording."""
    tasks: list[Task]


def rounds(tasks: Sequence[Task]) -> Iterator[Round]:
    """Yields the tasks in order, each in or after the round that cuts its segments."""
    jobs = _write_jobs(tasks)
    current = Round([], [])
    for task in tasks:
        if min(len(current.jobs), len(current.tasks)) >= _ROUND:
            yield current
            current = Round([], [])
        current.jobs.extend(jobs.get(task, ()))
        current.tasks.append(task)
    yield current


def cut(
    chains: Mapping[str, AudioChain], is_stored: Callable[[str, Clip, Path], bool], job: Path
) -> None:
    """Leaves the samples of each segment, or its error, in that segment's file."""
    segments: list[tuple[Clip, str, Path]] = list(map(pickle.loads, pickle.loads(job.read_bytes())))
    if not (segments := [s for s in segments if not is_stored(s[1], s[0], job.parent)]):
        return
    # A worker that was given up for lost may still be writing.
    draft = job.with_suffix(f".{secrets.token_hex(6)}")
    first = segments[0][0]
    with closing(Cutter(decoding.blocks(first))) as cutter:
        decoder = None if decoding.has_excerpts(first.path) else partial(decoding.cut, cutter)
        for clip, feature, target in segments:
            chain = chains[feature]
            if chain.filters_out_unread(clip):
                continue
            result: NDArray[Any] | DataError
            try:
                result = chain.load(clip, decoder)
            except DataError as error:
                result = error
            with draft.open("wb") as file:
                pickle.dump(result, file, pickle.HIGHEST_PROTOCOL)
            target.parent.mkdir(exist_ok=True)
            draft.replace(target)


def is_cut(task: Task | None, row: int, feature: str) -> bool:
    return task is not None and task.has_segments and _file(task, row, feature).exists()


def taken(task: Task, row: int, feature: str) -> NDArray[Any]:
    """What `cut` left for this row. Its error is raised."""
    with _file(task, row, feature).open("rb") as file:
        result: NDArray[Any] | DataError = pickle.load(file)
    if isinstance(result, DataError):
        raise result
    return result


def forget(task: Task) -> None:
    if task.has_segments:
        shutil.rmtree(_folder(task), ignore_errors=True)


def _folder(task: Task) -> Path:
    return task.path.with_suffix(".segments")


def _file(task: Task, row: int, feature: str) -> Path:
    return _folder(task) / f"{row}-{feature.encode().hex()}"


def _write_jobs(tasks: Sequence[Task]) -> dict[Task, list[Path]]:
    """The jobs, by the first task that needs each. Segments are sorted on disk."""
    jobs: dict[Task, list[Path]] = {}
    by_recording = groupby(sorted_on_disk(_segments(tasks), 4), lambda row: row[0])
    groups = (list(rows) for _, rows in by_recording)
    for number, rows in enumerate(rows for rows in groups if len(rows) > 1):
        recordings, _, task_numbers, segments = zip(*rows, strict=True)
        path, first = Path(os.fsdecode(recordings[0])), tasks[min(task_numbers)]
        if not decoding.needs_a_pass(path):
            continue
        if number < _LEFT_TO_TASKS and decoding.has_excerpts(path):
            continue
        job = first.path.with_name(f"recording-{number}")
        job.write_bytes(pickle.dumps(segments))
        jobs.setdefault(first, []).append(job)
    return jobs


def _segments(tasks: Sequence[Task]) -> Iterator[tuple[bytes, float, int, bytes]]:
    for number, task in enumerate(tasks):
        for i, row in enumerate(task.rows() if task.has_segments else ()):
            for feature, clip in row.fields.items():
                if (
                    isinstance(clip, Clip)
                    and clip.content is None
                    and 0 <= clip.offset_seconds < math.inf
                ):
                    segment = pickle.dumps((clip, feature, _file(task, i, feature)))
                    yield os.fsencode(clip.path), float(clip.offset_seconds), number, segment
