"""`Problem`: one task's encoders, reading spec, modalities and data, under one name."""

import functools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from utterset import registry
from utterset.encoders.text_encoder import TextEncoder
from utterset.errors import ConfigError
from utterset.modalities import ModalityType
from utterset.pipeline.batching import Batching
from utterset.pipeline.examples import Examples
from utterset.pipeline.view import Batch
from utterset.problems import loading, preparation, settings, vocabularies
from utterset.problems.declaration import Declaration
from utterset.problems.hparams import ProblemHParams, apply_suffixes, vocab_size_of
from utterset.problems.hparams import model_hparams as hook_hparams
from utterset.problems.loading import Loader
from utterset.problems.names import DatasetSplit, SpaceID, split_name
from utterset.problems.prepared import PathLike, Prepared
from utterset.problems.settings import Settings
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

UNSHUFFLED_SUFFIX = "-unshuffled"


@dataclass(frozen=True)
class FeatureInfo:
    encoder: Any
    modality: Any
    vocab_size: int | None
    space_id: int


class Problem(Declaration):
    """The base of all problems. A subclass overrides the hooks, and users call the rest.

    A `data_dir` that is left out is the last one that this object was given.
    """

    name: str
    """The registered name, without suffixes."""
    _registry_kind: ClassVar[str] = "problem"
    _was_reversed = _was_copy = _generates_samples = False
    _settings: Settings
    _prepared: Prepared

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

    # Hooks

    def generate_samples(
        self, data_dir: str, tmp_dir: str, dataset_split: str
    ) -> Iterable[Mapping[str, Any]]:
        """Yields a dict per example: text, or a list of ids, for each feature with an encoder.

        `id`, `lang` and `speaker` are optional. Other keys are those of `example_reading_spec`.
        """
        raise NotImplementedError(f"{type(self).__name__} does not define generate_samples.")

    def generate_data(self, data_dir: str, tmp_dir: str, task_id: int = -1) -> None:
        """`prepare`, with the source from gin. An override writes TFRecords into `data_dir`."""
        if self._prepared.is_declaring:
            self._generates_samples = True
        else:
            self._prepared.use(data_dir)
            preparation.prepare(self, tmp_dir, None, "fail", False, use_hook=False)

    def feature_encoders(self, data_dir: str) -> dict[str, Any]:
        """An encoder per feature. `prepare` trains those that have no vocabulary."""
        return {"inputs": TextEncoder(), "targets": TextEncoder()}

    def hparams(self, defaults: ProblemHParams, model_hparams: Any) -> None:
        """Changes `defaults` in place. Here, each feature is a symbol of its encoder's size."""
        for feature, encoder in self._encoders.items():
            defaults.modality[feature] = ModalityType.SYMBOL
            defaults.vocab_size[feature] = vocab_size_of(encoder)

    def example_reading_spec(self) -> tuple[dict[str, Any], dict[str, Any] | None]:
        """The `tf.io` type of each field of a TFRecord, and decoders or None."""
        from utterset.preparing.tf_records import column_field

        return {name: column_field(c) for name, c in self._record_fields().items()}, None

    def preprocess_example(self, example: dict[str, Any], mode: str, hparams: Any) -> Any:
        """TensorFlow ops on one example. Gives one example, or a `tf.data.Dataset` of them."""
        return loading.preprocess_example(self, example, mode, hparams)

    def dataset_filename(self) -> str:
        return self.name

    def eval_metrics(self) -> list[str]:
        return ["accuracy", "accuracy_top5", "accuracy_per_sequence", "neg_log_perplexity"]

    # Data

    def prepare(
        self,
        data_dir: PathLike,
        source: Location | None = None,
        *,
        tmp_dir: PathLike | None = None,
        workers: int | None = None,
        on_error: str = "fail",
        overwrite: bool = False,
    ) -> dict[str, Any]:
        """Builds the vocabularies and the store, and gives a summary.

        Data that is there already is left as it is. If it differs from what would be made now,
        that is a `MismatchError`, unless `overwrite` is set.
        """
        if source is not None:
            self.source = source
        self._prepared.use(data_dir)
        return preparation.prepare(self, tmp_dir, workers, on_error, overwrite)

    def batches(
        self,
        mode: str,
        data_dir: PathLike | None = None,
        batching: Batching | None = None,
        *,
        dataset_split: str | None = None,
        hparams: Any = None,
    ) -> Any:
        """A `tf.data.Dataset` of padded batches: features, their lengths, and `example_index`."""
        loader = Loader.open(self, mode, data_dir, dataset_split, hparams)
        return loader.batches(*loader.schedule(batching))

    def numpy_batches(
        self,
        mode: str,
        data_dir: PathLike | None = None,
        batching: Batching | None = None,
        *,
        dataset_split: str | None = None,
        hparams: Any = None,
    ) -> Iterator[Batch]:
        """The same batches as arrays. Only a `preprocess_example` of your own needs TensorFlow."""
        return Loader.open(self, mode, data_dir, dataset_split, hparams).numpy_batches(batching)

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

    def get_hparams(
        self, model_hparams: Any = None, data_dir: PathLike | None = None
    ) -> ProblemHParams:
        """The problem's hparams. They need its vocabularies, but no prepared examples."""
        prepared = self._prepared
        data_dir = data_dir or getattr(hook_hparams(model_hparams, None), "data_dir", None)
        encoders = self.get_feature_encoders(data_dir)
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
        return "inputs" in self.get_hparams().modality

    @property
    def feature_info(self) -> dict[str, FeatureInfo]:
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

    # TFRecord files

    def training_filepaths(self, data_dir: PathLike, num_shards: int, shuffled: bool) -> list[str]:
        return self._filepaths("train", data_dir, num_shards, shuffled)

    def dev_filepaths(self, data_dir: PathLike, num_shards: int, shuffled: bool) -> list[str]:
        return self._filepaths("dev", data_dir, num_shards, shuffled)

    def test_filepaths(self, data_dir: PathLike, num_shards: int, shuffled: bool) -> list[str]:
        return self._filepaths("test", data_dir, num_shards, shuffled)

    def _filepaths(self, split: str, data_dir: PathLike, count: int, shuffled: bool) -> list[str]:
        stem = f"{self.dataset_filename()}{'' if shuffled else UNSHUFFLED_SUFFIX}-{split}"
        return [str(Path(data_dir, f"{stem}-{i:05d}-of-{count:05d}")) for i in range(count)]

    def filepattern(self, data_dir: PathLike, mode: str, shard: int | None = None) -> str:
        number = "" if shard is None else f"-{shard:05d}"
        return str(Path(data_dir, f"{self.dataset_filename()}-{split_name(mode)}{number}*"))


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
        defaults.input_modality = {"inputs": (ModalityType.SYMBOL, self.input_vocab_size)}
        defaults.target_modality = (ModalityType.SYMBOL, self.target_vocab_size)


def test_problem_hparams(
    input_vocab_size: int | None = None,
    target_vocab_size: int | None = None,
    model_hparams: Any = None,
) -> ProblemHParams:
    return TestProblem(input_vocab_size, target_vocab_size).get_hparams(model_hparams)


test_problem_hparams.__test__ = False  # type: ignore[attr-defined]
