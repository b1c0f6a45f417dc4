"""From whatever a parser wrote to a well-formed tree over the sentence's words."""

import re
import reprlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from utterset.errors import ConfigError
from utterset.sources.trees import (
    ANY_TAG,
    PHRASE_LABELS,
    ROOT_LABELS,
    Node,
    Tree,
    bare_label,
    bracketed,
)

# As in a tree file, only ASCII white space parts tokens.
WORD = re.compile(r"\S+", re.ASCII)
_LABELLED_CLOSE = re.compile(r"(?<!\S)\)[^\s()]", re.ASCII)
_LABELLED = re.compile(r"([()]?)([^\s()]*)", re.ASCII)
_BRACKETED = re.compile(
    r"\(\s*(?P<tag>[^\s()]+)\s+(?P<word>[^\s()]+)\s*\)|\(\s*(?P<label>[^\s()]*)|\)|[^\s()]+",
    re.ASCII,
)
_ESCAPES = str.maketrans({"(": "-LRB-", ")": "-RRB-"})


class RebuiltTree(NamedTuple):
    text: str
    """One bracketed line, with the root TOP."""
    repairs: dict[str, int]
    """How often each rule was needed. It is empty for a well-formed output."""


def rebuild_tree(
    output: str, words: str | Sequence[str], tags: Sequence[str] | None = None
) -> RebuiltTree:
    """The tree that a parser's `output` describes, in either linearisation or in brackets.

    Each leaf takes the next of `words`, and the next of `tags` if they are given.
    """
    if not isinstance(output, str):
        raise ConfigError(f"output is {reprlib.repr(output)}. Decode it to a string.")
    listed = _listed(WORD.findall(words) if isinstance(words, str) else words)
    if not listed:
        raise ConfigError("words is a sentence, or a list of its words with no space in any.")
    if tags is not None and len(tags := _listed(tags)) != len(listed):
        raise ConfigError(f"tags is a list with one tag for each of the {len(listed)} words.")
    leaves = [
        Node("leaf", tags[i] if tags else "", word.translate(_ESCAPES))
        for i, word in enumerate(listed)
    ]
    tree, repairs = repair(read_output(output, tags or ()), leaves)
    return RebuiltTree(bracketed(tree), dict(repairs))


def _listed(tokens: object) -> list[str]:
    """Empty unless they are strings with no space in any."""
    listed = list(tokens) if isinstance(tokens, Iterable) and not isinstance(tokens, str) else []
    return listed if all(isinstance(t, str) and WORD.fullmatch(t) for t in listed) else []


def read_output(output: str, tags: Collection[str] = ()) -> list[Node]:
    """The nodes as they were written. A close has no label where the style gives it none.

    `tags` are known to be parts of speech, which Tensor2Tensor's style does not mark.
    """
    if _LABELLED_CLOSE.search(output):
        return list(_labelled(output))
    if "(" in output or ")" in output:
        return list(_bracketed(output, tags))
    return list(_unmarked(WORD.findall(output), tags))


def _labelled(output: str) -> Iterator[Node]:
    for mark, label in _LABELLED.findall(output):
        if mark:
            yield Node("open" if mark == "(" else "close", label)
        elif label:
            yield Node("leaf", label)


def _bracketed(output: str, tags: Collection[str]) -> Iterator[Node]:
    """In a tree with no tags at all, `(NP We)` is a phrase. Some parsers tag every word X."""
    matches = list(_BRACKETED.finditer(output))
    inner = {match["tag"] for match in matches if match["tag"]}
    is_untagged = inner != {"X"} and all(_is_phrase(label, tags) for label in inner)
    for match in matches:
        is_placeholder = match["word"] == ANY_TAG and match["tag"] in PHRASE_LABELS
        if is_placeholder or (match["tag"] and is_untagged):
            yield from (Node("open", match["tag"]), Node("leaf", ANY_TAG), Node("close", ""))
        elif match["tag"]:
            yield Node("leaf", match["tag"], match["word"])
        elif match["label"] is not None:
            yield Node("open", match["label"])
        else:
            yield Node("close", "") if match[0] == ")" else Node("leaf", ANY_TAG)


def _is_phrase(label: str, tags: Collection[str]) -> bool:
    return bare_label(label) in PHRASE_LABELS and label not in tags


def _unmarked(tokens: list[str], tags: Collection[str]) -> Iterator[Node]:
    """A token opens a phrase if a later one closes it, or if it can only be a phrase's label."""
    unclaimed = Counter(token[1:] for token in tokens if token.startswith("/"))
    opened: Counter[str] = Counter()
    for token in tokens:
        if token.startswith("/") and token != "/":
            label = token[1:]
            (opened if opened[label] else unclaimed)[label] -= 1
            yield Node("close", label)
        elif unclaimed[token] > 0 or _is_phrase(token, tags):
            unclaimed[token] -= 1
            opened[token] += 1
            yield Node("open", token)
        else:
            yield Node("leaf", token)


def repair(nodes: Sequence[Node], leaves: Sequence[Node]) -> tuple[Tree, Counter[str]]:
    """A tree without a root over exactly `leaves`, and the repairs that it took.

    One of `leaves` that has no tag takes the output's.
    """
    tree: list[Node] = []
    stack: list[str] = []
    opened: Counter[str] = Counter()
    repairs: Counter[str] = Counter()
    used = 0

    def close() -> None:
        label = stack.pop()
        opened[label] -= 1
        if label in ROOT_LABELS:
            return
        if tree[-1].kind == "open":
            tree.pop()
            repairs["empty_phrases"] += 1
        else:
            tree.append(Node("close", label))

    for node in nodes:
        if node.kind == "open":
            stack.append(node.label)
            opened[node.label] += 1
            if node.label not in ROOT_LABELS:
                tree.append(node)
        elif node.kind == "leaf" and used == len(leaves):
            repairs["extra_leaves"] += 1
        elif node.kind == "leaf":
            tree.append(Node("leaf", leaves[used].label or node.label, leaves[used].word))
            used += 1
        elif opened[node.label] if node.label else stack:
            while node.label and stack[-1] != node.label:
                repairs["unclosed_brackets"] += 1
                close()
            close()
        else:
            repairs["stray_brackets"] += 1
    repairs["unclosed_brackets"] += len(stack)
    while stack:
        close()
    repairs["missing_leaves"] = len(leaves) - used
    end = len(tree) - bool(tree and tree[-1].kind == "close")
    tree[end:end] = [Node("leaf", leaf.label or ANY_TAG, leaf.word) for leaf in leaves[used:]]
    return tuple(tree), +repairs
