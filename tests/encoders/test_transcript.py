import pytest
from encoder_samples import write_bpe
from hypothesis import given
from hypothesis import strategies as st

from utterset.encoders import (
    AggregateEncoder,
    BpeEncoder,
    ByteTextEncoder,
    CharTokenizer,
    LabelEncoder,
)
from utterset.encoders.transcript import TranscriptEncoder, normalize_text
from utterset.errors import ConfigError

SPANS = [{"str": "A!", "lang": "en"}, {"str": "b"}]


def characters(**settings):
    return CharTokenizer(**settings).train(["ab "])


@pytest.mark.parametrize(
    ("text", "symbols", "normal"),
    [
        ("It's 5 O'Clock,\tÉve!", "", "its 5 oclock\téve"),
        ("It's a-b.", ["'", "-"], "it's a-b"),
        ("नमस्ते।", "", "नमस्ते"),
        ("E\u0301_\0\ud800", None, "e\u0301"),
    ],
)
def test_normalizing(text, symbols, normal):
    assert normalize_text(text, symbols) == normal


@pytest.mark.parametrize(
    ("use", "before", "after"), [(True, [0], [2]), (None, [], [2]), (False, [], [])]
)
def test_a_bos_of_zero_is_added_and_counted(tmp_path, use, before, after):
    bpe = BpeEncoder(*write_bpe(tmp_path))
    transcripts = TranscriptEncoder(bpe, normalize_text=True, use_start_end_token=use)
    ids = [*before, *bpe.encode("the cat"), *after]
    assert transcripts.encode("The cat!") == ids
    assert transcripts.encode_arrays(["The cat!", ""]).lengths.tolist() == [len(ids), len(ids) - 2]
    assert transcripts.pad_id == 1
    assert transcripts.decode([*ids, 1, 1]) == "the cat"


def test_an_encoder_without_marks_gets_none_and_pads_with_zero():
    transcripts = TranscriptEncoder(characters(), use_start_end_token=True)
    assert (transcripts.encode("ba"), transcripts.pad_id) == ([1, 0], 0)


def test_marks_that_the_tokenizer_adds_itself_are_not_doubled():
    marks = {"special_token_to_prepend": "bos", "special_token_to_append": "eos"}
    tokenizer = characters(bos_token="<b>", eos_token="<e>", **marks)
    assert TranscriptEncoder(tokenizer, use_start_end_token=True).encode("a") == [0, 2, 1]


@pytest.mark.parametrize(
    ("encoder", "can_pad"),
    [
        (ByteTextEncoder(), True),
        (characters(pad_token="<p>", bos_token="<b>"), True),
        (LabelEncoder(list("ab "), normalize=False, eos_id=3), True),
        (LabelEncoder(list("ab "), normalize=False, pad_id=0, eos_id=3), True),
        (LabelEncoder(list("ab "), normalize=False, pad_id=0), False),
        (characters(), False),
    ],
)
@given(text=st.text("ab "), padding=st.integers(0, 3))
def test_decoding_takes_off_marks_and_padding_but_never_a_letter(encoder, can_pad, text, padding):
    transcripts = TranscriptEncoder(encoder, use_start_end_token=True)
    row = transcripts.encode(text) + [transcripts.pad_id] * padding * can_pad
    assert transcripts.decode(row) == text


def test_spans_are_one_text_for_an_encoder_without_languages():
    assert TranscriptEncoder(characters(), normalize_text=True).encode(SPANS) == [0, 2, 1]


def test_a_spans_language_comes_before_the_texts_and_that_before_the_default():
    encoder = AggregateEncoder({lang: characters() for lang in ("en", "de", "fr")})
    transcripts = TranscriptEncoder(encoder, normalize_text=True, lang="fr")
    batch = transcripts.encode_arrays([SPANS, SPANS, "a"], ["de", None, None])
    assert encoder.ids_to_langs(batch.ids) == ["en", "de", "en", "fr", "fr"]


def test_training_sees_the_normalized_text():
    trained = TranscriptEncoder(CharTokenizer(), normalize_text=True).train([("AB!", None)])
    assert trained.ids_to_tokens(range(trained.vocab_size)) == ["a", "b"]
    assert TranscriptEncoder(trained).train([("z", None)]) is trained

    both = AggregateEncoder({"en": CharTokenizer(), "de": CharTokenizer()})
    trained = TranscriptEncoder(both, normalize_text=True).train([(SPANS, "de")])
    assert (trained.vocab_size, trained.encode("b", "de")) == (2, [1])


def test_a_class_in_place_of_an_encoder_is_explained():
    with pytest.raises(ConfigError, match="brackets"):
        TranscriptEncoder(CharTokenizer)
