import pytest

from utterset import DataError
from utterset.scoring import score
from utterset.sources.trees import clean_tree, labelled_brackets, linearize, parse_tree

GOLD = "(TOP (S (NP-SBJ (PRP We)) (VP (VBD gave) (PRT (RP up)) (NP (-NONE- *))) (. .)))"


def details(gold, hypotheses):
    return score(gold, hypotheses, "evalb", resamples=0)["details"]["f1"]


@pytest.mark.parametrize("write", [None, labelled_brackets, lambda tree: linearize(tree)[1]])
def test_the_counts_are_evalbs_in_every_style(golden, write):
    gold, output = (
        (golden / "evalb" / name).read_text().splitlines()
        for name in ("gold.trees", "hypotheses.trees")
    )
    if write:
        output = [write(clean_tree(parse_tree(line))) for line in output]
    scores = score(gold, output, "evalb", resamples=0)
    counts, short = scores["details"]["f1"], scores["details"]["f1"]["up_to_40_words"]
    assert (counts["matched"], counts["gold"], counts["proposed"]) == (6386, 7182, 6990)
    values = [round(scores[key], 2) for key in ("recall", "precision", "f1", "complete_match")]
    assert values == [88.92, 91.36, 90.12, 12.0]
    assert (short["sentences"], round(short["f1"], 2), counts["repairs"]) == (379, 90.05, {})


@pytest.mark.parametrize(
    "output",
    [
        GOLD,
        "( (S (NP=2 (NN We)) (VP (NN gave) (ADVP (NN up)) (NP (NN .)))) )",
        "(ROOT (S (NP (PRP We)) (VP (VBD gave) (PRT (RP up)))))",
        "(S (NP XX )NP (VP XX (PRT XX )PRT XX )VP )S",
        "(S (NP XX ) (VP XX (PRT XX ) ) XX )",
        "(S (NP-SBJ We) (VP gave (PRT up)) .)",
        "(S (NP (X We)) (VP (X gave) (PRT (X up))) (X .))",
        "S NP-SBJ PRP /NP-SBJ VP VBD PRT RP /PRT NP -NONE- /NP /VP . /S",
    ],
)
def test_what_collins_prm_ignores_costs_nothing(output):
    counts = details([GOLD], [output])
    assert (counts["matched"], counts["gold"], counts["proposed"]) == (4, 4, 4)
    assert (counts["complete_match"], counts["repairs"]) == (100, {})


def test_brackets_match_one_to_one():
    counts = details(["(NP (NP (NN a)))"], ["(NP (NP (NP (NN a))))"])
    assert (counts["matched"], counts["gold"], counts["proposed"]) == (2, 2, 3)


def test_no_sentence_is_left_out():
    other = "(S (NP (PRP They)) (VP (VBD gave) (PRT (RP up))) (. .))"
    counts = details([GOLD] * 5, ["", None, "(S (NP XX )NP", other, "(NP " * 50_000])
    assert (counts["sentences"], counts["gold"], counts["matched"]) == (5, 20, 6)
    assert counts["repaired_trees"] == 5
    assert counts["repairs"] == {
        "unclosed_brackets": 50_001,
        "empty_phrases": 50_000,
        "missing_leaves": 15,
        "other_words": 1,
    }


def test_a_broken_reference_is_named():
    with pytest.raises(DataError, match=r"references\[1\]: this tree opens 1 more"):
        details([GOLD, GOLD[:-1]], [GOLD, GOLD])
