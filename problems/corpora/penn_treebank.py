"""Tensor2Tensor's two Penn Treebank problems."""

from collections.abc import Iterable, Mapping
from typing import Any

from utterset import registry
from utterset.encoders import SubwordTextEncoder
from utterset.features import Feature, Text
from utterset.problems import Problem, ProblemHParams, SpaceID
from utterset.problems.corpora.treebank_files import read_treebank
from utterset.problems.settings import count, of_type, setting
from utterset.sources import Corpus

__all__ = ["ParsingEnglishPtb8k", "ParsingEnglishPtb16k", "PennTreebankProblem"]


class PennTreebankProblem(Problem):
    """A sentence's words, to its tree as a sequence of tags."""

    clean_trees: bool = setting(True, of_type(bool, "True or False"))
    """Removes traces and function tags, which would leak the answer into the inputs."""

    def read(self, corpus: Corpus) -> Iterable[Any]:
        return read_treebank(corpus, clean=self.clean_trees)

    def hparams(self, defaults: ProblemHParams, model_hparams: Any) -> None:
        super().hparams(defaults, model_hparams)
        defaults.input_space_id = SpaceID.EN_TOK
        defaults.target_space_id = SpaceID.PARSE_TOK


@registry.register_problem
class ParsingEnglishPtb8k(PennTreebankProblem):
    """Penn Treebank parsing, with 8k subwords that words and tags share."""

    target_vocab_size: int = setting(2**13, count())
    """The number of subwords to aim for, which is in the vocabulary's file name."""

    def features(self) -> Mapping[str, Feature]:
        size = self.target_vocab_size
        shared = Text(SubwordTextEncoder(vocab_size=size), vocab_file=f"vocab.endefr.{size}")
        return {"inputs": shared, "targets": shared}

    def hparams(self, defaults: ProblemHParams, model_hparams: Any) -> None:
        super().hparams(defaults, model_hparams)
        defaults.batch_size_multiplier = 256
        defaults.loss_multiplier = 2.0


@registry.register_problem
class ParsingEnglishPtb16k(PennTreebankProblem):
    """Penn Treebank parsing, with one subword vocabulary for words and one for tags."""

    vocab_prefix: str = setting("wsj", of_type(str, "a string"))
    """The start of both vocabularies' file names."""
    inputs_target_vocab_size: int = setting(2**9, count())
    """The number of subwords to aim for in the words."""
    targets_target_vocab_size: int = setting(2**14, count())
    """The number of subwords to aim for in the tags."""

    def features(self) -> Mapping[str, Feature]:
        sides = {
            "inputs": ("source", self.inputs_target_vocab_size),
            "targets": ("target", self.targets_target_vocab_size),
        }
        return {
            feature: Text(
                SubwordTextEncoder(vocab_size=size),
                vocab_file=f"{self.vocab_prefix}_{side}.vocab.{size}",
            )
            for feature, (side, size) in sides.items()
        }
