"""From a problem and a mode to examples and batches."""

import contextvars
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from utterset.errors import ConfigError, NotFoundError
from utterset.formats.info import tokens_of
from utterset.pipeline.batching import Batching
from utterset.pipeline.gather import Reading
from utterset.pipeline.permutation import derive_keys, example_keys, permute
from utterset.pipeline.preprocessing import Preprocessing
from utterset.pipeline.ranks import Batch
from utterset.pipeline.shortening import Shortening
from utterset.pipeline.view import JOINED, Join, View
from utterset.problems import generated, records, scopes, vocabularies
from utterset.problems.hparams import data_dir_of, model_hparams
from utterset.problems.names import mode_name, split_name
from utterset.problems.prepared import PathLike
from utterset.problems.reading_settings import split_list
from utterset.store.manifest import Origin
from utterset.store.reader import Store, StoredSplit
from utterset.store.table import Rows

if TYPE_CHECKING:
    from utterset.problems.problem import Problem

_hooked: contextvars.ContextVar["Problem | None"] = contextvars.ContextVar("hooked", default=None)
"""The problem whose `preprocess_example` is being traced."""


def members(
    problem: "Problem", data_dir: PathLike | None
) -> list[tuple[str, "Problem", PathLike | None]]:
    """A mixture's members, each with its label and its folder; or else the problem itself."""
    opened = getattr(problem, "_open_members", None)
    return list(opened(data_dir)) if opened else [("", problem, data_dir)]


def open_store(problem: "Problem", data_dir: PathLike | None) -> Store:
    """The problem's data, mapped, once its settings and vocabularies are known to fit."""
    if labels := [label for label, _, _ in members(problem, data_dir) if label]:
        raise ConfigError(
            f"{problem.name} is a mixture, and has no data of its own. Name one of its members: "
            f"{', '.join(labels)}."
        )
    scopes.warn_of_idle_bindings(reads_store=True)
    prepared = problem._prepared
    prepared.use(data_dir)
    prepared.need_data_dir()

    def mapped() -> Store:
        store = checked_store(problem)
        store.map()
        return store

    return prepared.retrying(mapped)


def checked_store(problem: "Problem") -> Store:
    """Not yet mapped, which would stop at the first damaged shard."""
    prepared = problem._prepared
    records.copy_if_needed(problem)
    if prepared.store is None:
        raise prepared.not_prepared("prepared data")
    prepared.encoders()
    if prepared.store.manifest.origin.kind == "samples":
        prepared.check_source(prepared.store)
    return prepared.store


def readings(problem: "Problem", training: bool = False) -> dict[str, Reading]:
    """How each stored feature is padded, and ends."""
    prepared, result = problem._prepared, {}
    if prepared.data_dir is None and prepared._encoders is None:
        return dict.fromkeys(("inputs", "targets"), Reading(eos_id=1))
    for feature, encoder in prepared.encoders().items():
        way = vocabularies.transcript(problem, feature, encoder)
        ids = tokens_of(way)
        result[feature] = Reading(
            way.pad_id,
            ids.eos_id if ids.has_eos else None,
            bos_id=ids.bos_id if ids.has_bos else None,
        )
    return _for_mode(result | problem._readings(), training)


def _for_mode(ways: dict[str, Reading], training: bool) -> dict[str, Reading]:
    for name, way in ways.items():
        if not training and way.transform:
            ways[name] = replace(way, transform=way.transform.for_evaluation())
    return ways


