import pytest

from utterset.encoders.spans import join_spans, read_spans, row_langs
from utterset.errors import DataError


def test_a_span_without_a_language_takes_the_texts():
    assert read_spans("a", "en") == [("a", "en")]
    spans = [{"str": "a", "lang": "de"}, {"str": "b"}]
    assert read_spans(spans, "en") == [("a", "de"), ("b", "en")]


@pytest.mark.parametrize("text", [None, b"a", ["a"], [{"text": "a"}], [{"str": 1}], {"str": "a"}])
def test_what_is_no_text(text):
    with pytest.raises(DataError, match="spans"):
        read_spans(text, "en")


def test_a_space_is_added_only_where_words_would_meet():
    assert join_spans(["a", "", "b ", "c", "\td"]) == "a b c\td"


def test_languages_are_one_for_all_or_one_each():
    assert row_langs(["a", "b"], "en") == ["en", "en"]
    assert row_langs(["a", "b"], ["en", None]) == ["en", None]
    with pytest.raises(DataError, match="2 texts, but 1 languages"):
        row_langs(["a", "b"], ["en"])
