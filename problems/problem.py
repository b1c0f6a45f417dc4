"""`Problem`: one task's encoders, reading spec, modalities and data, under one name."""

import functools
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypedDict, Unpack

from utterset import registry
from utterset.checking.findings import CheckReport
from utterset.errors import ConfigError
from utterset.formats import BatchFormat
from utterset.modalities import ModalityType
from utterset.pipeline.batch_plan import BatchPlan
from utterset.pipeline.batching import Batching
from utterset.pipeline.examples import Examples
from utterset.pipeline.stream import Stream
from utterset.problems import check as checking
from utterset.problems import export as exporting
from utterset.problems import loading, planning, preparation, settings, streaming, vocabularies
from utterset.problems.hooks import Hooks
from utterset.problems.hparams import ProblemHParams, apply_suffixes, data_dir_of, vocab_size_of
from utterset.problems.hparams import model_hparams as hook_hparams
from utterset.problems.loading import Loader
from utterset.problems.names import DatasetSplit, SpaceID
from utterset.problems.prepared import PathLike, Prepared
from utterset.problems.score import score_problem
from utterset.problems.settings import Settings
from utterset.scoring import Scores
from utterset.sources.choose import Location

__all__ = [
    "DatasetSplit",
    "FeatureInfo",
    "Problem",
    "SpaceID",
    "TestProblem",
    "preprocess_example_common",
    "test_problem_hparams",
]


class BatchOptions(TypedDict, total=False):
    dataset_split: str | None
    hparams: Any
    batch_format: str | BatchFormat | None
    resume_from: Mapping[str, Any] | None


class StreamOptions(BatchOptions, total=False):
    data_dir: PathLike | None
    shuffle_n: int | None
    shuffle_seed: int | None
    global_rank: int | None
    world_size: int | None
    on_error: str


@dataclass(frozen=True)
class FeatureInfo:
    """One feature, as a model sees it."""

    encoder: Any
    modality: Any
    vocab_size: int | None
    space_id: int


