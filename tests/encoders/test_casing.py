import unicodedata

import pytest

from utterset.encoders import AggregateEncoder, ByteTextEncoder, LabelEncoder
from utterset.encoders.transcript import TranscriptEncoder, normalize_text

BYTES = TranscriptEncoder(ByteTextEncoder(), normalize_text=True)
LABELS = [*" iışkzmr", "<SIL>"]


def stored(way, text, lang=None):
    return way.decode(way.encode(text, lang))


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_a_dotted_capital_leaves_no_stray_dot(form):
    text = unicodedata.normalize(form, "İzmir")
    assert normalize_text(text) == "izmir"
    for labels in (LabelEncoder(LABELS, parser="base"), LabelEncoder(LABELS[:-1], parser="base")):
        assert labels.encode_arrays([text]).dropped == 0
    assert LabelEncoder(parser="base").train([text]).labels == list("imrz")


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("lang", ["tr", "TR", "tr-TR", "tr_tr", "tur", "az", "azj_Latn", "Turkish"])
def test_turkish_and_azerbaijani_lower_i_without_a_dot(lang, form):
    text, wanted = (unicodedata.normalize(form, t) for t in ("IŞIK İLMÎ", "ışık ilmî"))
    assert stored(BYTES, text, lang) == wanted


@pytest.mark.parametrize("lang", [None, "en", "trv", "azb", "turkmen"])
def test_other_languages_keep_its_dot(lang):
    assert stored(BYTES, "I", lang) == "i"


def test_a_spans_language_comes_first_and_the_default_last():
    way = TranscriptEncoder(ByteTextEncoder(), normalize_text=True, lang="tr")
    assert (stored(way, "I"), stored(way, "I", "en")) == ("ı", "i")
    assert stored(way, [{"str": "I", "lang": "en"}, {"str": "Işık"}]) == "i ışık"


def test_text_that_is_not_lower_cased_keeps_its_capitals():
    plain = LabelEncoder(list("Iİ"), parser="base", normalize=False)
    for encoder in (ByteTextEncoder(), plain):
        assert stored(TranscriptEncoder(encoder), "Iİ", "tr") == "Iİ"


def test_the_base_parser_follows_the_language_and_spares_its_labels():
    labels = LabelEncoder(LABELS, parser="base")
    for encoder in (labels, AggregateEncoder({"tr": labels})):
        assert stored(TranscriptEncoder(encoder), "IŞIK <SIL> İz", "tr") == "ışık <SIL> iz"
