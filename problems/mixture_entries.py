"""The setting `Mixture.members`: its forms, and what each says of a member."""

import bisect
import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from utterset.problems.settings.declaring import is_number

Members = Sequence[str] | Mapping[str, Any]
Weight = float | Mapping[int, float]


class Entry(NamedTuple):
    problem: str
    folder: str
    """Within the mixture's `data_dir`."""
    weight: Weight | None
    settings: dict[str, Any]


def entries(members: Members) -> dict[str, Entry]:
    """By label."""
    given = members if isinstance(members, Mapping) else {label: {} for label in members}
    return {label: _entry(label, value) for label, value in given.items()}


def _entry(label: str, value: Any) -> Entry:
    settings = dict(value) if _is_described(value) else {"weight": value}
    folder = label if "problem" in settings else ""
    problem, colon, named = settings.pop("problem", label).partition(":")
    return Entry(problem, named if colon else folder, settings.pop("weight", None), settings)


def _is_described(value: Any) -> bool:
    """A schedule is a dict too, but of steps."""
    return isinstance(value, Mapping) and all(isinstance(key, str) for key in value)


def weights_by_step(members: Members) -> dict[int, dict[str, float]] | None:
    """Every member's weight, from each step at which one changes. None if there are no weights."""
    schedules = {}
    for label, entry in entries(members).items():
        if (weight := entry.weight) is None:
            return None
        schedules[label] = sorted(weight.items()) if isinstance(weight, Mapping) else [(0, weight)]
    return {
        int(step): {
            label: points[bisect.bisect_right(points, (step, math.inf)) - 1][1]
            for label, points in schedules.items()
        }
        for step in sorted({step for points in schedules.values() for step, _ in points})
    }


def as_facts(members: Members) -> Any:
    """For a resumed run to compare. Each member answers for its own settings and data."""
    weights = {label: entry.weight for label, entry in entries(members).items()}
    return list(weights) if None in weights.values() else weights


def check(value: Any) -> str | None:
    if not isinstance(value, Mapping | list | tuple) or not all(isinstance(n, str) for n in value):
        return "a list of problems' names, or a dict from name to weight or to settings"
    if len(set(value)) != len(value):
        return "a list that names no member twice"
    if not isinstance(value, Mapping):
        return None
    unweighted = []
    for label, given in value.items():
        own = given if _is_described(given) else {"weight": given}
        if not isinstance(own.get("problem", ""), str):
            return f"a dict in which the problem of {label} is a registered name"
        if "weight" not in own:
            unweighted.append(label)
        elif wanted := _weight(own["weight"]):
            return f"a dict in which the weight of {label} is {wanted}"
    if 0 < len(unweighted) < len(value):
        return f"a dict in which {unweighted[0]} has a weight too, or no member has one"
    for step, weights in (weights_by_step(value) or {}).items():
        if not any(weights.values()):
            return "a dict with a weight above 0" + f" at step {step}" * (step > 0)
    return None


def _weight(value: Any) -> str | None:
    if not isinstance(value, Mapping):
        return None if is_number(value) and 0 <= value < math.inf else "a number from 0"
    whole = all(is_number(step) and isinstance(step, numbers.Integral) for step in value)
    if not whole or min(value, default=None) != 0:
        return "a schedule whose steps are whole numbers, the first of them 0"
    if any(isinstance(weight, Mapping) or _weight(weight) for weight in value.values()):
        return "a schedule of numbers from 0"
    return None
