import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sources.made_up import bracketed, nested_trees

from utterset.errors import DataError
from utterset.problems.corpora.tree_cutting import cut_trees
from utterset.sources.trees import parse_tree

ROOTS = ["{}", "({})", "( {} )", "(TOP {})", "(ROOT\n  {})"]


def well_formed(text):
    found = []
    for line, tree in cut_trees(text):
        try:
            found.append((line, parse_tree(tree)))
        except DataError:
            found.append((line, None))
    return found


@given(
    st.lists(st.tuples(nested_trees, st.sampled_from(ROOTS)), min_size=1, max_size=4),
    st.sampled_from([" ", "\n    ", "\n\t", "\n"]),
    st.sampled_from(["\n", "\n\n", " ", "", "\n  "]),
)
def test_well_formed_trees_come_apart_in_any_layout(trees, inside, between):
    text, expected = "", []
    for tree, root in trees:
        expected.append((text.count("\n") + 1, root.format(bracketed(tree, inside))))
        text += expected[-1][1] + between
    assert list(cut_trees(text)) == expected


@settings(max_examples=300)
@given(
    st.lists(nested_trees, min_size=2, max_size=4),
    st.sampled_from(ROOTS),
    st.sampled_from([" ", "\n    "]),
    st.data(),
)
def test_a_lost_or_doubled_bracket_spoils_only_its_own_tree(trees, root, inside, data):
    texts = [root.format(bracketed(tree, inside)) for tree in trees]
    expected = well_formed("\n".join(texts))
    victim = data.draw(st.integers(0, len(texts) - 1))
    text = texts[victim]
    at = data.draw(st.sampled_from([match.start() for match in re.finditer("[()]", text)]))
    texts[victim] = text[:at] + text[at] * data.draw(st.sampled_from([0, 2])) + text[at + 1 :]
    expected[victim] = (expected[victim][0], None)
    assert well_formed("\n".join(texts)) == expected


@pytest.mark.parametrize("root", ROOTS[:4])
def test_errors_that_cancel_out_do_not_merge_trees(root):
    tree = root.format("(NP (NN oar))")
    found = well_formed(f"{tree[:-1]}\n{tree}\n{tree})\n")
    assert found == [(1, None), (2, parse_tree(tree)), (3, None)]


def test_an_unindented_tree_that_is_broken_gives_no_fragments():
    whole = "(ROOT\n(S\n(NP (PRP We))\n(VP (VBP row))))\n"
    found = well_formed(whole + whole.replace("row)", "row") + whole)
    assert found == [(1, parse_tree(whole)), (5, None), (9, parse_tree(whole))]


def test_neighbours_on_one_line_survive():
    found = well_formed("(TOP (NN a)) (TOP (NP (NN b)) (TOP (NN c))")
    assert [tree and tree[0].word for _, tree in found] == ["a", None, "c"]


def test_the_banner_is_skipped_and_other_text_is_reported():
    text = "*x*  Copyright (C)  *x*\n\n(NP (NN oar))\nPart two\n(NP (NN oar))\n"
    assert [(line, bool(tree)) for line, tree in well_formed(text)] == [
        (3, True),
        (4, False),
        (5, True),
    ]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(["(", ")", " ", "\n", "(TOP", "(NN a)", "NP", "\xa0"])))
def test_no_text_is_lost(parts):
    text = "".join(parts)
    assert "".join("".join(tree for _, tree in cut_trees(text)).split()) == "".join(text.split())
