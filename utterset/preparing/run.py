"""Has every task made into a shard, here or on a cluster, and goes on where a run stopped.

Each finished task lies in a folder of its own beside the generations, named for all that shaped
it. Those folders outlive a run that is killed or fails, until one succeeds.
"""

import json
import platform
import secrets
import shutil
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from utterset.errors import DataError
from utterset.preparing import segments
from utterset.preparing.build import Builder, Built, Outcome
from utterset.preparing.faults import Faults
from utterset.preparing.progress import progress
from utterset.preparing.scan import Task
from utterset.store.manifest import Shard
from utterset.store.reader import open_split
from utterset.store.transaction import begin_sync, sync
from utterset.store.writing import merge_shards

UNFINISHED = "unfinished"
_OUTCOME = "outcome.json"

Runner = Callable[[Callable[[Any], Any], Sequence[Any]], Generator[Any]]
"""Yields a function's result for each item, in order."""


@dataclass(frozen=True)
class _Work:
    builder: Builder
    unfinished: Path
    key: str
    host: str = field(default_factory=platform.node)

    def folder(self, task: Task) -> Path:
        return self.unfinished / f"{task.path.name}-{self.key[:16]}-{task.digest[:16]}"

    def __call__(self, task: Task) -> Outcome:
        # A worker that was given up for lost may still be writing, so each try has its own folder.
        draft = self.unfinished / f"draft-{secrets.token_hex(6)}"
        draft.mkdir()
        try:
            outcome = replace(self.builder, folder=draft).shard(task)
            files = [draft / file.file for file in outcome.shard.files] if outcome.shard else []
            if platform.node() != self.host:
                for path in files:
                    sync(path)  # The commit can do so only for what its own machine wrote.
            else:
                for path in files[1:]:  # The first is yet to be merged with others.
                    begin_sync(path)
            # A fault may be gone by the next run, so its task is not one to go on from.
            if not outcome.faults:
                counts = [[*name, int(count)] for name, count in outcome.counts.items()]
                facts = {"shard": outcome.shard and asdict(outcome.shard), "counts": counts}
                (draft / _OUTCOME).write_text(json.dumps(facts), encoding="utf-8")
            try:
                draft.rename(self.folder(task))
            except OSError:
                if not self.folder(task).exists():
                    raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return outcome

    def finished(self, task: Task) -> Outcome | None:
        try:
            facts = json.loads((self.folder(task) / _OUTCOME).read_bytes())
            shard = facts["shard"] and Shard.from_json(facts["shard"])
            if shard:
                open_split(self.folder(task), [shard], self.builder.columns).verify()
        except (OSError, ValueError):
            return None
        return Outcome(shard, Counter({(a, b): count for a, b, count in facts["counts"]}), [])


def build_shards(
    builder: Builder, tasks: list[Task], faults: Faults, run: Runner, key: str
) -> tuple[Built, int]:
    """Puts the shards in the builder's folder. Also gives how many examples an earlier run made.

    `key` is a digest of whatever decides how rows are encoded.
    """
    work = _Work(builder, builder.folder.parent / UNFINISHED, key)
    work.unfinished.mkdir(exist_ok=True)
    done = {task: outcome for task in tasks if (outcome := work.finished(task))}
    for path in set(work.unfinished.iterdir()) - set(map(work.folder, done)):
        shutil.rmtree(path, ignore_errors=True)
    built = Built()
    with (
        progress("Encoding", sum(task.count for task in tasks)) as advance,
        closing(_outcomes(run, work, [task for task in tasks if task not in done])) as outcomes,
    ):
        for task in tasks:
            shard, counts, found = done.get(task) or next(outcomes)
            for fault in found:
                faults.add(fault)
            if shard:
                for file in shard.files:
                    _link(work.folder(task) / file.file, builder.folder / file.file)
                built.splits.setdefault(task.split, []).append(shard)
            built.counts[task.split].update(counts)
            task.path.unlink()
            segments.forget(task)
            advance(task.count)
    if not built.splits and (notes := built.filter_notes()):
        raise DataError(f"No example is left. {' '.join(notes)} Widen the limits.")
    for split, shards in built.splits.items():
        built.splits[split] = merge_shards(builder.folder, shards, builder.columns)
    return built, sum(task.count for task in done)


def _outcomes(run: Runner, work: _Work, tasks: list[Task]) -> Generator[Outcome]:
    for jobs, some in segments.rounds(tasks):
        if jobs:
            list(run(partial(segments.cut, work.builder.chains, work.builder.is_stored), jobs))
        yield from run(work, some)


def forget_unfinished(store_folder: Path) -> None:
    shutil.rmtree(store_folder / UNFINISHED, ignore_errors=True)


def _link(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except OSError:
        # Some file systems have no hard links. Moving gives up only a later resuming.
        source.rename(target)
