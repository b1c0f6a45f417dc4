"""Tensor2Tensor's three TIMIT problems."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from utterset import registry
from utterset.encoders import SubwordTextEncoder
from utterset.features import Audio, Feature, Text
from utterset.problems import Problem, ProblemHParams, SpaceID, SpeechRecognitionProblem
from utterset.problems.settings import count, setting
from utterset.sources import Corpus
from utterset.sources.timit import read_timit

__all__ = [
    "AudioTimitCharactersTune",
    "AudioTimitProblem",
    "AudioTimitTokens8kTest",
    "AudioTimitTokens8kTune",
]


class AudioTimitProblem(SpeechRecognitionProblem):
    """TIMIT's audio as PCM bytes, to its words. Train and dev are both from TRAIN."""

    audio_format = "pcm_bytes"
    audio_in_records = "pcm_bytes"
    _protocol: ClassVar[str] = "tune"

    def read(self, corpus: Corpus) -> Iterable[Any]:
        return read_timit(corpus, self._protocol)

    def eval_metrics(self) -> list[str]:
        return Problem.eval_metrics(self)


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

    def features(self) -> Mapping[str, Feature]:
        size = self.target_vocab_size
        targets = Text(SubwordTextEncoder(vocab_size=size), vocab_file=f"vocab.endefr.{size}")
        return {"inputs": Audio(), "targets": targets}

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
