"""Speech recognition on your own recordings, with no code."""

from typing import ClassVar

from utterset import registry
from utterset.problems.speech_recognition import SpeechRecognitionProblem
from utterset.sources.base import Wanted

__all__ = ["SpeechToText"]


@registry.register_problem
class SpeechToText(SpeechRecognitionProblem):
    """Your own recordings and transcripts, from NeMo manifests."""

    _wanted: ClassVar[Wanted] = {"inputs": "audio", "targets": "text"}
