import pytest
from encoder_samples import SENTENCES

from utterset.encoders import SentencePieceEncoder
from utterset.errors import ConfigError, DataError

each_type = pytest.mark.parametrize("model_type", ["unigram", "bpe", "char"])


def train(texts, **settings):
    return SentencePieceEncoder(**settings).train(texts)


@pytest.mark.parametrize("model_type", ["unigram", "bpe"])
def test_a_size_that_can_be_filled_is_met_in_silence(model_type, caplog, capfd):
    assert train(SENTENCES, vocab_size=292, model_type=model_type).vocab_size == 292
    assert (caplog.text, capfd.readouterr().err) == ("", "")


@each_type
def test_a_size_that_cannot_be_filled_gives_the_largest(model_type, caplog):
    size = train(SENTENCES, vocab_size=5000, model_type=model_type).vocab_size
    assert f"5000, so it has the largest possible size, {size}" in caplog.text
    assert train(SENTENCES, vocab_size=2**31 - 1, model_type=model_type).vocab_size == size


@each_type
@pytest.mark.parametrize("size", [100, 260])
def test_a_size_that_is_too_small_says_what_to_do(model_type, size):
    with pytest.raises(ConfigError, match=f"vocab_size={size} is too small.*byte_fallback"):
        train(SENTENCES, vocab_size=size, model_type=model_type)


@each_type
@pytest.mark.parametrize("text", ["ab " * 2000 + "z", "ab" * 3000 + "z", "a▅z"], ids=range(3))
def test_no_text_is_skipped(model_type, text):
    trained = train([text], model_type=model_type)
    assert trained.ids_to_tokens(trained.encode("z"))[-1] in ("z", "▁z")


@pytest.mark.parametrize("texts", [[], ["", "\n"]])
def test_no_text_is_an_error(texts):
    with pytest.raises(DataError, match="no text"):
        train(texts)


def test_an_error_in_reading_the_texts_is_passed_on():
    def texts():
        yield "a"
        raise DataError("line 2 is bad")

    with pytest.raises(DataError, match=r"^line 2 is bad$"):
        train(texts())


def test_trainer_options_reach_the_library():
    folding = train(SENTENCES, trainer_options={"normalization_rule_name": "nmt_nfkc_cf"})
    assert folding.decode(folding.encode("THE")) == "the"
    with pytest.raises(ConfigError, match="no_such_option"):
        train(SENTENCES, trainer_options={"no_such_option": 1})
