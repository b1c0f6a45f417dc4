"""A stored split as the model sees it."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from utterset.errors import ConfigError, DataError
from utterset.pipeline.gather import FeatureGather, Padded, Reading, Spec, Window, capped
from utterset.pipeline.permutation import Keys, example_keys
from utterset.pipeline.preprocessing import Preprocessing, prepended, split, truncate
from utterset.pipeline.ranks import INDEX, Batch
from utterset.pipeline.shortening import Shortening
from utterset.store.reader import StoredSplit
from utterset.store.table import Rows

KEY = "__key__"
"""The entry that carries each row's random key past a user's hook, if a view `gives_keys`."""
JOINED = "joined row"
"""A blank feature as long as the row that a batch format will make, if a view is told to `join`.

Budgets, packing, ranks and fixed shapes treat it as any other, and the format takes its width.
"""
Join = Callable[[Mapping[str, Any]], Any]
"""From the features' lengths to that of `JOINED`, or to None if there is no such row."""
_SIDES = ("inputs", "targets")


def length_name(feature: str) -> str:
    return f"{feature}_length"


def as_joined(by_feature: Mapping[str, Any]) -> dict[str, Any]:
    """Figures by feature, for the batches that users get: a joined row stands for both sides."""
    if JOINED not in by_feature:
        return dict(by_feature)
    rest = {name: value for name, value in by_feature.items() if name not in (*_SIDES, JOINED)}
    return rest | {"targets": by_feature[JOINED]}


