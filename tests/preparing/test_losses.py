import string
import unicodedata

import pytest

from utterset import registry
from utterset.encoders import LabelEncoder
from utterset.errors import ConfigError

LOWER, UPPER = (list(" " + each) for each in (string.ascii_lowercase, string.ascii_uppercase))


def stored(folder, text, encoder, **settings):
    (folder / "t.txt").write_text(text)
    problem = registry.problem("language_model", targets_encoder=encoder, **settings)
    problem.prepare(folder / "data", folder / "t.txt", workers=1, overwrite=True)
    return encoder.decode(problem.examples("train")[0]["targets"])


def test_upper_case_labels_behind_a_parser(tmp_path, caplog):
    with pytest.raises(ConfigError, match=r"loses 88% .* in upper case.* normalize=False"):
        stored(tmp_path, "THE TIDE", LabelEncoder(UPPER))
    assert "unk_index" not in caplog.text
    assert stored(tmp_path, "THE TIDE", LabelEncoder(UPPER, normalize=False)) == "THE TIDE"
    assert stored(tmp_path, "THE TIDE", LabelEncoder(LOWER)) == "the tide"


@pytest.mark.parametrize("unknown", [-1, 27])
def test_upper_case_text(tmp_path, unknown):
    encoder = LabelEncoder(LOWER, normalize=False, unk_index=unknown)
    with pytest.raises(ConfigError, match="normalize_text = True"):
        stored(tmp_path, "THE TIDE", encoder)
    assert stored(tmp_path, "THE TIDE", encoder, normalize_text=True) == "the tide"


def test_upper_case_labels_with_a_word_among_them(tmp_path):
    with pytest.raises(ConfigError, match="in upper case"):
        stored(tmp_path, "THE TIDE", LabelEncoder([*UPPER, "blank"]))


def test_labels_of_another_script_behind_the_english_parser(tmp_path):
    with pytest.raises(ConfigError, match='parser="base"'):
        stored(tmp_path, "Молоко", LabelEncoder(list("молк")))
    assert stored(tmp_path, "Молоко", LabelEncoder(list("молк"), parser="base")) == "молоко"


def test_decomposed_text(tmp_path):
    encoder = LabelEncoder(list("안녕"), parser="base")
    with pytest.raises(ConfigError, match="as NFC"):
        stored(tmp_path, unicodedata.normalize("NFD", "안녕"), encoder)
    assert stored(tmp_path, "안녕", encoder) == "안녕"


def test_another_script(tmp_path):
    with pytest.raises(ConfigError, match=r"another script .* mostly о"):
        stored(tmp_path, "молоко", LabelEncoder(LOWER, normalize=False))


def test_many_unknown_ids_are_a_warning(tmp_path, caplog):
    stored(tmp_path, "молоко", LabelEncoder(LOWER, normalize=False, unk_index=27))
    assert "loses 100% of the text" in caplog.text


def test_the_whole_text_decides_and_not_its_start(tmp_path):
    text = "молоко\n" * 200 + "the tide came in\n" * 200
    assert stored(tmp_path, text, LabelEncoder(LOWER, normalize=False)) == ""


def test_a_stream_is_refused_too(tmp_path):
    (tmp_path / "t.txt").write_text("the tide")
    problem = registry.problem("language_model", targets_encoder=LabelEncoder(UPPER))
    with pytest.raises(ConfigError, match="in upper case"):
        next(iter(problem.stream("train", tmp_path / "t.txt")))
