"""How far a score would move on another sample of examples.

A resample on which a metric has no value, as a correlation has none on equal numbers, is left out.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from utterset.scoring.tallies import ALL, Tally


def bootstrap(counted: Tally, resamples: int, seed: int) -> NDArray[np.float64]:
    """The value of each bootstrap sample. One seed gives every system the same samples."""
    draws = _draws(len(counted.hypotheses), resamples, seed)
    return np.array([counted.resampled(times) for times in draws])


def middle(values: NDArray[np.float64]) -> list[float] | None:
    """The middle 95%."""
    known = values[~np.isnan(values)]
    return [float(end) for end in np.percentile(known, [2.5, 97.5])] if len(known) else None


def p_value(ours: Tally, theirs: Any, resamples: int, seed: int) -> float:
    """Two-sided, by approximate randomisation. `theirs` is a tally of the same metric."""
    observed, random = abs(ours.value(ALL) - theirs.value(ALL)), np.random.default_rng(seed)
    as_large = tried = 0
    for _ in range(resamples):
        difference = ours.swapped_difference(theirs, random.integers(2, size=len(ours.hypotheses)))
        tried += not math.isnan(difference)
        # Equal differences can differ in their last bit, and a tie must count.
        as_large += abs(difference) >= observed - 1e-9
    return (as_large + 1) / (tried + 1)


def _draws(size: int, resamples: int, seed: int) -> Iterator[NDArray[np.int64]]:
    """How often each example is in each sample."""
    random = np.random.default_rng(seed)
    for _ in range(resamples):
        yield np.bincount(random.integers(size, size=size), minlength=size)
