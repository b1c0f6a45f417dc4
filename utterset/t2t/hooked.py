"""Reads through Tensor2Tensor's `preprocess_example`, and gives its data set of single examples."""

import contextvars
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from utterset.data.loader import Loader, merged_fingerprints
from utterset.errors import ConfigError
from utterset.features import Audio
from utterset.features.base import Features, changed
from utterset.features.storing import column_of
from utterset.formats import BatchFormat
from utterset.permutation import derive_keys, example_keys, permute
from utterset.pipeline.batching import Batching
from utterset.pipeline.blend import Member
from utterset.pipeline.feed import Feed
from utterset.pipeline.gather import Reading, Spec, spec_of
from utterset.pipeline.preprocessing import Preprocessing
from utterset.pipeline.ranks import Batch
from utterset.pipeline.transforming import Step
from utterset.pipeline.view import JOINED, View
from utterset.store.table import Rows
from utterset.t2t.audio_tensors import transformed_inputs
from utterset.t2t.layouts import Layout
from utterset.transforms import LogMel, TrainingSplit, Transform

tracing: contextvars.ContextVar["HookedLoader | None"] = contextvars.ContextVar("", default=None)
"""The loader whose `preprocess_example` is being traced."""


class Conversion:
    """From a record's audio to the model's, as TensorFlow ops.

    A hook gets a record's audio, so `LogMel` and the transforms after it wait for the hook.
    """

    def __init__(
        self,
        layout: Layout,
        features: Features,
        transforms: Sequence[Transform],
        train: TrainingSplit | None,
    ) -> None:
        self._layout, self._audio = layout, features.get("inputs")
        self.steps: list[tuple[Step, Spec]] = []
        if isinstance(self._audio, Audio):
            held: Features = {"inputs": self._audio}
            specs = {"inputs": spec_of(column_of(self._audio))}
            for transform in transforms[_before_log_mel(transforms) :]:
                step = Step(transform, held, specs, train)
                self.steps.append((step, specs["inputs"]))
                held, specs = step.features, step.specs

    def converted(self, example: dict[str, Any]) -> dict[str, Any]:
        """An example that has been converted is left alone."""
        audio_format = "waveform" if self.steps else getattr(self._audio, "audio_format", "")
        if (audio := self._layout.take_audio(example, audio_format)) is not None:
            example["inputs"] = transformed_inputs(*self.steps[0], audio) if self.steps else audio
        return example

    def finished(self, example: dict[str, Any], key: Any) -> dict[str, Any]:
        for step, before in self.steps[1:] if "inputs" in example else ():
            example["inputs"] = transformed_inputs(step, before, example["inputs"], key)
        return example


def _before_log_mel(transforms: Sequence[Transform]) -> int:
    places = (i for i, transform in enumerate(transforms) if isinstance(transform, LogMel))
    return next(places, len(transforms))


def base_steps(
    example: Any, steps: Preprocessing, features: Features | None, conversion: Conversion | None
) -> Any:
    """What `preprocess_example` does unless it is overridden."""
    from utterset.pipeline import tf_handover
    from utterset.t2t import tf_preprocessing

    def run() -> Any:
        tensors = tf_preprocessing.dense(example)
        tensors = conversion.converted(tensors) if conversion else tensors
        ways = _readings(features) if features else dict.fromkeys(example, Reading(eos_id=1))
        return tf_preprocessing.preprocess(tensors, steps, ways)

    return tf_handover.plain(run)()


def _readings(features: Features) -> dict[str, Reading]:
    return {name: Reading.of(feature) for name, feature in features.items()}