class View:
    """Turns rows of a split into a batch: gathers them, then preprocesses them together."""

    def __init__(
        self,
        stored: StoredSplit,
        readings: Mapping[str, Reading],
        steps: Preprocessing,
        shortening: Shortening | None = None,
        *,
        gives_keys: bool = False,
        join: Join | None = None,
    ) -> None:
        self._gives_keys = gives_keys
        self.stored = stored
        self.steps = steps
        self.shortening = shortening
        names = list(stored.features)
        if steps.reverse or steps.copy or steps.prepend_to:
            self._need_both_sides()
        if steps.split_to_length:
            names = [name for name in _SIDES if name in names]
        self.gathers = {}
        for name in names:
            source = steps.stored_name(name)
            reading = readings.get(source, Reading())
            self.gathers[name] = FeatureGather(stored.features[source], reading)
        self.features = self._feature_specs()
        self.join = None
        if join and not steps.split_to_length and join(dict.fromkeys(names, 0)) is not None:
            self.join, self.features[JOINED] = join, Spec(np.dtype(bool), (None,))
        columns = {name: gather.stored.column for name, gather in self.gathers.items()}
        self.sample_rates = {n: c.sample_rate for n, c in columns.items() if c.sample_rate}
        """Of the audio features."""
        self.is_random = bool(shortening) or any(g.reading.transform for g in self.gathers.values())
        if shortening:
            shortening.check({name: gather.stored for name, gather in self.gathers.items()})

    def _need_both_sides(self) -> None:
        if missing := [name for name in _SIDES if name not in self.stored.features]:
            raise ConfigError(
                f"_rev, _copy and prepend_mode need inputs and targets, but this problem has no "
                f"{missing[0]}."
            )

    def _feature_specs(self) -> dict[str, Spec]:
        steps = self.steps
        specs = {name: gather.spec for name, gather in self.gathers.items()}
        for name in _SIDES:
            if name in specs and self._limit(name) and specs[name].shape:
                specs[name] = specs[name]._replace(shape=(None, *specs[name].shape[1:]))
        if steps.prepend_to:
            for name in _SIDES:
                if self.gathers[name].stored.column.kind != "int" or len(specs[name].shape) != 1:
                    raise ConfigError(f"prepend_mode joins sequences of ids, which {name} is not.")
            if not steps.split_to_length or steps.prepend_to == "targets":
                specs[steps.prepend_to] = Spec(specs["inputs"].dtype, (None,))
        if steps.split_to_length:
            if wrong := [name for name, spec in specs.items() if len(spec.shape) != 1]:
                raise ConfigError(f"split_to_length cuts flat sequences, which {wrong[0]} is not.")
            shape = (steps.split_to_length, 1, 1)
            specs = {name: spec._replace(shape=shape) for name, spec in specs.items()}
        return specs

    @cached_property
    def spec(self) -> dict[str, Spec]:
        """Of every entry of a batch."""
        lengths = {length_name(name): Spec(np.dtype(np.int32), ()) for name in self.features}
        numbers = (INDEX, KEY) if self._gives_keys else (INDEX,)
        return self.features | lengths | dict.fromkeys(numbers, Spec(np.dtype(np.int64), ()))

    def _limit(self, name: str) -> int:
        """How much of a feature to gather."""
        if name not in _SIDES or not self.gathers[name].spec.shape:
            return 0
        steps = self.steps
        if name == "inputs":
            return steps.max_input_seq_length
        limits = [steps.max_target_seq_length, steps.max_input_seq_length if steps.copy else 0]
        return min(filter(None, limits), default=0)

    def _window(self, name: str) -> int:
        """How much of a stored feature shortening keeps."""
        shortens = self.shortening and self.gathers[name].stored.column.is_ragged
        return self.shortening.tokens_per_sample if self.shortening and shortens else 0

    def samples(self, name: str, as_stored: bool = False) -> NDArray[Any]:
        """The most samples that each example's audio stands for, whatever its format."""
        gather = self.gathers[name]
        lengths = capped(gather.stored.lengths, self._window(name))
        transform = gather.reading.transform
        if transform is None:
            return capped(lengths, self._limit(name))
        samples: NDArray[Any] = lengths if as_stored else transform.samples(lengths)
        if self._limit(name):
            # The limit counts what the transform gives, which may be frames of many samples.
            frames = np.maximum(transform.lengths(lengths), 1)
            samples = samples.astype(np.int64) * capped(frames, self._limit(name)) // frames
        return samples

    def lengths(self) -> dict[str, NDArray[np.int32]]:
        """The most that each example has after preprocessing, by feature."""
        return self._lengths

    @cached_property
    def _lengths(self) -> dict[str, NDArray[np.int32]]:
        steps = self.steps
        lengths = {
            name: capped(gather.lengths(self._window(name)), self._limit(name))
            for name, gather in self.gathers.items()
        }
        if steps.prepend_to == "targets":
            joined = lengths["inputs"] + 1 + lengths["targets"]
            lengths["targets"] = capped(joined, steps.max_target_seq_length)
        elif steps.prepend_to in self.features:
            lengths["partial_targets"] = lengths["inputs"] + 1
        if self.join:
            lengths[JOINED] = self.join(lengths)
        return lengths

    def check_splittable(self) -> None:
        """Refuses, before any batch is made, an example that `split_to_length` would cut short."""
        size = self.steps.split_to_length
        if not size:
            return
        lengths = list(self.lengths().values())
        wrong = np.flatnonzero((lengths[0] % size != 0) | (lengths[0] != lengths[-1]))
        if wrong.size:
            found = " and ".join(str(side[wrong[0]]) for side in lengths)
            raise DataError(
                f"split_to_length={size} needs sides of one length that it divides, but example "
                f"{self.stored.id(int(wrong[0]))} has {found} ids."
            )

    def batch(
        self,
        rows: Rows,
        keys: Keys | None = None,
        *,
        crops: Keys | None = None,
        count: int = 0,
        widths: Mapping[str, int] | None = None,
    ) -> Batch:
        """`keys`, one a row, are all the randomness of training; `crops` those of any mode.

        A caller that will fill the batch up to `count` rows and `widths` can save a copy by
        saying so. Some entries may then be that large already.
        """
        steps = self.steps
        shards, positions = self.stored.locate(rows)
        if steps.prepend_to or steps.split_to_length:
            count, widths = 0, None
        if self.shortening and crops is None:
            crops = example_keys(0, 0, rows) if keys is None else keys
        features: dict[str, Padded] = {}
        for name, gather in self.gathers.items():
            window = None
            if self.shortening and crops is not None and (length := self._window(name)):
                window = Window(self.shortening.starts(gather.stored.lengths[rows], crops), length)
            at_least = (count, widths.get(name, 0) if widths else 0)
            limit = self._limit(name)
            features[name] = gather(rows, shards, positions, limit, keys, window, at_least)
        if steps.prepend_to in self.features:
            reading = self.gathers["targets"].reading
            if steps.prepend_to == "targets":
                joined = prepended(features["inputs"], reading.pad_id, features["targets"])
                features["targets"] = truncate(joined, steps.max_target_seq_length, reading.eos_id)
            else:
                features["partial_targets"] = prepended(features["inputs"], reading.pad_id, None)
        if self.join:
            lengths = self.join({name: padded.lengths for name, padded in features.items()})
            features[JOINED] = Padded(np.zeros((len(rows), lengths.max()), bool), lengths)
        if size := steps.split_to_length:
            rows = np.repeat(rows, next(iter(features.values())).lengths // size)
            features = {name: split(padded, size) for name, padded in features.items()}
        batch = {name: padded.values for name, padded in features.items()}
        batch.update((length_name(name), padded.lengths) for name, padded in features.items())
        batch[INDEX] = rows.copy()
        if self._gives_keys and keys is not None:
            batch[KEY] = keys.view(np.int64)
        return batch

    def pad_id(self, feature: str) -> int:
        name = "targets" if feature == "partial_targets" else feature
        return self.gathers[name].reading.pad_id if name in self.gathers else 0
