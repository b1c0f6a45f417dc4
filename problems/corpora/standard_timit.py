"""The standard TIMIT benchmarks, for CTC."""

import string
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from utterset import registry
from utterset.encoders import checks
from utterset.encoders.base import Encoder, Ids
from utterset.encoders.label_encoder import LabelEncoder
from utterset.errors import ConfigError
from utterset.features import Audio, Feature, Text
from utterset.modalities import ModalityType
from utterset.problems import ProblemHParams, SpaceID, SpeechRecognitionProblem
from utterset.problems.settings import one_of, setting
from utterset.sources import Corpus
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

    def hparams(self, defaults: ProblemHParams, model_hparams: Any) -> None:
        super().hparams(defaults, model_hparams)
        encoder = self.get_feature_encoders()["targets"]
        special = encoder.special_ids if isinstance(encoder, Encoder) else {"pad": 0}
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

    def read(self, corpus: Corpus) -> Iterable[Any]:
        return read_timit_benchmark(corpus, self.num_phones)

    def features(self) -> Mapping[str, Feature]:
        return {"inputs": Audio(), "targets": Text(PhoneEncoder(PHONES[self.num_phones]))}


@registry.register_problem
class TimitCharacters(StandardTimitProblem):
    """TIMIT's standard splits, to letters, apostrophes and spaces, for CTC."""

    def read(self, corpus: Corpus) -> Iterable[Any]:
        return read_timit_benchmark(corpus, None)

    def features(self) -> Mapping[str, Feature]:
        labels = [_BLANK, " ", "'", *string.ascii_lowercase]
        targets = LabelEncoder(labels, normalize=False, blank_index=0, pad_id=0)
        return {"inputs": Audio(), "targets": Text(targets)}

    def hparams(self, defaults: ProblemHParams, model_hparams: Any) -> None:
        super().hparams(defaults, model_hparams)
        defaults.target_space_id = SpaceID.EN_CHR
