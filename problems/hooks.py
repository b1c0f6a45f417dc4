"""The methods of `Problem` that a subclass overrides, under Tensor2Tensor's names."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from utterset.encoders.text_encoder import TextEncoder
from utterset.modalities import ModalityType
from utterset.problems import loading, preparation
from utterset.problems.declaration import Declaration
from utterset.problems.hparams import ProblemHParams, vocab_size_of
from utterset.problems.names import split_name
from utterset.problems.prepared import PathLike, Prepared

if TYPE_CHECKING:
    from utterset.problems.problem import Problem

UNSHUFFLED_SUFFIX = "-unshuffled"


class Hooks(Declaration):
    name: str
    """The registered name, without suffixes."""
    _prepared: Prepared
    _generates_samples = False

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
            preparation.prepare(cast("Problem", self), preparation.Options(tmp_dir, use_hook=False))

    def feature_encoders(self, data_dir: str) -> dict[str, Any]:
        """An encoder per feature. `prepare` trains those that have no vocabulary."""
        return {"inputs": TextEncoder(), "targets": TextEncoder()}

    def hparams(self, defaults: ProblemHParams, model_hparams: Any) -> None:
        """Changes `defaults` in place. Here, each feature is a symbol of its encoder's size."""
        for feature, encoder in cast("Problem", self)._encoders.items():
            defaults.modality[feature] = ModalityType.SYMBOL
            defaults.vocab_size[feature] = vocab_size_of(encoder)

    def example_reading_spec(self) -> tuple[dict[str, Any], dict[str, Any] | None]:
        """The `tf.io` type of each field of a TFRecord, and decoders or None."""
        from utterset.preparing.tf_records import column_field

        fields, store = self._record_fields(), self._prepared.store
        if store and store.manifest.origin.kind == "samples":
            # A subclass's further text features are known only by their encoders.
            stored = store.manifest.columns
            fields |= {n: stored[n] for n in stored if n not in (*fields, "inputs", "targets")}
        return {name: column_field(column) for name, column in fields.items()}, None

    def preprocess_example(self, example: dict[str, Any], mode: str, hparams: Any) -> Any:
        """TensorFlow ops on one example. Gives one example, or a `tf.data.Dataset` of them."""
        return loading.preprocess_example(cast("Problem", self), example, mode, hparams)

    def dataset_filename(self) -> str:
        """The stem of its files' names. Problems that give the same one share their data."""
        return self.name

    def eval_metrics(self) -> list[str]:
        """The names of Tensor2Tensor's metrics for this problem."""
        return ["accuracy", "accuracy_top5", "accuracy_per_sequence", "neg_log_perplexity"]

    # TFRecord files

    def training_filepaths(self, data_dir: PathLike, num_shards: int, shuffled: bool) -> list[str]:
        """The paths for the training split's TFRecords, before or after shuffling."""
        return self._filepaths("train", data_dir, num_shards, shuffled)

    def dev_filepaths(self, data_dir: PathLike, num_shards: int, shuffled: bool) -> list[str]:
        """As `training_filepaths`, for the dev split."""
        return self._filepaths("dev", data_dir, num_shards, shuffled)

    def test_filepaths(self, data_dir: PathLike, num_shards: int, shuffled: bool) -> list[str]:
        """As `training_filepaths`, for the test split."""
        return self._filepaths("test", data_dir, num_shards, shuffled)

    def _filepaths(self, split: str, data_dir: PathLike, count: int, shuffled: bool) -> list[str]:
        stem = f"{self.dataset_filename()}{'' if shuffled else UNSHUFFLED_SUFFIX}-{split}"
        return [str(Path(data_dir, f"{stem}-{i:05d}-of-{count:05d}")) for i in range(count)]

    def filepattern(self, data_dir: PathLike, mode: str, shard: int | None = None) -> str:
        """The wildcard pattern of a mode's TFRecords, or of one shard of them."""
        number = "" if shard is None else f"-{shard:05d}"
        return str(Path(data_dir, f"{self.dataset_filename()}-{split_name(mode)}{number}*"))
