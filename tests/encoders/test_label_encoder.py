import json
import string
import sys

import gin
import pytest
from encoder_samples import save_as_on_windows
from hypothesis import given
from hypothesis import strategies as st

from utterset.encoders import Encoder, LabelEncoder, own_parsers
from utterset.errors import ConfigError, DataError
from utterset.registry import plugins

LABELS = [" ", *string.ascii_lowercase, "'"]


def backwards(text):
    return text[::-1]


@gin.configurable
def doubled(text):
    return text * 2


def test_english_is_the_default():
    encoder = LabelEncoder(LABELS)
    ids = encoder.encode("Mr. Müller paid $12 & left")
    assert ids == [LABELS.index(char) for char in "mister muller paid twelve dollars and left"]
    assert encoder.decode(ids) == "mister muller paid twelve dollars and left"


def test_other_parsers():
    assert LabelEncoder(LABELS, parser="base").encode(" A1 ") == [1]
    assert LabelEncoder(LABELS, normalize=False).encode(" Ab") == [0, 2]
    assert LabelEncoder(LABELS, parser=backwards).encode("ab") == [2, 1]
    with pytest.raises(ConfigError, match="must return a string"):
        LabelEncoder(LABELS, parser=str.split).encode("a")


@given(
    st.lists(st.lists(st.sampled_from(["a", "b", " ", " ", "<n>", "é", "\ud800"])).map("".join)),
    st.sampled_from([["a", " ", "<n>", "ab"], ["<n>", "a", "b"], ["a", "b", " "]]),
    st.integers(-1, 4),
    st.integers(-1, 4),
)
def test_ids_follow_the_rule_word_by_word(texts, labels, unk, blank):
    def expected(text):
        tokens = []
        for word in text.split(" "):
            tokens += [" ", *([word] if word in labels else word)]
        return [labels.index(token) if token in labels else unk for token in tokens[1:]]

    rows = [[i for i in expected(text) if i not in (-1, blank)] for text in texts]
    encoder = LabelEncoder(labels, normalize=False, unk_index=unk, blank_index=blank)
    assert encoder.encode_batch(texts) == rows
    batch = encoder.encode_arrays(texts)
    assert batch.dropped == sum(len(expected(text)) for text in texts) - sum(map(len, rows))
    assert batch.unknown == sum(row.count(unk) for row in rows)


def test_nul_and_surrogates():
    assert LabelEncoder(LABELS, parser="base", unk_index=28).encode("\0a\ud800") == [28, 1, 28]
    assert LabelEncoder(LABELS, unk_index=28).encode("\0a\ud800") == [28, 1]


def test_the_size_covers_every_special_id():
    encoder = LabelEncoder(["a", "b"], blank_index=2, bos_id=3, eos_id=4, pad_id=6)
    assert encoder.vocab_size == 7
    assert encoder.special_ids == {"blank": 2, "bos": 3, "eos": 4, "pad": 6}
    tokens = ["a", "b", "<blank>", "<bos>", "<eos>", "<unused_5>", "<pad>"]
    assert encoder.ids_to_tokens(range(7)) == tokens
    assert encoder.tokens_to_ids(tokens) == list(range(7))
    assert encoder.decode([3, 0, 0, 2, 1, 5, 4, 6]) == "aab"


def test_a_letter_that_also_pads_is_decoded():
    assert LabelEncoder(["a", "<e>"], pad_id=0, eos_id=1).decode([0, 1]) == "a"


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"labels": []}, "at least one"),
        ({"labels": {"a", "b"}}, "order gives the ids"),
        ({"labels": ["a", "a"]}, r"labels\[1\].*twice"),
        ({"labels": ["a", 1]}, r"labels\[1\]"),
        ({"parser": "de"}, "parser"),
        ({"pad_id": -1}, "pad_id"),
        ({"unk_index": "3"}, "unk_index"),
    ],
)
def test_a_bad_argument_is_named(arguments, named):
    with pytest.raises(ConfigError, match=named):
        LabelEncoder(**arguments)


