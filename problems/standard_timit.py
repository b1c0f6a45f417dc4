"""The standard TIMIT benchmarks, for CTC."""

import string
from collections.abc import Sequence
from typing import Any

from utterset import registry
from utterset.encoders import checks
from utterset.encoders.base import Encoder, Ids
from utterset.encoders.label_encoder import LabelEncoder
from utterset.encoders.text_encoder import TextEncoder
from utterset.errors import ConfigError
from utterset.modalities import ModalityType
from utterset.problems import vocabularies
from utterset.problems.hparams import ProblemHParams
from utterset.problems.names import SpaceID
from utterset.problems.settings import one_of, setting
from utterset.problems.speech_recognition import SpeechRecognitionProblem
from utterset.sources.corpus import Corpus
from utterset.sources.sample import Samples
from utterset.sources.timit_benchmark import read_timit_benchmark
from utterset.sources.timit_phones import PHONES

__all__ = ["TimitCharacters", "TimitPhones"]

_BLANK = "<blank>"


class PhoneEncoder(Encoder):
    """Phones between spaces. Id 0 is the blank and the padding, and decodes to nothing."""

    def __init__(self, phones: Sequence[str]) -> None:
        self._tokens = [_BLANK, *phones]
        self._ids = {phone: i for i, phone in enumerate(phones, 1)}

    @property
    def vocab_size(self) -> int:
        return len(self._tokens)

    @property
    def special_ids(self) -> dict[str, int]:
        return {"blank": 0, "pad": 0}

    def encode(self, text: str) -> list[int]:
        checks.check_texts(self, [text])
        return checks.look_up_tokens(self, self._ids, text.split())

    def decode(self, ids: Ids) -> str:
        return " ".join(token for token in self.ids_to_tokens(ids) if token != _BLANK)

    def ids_to_tokens(self, ids: Ids) -> list[str]:
        return [self._tokens[i] for i in checks.id_list(self, ids, self.vocab_size)]


class StandardTimitProblem(SpeechRecognitionProblem):
    """Waveforms to CTC targets, on the standard splits."""

    use_start_end_token = False
    _reads_corpus = True

    def hparams(self, defaults: ProblemHParams, model_hparams: Any) -> None:
        super().hparams(defaults, model_hparams)
        encoder = self._encoders["targets"]
        special = vocabularies.as_encoder(encoder).special_ids
        # No target holds the pad id, so it can be the blank of an encoder that has none.
        if (blank_id := special.get("blank", special.get("pad"))) is None:
            raise ConfigError(
                f"{self.name} needs an id for CTC's blank, but its {type(encoder).__name__} has "
                "neither a blank nor a pad id. Give the encoder one."
            )
        defaults.add_hparam("blank_id", blank_id)
        defaults.modality["targets"] = ModalityType.CTC_SYMBOL
        defaults.input_space_id = SpaceID.AUDIO_WAV


@registry.register_problem
class TimitPhones(StandardTimitProblem):
    """The standard TIMIT phone recognition benchmark, for CTC."""

    num_phones: int = setting(61, one_of(*PHONES))
    """The set that a model learns: 61, 48 or 39. The score folds any of them to 39."""
    score_metrics = ("per",)

    def _read_corpus(self, corpus: Corpus) -> Samples:
        return read_timit_benchmark(corpus, self.num_phones)

    def feature_encoders(self, data_dir: str) -> dict[str, Any]:
        return {"inputs": TextEncoder(), "targets": PhoneEncoder(PHONES[self.num_phones])}


@registry.register_problem
class TimitCharacters(StandardTimitProblem):
    """TIMIT's standard splits, to letters, apostrophes and spaces, for CTC."""

    def _read_corpus(self, corpus: Corpus) -> Samples:
        return read_timit_benchmark(corpus, None)

    def feature_encoders(self, data_dir: str) -> dict[str, Any]:
        labels = [_BLANK, " ", "'", *string.ascii_lowercase]
        targets = LabelEncoder(labels, normalize=False, blank_index=0, pad_id=0)
        return {"inputs": TextEncoder(), "targets": targets}

    def hparams(self, defaults: ProblemHParams, model_hparams: Any) -> None:
        super().hparams(defaults, model_hparams)
        defaults.target_space_id = SpaceID.EN_CHR
