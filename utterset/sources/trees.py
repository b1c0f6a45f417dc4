"""One bracketed tree: parsing, cleaning, and Tensor2Tensor's linearisation.

A tree is a flat sequence of nodes in reading order, so no depth of nesting needs recursion.
"""

import re
from typing import Literal, NamedTuple

from utterset.errors import DataError

ROOT_LABELS = ("", "TOP", "ROOT")

# Only ASCII white space parts tokens: a word may hold a no-break space.
_TOKEN = re.compile(
    r"\(\s*(?P<tag>[^\s()]+)\s+(?P<word>[^\s()]+)\s*\)"
    r"|\(\s*(?P<label>[^\s()]*)"
    r"|(?P<close>\))"
    r"|(?P<loose>[^\s()]+)",
    re.ASCII,
)
_FUNCTION_TAGS = re.compile(r"(?<=.)[-=].*")


class Node(NamedTuple):
    """The start of a phrase, its end, or a word with its part-of-speech tag."""

    kind: Literal["open", "close", "leaf"]
    label: str
    word: str = ""


Tree = tuple[Node, ...]


def parse_tree(text: str) -> Tree:
    """The tree in `text`, without a root that is labelled TOP, ROOT or nothing.

    Anything but one well-formed tree is a DataError, worded as a Fault's reason.
    """
    if surplus := text.count("(") - text.count(")"):
        brackets = f"{abs(surplus)} more bracket{'s' if abs(surplus) > 1 else ''}"
        does, than = ("opens", "closes") if surplus > 0 else ("closes", "opens")
        raise DataError(f"this tree {does} {brackets} than it {than}.")
    nodes: list[Node] = []
    labels: list[str] = []
    for tag, word, label, close, loose in _TOKEN.findall(text):
        if loose and labels:
            raise DataError(
                f"{loose[:40]!r} in ({labels[-1]} ...) has no tag of its own: "
                "each word is written as (TAG word)."
            )
        if loose:
            raise DataError(f"{loose[:40]!r} is outside any tree.")
        if not labels and (nodes or close):
            raise DataError("this tree's brackets close before its end.")
        if tag:
            nodes.append(Node("leaf", tag, word))
        elif close:
            if nodes[-1].kind == "open":
                raise DataError(f"the brackets ({labels[-1]}) hold no word.")
            nodes.append(Node("close", labels.pop()))
        elif labels and not label:
            raise DataError(f"a bracket inside ({labels[-1]} ...) has no label.")
        else:
            labels.append(label)
            nodes.append(Node("open", label))
    if not nodes:
        raise DataError("there is no tree here.")
    has_root = nodes[0].kind == "open" and nodes[0].label in ROOT_LABELS
    return tuple(nodes[1:-1] if has_root else nodes)


def clean_tree(tree: Tree) -> Tree:
    """Without -NONE- leaves, the phrases that they leave empty, function tags and indices.

    Part-of-speech tags stay whole. A tree of nothing but traces comes back empty.
    """
    kept: list[Node] = []
    for node in tree:
        if node.kind == "leaf":
            if node.label != "-NONE-":
                kept.append(node)
        elif node.kind == "close" and kept[-1].kind == "open":
            kept.pop()
        elif node.label.startswith("-"):
            kept.append(node)
        else:
            kept.append(Node(node.kind, _FUNCTION_TAGS.sub("", node.label)))
    return tuple(kept)


def linearize(tree: Tree) -> tuple[str, str]:
    """The words and the tags: `The cat` and `NP DT NN /NP`."""
    words = (node.word for node in tree if node.kind == "leaf")
    tags = (f"/{node.label}" if node.kind == "close" else node.label for node in tree)
    return " ".join(words), " ".join(tags)
