"""`show`."""

import itertools
import reprlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from absl import flags

from utterset.checking.round_trip import bare
from utterset.cli.command import Command, Context, print_json, print_table, printable
from utterset.problems import vocabularies
from utterset.problems.loading import Loader, members, open_store
from utterset.problems.prepared import PathLike
from utterset.problems.problem import Problem
from utterset.problems.references import reads_as_text
from utterset.sources.sample import SPLITS
from utterset.store.manifest import Column


def _define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_enum("split", "train", [*SPLITS, "all"], "Which examples.", values)
    flags.DEFINE_integer("limit", 10, "How many; 0 means all.", 0, None, values)


def _show(context: Context) -> None:
    problem, given = context.problem(), context.flags
    examples = (
        example | {"id": f"{label}/{example['id']}"} if label else example
        for label, member, data_dir in members(problem, context.need_data_dir())
        for split in _splits(member, data_dir, given.split)
        for example in _decoded(member, split)
    )
    for example in itertools.islice(examples, given.limit or None):
        if given.json:
            print_json(example)
        else:
            print(f"{printable(example.pop('id'))} ({example.pop('split')})")
            print_table([(name, _line(value)) for name, value in example.items()], "  ")


def _splits(problem: Problem, data_dir: PathLike | None, asked: str) -> list[str]:
    stored = open_store(problem, data_dir).manifest.splits
    return list(stored) if asked == "all" else [asked]


def _decoded(problem: Problem, split: str) -> Iterator[dict[str, Any]]:
    loader = Loader.open(problem, split, None)
    stored, encoders = loader.stored, problem.get_feature_encoders()
    sources = {name: loader.steps.stored_name(name) for name in loader.view().gathers}
    decoders = {
        name: _decoder(problem, source, stored.features[source].column, encoders.get(source))
        for name, source in sources.items()
    }
    for row in range(len(stored)):
        (shard,), (position,) = stored.locate(np.array([row]))
        example = {"id": stored.id(row), "split": split}
        for name, source in sources.items():
            feature = stored.features[source]
            values = feature.row(shard, position).reshape([n or -1 for n in feature.column.shape])
            # A feature of the user's may be called `id` or `split` too.
            example[f"{name}_feature" if name in example else name] = decoders[name](values)
        yield example


def _decoder(problem: Problem, feature: str, column: Column, encoder: Any) -> Any:
    if column.kind == "audio":
        return lambda audio: {"samples": len(audio), "sample_rate": column.sample_rate}
    if column.kind == "bytes":
        return lambda values: _strings(values.tolist())
    if column.kind != "int" or not reads_as_text(problem, encoder):
        return lambda values: values.tolist()
    way = vocabularies.transcript(problem, feature, encoder)
    return lambda values: way.encoder.decode(bare(way, values.reshape(-1)).tolist())


def _strings(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return [_strings(item) for item in value]


def _line(value: Any) -> str:
    if isinstance(value, dict):
        seconds = value["samples"] / value["sample_rate"]
        return f"{seconds:.2f} s: {value['samples']:,} samples at {value['sample_rate']:,} Hz"
    return value if isinstance(value, str) and value.isprintable() else _SHORT.repr(value)


_SHORT = reprlib.Repr()
_SHORT.maxlist, _SHORT.maxstring = 20, 2000

SHOW = Command(
    "show",
    "prepared examples, decoded",
    "utterset show --problem=speech_to_text --data_dir=data --split=dev --limit=3",
    _show,
    _define_flags,
)
