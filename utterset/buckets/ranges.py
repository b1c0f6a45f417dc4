"""Stretches of one object, asked for ahead of their use. Neighbours share a request."""

import os
import weakref
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from typing import Any

import numpy as np
from numpy.typing import NDArray

from utterset.buckets import cache
from utterset.buckets.client import ChangedError, Reply, request

Range = tuple[int, int]

_MOST_MERGED_BYTES = 16 << 20
"""Several requests at once are faster than one large one."""


class Asked:
    """One request. Its bytes are kept for as long as someone refers to this."""

    def __init__(self, start: int, future: Future[Reply]) -> None:
        self.start, self.future, self.process = start, future, os.getpid()

    @property
    def is_usable(self) -> bool:
        """A fork gets no reply to its parent's request, and one that failed is made again."""
        return self.process == os.getpid() and not (self.future.done() and self.future.exception())


class RemoteFile:
    """`identity` differs for files with other content, and is the file's name in the cache."""

    def __init__(self, address: str, size_bytes: int, identity: Any) -> None:
        self.address, self._size, self._identity = address, size_bytes, identity
        self._asked: weakref.WeakValueDictionary[Range, Asked] = weakref.WeakValueDictionary()
        self._cache = cache.configured()

    def expect(self, ranges: Iterable[Range], urgent: bool = False) -> list[Asked]:
        """Starts to fetch them. Keep the result until they have been read."""
        if kept := self._cache:
            ranges = (each for each in ranges if (self._identity, each) not in kept)
        return list(set(self._by_range(ranges, urgent).values()))

    def read(
        self, ranges: Sequence[Range], is_sound: Callable[[int, Any], bool]
    ) -> list[NDArray[np.uint8]] | None:
        """None unless `is_sound` holds for each one's place in `ranges`, and its bytes."""
        found = {}
        for i, each in enumerate(ranges):
            content = self._cache.get((self._identity, each)) if self._cache else None
            if each[0] == each[1]:
                found[i] = np.empty(0, np.uint8)
            elif content is not None and is_sound(i, content.data):
                found[i] = content
        lacking = [i for i in range(len(ranges)) if i not in found]
        asked = self._by_range((ranges[i] for i in lacking), urgent=True)
        for i in lacking:
            (start, stop), one = ranges[i], asked[ranges[i]]
            try:
                (size, *_), content = one.future.result()
            except ChangedError:
                return None  # The object ends before the range begins.
            found[i] = content[start - one.start : stop - one.start]
            if size != self._size or not is_sound(i, found[i].data):
                return None
        if self._cache:
            self._cache.add({(self._identity, ranges[i]): found[i] for i in lacking})
        return [found[i] for i in range(len(ranges))]

    def _by_range(self, ranges: Iterable[Range], urgent: bool) -> dict[Range, Asked]:
        found: dict[Range, Asked] = {}
        runs: list[list[Range]] = []
        for each in sorted(each for each in set(ranges) if each[0] < each[1]):
            if (earlier := self._asked.get(each)) and earlier.is_usable:
                found[each] = earlier
            elif (
                runs
                and runs[-1][-1][1] == each[0]
                and each[1] - runs[-1][0][0] <= _MOST_MERGED_BYTES
            ):
                runs[-1].append(each)
            else:
                runs.append([each])
        for run in runs:
            options = {"range": (run[0][0], run[-1][1])}
            asked = Asked(run[0][0], request("get", self.address, options, urgent=urgent))
            for each in run:
                found[each] = self._asked[each] = asked
        return found
