import pytest
from hypothesis import given
from hypothesis import strategies as st
from sources import made_up

from utterset import ConfigError
from utterset.scoring import rebuild_tree, score
from utterset.sources.trees import bracketed, labelled_brackets, linearize, parse_tree


@given(made_up.nested_trees)
def test_a_well_formed_output_gives_its_tree_back(nested):
    text = made_up.bracketed(nested)
    tree = parse_tree(text)
    words, t2t = linearize(tree)
    tags = [node.label for node in tree if node.kind == "leaf"]
    expected = (f"(TOP {text})", {})
    assert rebuild_tree(t2t, words) == rebuild_tree(text, words) == expected
    assert rebuild_tree(labelled_brackets(tree), words, tags) == expected


PIECES = ["(S", ")S", "(NP", ")NP", "(", ")", "XX", "NP", "/NP", "/", "TOP", "(TOP", "-NONE-", "a)"]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map(" ".join) | st.text(max_size=20))
def test_any_output_becomes_a_tree_over_the_words(output):
    text = rebuild_tree(output, "a b c").text
    assert linearize(parse_tree(text))[0] == "a b c"
    assert bracketed(parse_tree(text)) == text
    assert 0 <= score(["(S (X a) (NP (X b) (X c)))"], [output], "evalb", resamples=0)["f1"] <= 100


@pytest.mark.parametrize(
    ("output", "tree", "repairs"),
    [
        ("(S (NP XX XX", "(S (NP (XX a) (XX b)))", {"unclosed_brackets": 2}),
        ("(S (NP XX )S XX", "(S (NP (XX a))) (XX b)", {"unclosed_brackets": 1}),
        ("(S XX )VP XX )S", "(S (XX a) (XX b))", {"stray_brackets": 1}),
        ("(S (NP XX )NP )S", "(S (NP (XX a)) (XX b))", {"missing_leaves": 1}),
        ("(S XX XX (NP XX )NP )S", "(S (XX a) (XX b))", {"extra_leaves": 1, "empty_phrases": 1}),
        ("S NP DT NN /S", "(S (NP (DT a) (NN b)))", {"unclosed_brackets": 1}),
        ("", "(XX a) (XX b)", {"missing_leaves": 2}),
        ("ZP NN YP NN /YP /ZP", "(ZP (NN a) (YP (NN b)))", {}),
    ],
)
def test_each_rule(output, tree, repairs):
    assert rebuild_tree(output, ["a", "b"]) == (f"(TOP {tree})", repairs)


def test_brackets_among_the_words_are_escaped():
    assert rebuild_tree("X NN /X", ":)").text == "(TOP (X (NN :-RRB-)))"


@pytest.mark.parametrize(("words", "tags"), [("", None), (["a b"], None), ("a b", ["NN"])])
def test_words_and_tags_must_fit(words, tags):
    with pytest.raises(ConfigError):
        rebuild_tree("XX", words, tags)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([4, 7, 1], "We rowed"), "Decode it"),
        (("(S XX XX )S", None), "words is"),
        (("(S XX XX )S", "We rowed", [3, 4]), "tags is"),
        (("(S XX XX )S", "We rowed", ["PRP", "V BD"]), "tags is"),
    ],
)
def test_what_is_not_text_is_refused(arguments, message):
    with pytest.raises(ConfigError, match=message):
        rebuild_tree(*arguments)
