"""BLEU and chrF from sacrebleu, and exact matches."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from utterset.scoring.metric import Counts, Metric, Task, per_cent

TOKENIZERS = ("13a", "intl", "zh", "char", "none")
"""Those of sacrebleu's that need neither a download nor another package."""


class _Sacrebleu(Metric):
    """sacrebleu has no public call for a sentence's counts. Its own paired tests use these two."""

    peer: Any

    def count(self, hypotheses: Sequence[str | None]) -> Counts:
        rows = self.peer._extract_corpus_statistics(self.normalized(hypotheses), [self.references])
        return np.array(rows, np.float64)

    def value(self, totals: Counts) -> float:
        # A perfect BLEU comes back from its logarithm as 100.00000000000004.
        return min(float(self._result(totals).score), 100.0)

    def _result(self, totals: Counts) -> Any:
        return self.peer._compute_score_from_stats([int(total) for total in totals])

    def signature(self, totals: Counts) -> dict[str, Any]:
        return super().signature(totals) | {"sacrebleu": f"[{self.peer.get_signature()}]"}


class Bleu(_Sacrebleu):
    key, title = "bleu", "BLEU"

    def __init__(self, task: Task) -> None:
        from sacrebleu.metrics import BLEU

        super().__init__(task)
        # `force` only silences advice that names a flag of sacrebleu's own command.
        self.peer = BLEU(tokenize=task.tokenizer, force=True)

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


class Chrf(_Sacrebleu):
    key, title = "chrf", "chrF"

    def __init__(self, task: Task) -> None:
        from sacrebleu.metrics import CHRF

        super().__init__(task)
        self.peer = CHRF()


class Accuracy(Metric):
    """Whole texts, without the white space around them."""

    key, title = "accuracy", "Accuracy"

    def count(self, hypotheses: Sequence[str | None]) -> Counts:
        rows = zip(self.references, self.normalized(hypotheses), hypotheses, strict=True)
        right = [given is not None and a.strip() == b.strip() for a, b, given in rows]
        return np.stack([right, np.ones(len(right))], axis=1)

    def value(self, totals: Counts) -> float:
        return per_cent(totals[0], totals[1])

    def details(self, totals: Counts) -> dict[str, Any]:
        return {"correct": int(totals[0])}

    def describe(self, details: dict[str, Any]) -> list[str]:
        return [f"{details['correct']:,} correct"]