@pytest.mark.parametrize(
    ("name", "content"),
    [("labels.txt", "\n".join(LABELS)), ("labels.json", json.dumps(LABELS, indent=1))],
    ids=["lines", "json"],
)
def test_label_files_from_any_system(tmp_path, name, content):
    path = tmp_path / name
    path.write_text(content + "\n")
    assert LabelEncoder(path).labels == LABELS
    save_as_on_windows(path)
    assert LabelEncoder(str(path)).fingerprint == LabelEncoder(LABELS).fingerprint


@pytest.mark.parametrize("line", ["", "a", "b 2"])
def test_a_damaged_file_is_named_with_its_line(tmp_path, line):
    (tmp_path / "labels.txt").write_text(f"a\n{line}\nc\n")
    with pytest.raises(DataError, match=r"labels\.txt:2: "):
        LabelEncoder(tmp_path / "labels.txt")


def test_training_takes_the_parsed_characters():
    trained = LabelEncoder().train(iter(["It's 2!", "É"]))
    assert json.loads(trained.files()["labels.json"]) == list(" 'eiostw")
    with pytest.raises(DataError, match="no label"):
        LabelEncoder().train(["?!"])


def test_training_keeps_special_ids_free():
    trained = LabelEncoder(blank_index=0, pad_id=2, eos_id=9).train(["cab"])
    assert trained.labels == ["<blank>", "a", "<pad>", "b", "c"]
    assert (trained.vocab_size, trained.encode("abc")) == (10, [1, 3, 4])


def test_a_saved_function_is_found_only_if_the_user_offered_it(tmp_path, monkeypatch):
    LabelEncoder(LABELS, parser=backwards).save(tmp_path / "plain")
    LabelEncoder(LABELS, parser=doubled).save(tmp_path / "gin")
    assert Encoder.load(tmp_path / "plain").encode("ab") == [2, 1]

    monkeypatch.setattr(own_parsers, "_offered", {})
    assert Encoder.load(tmp_path / "gin").encode("a") == [1, 1]
    later = Encoder.load(tmp_path / "plain")
    assert later.decode([1, 2]) == "ab"
    with pytest.raises(ConfigError, match=r"backwards.*gin\.configurable"):
        later.encode("ab")
    assert later.fingerprint == LabelEncoder(LABELS, parser=backwards).fingerprint


@pytest.mark.parametrize("file", ["cleaning.py", "__init__.py"])
def test_a_parser_is_not_saved_under_its_folders_path(file, tmp_path, monkeypatch, own_registry):
    def parser_in(place):
        folder = tmp_path / place / "my-project"
        folder.mkdir(parents=True)
        (folder / file).write_text("def shortened(text):\n    return text[:1]\n")
        plugins.import_usr_dir(folder)
        package = sys.modules[plugins._folders[folder]]
        return getattr(package, "cleaning", package).shortened

    monkeypatch.setattr(own_parsers, "_offered", {})
    first, moved = parser_in("here"), parser_in("there")
    LabelEncoder(LABELS, parser=first).save(tmp_path / "saved")
    own_parsers._offered.clear()
    loaded = Encoder.load(tmp_path / "saved")
    assert LabelEncoder(LABELS, parser=moved).fingerprint == loaded.fingerprint
    assert loaded.encode("ab") == [1]
    LabelEncoder(LABELS, parser=first)
    with pytest.raises(ConfigError, match="Rename one"):
        loaded.encode("ab")


def test_a_lambda_encodes_but_cannot_be_saved(tmp_path):
    encoder = LabelEncoder(LABELS, parser=lambda text: text[:1])
    assert encoder.encode("ab") == [1]
    with pytest.raises(ConfigError, match="top level"):
        encoder.save(tmp_path)


def test_each_character_that_vanishes_is_reported_once(caplog):
    encoder = LabelEncoder(["a", " ", "<n>"], parser="base")
    assert encoder(["ax <n>", "xxy"]) == [[0, 1, 2], []]
    assert encoder("x") == []
    assert [record.args[0] for record in caplog.records] == ["x", "y"]
