"""`Problem`, the text and speech bases, and the built-in problems."""

from utterset.problems import (
    generator_utils,
    no_code,
    penn_treebank,
    problem,
    speech_recognition,
    standard_timit,
    standard_treebank,
    text_problems,
    timit,
)
from utterset.problems.hparams import ProblemHParams
from utterset.problems.mixture import Mixture
from utterset.problems.names import DatasetSplit, SpaceID
from utterset.problems.problem import Problem
from utterset.problems.speech_recognition import SpeechRecognitionProblem
from utterset.problems.text_problems import Text2ClassProblem, Text2TextProblem, VocabType

__all__ = [
    "DatasetSplit",
    "Mixture",
    "Problem",
    "ProblemHParams",
    "SpaceID",
    "SpeechRecognitionProblem",
    "Text2ClassProblem",
    "Text2TextProblem",
    "VocabType",
    "generator_utils",
    "no_code",
    "penn_treebank",
    "problem",
    "speech_recognition",
    "standard_timit",
    "standard_treebank",
    "text_problems",
    "timit",
]
