"""Cuts a file into its trees, so that an unbalanced one does not take its neighbours with it.

Counting brackets alone would let one missing bracket swallow the rest of the file. So the layout
decides first: a line at the left margin starts a tree, and the lines inside a tree are indented.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

_BRACKET = re.compile(r"[()]")
_INDENT = re.compile(r"^([ \t]*)\(", re.MULTILINE)
_LABELLED_ROOT = r"\(\s*(?:TOP|ROOT)\s*\("
_ROOT = re.compile(rf"{_LABELLED_ROOT}|\(\s*\(")
_ROOT_LINE = re.compile(rf"^(?=[ \t]*(?:{_ROOT.pattern}))", re.MULTILINE)
_LABEL_ENDS_LINE = re.compile(r"\([^\s()]+[ \t]*\n")
# The LDC's copyright banner, which heads the Brown and Switchboard files.
_BANNER = re.compile(r"^\*x\*.*", re.MULTILINE)


def cut_trees(text: str) -> Iterator[tuple[int, str]]:
    """Yields the first line's number and the text of each tree, well-formed or not.

    Text between trees is yielded too, so that the caller can report it.
    """
    text = _BANNER.sub("", text)
    line = 1
    for block in _blocks(text):
        for piece in _balanced_trees(block) or _rescue(block):
            if tree := piece.lstrip():
                yield line + piece.count("\n", 0, len(piece) - len(tree)), tree.rstrip()
            line += piece.count("\n")


def _blocks(text: str) -> list[str]:
    """The text, cut before each line that starts a tree by its layout."""
    margin = min(map(len, _INDENT.findall(text)), default=0)
    at_margin = re.compile(rf"^[ \t]{{0,{margin}}}(?=[^\s)])", re.MULTILINE)
    starts = [match.end() for match in at_margin.finditer(text)]
    if not any(_is_unindented(part, at_margin) for part in _ROOT_LINE.split(text)):
        return _cut(text, starts)
    kept, depth = [], 0
    for previous, start in pairwise([0, *starts]):
        depth += _surplus(text[previous:start])
        if depth <= 0 or _ROOT.match(text, start):
            kept.append(start)
            depth = 0
    return _cut(text, kept)


def _is_unindented(part: str, at_margin: re.Pattern[str]) -> bool:
    """Whether this shows that the file has lines at the margin inside well-formed trees."""
    if len(at_margin.findall(part)) < 2:
        return False
    trees = (tree.strip() for tree in _balanced_trees(part))
    # Without a root or a dangling label, these could be whole trees whose errors cancel out.
    return any(
        at_margin.search(tree, 1) and (_ROOT.match(tree) or _LABEL_ENDS_LINE.search(tree))
        for tree in trees
    )


def _balanced_trees(block: str) -> list[str]:
    """The block, cut after each tree and before the next, if all its brackets pair off."""
    if _surplus(block):
        return []
    cuts, depth = [], 0
    for match in _BRACKET.finditer(block):
        if match[0] == "(":
            if not depth:
                cuts.append(match.start())
            depth += 1
        elif not depth:
            return []
        else:
            depth -= 1
            if not depth:
                cuts.append(match.end())
    return _cut(block, cuts)


def _rescue(block: str) -> list[str]:
    """An unbalanced block, cut so as to free the whole trees that the layout did not set apart."""
    # An unlabelled bracket inside a tree with a label is a slip, not the start of another tree.
    roots = _ROOT.pattern if re.match(r"\(\s*\(", block) else _LABELLED_ROOT
    pieces = _cut(block, [match.start() for match in re.finditer(roots, block)])
    if any(piece.strip() and _balanced_trees(piece) for piece in pieces):
        return pieces
    # One bracket too many closes a root only at the very end. So a root that closes before
    # another bracket opens is whole, and what follows it has lost its first bracket.
    if _surplus(block) == -1 and _ROOT.match(block):
        first, *rest = _balanced_trees(block[: block.rindex(")")]) or [block]
        if len(rest) > 1 and rest[1].startswith("(") and not any(map(str.strip, rest[2:])):
            return _cut(block, [len(first)])
    return [block]


def _surplus(text: str) -> int:
    return text.count("(") - text.count(")")


def _cut(text: str, positions: list[int]) -> list[str]:
    return [text[a:b] for a, b in pairwise([0, *positions, len(text)]) if a < b]
