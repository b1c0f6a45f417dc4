"""Turns what a user's `generate_samples` yields into samples."""

import itertools
import os
import random
import reprlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from utterset.errors import ConfigError
from utterset.problems.names import DatasetSplit, split_name
from utterset.sources.sample import SPLITS, Fault, Note, Sample, Samples

if TYPE_CHECKING:
    from utterset.problems.problem import Problem

RANDOM_SEED = 429459
"""Tensor2Tensor's."""

_UNSUPPORTED = {
    "generate_encoded_samples": "Yield text, or lists of ids, from generate_samples",
    "generate_text_for_vocab": "Build the vocabulary with `utterset vocab`, and put it in data_dir",
    "use_vocab_from_other_problem": "Return that problem's encoders from feature_encoders",
    "get_or_create_vocab": "Return its encoder from feature_encoders",
    "inputs_prefix": "Put the prefix before each text that generate_samples yields",
    "targets_prefix": "Put the prefix before each text that generate_samples yields",
    "packed_spacing": "Remove it: segmentation tells packed examples apart",
}


@contextmanager
def seeded() -> Iterator[None]:
    """Makes code that draws from Python's or NumPy's global generator repeatable."""
    states = random.getstate(), np.random.get_state()
    random.seed(RANDOM_SEED)
    np.random.seed(RANDOM_SEED)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


def shard_counts(problem: "Problem") -> dict[str, int]:
    """`dataset_splits`, by split."""
    try:
        counts = {split_name(entry["split"]): entry["shards"] for entry in problem.dataset_splits}
    except (TypeError, KeyError):
        counts = {}
    if not counts or not all(type(n) is int and n > 0 for n in counts.values()):
        raise ConfigError(
            f"{problem.name}: dataset_splits must be like "
            f'[{{"split": "train", "shards": 9}}, {{"split": "eval", "shards": 1}}], '
            f"not {problem.dataset_splits!r}."
        )
    return {split: counts[split] for split in SPLITS if split in counts}


def generated_samples(problem: "Problem", data_dir: Path, tmp_dir: Path) -> Samples:
    for hook, advice in _UNSUPPORTED.items():
        # A problem's own `feature_encoders` may well call this one.
        is_used = hook == "get_or_create_vocab" and problem._overrides("feature_encoders")
        if getattr(problem, hook, None) and not is_used:
            raise ConfigError(f"{problem.name} has {hook}, which utterset does not use. {advice}.")
    counts = shard_counts(problem)
    if problem.is_generate_per_split:
        streams = {split: [split] for split in counts}
    else:
        # Spreading each split's turns evenly gives even a short stream its dev examples.
        turns = sorted((i / n, SPLITS.index(s)) for s, n in counts.items() for i in range(n))
        streams = {"train": [SPLITS[index] for _, index in turns]}
        shares = ", ".join(f"{n} to {split}" for split, n in counts.items())
        if len(counts) > 1:
            yield Note(f"One stream was dealt out: of every {len(turns)} samples, {shares}.")
    for split, deal in streams.items():
        dataset_split = DatasetSplit.EVAL if split == "dev" else split
        stream = problem.generate_samples(os.fspath(data_dir), os.fspath(tmp_dir), dataset_split)
        if stream is None:
            raise ConfigError(f"{problem.name}: generate_samples must yield its samples.")
        place = f"{type(problem).__name__}.generate_samples({dataset_split!r}), sample"
        for number, (item, turn) in enumerate(zip(stream, itertools.cycle(deal)), 1):
            yield _sample(problem, item, turn, f"{place} {number}")


def _sample(problem: "Problem", item: Any, split: str, place: str) -> Sample | Fault:
    if not isinstance(item, Mapping):
        return Fault(place, f"it is {reprlib.repr(item)}, not a dict of features.")
    fields = dict(item)
    name, lang = fields.pop("id", None), fields.pop("lang", None)
    # A number may be a feature of the user's own reading spec.
    extras = {"speaker": fields.pop("speaker")} if isinstance(fields.get("speaker"), str) else None
    name = "" if name is None else str(name)
    try:
        fields = problem._sample_fields({key: _own(value) for key, value in fields.items()})
    except ValueError as error:
        return Fault(place, str(error).rstrip(".") + ".", name or None)
    return Sample(name, split, fields, place, lang, extras)


def _own(value: Any) -> Any:
    """A copy, since a generator may fill the same list or array again for its next sample."""
    if isinstance(value, str):
        return value
    if isinstance(value, Iterator):
        value = list(value)  # Code from Python 2 yields what `map` gives.
    if isinstance(value, list | tuple) and value:
        if isinstance(value[0], Mapping):
            return [dict(span) for span in value]
        if isinstance(value[0], str | bytes):
            return list(value)
    if isinstance(value, list | tuple | range) or hasattr(value, "__array__"):
        array = np.array(value)
        return array if array.ndim else array.item()
    return value
