import pytest
from encoder_samples import SENTENCES, json_lines, save_as_on_windows
from hypothesis import given
from hypothesis import strategies as st

from utterset.encoders import CharTokenizer, Encoder
from utterset.errors import ConfigError, DataError, UnknownNameError

ANY_TEXT = st.text(st.characters(exclude_categories=()))


@pytest.fixture
def vocab_file(tmp_path):
    path = tmp_path / "vocab.txt"
    path.write_text('{"eos_token": "<e>", "pad_token": "<p>"}\n\'a\'\n\'b\'\n\' \'\n')
    return path


def test_golden_cases(golden, tmp_path):
    entries = json_lines(golden / "char" / "char_cases.jsonl")
    assert len(entries) == 35
    path = tmp_path / "new" / "folder" / "vocab.txt"
    for entry in entries:
        CharTokenizer.build_vocab(path, text=entry["build_text"], **entry["build_args"])
        assert path.read_bytes().decode() == entry["vocab_file"]
        if "error" in entry:
            with pytest.raises(ConfigError):
                CharTokenizer(path, **entry["load_args"])
            continue
        made = CharTokenizer(path, **entry["load_args"])
        made.save(tmp_path / "saved")
        for tokenizer in (made, Encoder.load(tmp_path / "saved")):
            assert tokenizer.vocab_size == entry["vocab_size"]
            assert tokenizer.special_ids == entry["special_ids"]
            for name, i in entry["special_ids"].items():
                assert getattr(tokenizer, f"{name}_id") == i
            cases = entry["cases"]
            assert tokenizer([case["text"] for case in cases]) == [case["ids"] for case in cases]
            for case in cases:
                assert tokenizer.text_to_ids(case["text"]) == case["ids"]
                assert tokenizer.text_to_tokens(case["text"]) == case["tokens"]
                assert tokenizer.ids_to_text(case["ids"]) == case["decoded"]
                assert tokenizer.tokens_to_text(case["tokens"]) == case["decoded"]


def test_specials_of_the_file_come_first_then_those_of_the_arguments(vocab_file):
    tokenizer = CharTokenizer(vocab_file, mask_token="<m>", unk_token="b", eos_token="<E>")
    assert tokenizer.ids_to_tokens(range(6)) == ["<E>", "<p>", "b", "<m>", "a", " "]
    assert tokenizer.vocab_size == 6
    assert tokenizer.token_to_id("a") == 4


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"pad_token": True}, "pad_token"),
        ({"unk_token": ""}, "unk_token"),
        ({"sep_token": 3}, "sep_token"),
        ({"bos_token": "<e>"}, "eos_token and bos_token"),
        ({"special_token_to_prepend": "bos"}, "special_token_to_prepend"),
        ({"special_token_to_append": "eos", "eos_token": False}, "special_token_to_append"),
        ({"special_tokens_to_remove_while_decoding": ["cls"]}, "while_decoding names 'cls'"),
        ({"special_tokens_to_remove_while_decoding": "eos"}, "while_decoding is"),
        ({"vocab_size": 1}, "vocab_size"),
        ({"characters_to_exclude": ["ab"]}, "characters_to_exclude"),
    ],
)
def test_a_bad_argument_is_named(vocab_file, arguments, named):
    with pytest.raises(ConfigError, match=named):
        CharTokenizer(vocab_file, **arguments)


def test_an_unset_id_and_an_unknown_token_are_errors(vocab_file):
    with pytest.raises(ConfigError, match="bos_id"):
        _ = CharTokenizer(vocab_file).bos_id
    with pytest.raises(UnknownNameError, match="'z'"):
        CharTokenizer(vocab_file).token_to_id("z")


def test_removing_an_absent_special_warns(vocab_file, caplog):
    assert CharTokenizer(vocab_file, cls_token=False).vocab_size == 5
    assert "cls_token=False" in caplog.text


def test_each_dropped_character_is_reported_once(vocab_file, caplog):
    tokenizer = CharTokenizer(vocab_file)
    assert tokenizer.encode("xaxx") == [2]
    assert tokenizer.encode_batch(["xy", "yb"]) == [[], [3]]
    assert [record.args[0] for record in caplog.records] == ["x", "y"]


@pytest.mark.parametrize("stranger", ["x", "\0", "é", "\ud800", "\U0010ffff"])
def test_strangers_are_counted(vocab_file, stranger):
    texts = [f"a{stranger}", "", stranger * 2]
    dropping = CharTokenizer(vocab_file).encode_arrays(texts)
    assert (dropping.lengths.tolist(), dropping.unknown, dropping.dropped) == ([1, 0, 0], 0, 3)
    marking = CharTokenizer(vocab_file, unk_token="<u>").encode_arrays(texts)
    assert (marking.ids.tolist(), marking.unknown, marking.dropped) == ([3, 2, 2, 2], 3, 0)


def test_a_file_saved_on_windows_gives_the_same_ids(vocab_file):
    clean = CharTokenizer(vocab_file)
    save_as_on_windows(vocab_file)
    assert CharTokenizer(vocab_file).encode("ab ") == clean.encode("ab ") == [2, 3, 4]
    assert CharTokenizer(vocab_file).fingerprint == clean.fingerprint


def test_train_gives_the_file_that_build_vocab_does(tmp_path):
    settings = {"unk_token": "<u>", "pad_token": "<p>", "vocab_size": 12}
    settings["characters_to_exclude"] = "e"
    untrained = CharTokenizer(**settings)
    trained = untrained.train(iter(SENTENCES))
    CharTokenizer.build_vocab(tmp_path / "vocab.txt", "".join(SENTENCES), **settings)
    assert trained.files() == {"vocab.txt": (tmp_path / "vocab.txt").read_bytes()}
    assert (trained.vocab_size, trained.encode("e"), untrained.is_trained) == (12, [1], False)


def test_training_a_loaded_tokenizer_keeps_the_order_of_its_specials(vocab_file):
    assert CharTokenizer(vocab_file).train(["xy"]).special_ids == {"eos": 0, "pad": 1}


def test_a_size_that_the_text_cannot_fill(caplog):
    assert CharTokenizer(unk_token="?", vocab_size=100).train(["abc?"]).vocab_size == 4
    assert "largest possible size, 4" in caplog.text


def test_training_on_no_text_is_an_error():
    with pytest.raises(DataError, match="no character"):
        CharTokenizer().train([""])


@given(ANY_TEXT.filter(bool))
def test_its_own_training_text_comes_back(tmp_path_factory, text):
    folder = tmp_path_factory.mktemp("char")
    CharTokenizer().train([text]).save(folder)
    tokenizer = CharTokenizer(folder / "vocab.txt")
    assert tokenizer.decode(tokenizer.encode(text)) == text
    assert tokenizer.decode_batch(tokenizer.encode_batch([text, ""])) == [text, ""]
