"""Puts a `Batching` to work on a view: the plan, and the steps to run."""

import itertools
import logging
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from utterset.errors import ConfigError
from utterset.pipeline.batching import DEFAULT_MAX_SECONDS, DEFAULT_MAX_TOKENS, Batching
from utterset.pipeline.plan import Plan
from utterset.pipeline.view import View

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Schedule:
    plan: Plan
    start: int
    stop: int | None
    """None runs for ever."""
    left_out: int
    """Training examples that are too long for the budget."""

    def steps(self) -> Iterable[int]:
        return itertools.count(self.start) if self.stop is None else range(self.start, self.stop)


def make_schedule(view: View, batching: Batching, training: bool, label: str) -> Schedule:
    """Only training shuffles, repeats, and leaves out what cannot fit. `label` heads messages."""
    lengths, max_length_sum, budget = _budget(view, batching, label)
    keep, left_out = None, 0
    if training and batching.batch_size is None and (longest := lengths.max()) > max_length_sum:
        keep = lengths <= max_length_sum
        left_out = len(keep) - int(np.count_nonzero(keep))
        unit = "frames" if _audio_features(view) else "tokens"
        if left_out == len(keep):
            raise ConfigError(
                f"{label}: every example is too long for {budget}; the shortest has "
                f"{lengths.min():,} {unit}. Raise the budget."
            )
        _log.warning(
            "%s: %s of %s examples are too long for %s, and are left out of training. "
            "The longest, %s, has %s %s.",
            *(label, f"{left_out:,}", f"{len(keep):,}", budget),
            *(view.stored.id(int(lengths.argmax())), f"{longest:,}", unit),
        )
    plan = Plan(
        lengths,
        batch_size=batching.batch_size,
        max_length_sum=max_length_sum,
        seed=batching.seed if training else None,
        keep=keep,
    )
    epochs = batching.epochs or (None if training else 1)
    stop = None if epochs is None else min(epochs * plan.steps_per_epoch, 2**63 - 1)
    return Schedule(plan, batching.start_step, stop, left_out)


def _audio_features(view: View) -> dict[str, int]:
    """Their sample rates."""
    columns = {name: gather.stored.column for name, gather in view.gathers.items()}
    return {name: column.sample_rate for name, column in columns.items() if column.sample_rate}


def _budget(view: View, batching: Batching, label: str) -> tuple[NDArray[Any], int, str]:
    """The length that counts for each example, the most that a batch holds, and its name."""
    lengths, audio = view.lengths(), _audio_features(view)
    seconds, tokens = batching.max_seconds, batching.max_tokens
    if audio and not (batching.batch_size or tokens):
        seconds = seconds or DEFAULT_MAX_SECONDS
        # The margin keeps 4.35 s at 69,600 frames, though the product falls a hair short.
        frames = int(float(seconds) * min(audio.values()) + 1e-6)
        return reduce(np.maximum, (lengths[n] for n in audio)), frames, f"max_seconds={seconds}"
    if seconds:
        raise ConfigError(f"{label} has no audio for max_seconds. Use max_tokens or batch_size.")
    tokens = tokens or DEFAULT_MAX_TOKENS
    fixed = {name for name, gather in view.gathers.items() if not gather.stored.column.is_ragged}
    varying = [value for name, value in lengths.items() if name not in fixed]
    return reduce(np.maximum, varying or lengths.values()), tokens, f"max_tokens={tokens}"
