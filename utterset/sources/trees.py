"""One bracketed tree: parsing, cleaning, and the ways to write it as a line.

A tree is a flat sequence of nodes in reading order, so no depth of nesting needs recursion.
"""

import re
from typing import Literal, NamedTuple

from utterset.errors import DataError

__all__ = [
    "ANY_TAG",
    "PHRASE_LABELS",
    "TAGS",
    "bracketed",
    "clean_tree",
    "labelled_brackets",
    "linearize",
    "parse_tree",
]

ROOT_LABELS = ("", "TOP", "ROOT")
MAX_DEPTH = 1_000
"""Of phrases within phrases, the root included. A newspaper's sentences stay under 50."""

PHRASE_LABELS = tuple(
    "ADJP ADVP ADVP|PRT CONJP FRAG INTJ LST NAC NP NX PP PRN PRT PRT|ADVP QP RRC S SBAR SBARQ "  # noqa: SIM905
    "SINV SQ UCP VP WHADJP WHADVP WHNP WHPP X EDITED EMBED META NML".split()
)
TAGS = tuple(
    "# $ '' , -LRB- -RRB- . : CC CD DT EX FW IN JJ JJR JJS LS MD NN NNP NNPS NNS PDT POS PRP PRP$ "  # noqa: SIM905
    "RB RBR RBS RP SYM TO UH VB VBD VBG VBN VBP VBZ WDT WP WP$ WRB `` "
    "ADD AFX GW HYPH NFP XX".split()
)
"""Both lists are the Wall Street Journal's, then what later English treebanks added."""
ANY_TAG = "XX"
TRACE = "-NONE-"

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

    Args:
        text: One tree in brackets, on any number of lines.
    """
    if surplus := text.count("(") - text.count(")"):
        brackets = f"{abs(surplus)} more bracket{'s' if abs(surplus) > 1 else ''}"
        does, than = ("opens", "closes") if surplus > 0 else ("closes", "opens")
        raise DataError(f"this tree {does} {brackets} than it {than}.")
    nodes: list[Node] = []
    labels: list[str] = []
    for match in _TOKEN.finditer(text):
        tag, word, label, close, loose = match.groups("")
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
        elif len(labels) == MAX_DEPTH:
            raise DataError(
                f"this tree is more than {MAX_DEPTH:,} phrases deep, which is the limit."
            )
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

    Args:
        tree: From `parse_tree`.
    """
    kept: list[Node] = []
    for node in tree:
        if node.kind == "leaf":
            if node.label != TRACE:
                kept.append(node)
        elif node.kind == "close" and kept[-1].kind == "open":
            kept.pop()
        else:
            kept.append(Node(node.kind, bare_label(node.label)))
    return tuple(kept)


def bare_label(label: str) -> str:
    """`NP` for `NP-SBJ-1` and `NP=2`."""
    return label if label.startswith("-") else _FUNCTION_TAGS.sub("", label)


def linearize(tree: Tree) -> tuple[str, str]:
    """The words and the tags: `The cat` and `NP DT NN /NP`.

    Args:
        tree: From `parse_tree`.
    """
    words = (node.word for node in tree if node.kind == "leaf")
    tags = (f"/{node.label}" if node.kind == "close" else node.label for node in tree)
    return " ".join(words), " ".join(tags)


def labelled_brackets(tree: Tree) -> str:
    """The style of Vinyals et al. (2015): `(NP XX XX )NP`.

    Args:
        tree: From `parse_tree`.
    """
    marks = {"open": "(", "close": ")"}
    return " ".join(ANY_TAG if n.kind == "leaf" else marks[n.kind] + n.label for n in tree)


def bracketed(tree: Tree) -> str:
    """One line as EVALB reads it: `(TOP (NP (DT The) (NN cat)))`.

    Args:
        tree: From `parse_tree`.
    """
    forms = {"open": " ({0}", "leaf": " ({0} {1})", "close": ")"}
    return f"(TOP{''.join(forms[node.kind].format(node.label, node.word) for node in tree)})"
