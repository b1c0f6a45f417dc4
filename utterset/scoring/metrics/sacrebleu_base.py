"""What the metrics that sacrebleu computes have in common."""

import copy
import functools
from collections.abc import Sequence
from typing import Any, Self

from utterset.scoring.metric import Counts, Metric


class SacrebleuMetric(Metric):
    several_references = True
    _references_each = 1
    """As sacrebleu has it: -1 where the examples differ."""

    def _new_peer(self) -> Any:
        raise NotImplementedError

    @functools.cached_property
    def _peer(self) -> Any:
        return self._new_peer()

    def for_references(self, references: Sequence[list[str]]) -> Self:
        sizes, fitted = set(map(len, references)), copy.copy(self)
        fitted._references_each = sizes.pop() if len(sizes) == 1 else -1
        fitted._peer = self._new_peer()
        return fitted

    def signature(self, totals: Counts) -> dict[str, Any]:
        # It has seen one example at a time, and would sign with the last one's number.
        self._peer.num_refs = self._references_each
        return {"sacrebleu": f"[{self._peer.get_signature()}]"}
