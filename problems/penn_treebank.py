"""Tensor2Tensor's two Penn Treebank problems."""

from typing import Any

from utterset import registry
from utterset.problems.hparams import ProblemHParams
from utterset.problems.names import SpaceID
from utterset.problems.problem import Problem
from utterset.problems.settings import count, of_type, setting
from utterset.problems.text_problems import subwords_in
from utterset.sources.corpus import Corpus
from utterset.sources.sample import Samples
from utterset.sources.treebank import read_treebank

__all__ = ["ParsingEnglishPtb8k", "ParsingEnglishPtb16k", "PennTreebankProblem"]


class PennTreebankProblem(Problem):
    """A sentence's words, to its tree as a sequence of tags."""

    clean_trees: bool = setting(True, of_type(bool, "True or False"))
    """Removes traces and function tags, which would leak the answer into the inputs."""
    _reads_corpus = True

    def _read_corpus(self, corpus: Corpus) -> Samples:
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

    def feature_encoders(self, data_dir: str) -> dict[str, Any]:
        size = self.target_vocab_size
        shared = subwords_in(self, data_dir, f"vocab.endefr.{size}", size)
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

    def feature_encoders(self, data_dir: str) -> dict[str, Any]:
        sides = {
            "inputs": ("source", self.inputs_target_vocab_size),
            "targets": ("target", self.targets_target_vocab_size),
        }
        return {
            feature: subwords_in(self, data_dir, f"{self.vocab_prefix}_{side}.vocab.{size}", size)
            for feature, (side, size) in sides.items()
        }
