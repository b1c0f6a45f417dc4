import json
from collections import Counter

import numpy as np
import pytest
from encoder_samples import SENTENCES, json_lines, save_as_on_windows, udhr_lines
from hypothesis import given
from hypothesis import strategies as st
from t2t_samples import TEXTS, check_edge_cases, copies

from utterset.encoders.text_encoder import RESERVED_TOKENS, SubwordTextEncoder
from utterset.encoders.words import split_words
from utterset.errors import ConfigError, DataError, NotFoundError, StorageError, UnknownNameError

WMT = "vocab.translate_ende_wmt8k.8192.subwords"
AUSTEN = "vocab.austen.8192.subwords"


@pytest.fixture(scope="module")
def english(tmp_path_factory):
    folder = tmp_path_factory.mktemp("english")
    SubwordTextEncoder(vocab_size=100).train(SENTENCES).save(folder)
    return SubwordTextEncoder.load(folder)


@pytest.mark.parametrize(("file", "key"), [(WMT, "ids"), (AUSTEN, "ids_austen")])
def test_golden_ids(golden, file, key):
    encoder = SubwordTextEncoder(golden / "t2t" / file)
    cases = json_lines(golden / "t2t" / "subword_cases.jsonl")
    assert len(cases) == 400
    for case in cases:
        assert encoder.encode(case["text"]) == case[key]
        assert encoder.decode(case[key]) == case["text"]
    assert list(encoder.files().values()) == [(golden / "t2t" / file).read_bytes()]


@pytest.mark.parametrize(("name", "file", "count"), [("wmt8k", WMT, 14), ("austen", AUSTEN, 2)])
def test_golden_edge_cases(golden, name, file, count):
    encoder = SubwordTextEncoder(golden / "t2t" / file)
    check_edge_cases(golden, f"subword:{name}", lambda: encoder, count)


@pytest.mark.parametrize("size", [512, 8192])
def test_golden_vocabularies(golden, tmp_path, size):
    folder = golden / "t2t"
    train, heldout = (
        (folder / f"austen_{name}.txt").read_text("utf-8").split("\n")
        for name in ("train", "heldout")
    )
    encoder = SubwordTextEncoder.build_from_generator(iter(train), size)
    encoder.store_to_file(tmp_path / "vocab")
    expected = folder / f"vocab.austen.{size}.subwords"
    assert (tmp_path / "vocab").read_bytes() == expected.read_bytes()
    stats = json.loads((folder / "vocab_build_stats.json").read_bytes())[str(size)]
    assert len(encoder.encode_arrays(heldout).ids) == stats["heldout_ids"]


def test_every_script_comes_back_through_english_subwords(corpora, tmp_path):
    texts = (corpora / "udhr" / "eng.txt").read_text("utf-8").split("\n")
    SubwordTextEncoder(vocab_size=500).train(texts).save(tmp_path)
    encoder = SubwordTextEncoder.load(tmp_path)
    lines = udhr_lines(corpora)
    assert [line for line in lines if encoder.decode(encoder.encode(line)) != line] == []


@given(TEXTS)
def test_any_text_comes_back_and_uses_no_reserved_id(english, text):
    text += "<EOS>"
    ids = english.encode(text)
    assert english.decode(ids) == text
    assert english.decode(np.array([*ids, 1, 0, 0]), strip_extraneous=True) == text
    assert english.tokens_to_ids(english.ids_to_tokens(ids)) == ids
    assert min(ids) >= english.num_reserved_ids


@given(st.lists(TEXTS, max_size=4), TEXTS)
def test_a_vocabulary_from_any_text_survives_its_file(tmp_path_factory, texts, other):
    path = tmp_path_factory.getbasetemp() / "subwords"
    trained = SubwordTextEncoder().train(texts)
    trained.store_to_file(path)
    save_as_on_windows(path)
    loaded = SubwordTextEncoder(path)
    assert loaded.all_subtoken_strings == trained.all_subtoken_strings
    assert loaded.fingerprint == trained.fingerprint
    assert loaded.decode_batch(trained([*texts, other])) == [*texts, other]


