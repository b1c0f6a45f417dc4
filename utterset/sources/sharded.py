"""Data sets that come in shards, so that a stream can read one split, or start in the middle."""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from utterset.sources.base import Source, Wanted
from utterset.sources.corpus import Corpus
from utterset.sources.sample import Fault, Note, Omission, Samples
from utterset.sources.splits import split_named


class Part(NamedTuple):
    """One shard. Each call of `read` yields the same samples."""

    split: str
    read: Callable[[], Samples]


class ShardedSource(Source):
    def _parts(
        self, where: Corpus | str | None, wanted: Wanted, streaming: bool
    ) -> Iterable[Part | Fault | Note]:
        """`where` is what `read` or `read_named` is given. With `streaming`, nothing is stored."""
        raise NotImplementedError

    def read(self, corpus: Corpus, wanted: Wanted) -> Samples:
        return _joined(self._parts(corpus, wanted, False))

    def read_named(self, name: str | None, wanted: Wanted) -> Samples:
        return _joined(self._parts(name, wanted, False))


def _joined(parts: Iterable[Part | Fault | Note]) -> Samples:
    said: set[str] = set()
    for part in parts:
        for item in part.read() if isinstance(part, Part) else [part]:
            if isinstance(item, Note):
                if item.text in said:
                    continue
                said.add(item.text)
            yield item


def own_splits(names: Collection[str], label: str, chosen: bool) -> tuple[dict[str, str], Note]:
    """The split that each of a set's own goes to, and a note that says so.

    A name that states none is train if the user has `chosen` it, or if no other is. Otherwise it
    is left out: Common Voice's `validated` holds the other splits once more.
    """
    stated = {name: split_named(name.partition("[")[0]) for name in names}
    eval_means = "test" if "dev" in stated.values() else "dev"
    default = "train" if chosen or "train" not in stated.values() else None
    ours = {name: eval_means if s == "eval" else s or default for name, s in stated.items()}
    parts = (f"{name} is {split or 'passed over'}" for name, split in ours.items())
    kind = Note if all(ours.values()) else Omission
    note = kind(f"The splits of {label}: {', '.join(parts)}.")
    return {name: split for name, split in ours.items() if split}, note
