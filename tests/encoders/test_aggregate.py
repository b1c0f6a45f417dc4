import pytest
from encoder_samples import SENTENCES, write_bpe
from hypothesis import given
from hypothesis import strategies as st

from utterset.encoders import (
    AggregateEncoder,
    BpeEncoder,
    ByteTextEncoder,
    CharTokenizer,
    Encoder,
    LabelEncoder,
    SentencePieceEncoder,
    TextEncoder,
)
from utterset.errors import ConfigError, DataError, UnknownNameError

LANGS = ["fr", "en", "de", "pt", "es"]


def spans(*pairs):
    return [{"str": string, "lang": lang} for lang, string in pairs]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    return AggregateEncoder(
        {
            "z": LabelEncoder(["a", "b"], normalize=False),
            "y": CharTokenizer(unk_token="?", eos_token="<e>").train(["ab "]),
            "x": BpeEncoder(*write_bpe(tmp_path_factory.mktemp("bpe"))),
            "w": SentencePieceEncoder(vocab_size=300).train(SENTENCES),
        }
    )


@pytest.fixture(scope="module")
def fleurs(corpora):
    files = sorted((corpora / "fleurs").glob("fleurs-*.txt"))
    return [(file.name.split("-")[1], file.read_text("utf-8")) for file in files]


@pytest.fixture(scope="module")
def five(fleurs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("five")
    untrained = AggregateEncoder({lang: SentencePieceEncoder(vocab_size=350) for lang in LANGS})
    untrained.train(spans(pair) for pair in fleurs).save(folder)
    return Encoder.load(folder)


def test_five_languages(five, fleurs):
    assert (len(fleurs), five.vocab_size) == (50, 5 * 350)
    langs, texts = zip(*fleurs, strict=True)
    for lang, text, ids in zip(langs, texts, five.encode_batch(texts, langs), strict=True):
        assert ids == [i + 350 * LANGS.index(lang) for i in five.encoders[lang].encode(text)]
        assert five.ids_to_langs(ids) == [lang] * len(ids)
        assert five.decode(ids) == text


def test_a_code_switched_line(five):
    pairs = [("en", "she said"), ("es", "hasta mañana"), ("de", "und ging"), ("en", "home")]
    ids = five.encode(spans(*pairs))
    assert five.decode(ids) == "she said hasta mañana und ging home"
    assert five.ids_to_langs(ids) == [lang for lang, s in pairs for _ in five.encode(s, lang)]


def test_ids_are_offset_in_the_order_given(mixed):
    assert mixed.encode(spans(("y", "ab"), ("z", "b"))) == [4, 5, 1]
    assert mixed.ids_to_tokens([1, 2, 7]) == ["b", "?", "<s>"]
    assert mixed.tokens_to_ids(["a"], "y") == [4]
    assert mixed.special_ids == {"eos": 3, "bos": 7, "pad": 8}


@given(st.lists(st.lists(st.tuples(st.sampled_from("zyxw"), st.text("ab é▁")), max_size=4)))
def test_a_batch_equals_its_texts_one_by_one(mixed, rows):
    texts = [spans(*row) for row in rows]
    assert mixed.encode_batch(texts) == [mixed.encode(text) for text in texts]
    parts = [mixed.encoders[lang].encode_arrays([s]) for row in rows for lang, s in row]
    batch = mixed.encode_arrays(texts)
    assert batch.unknown == sum(part.unknown for part in parts)
    assert batch.dropped == sum(part.dropped for part in parts)


def test_calling_it(mixed):
    text = spans(("z", "a"), ("y", "a"))
    assert (mixed(text), mixed([text, text])) == ([0, 4], [[0, 4], [0, 4]])
    assert (mixed("a", "y"), mixed(["a", "b"], "z")) == ([4], [[0], [1]])


def test_a_missing_or_unknown_language_lists_the_known_ones(mixed):
    with pytest.raises(DataError, match=r"no language.*z, y, x, w"):
        mixed.encode("a")
    with pytest.raises(UnknownNameError, match=r"'en'.*z, y, x, w"):
        mixed.encode_batch([spans(("en", "a"))])


def test_the_order_of_languages_survives_saving_and_is_in_the_fingerprint(mixed, tmp_path):
    mixed.save(tmp_path)
    assert list(Encoder.load(tmp_path).encoders) == list("zyxw")
    assert AggregateEncoder(dict(sorted(mixed.encoders.items()))).fingerprint != mixed.fingerprint


def test_training_gives_each_member_its_own_language():
    untrained = AggregateEncoder({"en": CharTokenizer(), "ru": CharTokenizer()})
    with pytest.raises(ConfigError, match="no vocabulary yet for en, ru"):
        untrained.encode_batch(["a"], "en")
    with pytest.raises(DataError, match="language 'ru'"):
        untrained.train([spans(("en", "a"))])
    trained = untrained.train([spans(("en", "a"), ("ru", "да"))])
    assert trained.ids_to_tokens(range(trained.vocab_size)) == ["a", "д", "а"]


@pytest.mark.parametrize(
    ("encoders", "said"),
    [
        ({}, "mapping"),
        ({1: ByteTextEncoder()}, "language is a string"),
        ({"en": ByteTextEncoder}, "brackets"),
        ({"en": TextEncoder()}, "no vocab_size"),
    ],
)
def test_members_that_cannot_serve(encoders, said):
    with pytest.raises(ConfigError, match=said):
        AggregateEncoder(encoders)


def test_a_member_may_not_mark_each_span():
    member = CharTokenizer(eos_token="<EOS>", special_token_to_append="eos")
    with pytest.raises(ConfigError, match=r"special_token_to_append.*use_start_end_token"):
        AggregateEncoder({"en": member})
