"""Speech recognition on your own recordings, with no code."""

from utterset import registry
from utterset.problems.speech_recognition import SpeechRecognitionProblem
from utterset.sources.corpus import Corpus
from utterset.sources.nemo_manifest import read_manifest
from utterset.sources.sample import Samples

__all__ = ["SpeechToText"]


@registry.register_problem
class SpeechToText(SpeechRecognitionProblem):
    """Your own recordings and transcripts, from NeMo manifests."""

    _reads_corpus = True

    def _read_corpus(self, corpus: Corpus) -> Samples:
        return read_manifest(corpus)