@dataclass(frozen=True, kw_only=True)
class HookedLoader(Loader):
    """Gathers examples as records hold them. The suffixes act after the hook."""

    layout: Layout
    hook: Callable[[dict[str, Any], str, Any], Any] | None
    """The problem's own `preprocess_example`, if it has one."""
    owner: str

    @cached_property
    def _hook_format(self) -> str | None:
        stored = self.table.features.get("inputs")
        is_audio = stored and stored.column.kind == "audio"
        return self.layout.hook_format(self.data.origin.kind == "records") if is_audio else None

    @cached_property
    def conversion(self) -> Conversion:
        transforms = self.transforms if self._hook_format else []
        return Conversion(self.layout, self.features, transforms, self.training(Preprocessing()))

    def fingerprints(self, view: View) -> dict[str, str]:
        later = [step.transform for step, _ in self.conversion.steps]
        return merged_fingerprints([*view.transforms, *later])

    def batch_view(self) -> View:
        gives_keys = len(self.conversion.steps) > 1
        return self._record_view(self.transforms, scalars=self.scalars(), gives_keys=gives_keys)

    def _record_view(self, transforms: Sequence[Transform], **options: Any) -> View:
        features, bare = dict(self.features), Preprocessing()
        if self._hook_format:
            features["inputs"] = changed(features["inputs"], audio_format=self._hook_format)
            transforms = transforms[: _before_log_mel(transforms)]
        join, train = self._record_join if self.join else None, self.training(bare)
        return View(self.table, features, bare, transforms, train=train, join=join, **options)

    def _record_join(self, lengths: Mapping[str, Any]) -> Any:
        """`join`, of features under their stored names."""
        assert self.join is not None
        names = {name: self.steps.stored_name(name) for name in (*lengths, "inputs", "targets")}
        return self.join({name: lengths[own] for name, own in names.items() if own in lengths})

    def member(
        self, batching: Batching, batch_format: BatchFormat, name: str, **options: Any
    ) -> Member:
        view, label = self.batch_view(), f"{name} ({self.split})"
        if self.packed_length or batching.fixed_shapes:
            raise ConfigError(
                f"{'packed_length' if self.packed_length else 'fixed_shapes'} needs every length "
                f"in advance, but {self.owner} has a preprocess_example of its own, which may "
                "change them. Do that work in generate_samples, or in a transform."
            )
        training = options.pop("training", self.mode == "train")
        feed = Feed(view, replace(batching, rank=0, world_size=1), training, label, **options)
        pad_id = functools.partial(self._pad_id, view)
        return Member(name, feed, functools.partial(self._hooked, view), pad_id)

    def _pad_id(self, view: View, entry: str) -> int:
        return view.pad_id(
            self.steps.stored_name("targets" if entry == "partial_targets" else entry)
        )

    def _hooked(self, view: View, batches: Any) -> Any:
        """A `tf.data.Dataset` of the view's batches, with `preprocess_example` run on each row."""
        from utterset.t2t import tf_examples

        pad_id = functools.partial(self._pad_id, view)
        return self._traced(
            lambda: tf_examples.hooked_batches(view, batches, *self._hooks(), pad_id)
        )

    def dataset(
        self,
        shuffle: bool | None,
        preprocess: bool,
        shard: int | None,
        shard_counts: Callable[[], Mapping[str, int]],
    ) -> Any:
        from utterset.pipeline import tf_handover
        from utterset.t2t import tf_examples, tf_preprocessing

        if not preprocess:
            view = self._record_view(self.steady_transforms)
        else:
            view = self.batch_view() if self.hook else Loader.batch_view(self)
        order, seed = np.arange(len(view)), Batching()._in_mode(self.mode).seed
        if shard is not None:
            order = order[np.isin(view.examples(order), self._shard(shard, shard_counts))]
        if len(order) and (self.mode == "train" if shuffle is None else shuffle):
            order = order[permute(np.arange(len(order)), len(order), derive_keys(seed))]

        def gather(rows: Rows) -> Batch:
            return view.batch(rows, example_keys(seed, 0, view.examples(rows)))

        if not preprocess:
            bare, ways = (
                Preprocessing(self.steps.reverse, self.steps.copy),
                _readings(self.features),
            )
            return tf_examples.examples(
                view,
                order,
                gather,
                tf_handover.plain(lambda example: self._as_record(example)),
                lambda example, key: tf_preprocessing.apply_suffixes(example, bare, ways),
            )
        if not self.hook:
            return tf_examples.examples(view, order, gather)
        return self._traced(lambda: tf_examples.examples(view, order, gather, *self._hooks()))

    def _shard(self, shard: int, shard_counts: Callable[[], Mapping[str, int]]) -> Rows:
        """A shard is one TFRecord file, or else every nth row, as Tensor2Tensor dealt them."""
        rows = np.arange(len(self.data.split(self.split)))
        if files := self.data.origin.records:
            parts = np.split(rows, np.cumsum(list(files[self.split].values()))[:-1])
        else:
            count = shard_counts().get(self.role, 1)
            parts = [rows[start::count] for start in range(count)]
        if not isinstance(shard, int) or not 0 <= shard < len(parts):
            raise ConfigError(
                f"{self.name} has the {self.split} shards 0 to {len(parts) - 1}, not {shard!r}."
            )
        return (
            parts[shard]
            if self.chosen is None
            else np.flatnonzero(np.isin(self.chosen, parts[shard]))
        )

    def _as_record(self, example: dict[str, Any]) -> dict[str, Any]:
        return self.layout.as_record(example) if self._hook_format else example

    def _hooks(self) -> tuple[Any, Any]:
        from utterset.pipeline import tf_handover
        from utterset.t2t import tf_preprocessing

        own, mode, hparams, conversion = self.hook, self.mode, self.hparams, self.conversion
        assert own is not None
        tf_preprocessing.check_steps(self.steps)
        as_record, ways = tf_handover.plain(lambda e: self._as_record(e)), _readings(self.features)

        def hook(example: dict[str, Any]) -> Any:
            example.pop(JOINED, None)
            return own(as_record(example), mode, hparams)

        def finish(example: Any, key: Any) -> Any:
            if not isinstance(example, dict):
                raise ConfigError(
                    f"{self.owner}.preprocess_example must return a dict of features, "
                    f"or a tf.data.Dataset of them, not {example!r}."
                )
            example = conversion.finished(
                conversion.converted(tf_preprocessing.dense(example)), key
            )
            example = tf_preprocessing.apply_suffixes(example, self.steps, ways)
            return tf_preprocessing.with_joined(example, self.join) if self.join else example

        return hook, finish

    def _traced(self, build: Any) -> Any:
        token = tracing.set(self)
        try:
            return build()
        finally:
            tracing.reset(token)
