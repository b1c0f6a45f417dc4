"""Scores as JSON values, and as lines for people."""

from collections.abc import Iterator, Sequence
from typing import Any

from utterset.errors import harmless
from utterset.scoring.metric import Metric


class Scores(dict[str, Any]):
    """Each metric's value in per cent, under `wer`, `f1` and so on. Printing it gives a report.

    `details` has each metric's counts, `interval` and `signature`, and its `baseline` if one was
    given. `by_language` is there where the examples have several.
    """

    _report = ""

    def __str__(self) -> str:
        return self._report or super().__repr__()


def with_report(values: dict[str, Any], metrics: Sequence[Metric]) -> Scores:
    scores = Scores(values)
    lines = [line for metric in metrics for line in _lines(values, metric)]
    scores._report = harmless("\n".join([*lines, *values["notes"]]))
    return scores


def _lines(values: dict[str, Any], metric: Metric) -> Iterator[str]:
    key, details = metric.key, values["details"][metric.key]
    yield f"{metric.title} {values[key]:.2f}{_interval(details)}"
    yield from (f"  {line}" for line in metric.describe(details))
    if baseline := details.get("baseline"):
        test = f", p = {baseline['p_value']:.3g}" if "p_value" in baseline else ""
        yield (
            f"  baseline {baseline[key]:.2f}, difference {baseline['difference']:+.2f}"
            f"{_interval(baseline)}{test}"
        )
    for grouping in ("by_language", "by_member"):
        for name, part in values.get(grouping, {}).items():
            yield f"  {name}: {part[key]:.2f} (examples: {part['examples']:,})"
    yield f"  {details['signature']}"


def _interval(details: dict[str, Any]) -> str:
    ends = details.get("interval")
    return f" (95% interval {ends[0]:.2f} to {ends[1]:.2f})" if ends else ""