def shortening(problem: "Problem", split: str) -> Shortening | None:
    if problem.shorten_method == "none":
        return None
    if problem.tokens_per_sample is None:
        raise ConfigError(
            f"{problem.name} has shorten_method={problem.shorten_method!r}, but no "
            "tokens_per_sample. Set it to the length to keep."
        )
    if split not in (split_list(problem.shorten_data_split_list) or [split]):
        return None
    for feature, way in readings(problem).items():
        marks = (way.bos_id is not None) + (way.eos_id is not None)
        if problem.tokens_per_sample <= marks:
            raise ConfigError(
                f"tokens_per_sample={problem.tokens_per_sample} counts BOS and EOS, and so leaves "
                f"nothing of {feature}. Raise it."
            )
    return Shortening(problem.shorten_method, problem.tokens_per_sample)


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
    _store: Store | None
    stored: StoredSplit
    steps: Preprocessing
    readings: dict[str, Reading]
    join: Join | None = None
    """What the batch format does to lengths, where the batches are to be planned by that."""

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
        store = open_store(problem, data_dir_of(data_dir, hparams))
        if split not in store.manifest.splits:
            raise NotFoundError(
                f"{problem.name} has no {split} split in {store.folder}, only "
                f"{' and '.join(store.manifest.splits)}."
            )
        return cls.over(problem, mode, split, hparams, store.split(split), store)

    @classmethod
    def over(
        cls,
        problem: "Problem",
        mode: str,
        split: str,
        hparams: Any,
        stored: StoredSplit,
        store: Store | None = None,
    ) -> Self:
        """For examples that need not be in a store."""
        problem = problem._settings.in_mode(mode)
        hparams = model_hparams(hparams, problem._prepared.data_dir)
        steps = Preprocessing.from_hparams(hparams, mode, problem._was_reversed, problem._was_copy)
        ways = readings(problem, mode == "train")
        return cls(problem, mode, split, hparams, store, stored, steps, ways)

    @property
    def store(self) -> Store:
        assert self._store is not None
        return self._store

    @property
    def origin(self) -> Origin:
        return self._store.manifest.origin if self._store else Origin("samples")

    @property
    def is_hooked(self) -> bool:
        return self.problem._overrides("preprocess_example")

    @property
    def packed_length(self) -> int | Mapping[str, int] | None:
        # A decoder continues each input, so inference needs them apart.
        return None if self.mode == "infer" else self.problem.packed_length

    def view(self, shortened: bool = False) -> View:
        """With the base steps done on whole batches."""
        cut = shortening(self.problem, self.split) if shortened else None
        view = View(self.stored, self.readings, self.steps, cut, join=self.join)
        view.check_splittable()
        return view

    def batch_view(self) -> View:
        """What batches are gathered from. Those of a problem that `is_hooked` go to `hooked`."""
        return self._record_view(shortened=True) if self.is_hooked else self.view(shortened=True)

    def hooked(self, view: View, batches: Any) -> Any:
        """A `tf.data.Dataset` of the view's batches, with `preprocess_example` run on each row."""
        from utterset.pipeline import tf_examples

        return self._traced(
            lambda: tf_examples.hooked_batches(view, batches, *self._hooks(), self.pad_id)
        )

    def pad_id(self, feature: str) -> int:
        feature = "targets" if feature == "partial_targets" else feature
        return self.readings.get(self.steps.stored_name(feature), Reading()).pad_id

    def dataset(self, shuffle: bool | None, preprocess: bool, shard: int | None) -> Any:
        from utterset.pipeline import tf_examples, tf_handover, tf_preprocessing

        order, seed = self._rows(shard), Batching()._in_mode(self.mode).seed
        if len(order) and (self.mode == "train" if shuffle is None else shuffle):
            order = order[permute(np.arange(len(order)), len(order), derive_keys(seed))]
        view = self.batch_view() if preprocess else self._record_view()

        def gather(part: slice) -> Batch:
            keys = example_keys(seed, 0, order[part])
            augments = preprocess and self.mode == "train"
            return view.batch(order[part], keys if augments else None, crops=keys)

        if not preprocess:
            bare = Preprocessing(self.steps.reverse, self.steps.copy)
            return tf_examples.examples(
                *(view, len(order), gather, tf_handover.plain(self._as_record)),
                lambda example, key: tf_preprocessing.apply_suffixes(example, bare, self.readings),
            )
        if not self.is_hooked:
            return tf_examples.examples(view, len(order), gather)
        return self._traced(lambda: tf_examples.examples(view, len(order), gather, *self._hooks()))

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

    def _record_view(self, shortened: bool = False) -> View:
        own = _for_mode(self.problem._record_readings(self.origin), self.mode == "train")
        cut = shortening(self.problem, self.split) if shortened else None
        gives_keys = shortened and bool(self._after_hook())
        ways, join = self.readings | own, self._record_join if self.join else None
        return View(self.stored, ways, Preprocessing(), cut, gives_keys=gives_keys, join=join)

    def _record_join(self, lengths: Mapping[str, Any]) -> Any:
        """`join`, of features under their stored names."""
        assert self.join is not None
        names = {name: self.steps.stored_name(name) for name in (*lengths, "inputs", "targets")}
        return self.join({name: lengths[own] for name, own in names.items() if own in lengths})

    def _after_hook(self) -> dict[str, Any]:
        """Augmentation that has to wait for the user's hook, by feature."""
        ways = self.problem._record_readings(self.origin) if self.mode == "train" else {}
        found = {name: getattr(way.transform, "after_hook", None) for name, way in ways.items()}
        return {name: work for name, work in found.items() if work is not None}

    def _as_record(self, example: dict[str, Any]) -> dict[str, Any]:
        return self.problem._as_record(example, self.origin)

    def _hooks(self) -> tuple[Any, Any]:
        from utterset.pipeline import tf_handover, tf_preprocessing

        problem, mode, hparams = self.problem, self.mode, self.hparams
        tf_preprocessing.check_steps(self.steps)
        as_record = tf_handover.plain(lambda example: self._as_record(example))

        def hook(example: dict[str, Any]) -> Any:
            example.pop(JOINED, None)
            return problem.preprocess_example(as_record(example), mode, hparams)

        def finish(example: Any, key: Any) -> Any:
            if not isinstance(example, dict):
                raise ConfigError(
                    f"{type(problem).__name__}.preprocess_example must return a dict of features, "
                    f"or a tf.data.Dataset of them, not {example!r}."
                )
            example = problem._model_audio(tf_preprocessing.dense(example))
            for name, work in self._after_hook().items():
                if name in example:
                    example[name] = work(example[name], key)
            example = tf_preprocessing.apply_suffixes(example, self.steps, self.readings)
            return tf_preprocessing.with_joined(example, self.join) if self.join else example

        return hook, finish

    def _traced(self, build: Any) -> Any:
        token = _hooked.set(self.problem)
        try:
            return build()
        finally:
            _hooked.reset(token)