def test_bad_input(english):
    assert english.encode("") == []
    batch = english.encode_arrays(["\0\ud800", ""])
    assert (english.decode(batch.ids), batch.unknown, batch.dropped) == ("\0\ud800", 0, 0)
    assert english.decode([-1, *english.encode("cat"), english.vocab_size]) == "cat"
    with pytest.raises(DataError, match="position 0 holds -1"):
        english.ids_to_tokens([-1])
    with pytest.raises(UnknownNameError, match="no piece 'a cat'"):
        english.tokens_to_ids(["a cat"])
    with pytest.raises(DataError, match="strings, not b'cat'"):
        english.encode(b"cat")
    with pytest.raises(DataError, match="strings, not None"):
        english.train(["cat", None])
    with pytest.raises(DataError, match="one string"):
        english.train("cat")


def test_a_ten_megabyte_word_is_encoded():
    encoder = SubwordTextEncoder()
    encoder.build_from_token_counts({"a" * 100: 1}, 1, max_subtoken_length=51)
    ids = encoder.encode("a" * 10_000_000)
    assert encoder.decode_list(ids) == ["a" * 50] * 200_000 + ["_"]


def test_training_keeps_the_settings_and_ignores_the_order(tmp_path):
    reserved = [*RESERVED_TOKENS, "<my_mask>"]
    settings = SubwordTextEncoder(vocab_size=90, max_subtoken_length=4, reserved_tokens=reserved)
    trained = settings.train(SENTENCES)
    assert trained.all_subtoken_strings[:3] == ("<pad>_", "<EOS>_", "<my\\umask>_")
    assert max(map(len, trained.all_subtoken_strings[3:])) == 3
    assert trained.decode([2]) == "<my_mask>"
    for untrained in copies(settings, tmp_path / "untrained"):
        assert not untrained.is_trained
        assert untrained.train(reversed(SENTENCES)).fingerprint == trained.fingerprint
    for copy in copies(trained, tmp_path / "trained"):
        assert copy(SENTENCES) == trained(SENTENCES)
    assert settings.fingerprint != SubwordTextEncoder(vocab_size=90).fingerprint


def test_the_three_builders_agree(english):
    counts = Counter(word for text in SENTENCES for word in split_words(text))
    by_size = SubwordTextEncoder.build_to_target_size(100, counts, 1, 1e3)
    assert by_size.fingerprint == english.fingerprint
    by_count = SubwordTextEncoder.build_from_generator(["other text"], 100)
    by_count.encode(SENTENCES[0])
    by_count.build_from_token_counts(counts, 2)
    one_threshold = SubwordTextEncoder.build_to_target_size(100, counts, 2, 2)
    assert by_count(SENTENCES) == one_threshold(SENTENCES)
    assert by_count.fingerprint == one_threshold.fingerprint != english.fingerprint


def test_an_untrained_encoder_says_what_to_do(tmp_path):
    encoder = SubwordTextEncoder()
    assert (encoder.files(), encoder.special_ids) == ({}, {"pad": 0, "eos": 1})
    for use in (lambda: encoder.encode(""), lambda: encoder.decode([]), lambda: encoder.vocab_size):
        with pytest.raises(ConfigError, match=r"no vocabulary yet.*train"):
            use()
    for size in (0, None, 8e3):
        with pytest.raises(ConfigError, match="vocab_size"):
            SubwordTextEncoder(vocab_size=size)


def test_paths_that_cannot_work_are_named(english, tmp_path):
    with pytest.raises(NotFoundError, match="missing"):
        SubwordTextEncoder(tmp_path / "missing")
    with pytest.raises(StorageError, match=tmp_path.name):
        english.store_to_file(tmp_path)
