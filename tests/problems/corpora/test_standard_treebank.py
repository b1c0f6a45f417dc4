import pytest

from utterset import registry


def gold_output(problem, split):
    encoder = problem.get_feature_encoders()["targets"]
    return [encoder.decode(example["targets"][:-1]) for example in problem.examples(split)]


@pytest.mark.parametrize(("corpus", "style"), [("ptb_sample", "vinyals"), ("gum", "t2t")])
def test_gold_targets_of_real_trees_score_perfectly(corpora, tmp_path, corpus, style):
    problem = registry.problem("parsing_english_ptb", linearization=style, inputs_encoder="byte")
    for split in problem.prepare(tmp_path, corpora / corpus, workers=1)["splits"]:
        scores = problem.score(gold_output(problem, split), split, resamples=0)
        assert (scores["f1"], scores["complete_match"], scores["standard"]) == (100, 100, False)
        assert scores["details"]["f1"]["repairs"] == {}


@pytest.mark.parametrize(
    ("style", "targets"),
    [
        ("vinyals", "(S (NP XX )NP (VP XX )VP XX )S"),
        ("t2t", "S NP PRP /NP VP VBD /VP . /S"),
    ],
)
def test_each_symbol_is_one_id(tmp_path, style, targets):
    (tmp_path / "a.mrg").write_text("( (S (NP-SBJ (PRP We)) (VP (VBD rowed) (-NONE- *)) (. .)) )")
    problem = registry.problem("parsing_english_ptb", linearization=style)
    problem.prepare(tmp_path / "data", tmp_path / "a.mrg", workers=1)
    later = registry.problem("parsing_english_ptb")
    examples = later.examples("train", tmp_path / "data")
    tokens = later.get_feature_encoders()["targets"].ids_to_tokens(examples[0]["targets"])
    assert tokens == [*targets.split(), "<EOS>"]
    assert examples.extras(0)["tree"] == "(TOP (S (NP (PRP We)) (VP (VBD rowed)) (. .)))"
