"""Reads a problem that declares a benchmark, and says whether its data is the standard."""

from collections.abc import Callable
from functools import partial
from typing import Any

from utterset.data.readers import CorpusReader, Request, Supply
from utterset.errors import ConfigError
from utterset.features.base import Features
from utterset.sources.base import Source
from utterset.sources.benchmark import Benchmark, can_be_fetched
from utterset.sources.local_copy import open_copy
from utterset.sources.sample import Note, Samples
from utterset.sources.standard import verdict_by_split


class BenchmarkReader(CorpusReader):
    def __init__(self, read: Callable[[Any], Any], owner: str, benchmark: Benchmark) -> None:
        super().__init__(read, owner)
        self.benchmark = benchmark

    def open(self, request: Request, features: Features) -> Supply:
        benchmark, location = self.benchmark, request.location
        notes: list[Note] = []
        if location is None and (benchmark.files or benchmark.access):
            raise ConfigError(f"{request.problem} needs its corpus. {how_to_get(benchmark)}")
        if location is None or isinstance(location, Source) or request.source_format:
            supply = super().open(request, features)
        else:
            corpus, notes = open_copy(benchmark, location, request.scratch)
            supply = self._supply(corpus, request, features)
        return supply._replace(read=partial(self._judged, supply.read, notes))

    def _judged(self, read: Callable[[], Samples], notes: list[Note]) -> Samples:
        """A verdict of the problem's own stands."""
        yield from notes
        has_verdict = False
        for item in read():
            has_verdict |= isinstance(item, Note) and "standard" in (item.facts or ())
            yield item
        if not has_verdict:
            yield verdict_by_split(self.benchmark.name, self.benchmark.sizes)


def how_to_get(benchmark: Benchmark) -> str:
    urls = ", ".join(file.url for file in benchmark.files if can_be_fetched(file))
    fetch = f"Download what you need of {urls}, and give" if urls else "Give"
    return f"{benchmark.access} {fetch} your copy as --source=PATH.".lstrip()
