"""Lays a tree out: words on one line, each phrase above its children."""

import unicodedata
from dataclasses import dataclass, field
from typing import NamedTuple

from utterset.sources.trees import Tree

_CHARACTER, _GAP, _LEVEL, _TEXT = 7.8, 14, 36, 13
"""In pixels, for a 13-pixel monospaced font."""


class Label(NamedTuple):
    x: float
    y: float
    text: str
    role: str
    """`phrase`, `tag` or `word`."""


@dataclass
class Drawing:
    width: float = _GAP
    height: float = 0
    labels: list[Label] = field(default_factory=list)
    lines: list[tuple[float, float, float, float]] = field(default_factory=list)


def draw(tree: Tree) -> Drawing:
    """A phrase stands one level above its highest child, so that no two overlap."""
    drawing = Drawing()
    placed: list[tuple[float, int, str, str]] = []
    edges: list[tuple[float, int, float, int]] = []
    children: list[list[tuple[float, int]]] = [[]]
    for node in tree:
        if node.kind == "open":
            children.append([])
        elif node.kind == "leaf":
            room = max(_width(node.word), _width(node.label), _width("ADVP"))
            x = round(drawing.width + room / 2, 1)
            drawing.width += room + _GAP
            placed += [(x, 0, node.label, "tag"), (x, 0, node.word, "word")]
            children[-1].append((x, 0))
        else:
            own = children.pop()
            x, level = round((own[0][0] + own[-1][0]) / 2, 1), max(n for _, n in own) + 1
            placed.append((x, level, node.label, "phrase"))
            edges += [(x, level, *child) for child in own]
            children[-1].append((x, level))
    base = max(level for _, level, _, _ in placed) * _LEVEL + _TEXT + 4
    for x, level, text, role in placed:
        drawing.labels.append(Label(x, base - level * _LEVEL + 19 * (role == "word"), text, role))
    for x, level, child_x, child_level in edges:
        # Down to the next level, and then straight, so that no line crosses a label.
        top, bottom = base - level * _LEVEL + 4, base - child_level * _LEVEL - _TEXT
        bend = top + _LEVEL - _TEXT - 4
        drawing.lines.append((x, top, child_x, bend))
        if bottom > bend:
            drawing.lines.append((child_x, bend, child_x, bottom))
    drawing.width, drawing.height = round(drawing.width), base + 28
    return drawing


def _width(text: str) -> float:
    return _CHARACTER * sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
