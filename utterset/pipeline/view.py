"""A stored split as the model sees it."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from utterset.errors import ConfigError, DataError
from utterset.pipeline.gather import FeatureGather, Padded, Reading, Spec
from utterset.pipeline.permutation import Keys
from utterset.pipeline.preprocessing import Preprocessing, join, split, truncate
from utterset.store.reader import Rows, StoredSplit

Batch = dict[str, NDArray[Any]]

INDEX = "example_index"
_SIDES = ("inputs", "targets")


def length_name(feature: str) -> str:
    return f"{feature}_length"


class View:
    """Turns rows of a split into a batch: gathers them, then preprocesses them together."""

    def __init__(
        self, stored: StoredSplit, readings: Mapping[str, Reading], steps: Preprocessing
    ) -> None:
        self.stored = stored
        self.steps = steps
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
        return {**self.features, **lengths, INDEX: Spec(np.dtype(np.int64), ())}

    def _limit(self, name: str) -> int:
        """How much of a feature to gather."""
        if name not in _SIDES or not self.gathers[name].spec.shape:
            return 0
        steps = self.steps
        if name == "inputs":
            return steps.max_input_seq_length
        limits = [steps.max_target_seq_length, steps.max_input_seq_length if steps.copy else 0]
        return min(filter(None, limits), default=0)

    def lengths(self) -> dict[str, NDArray[np.int32]]:
        """Every example's length after preprocessing, by feature."""
        steps, lengths = self.steps, {}
        for name, gather in self.gathers.items():
            limit = self._limit(name)
            lengths[name] = np.minimum(gather.lengths(), limit) if limit else gather.lengths()
        if steps.prepend_to == "targets":
            joined = lengths["inputs"] + 1 + lengths["targets"]
            limit = steps.max_target_seq_length
            lengths["targets"] = np.minimum(joined, limit) if limit else joined
        elif steps.prepend_to in self.features:
            lengths["partial_targets"] = lengths["inputs"] + 1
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

    def batch(self, rows: Rows, keys: Keys | None = None) -> Batch:
        """`keys`, one a row, are all the randomness of training."""
        steps = self.steps
        shards, positions = self.stored.locate(rows)
        features: dict[str, Padded] = {
            name: gather(rows, shards, positions, self._limit(name), keys)
            for name, gather in self.gathers.items()
        }
        if steps.prepend_to in self.features:
            reading = self.gathers["targets"].reading
            if steps.prepend_to == "targets":
                joined = join(features["inputs"], reading.pad_id, features["targets"])
                features["targets"] = truncate(joined, steps.max_target_seq_length, reading.eos_id)
            else:
                features["partial_targets"] = join(features["inputs"], reading.pad_id, None)
        if size := steps.split_to_length:
            rows = np.repeat(rows, next(iter(features.values())).lengths // size)
            features = {name: split(padded, size) for name, padded in features.items()}
        batch = {name: padded.values for name, padded in features.items()}
        batch.update((length_name(name), padded.lengths) for name, padded in features.items())
        batch[INDEX] = rows.copy()
        return batch

    def pad_id(self, feature: str) -> int:
        name = "targets" if feature == "partial_targets" else feature
        return self.gathers[name].reading.pad_id if name in self.gathers else 0
