"""The standard Penn Treebank parsing benchmark."""

from collections.abc import Iterable, Mapping
from typing import Any

from utterset import registry
from utterset.encoders import SubwordTextEncoder, TokenTextEncoder
from utterset.features import Feature, Text
from utterset.problems import Problem, ProblemHParams, SpaceID
from utterset.problems.corpora.treebank_files import read_treebank
from utterset.problems.settings import count, one_of, setting
from utterset.sources import Corpus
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

    def read(self, corpus: Corpus) -> Iterable[Any]:
        return read_treebank(corpus, style=self.linearization)

    def features(self) -> Mapping[str, Feature]:
        size = self.inputs_vocab_size
        return {
            "inputs": Text(
                SubwordTextEncoder(vocab_size=size), vocab_file=f"vocab.{self.name}.{size}.subwords"
            ),
            # Fixed, since a rare label of dev or test need not occur in training.
            "targets": Text(TokenTextEncoder(vocab_list=_SYMBOLS[self.linearization])),
        }

    def hparams(self, defaults: ProblemHParams, model_hparams: Any) -> None:
        super().hparams(defaults, model_hparams)
        defaults.stop_at_eos = True
        defaults.input_space_id = SpaceID.EN_TOK
        defaults.target_space_id = SpaceID.PARSE_TOK
