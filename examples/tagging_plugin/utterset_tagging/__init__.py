"""Part-of-speech tagging from a treebank. Importing the classes registers them."""

from utterset_tagging.batch_format import Tagger
from utterset_tagging.feature import Spelling
from utterset_tagging.metric import SentenceAccuracy
from utterset_tagging.problem import PosTagging
from utterset_tagging.transform import WordDropout

__all__ = ["PosTagging", "SentenceAccuracy", "Spelling", "Tagger", "WordDropout"]
