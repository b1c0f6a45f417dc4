import ast
import re
import tracemalloc
from collections import Counter

import pytest
import sentencepiece
from encoder_samples import SENTENCES

from utterset.encoders import SentencePieceEncoder, sentencepiece_training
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


LINES = [f"line {number:05} of the corpus" for number in range(4000)]
SIZE = sum(len(line) + 2 for line in LINES)


@pytest.fixture
def given(monkeypatch):
    """The sentences that the library's trainer is given, a list for each call."""
    real, calls = sentencepiece.SentencePieceTrainer.train, []

    def watched(sentence_iterator, **settings):
        calls.append(list(sentence_iterator))
        real(sentence_iterator=iter(calls[-1]), **settings)

    monkeypatch.setattr(sentencepiece.SentencePieceTrainer, "train", watched)
    return calls


def test_a_corpus_that_just_fits_is_used_whole(given, monkeypatch, caplog):
    monkeypatch.setattr(sentencepiece_training, "_MAX_CORPUS", SIZE)
    train(LINES, vocab_size=290)
    assert (given, caplog.text) == ([LINES], "")


@pytest.mark.parametrize("model_type", ["unigram", "bpe"])
def test_a_larger_one_is_sampled_evenly_and_alike_each_time(given, monkeypatch, caplog, model_type):
    monkeypatch.setattr(sentencepiece_training, "_MAX_CORPUS", SIZE // 10)
    one, other = (train(iter(LINES), vocab_size=290, model_type=model_type) for _ in range(2))
    assert one.files() == other.files()
    assert 320 < len(given[0]) <= 400 and given[0] == sorted({*given[0]} & {*LINES})
    quarters = Counter(line.split()[1][:2] for line in given[0])
    assert len(quarters) == 4 and min(quarters.values()) > 65
    assert "has 96,000 characters, so SentencePiece learns from a sample" in caplog.text


def test_the_warnings_advice_uses_all_the_text(given, monkeypatch, caplog):
    monkeypatch.setattr(sentencepiece_training, "_MAX_CORPUS", SIZE // 10)
    train(LINES, vocab_size=290)
    advice = ast.literal_eval(re.search(r"trainer_options=(\{.*\})", caplog.text)[1])
    train(LINES, vocab_size=290, trainer_options=advice)
    assert given[1] == LINES


def test_a_sample_keeps_the_rare_characters(monkeypatch):
    monkeypatch.setattr(sentencepiece_training, "_MAX_CORPUS", SIZE // 100)
    trained = train(
        ["é", *LINES, "語"], model_type="char", trainer_options={"byte_fallback": False}
    )
    assert trained.decode(trained.encode("é語")) == "é語"


def test_sampling_holds_no_more_than_the_sample(monkeypatch):
    monkeypatch.setattr(sentencepiece_training, "_MAX_CORPUS", 20_000)
    tracemalloc.start()
    try:
        train((f"{number} {'ab ' * 300}" for number in range(5000)), model_type="char")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 5000 * 900 / 10
