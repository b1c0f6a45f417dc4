import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sources.made_up import bracketed, nested_trees

from utterset.errors import DataError
from utterset.sources.trees import clean_tree, linearize, parse_tree


def words_and_tags(tree, clean):
    """The rules once more, by recursion on the nested form."""
    label, content = tree
    if isinstance(content, str):
        return ([], []) if clean and label == "-NONE-" else ([content], [label])
    parts = [words_and_tags(child, clean) for child in content]
    words, tags = ([item for part in parts for item in part[i]] for i in (0, 1))
    label = re.split("[-=]", label)[0] if clean else label
    return (words, [label, *tags, f"/{label}"]) if words else ([], [])


def test_the_golden_cases(golden):
    lines = (golden / "t2t/tree_cases.jsonl").read_text(encoding="utf-8").splitlines()
    outcomes = []
    for case in map(json.loads, lines):
        expected = case["t2t"] if case["kind"] == "well_handled" else case.get("t2t_on_equivalent")
        if expected:
            assert linearize(parse_tree(case["tree"])) == (expected["words"], expected["tags"])
        elif case["note"].startswith("inner line"):
            # Taken alone, this line is a well-formed tree without a root.
            assert linearize(parse_tree(case["tree"]))[1] == "NP-SBJ PRP /NP-SBJ"
        else:
            with pytest.raises(DataError):
                parse_tree(case["tree"])
        outcomes.append(bool(expected))
    assert (outcomes.count(True), outcomes.count(False)) == (17, 6)


@given(
    nested_trees,
    st.sampled_from(["{}", "({})", "( {} )", "(TOP {})", "(ROOT\n{})\n"]),
    st.sampled_from([" ", "", "\n\t", "\r\n  "]),
    st.booleans(),
)
def test_any_root_and_spacing_give_what_the_rules_say(tree, root, between, clean):
    parsed = parse_tree(root.format(bracketed(tree, between)))
    words, tags = words_and_tags(tree, clean)
    assert linearize(clean_tree(parsed) if clean else parsed) == (" ".join(words), " ".join(tags))


def test_cleaning_removes_traces_and_function_tags():
    tree = parse_tree(
        "(S-1 (NP-SBJ (NP (-NONE- *))) (VP=2 (VB Row) (-LRB- -LRB-) (-X- (NN-HL oar))))"
    )
    assert linearize(clean_tree(tree)) == (
        "Row -LRB- oar",
        "S VP VB -LRB- -X- NN-HL /-X- /VP /S",
    )


@pytest.mark.parametrize("depth", [1001, 200_000])
def test_a_tree_past_the_depth_limit_is_refused(depth):
    with pytest.raises(DataError, match="more than 1,000 phrases deep"):
        parse_tree("(NP " * depth + "(NN oar)" + ")" * depth)


def test_a_tree_at_the_depth_limit_needs_no_recursion():
    depth = 1000
    tree = clean_tree(parse_tree("(NP-1 " * depth + "(NN oar)" + ")" * depth))
    assert linearize(tree) == ("oar", "NP " * depth + "NN" + " /NP" * depth)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("(S (NP (NN oar)", "opens 2 more brackets than it closes"),
        ("(NP (NN oar)))", "closes 1 more bracket than it opens"),
        ("(NP (NN oar))) (VP (VB row)", "close before its end"),
        (")(", "close before its end"),
        ("(NP (NN oar)) (NP (NN oar))", "close before its end"),
        ("(NP (NN long oar))", r"'long' in \(NN"),
        ("(NP (NN))", r"\(NN\) hold no word"),
        ("(S ((NN oar)))", "no label"),
        ("oar", "outside any tree"),
        (" \n", "no tree"),
    ],
)
def test_a_malformed_tree_says_what_is_wrong(text, cause):
    with pytest.raises(DataError, match=cause):
        parse_tree(text)
