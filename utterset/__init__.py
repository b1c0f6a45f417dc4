"""Speech and text training data: define a problem once, and get fast batches by its name."""

from utterset import encoders, modalities, problems, registry, sources
from utterset.config import read_gin
from utterset.errors import (
    ConfigError,
    DataError,
    MismatchError,
    NotFoundError,
    StorageError,
    UnknownNameError,
    UttersetError,
)
from utterset.pipeline.batching import Batching
from utterset.problems import (
    Problem,
    SpeechRecognitionProblem,
    Text2ClassProblem,
    Text2TextProblem,
)

__all__ = [
    "Batching",
    "ConfigError",
    "DataError",
    "MismatchError",
    "NotFoundError",
    "Problem",
    "SpeechRecognitionProblem",
    "StorageError",
    "Text2ClassProblem",
    "Text2TextProblem",
    "UnknownNameError",
    "UttersetError",
    "encoders",
    "modalities",
    "problems",
    "read_gin",
    "registry",
    "sources",
]
