import unicodedata

import pytest

from utterset import ConfigError
from utterset.scoring import score

PLAIN = ["the café is open", "we rowed"]


def notes(references, hypotheses, metric="wer", **options):
    return score(references, hypotheses, metric, resamples=0, **options)["notes"]


@pytest.mark.parametrize("form", ["{id} {text}", "{id}\t{text}", "{text} ({id})"])
@pytest.mark.parametrize("order", [1, -1])
def test_ids_that_are_scored_as_words(form, order):
    references, hypotheses = (
        [form.format(id=f"utt{i}", text=text) for i, text in enumerate(texts)]
        for texts in (PLAIN, ["no", ""])
    )
    (note,) = notes(references, hypotheses[::order])
    assert "looks like an id" in note and "utt0" in note


@pytest.mark.parametrize(
    "texts", [PLAIN, ["1", "2"], ["1 up"], ["1 up", "1 down"], ["1 up", "two down"], ["한국 말"]]
)
def test_plain_text_gets_no_note(texts):
    assert notes(texts, texts) == []


@pytest.mark.parametrize(
    ("change", "words"),
    [(str.upper, "capitals"), (lambda text: unicodedata.normalize("NFD", text), "NFD")],
)
def test_another_spelling_is_noted_until_it_is_normalized(change, words):
    changed = list(map(change, PLAIN))
    for sides in ((PLAIN, changed), (changed, PLAIN)):
        (note,) = notes(*sides)
        assert words in note
        assert notes(*sides, normalizer="basic") == []


@pytest.mark.parametrize(("metric", "text"), [("wer", "we rowed"), ("evalb", "(NP (NN a))")])
def test_an_eos_that_was_left_in(metric, text):
    (note,) = notes([text], [f"{text} <EOS>"], metric)
    assert "hold <EOS>" in note


@pytest.mark.parametrize(("empty", "normalizer"), [("", "none"), (" ", "none"), ("?!", "basic")])
def test_an_empty_reference_is_named(empty, normalizer):
    (note,) = notes(["a", empty], ["b", ""], "accuracy", normalizer=normalizer)
    assert note.startswith("Empty as references") and note.endswith("references[1].")


def test_options_of_the_wrong_type():
    with pytest.raises(ConfigError, match="split must return a string"):
        notes(PLAIN, PLAIN, normalizer=str.split)
    for metrics in (3, None, [], [3]):
        with pytest.raises(ConfigError, match="no metric"):
            notes(PLAIN, PLAIN, metrics)
