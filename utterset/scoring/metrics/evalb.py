"""Labelled brackets, as EVALB counts them with COLLINS.prm, over every sentence."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from utterset import registry
from utterset.errors import DataError
from utterset.scoring.metric import Counts, Metric, per_cent
from utterset.scoring.rebuilding import read_output, repair
from utterset.sources.trees import ROOT_LABELS, TRACE, Node, Tree, clean_tree, parse_tree

_DELETED = frozenset({"TOP", TRACE, ",", ":", "``", "''", "."})
_SAME = {"PRT": "ADVP"}
_SHORT_WORDS = 40
_BRACKETS = ("matched", "gold", "proposed", "complete", "sentences")
_REPAIRS = (
    "unclosed_brackets",
    "stray_brackets",
    "empty_phrases",
    "extra_leaves",
    "missing_leaves",
    "other_words",
)


@registry.register_metric("evalb")
class EvalbMetric(Metric):
    """The F1 of a parser's labelled brackets."""

    key, title = "f1", "F1"
    also = ("precision", "recall", "complete_match")
    compares = "tree"

    def count(self, reference: str, hypothesis: str) -> list[int]:
        """`_BRACKETS`, the same if the sentence is short, 1 if it was repaired, then `_REPAIRS`."""
        try:
            gold = clean_tree(parse_tree(reference))
        except DataError as error:
            raise DataError(f"{error} Each reference is one whole tree, on one line.") from None
        return _row(gold, hypothesis)

    def value(self, totals: Counts) -> float:
        return per_cent(2 * totals[0], totals[1] + totals[2])

    def details(self, totals: Counts) -> dict[str, Any]:
        every, short, (repaired, *repairs) = np.split(totals, [len(_BRACKETS), 2 * len(_BRACKETS)])
        return self._summary(every) | {
            "up_to_40_words": {"f1": self.value(short), **self._summary(short)},
            "repaired_trees": int(repaired),
            "repairs": {name: int(n) for name, n in zip(_REPAIRS, repairs, strict=True) if n},
        }

    def _summary(self, totals: Counts) -> dict[str, Any]:
        counts = dict(zip(_BRACKETS, map(int, totals), strict=True))
        return {
            "precision": per_cent(counts["matched"], counts["proposed"]),
            "recall": per_cent(counts["matched"], counts["gold"]),
            "complete_match": per_cent(counts.pop("complete"), counts["sentences"]),
            **counts,
        }

    def describe(self, details: Mapping[str, Any]) -> list[str]:
        lines = [
            "recall {recall:.2f}, precision {precision:.2f}, complete match {complete_match:.2f}; "
            "{matched:,} matched of {gold:,} gold and {proposed:,} proposed".format(**details),
            "up to 40 words: F1 {f1:.2f}, recall {recall:.2f}, precision {precision:.2f} "
            "(examples: {sentences:,})".format(**details["up_to_40_words"]),
        ]
        if details["repairs"]:
            kinds = (f"{name.replace('_', ' ')} {n:,}" for name, n in details["repairs"].items())
            lines.append(f"repaired trees {details['repaired_trees']:,}: {', '.join(kinds)}")
        return lines

    def signature(self, totals: Counts) -> dict[str, Any]:
        return {
            "brackets": int(totals[1]),
            "normalizer": None,
            "parameters": "COLLINS.prm",
            "tags": "gold",
            "repaired": int(totals[2 * len(_BRACKETS)]),
        }


def _row(gold: Tree, output: str) -> list[int]:
    leaves = [node for node in gold if node.kind == "leaf"]
    is_short = len(leaves) <= _SHORT_WORDS
    nodes = _without_traces(read_output(output, {leaf.label for leaf in leaves}))
    words = [node.word for node in nodes if node.kind == "leaf"]
    counted = [leaf for leaf in leaves if leaf.label not in _DELETED]
    if words == [leaf.word for leaf in counted]:
        leaves = counted  # EVALB takes a tree that leaves the punctuation out.
    tree, repairs = repair(nodes, leaves)
    pairs = zip(words, leaves, strict=False)
    repairs["other_words"] = sum(word not in ("", leaf.word) for word, leaf in pairs)
    wanted, proposed = _brackets(gold), _brackets(clean_tree(tree))
    complete = wanted == proposed and bool(nodes)
    row = [(wanted & proposed).total(), wanted.total(), proposed.total(), int(complete), 1]
    short = [count * is_short for count in row]
    return [*row, *short, int(repairs.total() > 0), *(repairs[name] for name in _REPAIRS)]


def _without_traces(nodes: list[Node]) -> list[Node]:
    """Also without the phrases that held only traces, which are no fault of the parser's."""
    kept: list[Node] = []
    emptied = set()
    for node in nodes:
        if node.kind == "leaf" and node.label == TRACE:
            emptied.add(len(kept))
        elif (
            node.kind == "close"
            and len(kept) in emptied
            and kept
            and kept[-1].kind == "open"
            and node.label in ("", kept[-1].label)
        ):
            emptied.remove(len(kept))
            kept.pop()
            emptied.add(len(kept))
        else:
            kept.append(node)
    return kept


def _brackets(tree: Tree) -> Counter[tuple[str, int, int]]:
    brackets: Counter[tuple[str, int, int]] = Counter()
    starts, position = [], 0
    for kind, label, _ in tree:
        if kind == "leaf":
            position += label not in _DELETED
        elif kind == "open":
            starts.append(position)
        elif (start := starts.pop()) < position and label not in (*_DELETED, *ROOT_LABELS):
            brackets[_SAME.get(label, label), start, position] += 1
    return brackets
