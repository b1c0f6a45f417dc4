"""Has every task made into a shard, here or on a cluster, and goes on where a run stopped."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from utterset.preparing import segments
from utterset.preparing.build import Builder, Built, Outcome
from utterset.preparing.faults import Faults
from utterset.preparing.progress import progress
from utterset.preparing.scan import Task
from utterset.preparing.unfinished import Unfinished, unfinished_of
from utterset.store.writing import merge_shards

Runner = Callable[[Callable[[Any], Any], Sequence[Any]], Generator[Any]]
"""Yields a function's result for each item, in order."""


@dataclass(frozen=True)
class _Work:
    builder: Builder
    unfinished: Unfinished
    key: str

    def name(self, task: Task) -> str:
        return f"{task.path.name}-{self.key[:16]}-{task.digest[:16]}"

    def __call__(self, task: Task) -> Outcome:
        with self.unfinished.draft() as draft:
            outcome = replace(self.builder, folder=draft).shard(task)
            self.unfinished.keep(draft, self.name(task), outcome)
        return outcome


def build_shards(
    builder: Builder, tasks: list[Task], faults: Faults, run: Runner, key: str
) -> tuple[Built, int]:
    """Puts the shards in the builder's folder. Also gives how many examples an earlier run made.

    `key` is a digest of whatever decides how rows are encoded.
    """
    work = _Work(builder, unfinished_of(builder.folder.parent), key)
    done = work.unfinished.finished(list(map(work.name, tasks)), builder.columns)
    built, shards, left = Built(), {}, [task for task in tasks if work.name(task) not in done]
    with (
        progress("Encoding", sum(task.count for task in tasks)) as advance,
        closing(_outcomes(run, work, left)) as outcomes,
    ):
        for task in tasks:
            shard, counts, found = done.get(work.name(task)) or next(outcomes)
            for fault in found:
                faults.add(fault)
            if shard:
                shards[work.name(task)] = shard
                built.splits.setdefault(task.split, []).append(shard)
            built.counts[task.split].update(counts)
            task.path.unlink()
            segments.forget(task)
            advance(task.count)
    work.unfinished.move(shards, builder.folder)
    for split, own in built.splits.items():
        built.splits[split] = merge_shards(builder.folder, own, builder.columns)
    return built, sum(task.count for task in tasks) - sum(task.count for task in left)


def _outcomes(run: Runner, work: _Work, tasks: list[Task]) -> Generator[Outcome]:
    for jobs, some in segments.rounds(tasks):
        if jobs:
            list(run(partial(segments.cut, work.builder.chains, work.builder.is_stored), jobs))
        yield from run(work, some)
