import sys
import unicodedata
from itertools import groupby

from encoder_samples import json_lines
from hypothesis import given
from t2t_samples import TEXTS

from utterset.encoders.words import (
    ESCAPE_CHARACTERS,
    Escaper,
    join_words,
    split_words,
    unescape_words,
)


def runs(text):
    return ["".join(run) for _, run in groupby(text, lambda c: unicodedata.category(c)[0] in "LN")]


def test_golden_cases(golden):
    cases = json_lines(golden / "t2t" / "word_split_cases.jsonl")
    assert cases
    for case in cases:
        assert split_words(case["text"]) == case["words"]
        assert join_words(case["words"]) == case["text"]


def test_every_character_is_classed_by_its_unicode_category():
    text = "".join(map(chr, range(sys.maxunicode + 1)))
    assert split_words(text) == runs(text)


@given(TEXTS)
def test_only_inner_lone_spaces_are_dropped_and_they_come_back(text):
    found = runs(text)
    expected = [run for i, run in enumerate(found) if run != " " or i in (0, len(found) - 1)]
    assert split_words(text) == expected
    assert join_words(expected) == text


def test_escapes():
    escaper = Escaper(ESCAPE_CHARACTERS | {"a", "\n"})
    assert escaper.escape("a_\\\né") == r"a\u\\\10;\233;_"


@given(TEXTS.filter(bool), TEXTS)
def test_any_word_comes_back_in_any_alphabet(word, known):
    alphabet = ESCAPE_CHARACTERS.union(known)
    escaped = Escaper(alphabet).escape(word)
    assert set(escaped) <= alphabet - {"\n"}
    assert unescape_words(escaped * 2) == [word, word]


def test_malformed_escapes_stay_and_impossible_ones_are_marked():
    assert unescape_words(r"\q__\12_\;_\\65;_" + "\\") == [r"\q", r"\12", r"\;", r"\65;", "\\"]
    for digits in ("1114112", "9" * 30, "9" * 5000):
        assert unescape_words(f"\\{digits};") == ["\u3013"]