class Problem(Hooks):
    """The base of all problems. A subclass overrides the hooks, and users call the rest.

    A `data_dir` that is left out is the last one that this object was given.
    """

    _registry_kind: ClassVar[str] = "problem"
    _was_reversed = _was_copy = False
    _settings: Settings

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "name" not in vars(cls):
            cls.name = registry.default_name(cls)
        settings.keep_overrides_settable(cls)
        if not hasattr(cls.feature_encoders, "_resolves"):
            cls.feature_encoders = _resolving(cls.feature_encoders)  # type: ignore[method-assign]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        self._prepared, self._settings = Prepared(self), Settings(self, args, kwargs)
        self._settings.take_gin()
        return self

    def __init__(self, was_reversed: bool = False, was_copy: bool = False, **settings: Any) -> None:
        """`settings` are the problem's gin names, without the class."""
        self._was_reversed, self._was_copy = was_reversed, was_copy
        self._settings.update(settings)

    @classmethod
    def _registered_as(cls, name: str) -> None:
        cls.name = name
        settings.expose_to_gin(cls)

    @classmethod
    def _create(cls, was_reversed: bool, was_copy: bool, values: Mapping[str, Any]) -> Self:
        self = cls.__new__(cls)
        self._settings.initialise(values, was_reversed, was_copy)
        return self

    def _overrides(self, hook: str) -> bool:
        """Whether the hook is a user's own."""
        return not getattr(self, hook).__module__.startswith("utterset.problems.")

    def _needs_source(self) -> bool:
        reads = self._reads_corpus or self._wanted is not None
        return reads and not self._overrides("generate_samples")

    # Data

    def prepare(
        self,
        data_dir: PathLike,
        source: Location | None = None,
        *,
        tmp_dir: PathLike | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
        on_error: str = "fail",
        overwrite: bool = False,
    ) -> dict[str, Any]:
        """Builds the vocabularies and the store, and gives a summary.

        Data that is there already is left as it is. If it differs from what would be made now,
        that is a `MismatchError`, unless `overwrite` is set. `scheduler` is a Dask address.
        """
        if source is not None:
            self.source = source
        self._prepared.use(data_dir)
        options = preparation.Options(tmp_dir, workers, scheduler, on_error, overwrite)
        return preparation.prepare(self, options)

    def batch_plan(
        self,
        mode: str,
        data_dir: PathLike | None = None,
        batching: Batching | None = None,
        *,
        dataset_split: str | None = None,
        hparams: Any = None,
        batch_format: str | BatchFormat | None = None,
        resume_from: Mapping[str, Any] | None = None,
    ) -> BatchPlan:
        """The batches by number, with their shapes and the state that resumes them.

        A batch holds each feature, padded, its `<feature>_length`, and `example_index`, unless
        `batch_format` says otherwise. `hparams` are the model's, as for `prepend_mode`.
        """
        return planning.batch_plan(
            self, mode, data_dir, batching, dataset_split, hparams, batch_format, resume_from
        )

    def batches(
        self,
        mode: str,
        data_dir: PathLike | None = None,
        batching: Batching | None = None,
        **options: Unpack[BatchOptions],
    ) -> Any:
        """The batches of `batch_plan`, as a `tf.data.Dataset`."""
        return self.batch_plan(mode, data_dir, batching, **options).as_dataset()

    def numpy_batches(
        self,
        mode: str,
        data_dir: PathLike | None = None,
        batching: Batching | None = None,
        **options: Unpack[BatchOptions],
    ) -> Iterator[Any]:
        """The same as arrays. Only a `preprocess_example` of your own needs TensorFlow."""
        return iter(self.batch_plan(mode, data_dir, batching, **options))

    def stream(
        self,
        mode: str,
        source: Location | None = None,
        batching: Batching | None = None,
        **options: Unpack[StreamOptions],
    ) -> Stream:
        """Batches straight from a source, with nothing stored. `data_dir` gives vocabularies."""
        return streaming.stream(self, mode, source, batching, **options)

    def dataset(
        self,
        mode: str,
        data_dir: PathLike | None = None,
        num_threads: int | None = None,
        output_buffer_size: int | None = None,
        shuffle_files: bool | None = None,
        hparams: Any = None,
        preprocess: bool = True,
        dataset_split: str | None = None,
        shard: int | None = None,
    ) -> Any:
        """A `tf.data.Dataset` of single examples, in one pass, which training shuffles.

        `num_threads` and `output_buffer_size` are Tensor2Tensor's, and change nothing.
        """
        loader = Loader.open(self, mode, data_dir, dataset_split, hparams)
        return loader.dataset(shuffle_files, preprocess, shard)

    def examples(self, dataset_split: str, data_dir: PathLike | None = None) -> Examples:
        """A split, with `len` and indexing, as it is before `preprocess_example`."""
        return Examples(Loader.open(self, dataset_split, data_dir).view())

    def score(
        self,
        hypotheses: Any,
        dataset_split: str = "dev",
        data_dir: PathLike | None = None,
        **options: Any,
    ) -> Scores:
        """The problem's metrics on a split, for texts by id or by `example_index`.

        `options` are those of `scoring.score`.
        """
        return score_problem(self, hypotheses, dataset_split, data_dir, **options)

    def check(
        self,
        data_dir: PathLike | None = None,
        batching: Batching | None = None,
        *,
        ctc_stride: int | None = None,
        html: PathLike | None = None,
    ) -> CheckReport:
        """Looks for what would spoil a training run. `html` names a page to write."""
        return checking.check(self, data_dir, batching, ctc_stride=ctc_stride, html=html)

    def export(
        self,
        output_dir: PathLike,
        data_dir: PathLike | None = None,
        *,
        format: str = "tfrecord",
        num_shards: int | None = None,
        shuffle: bool = False,
        overwrite: bool = False,
    ) -> dict[str, Any]:
        """Writes every split as TFRecords or as a TFDS data set, with the vocabularies."""
        return exporting.export(
            self,
            output_dir,
            data_dir,
            format=format,
            num_shards=num_shards,
            shuffle=shuffle,
            overwrite=overwrite,
        )

    def tfds_builder(
        self, data_dir: PathLike | None = None, *, tfds_dir: PathLike | None = None
    ) -> Any:
        """A TFDS builder, whose `download_and_prepare` copies the prepared data to `tfds_dir`."""
        return exporting.tfds_builder(self, data_dir, tfds_dir=tfds_dir)

    # What a model needs

    def get_feature_encoders(self, data_dir: PathLike | None = None) -> dict[str, Any]:
        """The encoders of the stored features. `get_hparams().vocabulary` follows the suffixes."""
        prepared = self._prepared
        if prepared.is_declaring:
            declared = prepared.declared(data_dir or prepared.stage or prepared.data_dir)
            return declared | prepared.given(declared)
        prepared.use(data_dir)
        return prepared.retrying(prepared.encoders)

    @property
    def _encoders(self) -> dict[str, Any]:
        """Tensor2Tensor's `hparams` hooks read this."""
        return self.get_feature_encoders()

    @_encoders.setter
    def _encoders(self, encoders: dict[str, Any] | None) -> None:
        # Tensor2Tensor's `__init__`, which subclasses copied, sets it to None.
        if encoders is not None:
            raise ConfigError(f"{self.name} sets _encoders. Return them from feature_encoders.")

    def get_hparams(
        self, model_hparams: Any = None, data_dir: PathLike | None = None
    ) -> ProblemHParams:
        """The problem's hparams. They need its vocabularies, but no prepared examples."""
        if isinstance(model_hparams, str | os.PathLike):
            raise ConfigError(f"Give the folder by keyword: data_dir={os.fspath(model_hparams)!r}.")
        prepared = self._prepared
        encoders = self.get_feature_encoders(data_dir_of(data_dir, model_hparams))
        if prepared.hparams and (model_hparams is None or model_hparams is prepared.hparams[0]):
            return prepared.hparams[1]
        result = ProblemHParams()
        if self.hparams(result, hook_hparams(model_hparams, prepared.data_dir)) is not None:  # type: ignore[func-returns-value]
            raise ConfigError(
                f"{type(self).__name__}.hparams must change `defaults` in place, and return None."
            )
        for feature in prepared.chosen_by_settings(encoders):
            result.vocab_size[feature] = vocab_size_of(encoders[feature])
        result.vocabulary = dict(encoders)
        for feature, encoder in encoders.items():
            result.pad_id[feature] = vocabularies.transcript(self, feature, encoder).pad_id
        apply_suffixes(result, self._was_reversed, self._was_copy)
        prepared.hparams = model_hparams, result
        return result

    @property
    def has_inputs(self) -> bool:
        """Whether its hparams give a modality for `inputs`."""
        return "inputs" in self.get_hparams().modality

    @property
    def feature_info(self) -> dict[str, FeatureInfo]:
        """Each feature's encoder, modality, vocabulary size and space id."""
        hparams = self.get_hparams()
        return {
            feature: FeatureInfo(
                hparams.vocabulary.get(feature),
                modality,
                hparams.vocab_size.get(feature),
                hparams.target_space_id if feature == "targets" else hparams.input_space_id,
            )
            for feature, modality in hparams.modality.items()
        }


