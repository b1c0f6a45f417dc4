"""Tensor2Tensor's three TIMIT problems."""

from typing import Any, ClassVar

import numpy as np

from utterset import registry
from utterset.encoders.text_encoder import TextEncoder
from utterset.errors import DataError
from utterset.pipeline.gather import Reading
from utterset.problems.audio_tensors import features_tensor
from utterset.problems.hparams import ProblemHParams
from utterset.problems.names import SpaceID
from utterset.problems.problem import Problem
from utterset.problems.settings import count, setting
from utterset.problems.speech_recognition import SpeechRecognitionProblem
from utterset.problems.text_problems import subwords_in
from utterset.sources.corpus import Corpus
from utterset.sources.sample import Samples
from utterset.sources.timit import read_timit
from utterset.store.manifest import Column, Origin
from utterset.store.shards import Ragged

__all__ = [
    "AudioTimitCharactersTune",
    "AudioTimitProblem",
    "AudioTimitTokens8kTest",
    "AudioTimitTokens8kTune",
]

_COUNT, _WIDTH = "audio/sample_count", "audio/sample_width"


class AudioTimitProblem(SpeechRecognitionProblem):
    """TIMIT's audio as PCM bytes, to its words. Train and dev are both from TRAIN."""

    audio_format = "pcm_bytes"
    _reads_corpus = True
    _protocol: ClassVar[str] = "tune"

    def _read_corpus(self, corpus: Corpus) -> Samples:
        return read_timit(corpus, self._protocol)

    def eval_metrics(self) -> list[str]:
        return Problem.eval_metrics(self)

    def _record_fields(self) -> dict[str, Column]:
        scalar = Column("int", ())
        return {"inputs": Column("int"), _COUNT: scalar, _WIDTH: scalar, "targets": Column("int")}

    def _record_columns(self, fields: dict[str, Column]) -> dict[str, Column]:
        return {n: c for n, c in fields.items() if n not in (_COUNT, _WIDTH)} | self._columns()

    def _record_data(self, fields: dict[str, Ragged]) -> dict[str, Ragged]:
        self._refuse_chain()
        values, offsets = fields["inputs"]
        sizes = np.diff(offsets)
        counts = fields[_COUNT].values if _COUNT in fields else sizes // 2
        if (sizes != 2 * counts).any() or (_WIDTH in fields and (fields[_WIDTH].values != 2).any()):
            raise DataError(f"inputs must hold {_COUNT} samples of 2 bytes each")
        if values.size and not 0 <= values.min() <= values.max() <= 255:
            raise DataError("inputs must be bytes, from 0 to 255")
        return fields | {"inputs": Ragged(values.astype(np.uint8).view("<i2"), offsets // 2)}

    def _record_readings(self, origin: Origin) -> dict[str, Reading]:
        return self._unconverted("pcm_bytes")

    def _as_record(self, example: dict[str, Any], origin: Origin) -> dict[str, Any]:
        import tensorflow as tf

        pcm = example["inputs"]
        frames, width = tf.shape(pcm, tf.int64)[0], tf.constant(2, tf.int64)
        return example | {"inputs": tf.reshape(pcm, [-1]), _COUNT: frames, _WIDTH: width}

    def _model_audio(self, example: dict[str, Any]) -> dict[str, Any]:
        from utterset.pipeline.tf_preprocessing import from_pcm_bytes

        counted = example.pop(_COUNT, None) is not None
        example.pop(_WIDTH, None)
        pcm = example.get("inputs")
        if counted and pcm is not None and pcm.shape.rank == 1 and pcm.dtype.is_integer:
            example["inputs"] = from_pcm_bytes(pcm, self.audio_format)
            if features := self._features():
                example["inputs"] = features_tensor(features, example["inputs"])
        return example


@registry.register_problem
class AudioTimitCharactersTune(AudioTimitProblem):
    """TIMIT to characters, with train and dev both from TRAIN."""

    def hparams(self, defaults: ProblemHParams, model_hparams: Any) -> None:
        super().hparams(defaults, model_hparams)
        # Enough for the encoder's 258 ids, since UTF-8 has no byte above 0xF4.
        defaults.vocab_size["targets"] = 256


@registry.register_problem
class AudioTimitTokens8kTune(AudioTimitProblem):
    """TIMIT to 8k subwords, with train and dev both from TRAIN."""

    target_vocab_size: int = setting(2**13, count())
    """The number of subwords to aim for, which is in the vocabulary's file name."""

    def feature_encoders(self, data_dir: str) -> dict[str, Any]:
        size = self.target_vocab_size
        targets = subwords_in(self, data_dir, f"vocab.endefr.{size}", size)
        return {"inputs": TextEncoder(), "targets": targets}

    def hparams(self, defaults: ProblemHParams, model_hparams: Any) -> None:
        super().hparams(defaults, model_hparams)
        defaults.batch_size_multiplier = 256
        defaults.loss_multiplier = 2.0
        defaults.input_space_id = SpaceID.AUDIO_SPECTRAL
        defaults.target_space_id = SpaceID.EN_TOK


@registry.register_problem
class AudioTimitTokens8kTest(AudioTimitTokens8kTune):
    """TIMIT to 8k subwords, with TRAIN as train and TEST as dev."""

    _protocol = "test"
