"""BLEU, from sacrebleu."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from utterset import registry
from utterset.errors import ConfigError
from utterset.scoring import unspaced
from utterset.scoring.metric import Counts
from utterset.scoring.metrics.sacrebleu_base import SacrebleuMetric

TOKENIZERS = ("13a", "intl", "zh", "char", "none")
"""Those of sacrebleu's that need neither a download nor another package."""


@registry.register_metric("bleu")
@dataclass
class BleuMetric(SacrebleuMetric):
    """Corpus BLEU, as sacrebleu computes it."""

    tokenizer: str = "13a"

    title = "BLEU"

    def __post_init__(self) -> None:
        if self.tokenizer not in TOKENIZERS:
            choices = ", ".join(TOKENIZERS)
            raise ConfigError(f"BLEU's tokenizer is one of {choices}, not {self.tokenizer!r}.")

    def _new_peer(self) -> Any:
        from sacrebleu.metrics import BLEU

        return BLEU(tokenize=self.tokenizer)

    def count(self, reference: list[str], hypothesis: str) -> list[int]:
        """The two lengths, then the matched and the proposed n-grams of each order."""
        result = self._peer.corpus_score([hypothesis], [[one] for one in reference])
        return [result.sys_len, result.ref_len, *result.counts, *result.totals]

    def value(self, totals: Counts) -> float:
        # A perfect BLEU comes back from its logarithm as 100.00000000000004.
        return min(float(self._result(totals).score), 100.0)

    def _result(self, totals: Counts) -> Any:
        given, wanted, *grams = map(int, totals)
        half = len(grams) // 2
        return self._peer.compute_bleu(
            grams[:half], grams[half:], given, wanted, self._peer.smooth_method
        )

    def details(self, totals: Counts) -> dict[str, Any]:
        result = self._result(totals)
        return {
            "precisions": list(result.precisions),
            "brevity_penalty": result.bp,
            "hypothesis_length": result.sys_len,
            "reference_length": result.ref_len,
        }

    def describe(self, details: Mapping[str, Any]) -> list[str]:
        precisions = "/".join(f"{precision:.1f}" for precision in details["precisions"])
        return [
            f"precisions {precisions}, brevity penalty {details['brevity_penalty']:.3f}, "
            f"{details['hypothesis_length']:,} tokens for {details['reference_length']:,}"
        ]

    def notes(self, references: Sequence[list[str]], hypotheses: Sequence[str]) -> Iterator[str]:
        tokenizer, order = self.tokenizer, self._peer.max_ngram_order
        texts = [text for several in references for text in several]
        scripts = unspaced.unspaced(texts, hypotheses)
        if unsplit := [
            s for s in scripts if tokenizer not in ("char", s.tokenizer, s.also_split_by)
        ]:
            better = scripts[0].tokenizer if len(scripts) == 1 else "char"
            yield (
                f"The {unspaced.names(unsplit)} text has no spaces between its words, and the "
                f"tokenizer {tokenizer} does not split it, so BLEU means little. Set the "
                f"tokenizer to {better} (--tokenizer={better}), or use the metric chrf."
            )
        elif all(len(self._peer.tokenizer(text).split()) < order for text in texts):
            yield (
                f"No reference has {order} tokens, so BLEU is 0 even for perfect output. "
                "Use the metric chrf (--metric=chrf) or accuracy."
            )
