"""`batches`."""

import time
from collections import Counter
from dataclasses import replace
from typing import Any

from absl import flags

from utterset.cli.command import Command, Context, print_json, print_table
from utterset.pipeline.batching import BUDGETS, Batching
from utterset.pipeline.view import INDEX, length_name
from utterset.problems.loading import Loader
from utterset.sources.sample import SPLITS

_SHOWN = 3


def _define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_enum("split", None, SPLITS, "Which examples. Default: the mode's.", values)
    modes = ["train", "eval", "infer"]
    flags.DEFINE_enum("mode", None, modes, "Default: train, or eval for another split.", values)
    flags.DEFINE_integer(
        "limit", 1000, "Most batches to run; 0 means a whole pass.", 0, None, values
    )
    flags.DEFINE_integer("batch_size", None, "A budget in examples.", flag_values=values)
    flags.DEFINE_integer("max_tokens", None, "A budget in tokens.", flag_values=values)
    flags.DEFINE_float("max_seconds", None, "A budget in seconds of audio.", flag_values=values)
    flags.DEFINE_integer("seed", None, "Fixes the order of training.", flag_values=values)


def _batches(context: Context) -> None:
    given = context.flags
    chosen = {n: given[n].value for n in (*BUDGETS, "seed") if given[n].value is not None}
    batching = Batching(**chosen)
    mode = given.mode or given.split or "train"
    loader = Loader.open(context.problem(), mode, context.need_data_dir(), given.split)
    view, schedule = loader.schedule(batching)
    stop = (
        schedule.start + schedule.plan.steps_per_epoch if schedule.stop is None else schedule.stop
    )
    if given.limit:
        stop = min(stop, schedule.start + given.limit)
    dataset = loader.batches(view, replace(schedule, stop=max(stop, schedule.start)))
    spec = {
        name: {"dtype": s.dtype.name, "shape": None if s.shape.rank is None else s.shape.as_list()}
        for name, s in sorted(dataset.element_spec.items())
    }
    report = {
        "problem": context.problem_name,
        "mode": loader.mode,
        "split": loader.split,
        "batching": {name: value for name, value in vars(batching).items() if value is not None},
        "spec": spec,
        "batches_per_epoch": schedule.plan.steps_per_epoch,
        "left_out": schedule.left_out,
        **_measure(dataset),
    }
    if given.json:
        print_json(report)
    else:
        _print(report)


def _measure(dataset: Any) -> dict[str, Any]:
    features = [name for name in dataset.element_spec if length_name(name) in dataset.element_spec]
    used: Counter[str] = Counter()
    room: Counter[str] = Counter()
    batches, examples, shapes = 0, 0, []
    iterator = iter(dataset)
    start = end = time.perf_counter()
    for batch in iterator:
        batches, examples = batches + 1, examples + batch[INDEX].shape[0]
        for name in features:
            if len(shape := batch[name].shape) > 1:
                used[name] += int(batch[length_name(name)].numpy().sum())
                room[name] += shape[0] * shape[1]
        if batches <= _SHOWN:
            shapes.append({name: batch[name].shape.as_list() for name in features})
        end = time.perf_counter()
    return {
        "batches": batches,
        "examples": examples,
        "seconds": end - start,
        "examples_per_second": examples / (end - start) if examples else 0.0,
        "padding": {name: 1 - used[name] / room[name] for name in room if room[name]},
        "first_shapes": shapes,
    }


def _print(report: dict[str, Any]) -> None:
    batching = ", ".join(f"{name}={value}" for name, value in report["batching"].items())
    print(f"{report['problem']}, {report['mode']} on {report['split']}: Batching({batching})")
    rows = [(name, f"{s['dtype']} {s['shape']}") for name, s in report["spec"].items()]
    for number, shapes in enumerate(report["first_shapes"], 1):
        rows.append((f"batch {number}", ", ".join(f"{n} {shape}" for n, shape in shapes.items())))
    rows += [
        (
            "ran",
            f"{report['batches']:,} of an epoch's {report['batches_per_epoch']:,} batches, "
            f"with {report['examples']:,} examples",
        ),
        ("throughput", f"{report['examples_per_second']:,.0f} examples a second"),
        ("padding", ", ".join(f"{share:.1%} of {n}" for n, share in report["padding"].items())),
    ]
    if report["left_out"]:
        rows.append(("left out", f"{report['left_out']:,} examples, too long for the budget"))
    print_table(rows, "  ")


BATCHES = Command(
    "batches",
    "runs the tf.data pipeline, and prints its spec, throughput and padding",
    "utterset batches --problem=speech_to_text --data_dir=data --max_seconds=100",
    _batches,
    _define_flags,
)
