"""How far a score would move on another sample of examples."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from utterset.scoring.metric import Counts

Value = Callable[[Counts], float]


def interval(value: Value, counts: Counts, resamples: int, seed: int) -> list[float]:
    """The middle 95% of the values of bootstrap samples."""
    return _middle([value(weights @ counts) for weights in _draws(len(counts), resamples, seed)])


def paired_test(
    value: Value, counts: Counts, baseline: Counts, resamples: int, seed: int
) -> dict[str, Any]:
    """The difference's bootstrap interval, and a two-sided p-value by approximate randomisation."""
    draws = _draws(len(counts), resamples, seed)
    differences = [value(weights @ counts) - value(weights @ baseline) for weights in draws]
    ours, theirs, gaps = counts.sum(0), baseline.sum(0), baseline - counts
    observed, random = abs(value(ours) - value(theirs)), np.random.default_rng(seed)
    as_large = 0
    for _ in range(resamples):
        swapped = random.integers(2, size=len(counts)) @ gaps
        # Equal differences can differ in their last bit, and a tie must count.
        as_large += abs(value(ours + swapped) - value(theirs - swapped)) >= observed - 1e-9
    return {"interval": _middle(differences), "p_value": (as_large + 1) / (resamples + 1)}


def _draws(size: int, resamples: int, seed: int) -> Iterator[Counts]:
    """How often each example is in each sample."""
    random = np.random.default_rng(seed)
    for _ in range(resamples):
        yield np.bincount(random.integers(size, size=size), minlength=size).astype(np.float64)


def _middle(values: list[float]) -> list[float]:
    return [float(end) for end in np.percentile(values, [2.5, 97.5])]
