"""From a problem and a mode to examples and batches."""

import contextvars
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from utterset.errors import ConfigError, NotFoundError
from utterset.pipeline.batching import Batching
from utterset.pipeline.gather import Reading
from utterset.pipeline.permutation import derive_keys, permute
from utterset.pipeline.preprocessing import Preprocessing
from utterset.pipeline.schedule import Schedule, make_schedule
from utterset.pipeline.view import Batch, View
from utterset.problems import generated, records, vocabularies
from utterset.problems.hparams import model_hparams
from utterset.problems.names import mode_name, split_name
from utterset.problems.prepared import PathLike
from utterset.store.reader import Rows, Store, StoredSplit

if TYPE_CHECKING:
    from utterset.problems.problem import Problem

_hooked: contextvars.ContextVar["Problem | None"] = contextvars.ContextVar("hooked", default=None)
"""The problem whose `preprocess_example` is being traced."""


def open_store(problem: "Problem", data_dir: PathLike | None) -> Store:
    """The problem's data, mapped, once its settings and vocabularies are known to fit."""
    prepared = problem._prepared
    prepared.use(data_dir)
    prepared.need_data_dir()

    def checked() -> Store:
        records.copy_if_needed(problem)
        if prepared.store is None:
            raise prepared.not_prepared("prepared data")
        prepared.encoders()
        if prepared.store.manifest.origin.kind == "samples":
            prepared.check_source(prepared.store)
        prepared.store.map()
        return prepared.store

    return prepared.retrying(checked)


def readings(problem: "Problem") -> dict[str, Reading]:
    """How each stored feature is padded, and ends."""
    prepared, result = problem._prepared, {}
    if prepared.data_dir is None:
        return dict.fromkeys(("inputs", "targets"), Reading(eos_id=1))
    for feature, encoder in prepared.encoders().items():
        way = vocabularies.transcript(problem, feature, encoder)
        result[feature] = Reading(way.pad_id, way.eos_id)
    return result | problem._readings()


def preprocess_example(problem: "Problem | None", example: Any, mode: str, hparams: Any) -> Any:
    """The base steps on one example, as TensorFlow ops."""
    from utterset.pipeline import tf_handover, tf_preprocessing

    def steps() -> Any:
        owner = problem or _hooked.get()
        ways = readings(owner) if owner else dict.fromkeys(example, Reading(eos_id=1))
        suffixes = (owner._was_reversed, owner._was_copy) if owner else (False, False)
        features = tf_preprocessing.dense(example)
        features = problem._model_audio(features) if problem else features
        return tf_preprocessing.preprocess(
            features, Preprocessing.from_hparams(hparams, mode, *suffixes), ways
        )

    return tf_handover.plain(steps)()