def _resolving(hook: Any) -> Any:
    """Users of Tensor2Tensor call the hook itself, and must get the encoders that made the ids."""

    @functools.wraps(hook)
    def feature_encoders(self: Problem, *args: Any, **kwargs: Any) -> Any:
        if self._prepared.is_declaring:
            return hook(self, *args, **kwargs)
        return dict(self.get_feature_encoders(*args, *kwargs.values()))

    feature_encoders._resolves = True  # type: ignore[attr-defined]
    return feature_encoders


Problem.name = registry.default_name(Problem)
settings.expose_to_gin(Problem)


def preprocess_example_common(example: dict[str, Any], mode: Any, hparams: Any) -> Any:
    """The base steps of `preprocess_example`. As in 2017, `hparams` may come before `mode`."""
    if isinstance(hparams, str):
        mode, hparams = hparams, mode
    return loading.preprocess_example(None, example, mode, hparams)


class TestProblem(Problem):
    """Symbols to symbols, with no data, for testing model bodies."""

    __test__ = False

    def __init__(self, input_vocab_size: int | None, target_vocab_size: int | None) -> None:
        super().__init__()
        self.input_vocab_size, self.target_vocab_size = input_vocab_size, target_vocab_size

    def hparams(self, defaults: ProblemHParams, model_hparams: Any) -> None:
        """Makes both sides symbols, of the given sizes."""
        defaults.input_modality = {"inputs": (ModalityType.SYMBOL, self.input_vocab_size)}
        defaults.target_modality = (ModalityType.SYMBOL, self.target_vocab_size)


def test_problem_hparams(
    input_vocab_size: int | None = None,
    target_vocab_size: int | None = None,
    model_hparams: Any = None,
) -> ProblemHParams:
    """The hparams of a `TestProblem` of these sizes."""
    return TestProblem(input_vocab_size, target_vocab_size).get_hparams(model_hparams)


test_problem_hparams.__test__ = False  # type: ignore[attr-defined]
