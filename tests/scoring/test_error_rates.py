import random

import jiwer
import pytest

from utterset import DataError
from utterset.scoring import score
from utterset.sources.timit_phones import PHONES, fold

WORDS = ["a", "an", "the", "Cat", "cat,", "naïve", "猫", "🙂", "e\u0301"]


def random_texts(draw, count, least):
    gaps = draw.choices([" ", " ", "  "], k=count)
    texts = (gap.join(draw.choices(WORDS, k=draw.randint(least, 12))) for gap in gaps)
    return [draw.choice(["", " "]) + text for text in texts]


@pytest.mark.parametrize("seed", range(40))
def test_wer_and_cer_equal_jiwers(seed):
    draw = random.Random(seed)
    references = random_texts(draw, 1, 1) + random_texts(draw, 24, 0)
    hypotheses = random_texts(draw, 25, 0)
    ours = score(references, hypotheses, ["wer", "cer"], resamples=0)
    for key, process in {"wer": jiwer.process_words, "cer": jiwer.process_characters}.items():
        theirs = process(references, hypotheses)
        assert ours[key] == pytest.approx(100 * getattr(theirs, key))
        for kind in ("substitutions", "deletions", "insertions"):
            assert ours["details"][key][kind] == getattr(theirs, kind)


def test_totals_are_over_the_corpus_and_empty_output_is_all_deletions():
    scores = score(["one", "a b c d e f g h i"], ["", "a b c d e f g h i"], "wer")
    assert (scores["wer"], scores["details"]["wer"]["deletions"], scores["missing"]) == (10, 1, 0)


def test_references_without_words_have_no_rate():
    with pytest.raises(DataError, match="hold no words"):
        score(["", "?"], ["a", "b"], "wer", normalizer="basic")


def test_the_phone_sets_have_their_sizes_and_fold_in_steps():
    assert {size: len(phones) for size, phones in PHONES.items()} == {61: 61, 48: 48, 39: 39}
    assert set(PHONES[48]) - set(PHONES[61]) == {"cl", "vcl", "sil"}
    assert fold(fold(PHONES[61], 48), 39) == fold(PHONES[61], 39)
    assert " ".join(fold(["ax-h", "q", "bcl", "kcl", "pau", "ux"], 48)) == "ax vcl cl sil uw"


@pytest.mark.parametrize(
    ("options", "edits", "phones", "stated"),
    [
        ({}, 2, 7, "folding:39|sil:counted|repeats:kept"),
        ({"merge_repeats": True}, 1, 6, "folding:39|sil:counted|repeats:merged"),
        ({"count_silence": False}, 1, 4, "folding:39|sil:dropped|repeats:kept"),
        ({"fold_phones": False}, 7, 8, "folding:none|sil:counted|repeats:kept"),
    ],
)
def test_per_folds_both_sides_and_states_how(options, edits, phones, stated):
    # Folded, these are "sil sil b aa ih n sil" and "sil b aa ih m sil".
    scores = score(["h# bcl b ao q ix en h#"], ["vcl b aa ih em sil"], "per", **options)
    assert scores["per"] == pytest.approx(100 * edits / phones)
    assert stated in scores["signature"]


def test_phones_of_another_alphabet_are_not_folded():
    scores = score(["q ɑ l b"], ["ɑ l b"], "per")
    assert scores["per"] == 25
    assert "folding:none" in scores["signature"]
