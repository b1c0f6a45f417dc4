"""BLEU and chrF from sacrebleu, and exact matches."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from utterset.scoring import unspaced
from utterset.scoring.metric import Counts, Metric, Task, per_cent

TOKENIZERS = ("13a", "intl", "zh", "char", "none")
"""Those of sacrebleu's that need neither a download nor another package."""


class _Sacrebleu(Metric):
    peer: Any

    def signature(self, totals: Counts) -> dict[str, Any]:
        return super().signature(totals) | {"sacrebleu": f"[{self.peer.get_signature()}]"}


class Bleu(_Sacrebleu):
    """A row is the two lengths, then the matched and the proposed n-grams of each order."""

    key, title = "bleu", "BLEU"
    options = ("normalizer", "tokenizer")

    def __init__(self, task: Task) -> None:
        from sacrebleu.metrics import BLEU

        super().__init__(task)
        self.peer = BLEU(tokenize=task.tokenizer)

    def count(self, hypotheses: Sequence[str | None]) -> Counts:
        pairs = zip(self.task.normalized(hypotheses), self.references, strict=True)
        each = (self.peer.corpus_score([given], [[wanted]]) for given, wanted in pairs)
        return np.array([[r.sys_len, r.ref_len, *r.counts, *r.totals] for r in each], np.float64)

    def value(self, totals: Counts) -> float:
        # A perfect BLEU comes back from its logarithm as 100.00000000000004.
        return min(float(self._result(totals).score), 100.0)

    def _result(self, totals: Counts) -> Any:
        given, wanted, *grams = map(int, totals)
        half = len(grams) // 2
        return self.peer.compute_bleu(
            grams[:half], grams[half:], given, wanted, self.peer.smooth_method
        )

    def details(self, totals: Counts) -> dict[str, Any]:
        result = self._result(totals)
        return {
            "precisions": list(result.precisions),
            "brevity_penalty": result.bp,
            "hypothesis_length": result.sys_len,
            "reference_length": result.ref_len,
        }

    def describe(self, details: dict[str, Any]) -> list[str]:
        precisions = "/".join(f"{precision:.1f}" for precision in details["precisions"])
        return [
            f"precisions {precisions}, brevity penalty {details['brevity_penalty']:.3f}, "
            f"{details['hypothesis_length']:,} tokens for {details['reference_length']:,}"
        ]

    def notes(self, hypotheses: Sequence[str]) -> Iterator[str]:
        tokenizer, order = self.task.tokenizer, self.peer.max_ngram_order
        scripts = unspaced.unspaced(self.references, hypotheses)
        if unsplit := [
            s for s in scripts if tokenizer not in ("char", s.tokenizer, s.also_split_by)
        ]:
            better = scripts[0].tokenizer if len(scripts) == 1 else "char"
            yield (
                f"The {unspaced.names(unsplit)} text has no spaces between its words, and the "
                f"tokenizer {tokenizer} does not split it, so BLEU means little. Set the "
                f"tokenizer to {better} (--tokenizer={better}), or use the metric chrf."
            )
        elif all(len(self.peer.tokenizer(text).split()) < order for text in self.references):
            yield (
                f"No reference has {order} tokens, so BLEU is 0 even for perfect output. "
                "Use the metric chrf (--metric=chrf) or accuracy."
            )


class Chrf(_Sacrebleu):
    """sacrebleu has no public call for a sentence's chrF counts. Its paired tests use these two."""

    key, title = "chrf", "chrF"

    def __init__(self, task: Task) -> None:
        from sacrebleu.metrics import CHRF

        super().__init__(task)
        self.peer = CHRF()

    def count(self, hypotheses: Sequence[str | None]) -> Counts:
        given = self.task.normalized(hypotheses)
        rows = self.peer._extract_corpus_statistics(given, [self.references])
        return np.array(rows, np.float64)

    def value(self, totals: Counts) -> float:
        return float(self.peer._compute_score_from_stats(list(map(int, totals))).score)


class Accuracy(Metric):
    """Whole texts, without the white space around them."""

    key, title = "accuracy", "Accuracy"

    def count(self, hypotheses: Sequence[str | None]) -> Counts:
        rows = zip(self.references, self.task.normalized(hypotheses), hypotheses, strict=True)
        right = [given is not None and a.strip() == b.strip() for a, b, given in rows]
        return np.stack([right, np.ones(len(right))], axis=1)

    def value(self, totals: Counts) -> float:
        return per_cent(totals[0], totals[1])

    def details(self, totals: Counts) -> dict[str, Any]:
        return {"correct": int(totals[0])}

    def describe(self, details: dict[str, Any]) -> list[str]:
        return [f"{details['correct']:,} correct"]
