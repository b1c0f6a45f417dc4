import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from utterset.encoders.label_parsers import BaseParser, EnglishParser

LABELS = [" ", *string.ascii_lowercase, "'"]
RULES = {
    "example": [("Mr. Müller paid $12 & left", "mister muller paid twelve dollars and left")],
    "ascii": [("Crème brûlée, Straße", "creme brulee strasse"), ("it’s ５", "it's five")],
    "case": [("LOUD Noise", "loud noise")],
    "cardinals": [
        ("0 7 21", "zero seven twenty one"),
        ("105", "one hundred and five"),
        ("1,234,000", "one million two hundred and thirty four thousand"),
        ("1,2 or 3,4567", "one two or three four thousand five hundred and sixty seven"),
        ("007", "zero zero seven"),
        ("mp3s", "mp three s"),
        ("9" * 40, " ".join(["nine"] * 40)),
    ],
    "ordinals": [
        ("1st 2nd 3rd 12th 22nd", "first second third twelfth twenty second"),
        ("the 1,000th", "the one thousandth"),
        ("5things", "five things"),
    ],
    "decimals": [
        ("3.14", "three point one four"),
        ("0.50 or .5", "zero point five zero or point five"),
        ("it was 3. Then", "it was three then"),
    ],
    "dollars": [
        ("$1 $2 $0", "one dollar two dollars zero dollars"),
        ("$1.01", "one dollar and one cent"),
        ("$12.5", "twelve dollars and fifty cents"),
        ("$0.99 $.05", "ninety nine cents five cents"),
        ("$1,000.00.", "one thousand dollars"),
        ("$2.5 million", "two point five million dollars"),
        ("$1.999", "one point nine nine nine dollars"),
        ("a $ sign", "a sign"),
    ],
    "times": [
        ("10:30", "ten thirty"),
        ("at 09:05pm", "at nine oh five pm"),
        ("7:00", "seven"),
        ("won 30:75", "won thirty seventy five"),
    ],
    "abbreviations": [
        ("Dr. No and Mrs.Smith", "doctor no and missus smith"),
        ("Jan. 3rd, Sept. 4th", "january third september fourth"),
        ("dr no came first. Omar. may.", "dr no came first omar may"),
    ],
    "symbols": [("a+b R&D 5%", "a plus b r and d five percent")],
    "punctuation": [("well-known (isn't it?)", "well known isn't it")],
    "white space": [("  a \t\n b\u00a0c ", "a b c"), ("", "")],
}


@pytest.mark.parametrize("rule", RULES)
def test_english_rule(rule):
    parse = EnglishParser(LABELS)
    assert [(text, parse(text)) for text, _ in RULES[rule]] == RULES[rule]


def test_punctuation_that_is_a_label_stays_in_its_place():
    parse = EnglishParser([*LABELS, ".", ",", "-"])
    assert parse("Mr. Ay-Bee, 1,021!? 5.") == "mister ay-bee, one thousand and twenty-one five."


def test_a_word_that_is_a_label_is_left_alone():
    labels = [*LABELS, "<noise>", "[UM]"]
    text = " <NOISE> $2  [UM] x<noise> "
    assert EnglishParser(labels)(text) == "<noise> two dollars [UM] x noise"
    assert BaseParser(labels)(text) == "<noise> $2  [UM] x<noise>"


def test_base_only_strips_and_lowers():
    assert BaseParser(LABELS)("\t Mr.  Müller, 12\n") == "mr.  müller, 12"


@given(st.text("0123456789$.,: stndh%a") | st.text(st.characters(min_codepoint=128)))
def test_english_leaves_only_labels_and_is_settled(text):
    parse = EnglishParser(LABELS)
    assert set(parse(text)) <= set(LABELS)
    assert parse(parse(text)) == parse(text)
