import re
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


@pytest.mark.parametrize("normalizer", ["none", "lower", str.strip])
@pytest.mark.parametrize(
    ("one", "other"), [("tiếng Việt", "tiê\u0301ng Việt"), ("한 말", "\u1112\u1161\u11ab 말")]
)
def test_text_that_is_partly_decomposed(one, other, normalizer):
    (note,) = notes([one], [other], normalizer=normalizer)
    assert "NFD" in note
    assert score([one], [other], "wer", normalizer="basic")["wer"] == 0
    assert notes([other], [f"{other} x"], normalizer=normalizer) == []


def test_texts_too_short_for_bleu():
    texts = ["good morning", "thank you all"]
    scores = score(texts, texts, "bleu")
    assert scores["bleu"] == 0 and "--metric=chrf" in scores["notes"][0]
    assert score(texts, texts, "chrf")["chrf"] == 100
    assert notes(["thank you all."], ["no"], "bleu") == []


@pytest.mark.parametrize("normalizer", ["english", lambda text: re.sub("[^a-z ]", "", text)])
@pytest.mark.parametrize(("wanted", "given"), [("他 来 a", "她 来 a"), ("má tôi", "mà tôi")])
def test_a_normalizer_that_loses_a_script(wanted, given, normalizer):
    scores = score([wanted], [given], "wer", normalizer=normalizer)
    assert scores["wer"] == 0 and "Set the normalizer to basic" in scores["notes"][0]
    followed = score([wanted], [given], "wer", normalizer="basic")
    assert followed["wer"] > 0 and followed["notes"] == []


def test_english_may_borrow_a_word():
    assert notes(PLAIN, PLAIN, normalizer="english") == []


@pytest.mark.parametrize("normalizer", ["lower", "basic"])
def test_turkish_capitals(normalizer):
    def scored(wanted, given, **options):
        return score(wanted, given, "wer", normalizer=normalizer, **options)

    assert scored(["İzmir uzak"], ["izmir uzak"])["wer"] == 0
    assert scored(["İzmir"], ["İzmir".lower()])["wer"] == 0
    unknown = scored(["Işık az"], ["ışık az"])
    assert unknown["wer"] == 50 and "--languages=tr" in unknown["notes"][0]
    known = scored(["Işık az"], ["ışık az"], languages="tr")
    assert (known["wer"], known["notes"]) == (0, []) and "|lang:tr|" in known["signature"]
    assert scored(["I", "I"], ["i", "ı"], languages=["en", "az"])["wer"] == 0
    assert scored(["Işık ışık"], ["Işık ışık"])["notes"] == []


def test_basic_composes_what_it_has_lowered():
    assert score(["τῆς"], ["τῆς".upper()], "wer", normalizer="basic")["wer"] == 0