@dataclass(frozen=True)
class Loader:
    """One split of a problem, read in one mode."""

    problem: "Problem"
    mode: str
    split: str
    hparams: Any
    store: Store
    stored: StoredSplit
    steps: Preprocessing
    readings: dict[str, Reading]

    @classmethod
    def open(
        cls,
        problem: "Problem",
        mode: str,
        data_dir: PathLike | None,
        dataset_split: str | None = None,
        hparams: Any = None,
    ) -> Self:
        split, mode = split_name(dataset_split or mode), mode_name(mode)
        store = open_store(
            problem, data_dir or getattr(model_hparams(hparams, None), "data_dir", None)
        )
        if split not in store.manifest.splits:
            raise NotFoundError(
                f"{problem.name} has no {split} split in {store.folder}, only "
                f"{' and '.join(store.manifest.splits)}."
            )
        hparams = model_hparams(hparams, problem._prepared.data_dir)
        steps = Preprocessing.from_hparams(hparams, mode, problem._was_reversed, problem._was_copy)
        return cls(
            problem, mode, split, hparams, store, store.split(split), steps, readings(problem)
        )

    @property
    def is_hooked(self) -> bool:
        return self.problem._overrides("preprocess_example")

    def view(self) -> View:
        """With the base steps done on whole batches."""
        view = View(self.stored, self.readings, self.steps)
        view.check_splittable()
        return view

    def schedule(self, batching: Batching | None) -> tuple[View, Schedule]:
        if batching is not None and not isinstance(batching, Batching):
            raise ConfigError(f"Pass a Batching, such as Batching(batch_size=8), not {batching!r}.")
        view = self._record_view() if self.is_hooked else self.view()
        label = f"{self.problem.name} ({self.split})"
        return view, make_schedule(view, batching or Batching(), self.mode == "train", label)

    def numpy_batches(self, batching: Batching | None) -> Iterator[Batch]:
        if self.is_hooked:
            batches: Iterator[Batch] = self.batches(*self.schedule(batching)).as_numpy_iterator()
            return batches
        view, schedule = self.schedule(batching)
        return (view.batch(schedule.plan.rows(s), schedule.plan.keys(s)) for s in schedule.steps())

    def batches(self, view: View, schedule: Schedule) -> Any:
        from utterset.pipeline import tf_handover

        if not self.is_hooked:
            return tf_handover.batches(view, schedule)

        def pad_id(feature: str) -> int:
            feature = "targets" if feature == "partial_targets" else feature
            return self.readings.get(self.steps.stored_name(feature), Reading()).pad_id

        return self._traced(
            lambda: tf_handover.hooked_batches(view, schedule, *self._hooks(), pad_id)
        )

    def dataset(self, shuffle: bool | None, preprocess: bool, shard: int | None) -> Any:
        from utterset.pipeline import tf_handover, tf_preprocessing

        order = self._rows(shard)
        if len(order) and (self.mode == "train" if shuffle is None else shuffle):
            order = order[permute(np.arange(len(order)), len(order), derive_keys(Batching().seed))]
        if not preprocess:
            bare = Preprocessing(self.steps.reverse, self.steps.copy)
            return tf_handover.examples(
                *(self._record_view(), order, tf_handover.plain(self._as_record)),
                lambda example: tf_preprocessing.apply_suffixes(example, bare, self.readings),
            )
        if not self.is_hooked:
            return tf_handover.examples(self.view(), order)
        return self._traced(
            lambda: tf_handover.examples(self._record_view(), order, *self._hooks())
        )

    def _rows(self, shard: int | None) -> Rows:
        """A shard is one TFRecord file, or else every nth row, as Tensor2Tensor dealt them."""
        rows = np.arange(len(self.stored))
        if shard is None:
            return rows
        if files := self.store.manifest.origin.records:
            parts = np.split(rows, np.cumsum(list(files[self.split].values()))[:-1])
        else:
            count = generated.shard_counts(self.problem).get(self.split, 1)
            parts = [rows[start::count] for start in range(count)]
        if not isinstance(shard, int) or not 0 <= shard < len(parts):
            raise ConfigError(
                f"{self.problem.name} has the {self.split} shards 0 to {len(parts) - 1}, "
                f"not {shard!r}."
            )
        return parts[shard]

    def _record_view(self) -> View:
        ways = self.readings | self.problem._record_readings(self.store.manifest.origin)
        return View(self.stored, ways, Preprocessing())

    def _as_record(self, example: dict[str, Any]) -> dict[str, Any]:
        return self.problem._as_record(example, self.store.manifest.origin)

    def _hooks(self) -> tuple[Any, Any]:
        from utterset.pipeline import tf_handover, tf_preprocessing

        problem, mode, hparams = self.problem, self.mode, self.hparams
        tf_preprocessing.check_steps(self.steps)
        as_record = tf_handover.plain(lambda example: self._as_record(example))

        def hook(example: dict[str, Any]) -> Any:
            return problem.preprocess_example(as_record(example), mode, hparams)

        def finish(example: Any) -> Any:
            if not isinstance(example, dict):
                raise ConfigError(
                    f"{type(problem).__name__}.preprocess_example must return a dict of features, "
                    f"or a tf.data.Dataset of them, not {example!r}."
                )
            example = problem._model_audio(tf_preprocessing.dense(example))
            return tf_preprocessing.apply_suffixes(example, self.steps, self.readings)

        return hook, finish

    def _traced(self, build: Any) -> Any:
        token = _hooked.set(self.problem)
        try:
            return build()
        finally:
            _hooked.reset(token)
