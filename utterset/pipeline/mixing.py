"""Which member of a mixture gives each step's batch.

A member's batches come in its own order, so each pass over it holds each example once. The
members are halved again and again, and each halving deals its steps as evenly as whole numbers
allow. So the member at any step, and how many batches it has given, are a few divisions.
"""

import bisect
import math
from collections.abc import Mapping, Sequence
from fractions import Fraction

import numpy as np

from utterset.permutation import derive_keys

_PHASE = 5


class Interleaving:
    """Members in the ratio of their `rates`, each within a few batches of it at every step."""

    def __init__(self, rates: Sequence[Fraction], seed: int) -> None:
        scale = math.lcm(*(rate.denominator for rate in rates))
        self._ends = [0]
        for rate in rates:
            self._ends.append(self._ends[-1] + int(rate * scale))
        self._phases = derive_keys(seed, _PHASE, np.arange(len(rates))).tolist()

    def locate(self, step: int) -> tuple[int, int]:
        """The member, and its own step."""
        low, high = 0, len(self._ends) - 1
        while high - low > 1:
            middle = (low + high) // 2
            before = self._left(step, low, middle, high)
            if self._left(step + 1, low, middle, high) > before:
                step, high = before, middle
            else:
                step, low = step - before, middle
        return low, step

    def given(self, member: int, step: int) -> int:
        """How many of the batches before `step` are the member's."""
        low, high = 0, len(self._ends) - 1
        while high - low > 1:
            middle = (low + high) // 2
            left = self._left(step, low, middle, high)
            step, low, high = (
                (left, low, middle) if member < middle else (step - left, middle, high)
            )
        return step

    def _left(self, steps: int, low: int, middle: int, high: int) -> int:
        part, whole = (self._ends[end] - self._ends[low] for end in (middle, high))
        return (steps * part + (self._phases[middle] * whole >> 64)) // whole if whole else 0


class Schedule:
    """Rates that change: each list holds from its step until the next. The first step is 0.

    A member goes on from where it was, so a change neither repeats nor skips a batch.
    """

    def __init__(self, rates: Mapping[int, Sequence[Fraction]], seed: int) -> None:
        self._starts = sorted(rates)
        self._stages = [Interleaving(rates[start], seed) for start in self._starts]
        # Each stage is read at the run's own step. Starting each from 0 would round them all alike.
        self._shifts = [[0] * len(rates[0])]
        for start, old, new in zip(self._starts[1:], self._stages, self._stages[1:], strict=False):
            before = enumerate(self._shifts[-1])
            self._shifts.append([n + old.given(m, start) - new.given(m, start) for m, n in before])

    def locate(self, step: int) -> tuple[int, int]:
        stage = bisect.bisect_right(self._starts, step) - 1
        member, own_step = self._stages[stage].locate(step)
        return member, own_step + self._shifts[stage][member]

    def given(self, member: int, step: int) -> int:
        stage = bisect.bisect_right(self._starts, step) - 1
        return self._stages[stage].given(member, step) + self._shifts[stage][member]


class Succession:
    """One whole pass over each member after another, as evaluation wants."""

    def __init__(self, steps: Sequence[int]) -> None:
        self._steps = list(steps)
        self._firsts = np.cumsum([0, *steps]).tolist()

    def locate(self, step: int) -> tuple[int, int]:
        epoch, at = divmod(step, self._firsts[-1])
        member = int(np.searchsorted(self._firsts, at, side="right")) - 1
        return member, epoch * self._steps[member] + at - self._firsts[member]

    def given(self, member: int, step: int) -> int:
        epoch, at = divmod(step, self._firsts[-1])
        steps = self._steps[member]
        return int(epoch * steps + min(max(at - self._firsts[member], 0), steps))


def passes(sizes: Sequence[float], weights: Sequence[float], temperature: float) -> list[Fraction]:
    """How fast each member is gone through, so that its share goes as `weight ** (1 / T)`.

    They are rounded, so that every machine has the same ones, whatever its `pow` does.
    """
    logs = [
        math.log(weight) / temperature - math.log(size) if weight and size else -math.inf
        for size, weight in zip(sizes, weights, strict=True)
    ]
    return [Fraction(f"{math.exp(log - max(logs)):.8e}") for log in logs]
