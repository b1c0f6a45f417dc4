"""Data sets that come in shards, so that a stream can read one split, or start in the middle."""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from utterset.errors import ConfigError
from utterset.sources.base import Source, Wanted, call_hook, names_splits
from utterset.sources.corpus import Corpus
from utterset.sources.sample import Fault, Note, Omission, Samples
from utterset.sources.splits import settled_roles, split_named


class Shard(NamedTuple):
    """A part of one split that can be read without the others."""

    split: str
    read: Callable[[], Samples]
    """Yields what `Source.read` would for this part, and the same at every call."""


class ShardedSource(Source):
    """A source in shards, so that a stream can read one split, or start in the middle.

    A subclass defines `shards`, and gets `read` and `read_named` from it.
    """

    def shards(
        self, where: Corpus | str | None, wanted: Wanted, streaming: bool
    ) -> Iterable[Shard | Fault | Note]:
        """Yields the shards, always in the same order, and reads none of them yet.

        Args:
            where: The corpus that `read` would be given, or the name that `read_named` would.
            wanted: The kind of each feature that the problem needs.
            streaming: Whether a stream asks, so that nothing should be downloaded to disk.
        """
        raise ConfigError(f"{type(self).__name__} must define shards(where, wanted, streaming).")

    @names_splits
    def read(self, corpus: Corpus, wanted: Wanted) -> Samples:
        return _joined(call_hook(self, "shards", corpus, wanted, False))

    @names_splits
    def read_named(self, name: str | None, wanted: Wanted) -> Samples:
        return _joined(call_hook(self, "shards", name, wanted, False))


def _joined(shards: Iterable[Shard | Fault | Note]) -> Samples:
    said: set[str] = set()
    for shard in shards:
        for item in shard.read() if isinstance(shard, Shard) else [shard]:
            if isinstance(item, Note):
                if item.text in said:
                    continue
                said.add(item.text)
            yield item


def own_splits(names: Collection[str], label: str, chosen: bool) -> tuple[dict[str, str], Note]:
    """The role of each of a set's own splits, and a note that says so.

    A name that states none is train if the user has `chosen` it, or if no other is. Otherwise it
    is left out: Common Voice's `validated` holds the other splits once more.
    """
    stated = {name: split_named(name.partition("[")[0]) for name in names}
    roles = settled_roles(stated, keep_all=chosen)
    parts = (f"{name} is {roles.get(name, 'passed over')}" for name in stated)
    kind = Note if len(roles) == len(stated) else Omission
    return roles, kind(f"The splits of {label}: {', '.join(parts)}.")
