"""The standard Penn Treebank parsing benchmark."""

from typing import Any

from utterset import registry
from utterset.encoders.text_encoder import TokenTextEncoder
from utterset.problems.hparams import ProblemHParams
from utterset.problems.names import SpaceID
from utterset.problems.problem import Problem
from utterset.problems.settings import count, one_of, setting
from utterset.problems.text_problems import subwords_in
from utterset.sources.corpus import Corpus
from utterset.sources.sample import Samples
from utterset.sources.treebank import read_treebank
from utterset.sources.trees import ANY_TAG, PHRASE_LABELS, TAGS

__all__ = ["ParsingEnglishPtb"]

_SYMBOLS = {
    "vinyals": [ANY_TAG, *(mark + label for label in PHRASE_LABELS for mark in "()")],
    "t2t": [*TAGS, *(mark + label for label in PHRASE_LABELS for mark in ("", "/"))],
}


@registry.register_problem
class ParsingEnglishPtb(Problem):
    """The standard Penn Treebank benchmark: subwords, to a tree with one id a bracket."""

    linearization: str = setting("vinyals", one_of(*_SYMBOLS))
    """`vinyals` is `(NP XX XX )NP`, and `t2t` is `NP DT NN /NP`."""
    inputs_vocab_size: int = setting(2**13, count())
    """The number of subwords to aim for in the words."""
    _reads_corpus = True

    def _read_corpus(self, corpus: Corpus) -> Samples:
        return read_treebank(corpus, style=self.linearization)

    def feature_encoders(self, data_dir: str) -> dict[str, Any]:
        size = self.inputs_vocab_size
        return {
            "inputs": subwords_in(self, data_dir, f"vocab.{self.name}.{size}.subwords", size),
            # Fixed, since a rare label of dev or test need not occur in training.
            "targets": TokenTextEncoder(vocab_list=_SYMBOLS[self.linearization]),
        }

    def hparams(self, defaults: ProblemHParams, model_hparams: Any) -> None:
        super().hparams(defaults, model_hparams)
        defaults.stop_at_eos = True
        defaults.input_space_id = SpaceID.EN_TOK
        defaults.target_space_id = SpaceID.PARSE_TOK
