"""Problems for your own data, in any layout that a source recognises."""

from collections.abc import Sequence
from typing import Any, ClassVar

from utterset import registry
from utterset.encoders.text_encoder import ClassLabelEncoder
from utterset.modalities import ModalityType
from utterset.problems.hparams import ProblemHParams
from utterset.problems.problem import Problem
from utterset.problems.settings import setting
from utterset.problems.speech_recognition import SpeechRecognitionProblem
from utterset.problems.text_problems import Text2TextProblem
from utterset.sources.base import SPEECH, Wanted

__all__ = ["AudioToClass", "LanguageModel", "SpeechToText", "TextToClass", "TextToText"]


def _labels(value: Any) -> str | None:
    is_list = isinstance(value, list | tuple) and all(isinstance(each, str) for each in value)
    fits = value is None or (is_list and 0 < len(value) == len(set(value)))
    return None if fits else "a list of different strings, such as ['0', '1']"


class Classification(Problem):
    """Makes the targets `[label]`, where a source gives the label as a string."""

    class_labels: Sequence[str] | None = setting(None, _labels)
    """In the order of their ids. None learns them from the training split."""

    def _label_encoder(self) -> ClassLabelEncoder:
        return ClassLabelEncoder(self.class_labels)

    def eval_metrics(self) -> list[str]:
        return Problem.eval_metrics(self)


@registry.register_problem
class SpeechToText(SpeechRecognitionProblem):
    """Your own recordings and their transcripts."""

    _wanted: ClassVar[Wanted] = SPEECH


@registry.register_problem
class AudioToClass(Classification, SpeechRecognitionProblem):
    """Your own recordings, with a label each."""

    _wanted: ClassVar[Wanted] = {"inputs": "audio", "targets": "label"}

    def feature_encoders(self, data_dir: str) -> dict[str, Any]:
        return super().feature_encoders(data_dir) | {"targets": self._label_encoder()}

    def hparams(self, defaults: ProblemHParams, model_hparams: Any) -> None:
        super().hparams(defaults, model_hparams)
        defaults.modality["targets"] = ModalityType.CLASS_LABEL


@registry.register_problem
class TextToText(Text2TextProblem):
    """Your own pairs of texts, with one subword vocabulary for both sides."""

    _wanted: ClassVar[Wanted] = {"inputs": "text", "targets": "text"}


@registry.register_problem
class TextToClass(Classification, Text2TextProblem):
    """Your own texts, with a label each."""

    _wanted: ClassVar[Wanted] = {"inputs": "text", "targets": "label"}

    def feature_encoders(self, data_dir: str) -> dict[str, Any]:
        return {"inputs": self._text_encoder(data_dir), "targets": self._label_encoder()}

    def hparams(self, defaults: ProblemHParams, model_hparams: Any) -> None:
        Problem.hparams(self, defaults, model_hparams)
        defaults.modality["targets"] = ModalityType.CLASS_LABEL


@registry.register_problem
class LanguageModel(Text2TextProblem):
    """Your own text, as targets with no inputs."""

    _wanted: ClassVar[Wanted] = {"targets": "text"}

    @property
    def has_inputs(self) -> bool:
        return False
