import pytest
from encoder_samples import save_as_on_windows
from hypothesis import given
from t2t_samples import TEXTS, check_edge_cases, copies

from utterset.encoders.text_encoder import TokenTextEncoder
from utterset.errors import ConfigError, DataError, NotFoundError, UnknownNameError


def make(**settings):
    return TokenTextEncoder(None, vocab_list=["the", "cat", "<EOS>", "UNK"], **settings)


def test_golden_cases(golden):
    # Tensor2Tensor ignored strip_extraneous here.
    check_edge_cases(golden, "token", make, 6, {"the cat <EOS> <pad>": "the cat"})


def test_reverse_flips_the_text_but_not_the_pieces():
    encoder = make(reverse=True)
    assert encoder.encode("the cat") == [3, 2]
    assert encoder.decode([3, 2, 1, 0], strip_extraneous=True) == "the cat"
    assert encoder.ids_to_tokens([3, 2]) == ["cat", "the"]
    assert encoder.tokens_to_ids(["cat", "the"]) == [3, 2]


def test_bad_input():
    assert make().encode("") == []
    assert make().decode([-1, 5]) == "ID_-1 ID_5"
    assert make(replace_oov="UNK").encode("the\0 \ud800") == [4, 4]
    with pytest.raises(UnknownNameError, match=r"no token 'dog'.*replace_oov"):
        make().encode("the dog")
    with pytest.raises(UnknownNameError) as raised:
        make().encode("x" * 10_000_000)
    assert len(str(raised.value)) < 200


def test_arrays_count_what_is_lost():
    encoder = make(replace_oov="UNK")
    batch = encoder.encode_arrays(["the horse UNK", " the  cat\tthe\n", ""])
    assert (batch.ids.tolist(), batch.lengths.tolist()) == ([2, 4, 4, 2, 3, 2], [3, 3, 0])
    assert (batch.unknown, batch.dropped) == (5, 4)
    assert encoder.special_ids == {"pad": 0, "eos": 1, "unk": 4}


def test_the_file_is_a_token_a_line_from_any_system(tmp_path):
    path = tmp_path / "new" / "vocab"
    make().store_to_file(path)
    assert path.read_bytes() == b"<pad>\n<EOS>\nthe\ncat\nUNK\n"
    assert list(make().files().values()) == [path.read_bytes()]
    save_as_on_windows(path)
    assert TokenTextEncoder(path).encode("<pad> the UNK") == [0, 2, 4]
    assert TokenTextEncoder(path).fingerprint == make().fingerprint
    assert make(reverse=True).fingerprint != make().fingerprint


def test_a_foreign_file_keeps_its_line_numbers(tmp_path, caplog):
    path = tmp_path / "vocab"
    path.write_text("a\nb\n\xa0\n c \nb\n", "utf-8")
    for encoder in copies(TokenTextEncoder(path), tmp_path / "saved"):
        assert encoder.encode("a b c") == [0, 4, 3]
    assert "starts with 'a' and 'b', whose ids stand for padding" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "vocab:1: the file ends"),
        (b"<pad>\n<EOS>\n\na\n", "vocab:3: this line is blank"),
        (b"<pad>\n<EOS>\na\nthe 1204\n", "vocab:4: this line holds 'the 1204'"),
        (b"<pad>\n<EOS>\ncaf\xe9\n", "vocab:3: .*not UTF-8"),
    ],
)
def test_a_damaged_file_is_an_error_with_its_line(tmp_path, content, message):
    (tmp_path / "vocab").write_bytes(content)
    with pytest.raises(DataError, match=message):
        TokenTextEncoder(tmp_path / "vocab")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"vocab_list": ["a", "b c"]}, r"vocab_list\[1\] is 'b c'"),
        ({"vocab_list": "abc"}, "list of tokens"),
        ({"vocab_list": ["a"], "replace_oov": "UNK"}, "not in vocab_list"),
        ({"vocab_list": ["a"], "vocab_filename": "x"}, "not both"),
        ({"vocab_size": 0}, "positive"),
    ],
)
def test_wrong_settings_are_refused(settings, message):
    with pytest.raises(ConfigError, match=message):
        TokenTextEncoder(**settings)


def test_training_keeps_the_commonest_words(tmp_path, caplog):
    settings = TokenTextEncoder(reverse=True, replace_oov="UNK", vocab_size=6)
    for untrained in copies(settings, tmp_path / "untrained"):
        trained = untrained.train(iter(["z b a UNK UNK", "a <EOS> c"]))
        assert not untrained.is_trained
        assert trained.ids_to_tokens(range(6)) == ["<pad>", "<EOS>", "UNK", "a", "z", "b"]
    assert [copy.encode("a c") for copy in copies(trained, tmp_path / "trained")] == [[2, 3]] * 2
    assert not caplog.records
    with pytest.raises(ConfigError, match="no vocabulary yet"):
        settings.encode("")


def test_sizes_that_do_not_fit_the_text(caplog):
    assert TokenTextEncoder(vocab_size=100).train(["a b a"]).vocab_size == 4
    assert "cannot fill a vocabulary of 100, so it has the largest possible size, 4" in caplog.text
    with pytest.raises(ConfigError, match="no room"):
        TokenTextEncoder(replace_oov="UNK", vocab_size=3).train(["a"])


def test_a_saved_encoder_without_its_vocabulary_is_not_taken_for_untrained(tmp_path):
    make().save(tmp_path)
    (tmp_path / "vocab.tokens").unlink()
    with pytest.raises(NotFoundError):
        TokenTextEncoder.load(tmp_path)


@given(TEXTS)
def test_training_words_come_back_through_the_file(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "tokens"
    TokenTextEncoder(replace_oov="UNK").train([text]).store_to_file(path)
    encoder = TokenTextEncoder(path, replace_oov="UNK")
    words = [w if w.encode(errors="ignore").decode() == w else "UNK" for w in text.split()]
    assert encoder.decode(encoder.encode(text)) == " ".join(words)
