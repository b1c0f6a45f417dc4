import ast

import pytest

from utterset.encoders import CharTokenizer, char_vocab
from utterset.errors import ConfigError, DataError, NotFoundError, StorageError


def read(tmp_path, content):
    path = tmp_path / "vocab.txt"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return char_vocab.read_vocab(path)


def test_literals_are_read_as_python_reads_them(tmp_path):
    lines = ["'a'", r"'\n'", '"\'"', r"'\''", r"'\u8976'", r"'\x00'", r"'\U0001f600'", r"'\\'"]
    lines += ["'{'", "' '", "'\u2028'", r"'\101'", r"'\N{BULLET}'", "u'é'"]
    assert read(tmp_path, "\n".join(lines) + "\n\n") == ({}, list(map(ast.literal_eval, lines)))


@pytest.mark.parametrize(
    "line", ["a", "'ab'", "''", "'a", "", "1", "b'a'", r"'\d'", r"'\uzzzz'", "'''", "chr(97)"]
)
def test_a_damaged_line_is_named(tmp_path, line):
    with pytest.raises(DataError, match=r"vocab\.txt:3: "):
        read(tmp_path, f"{{}}\n'x'\n{line}\n'y'\n")


@pytest.mark.parametrize(
    ("header", "said"),
    [
        ('{"blank_token": "_"}', "blank_token"),
        ('{"pad_token": ""}', "pad_token"),
        ('{"pad_token": 0}', "pad_token"),
        ('{"pad_token": "x", "unk_token": "x"}', "both 'x'"),
        ('{"pad_token": ', "not JSON"),
        ("", "empty"),
    ],
)
def test_a_damaged_first_line_is_named(tmp_path, header, said):
    with pytest.raises(DataError, match=rf"vocab\.txt:1: .*{said}"):
        read(tmp_path, header)


def test_what_is_written_is_read_back_and_is_python(tmp_path):
    codes = [*range(0x3100), 0xD800, 0xDFFF, 0xE000, 0xFEFF, 0xFFFF, 0x1F600, 0x10FFFF]
    vocab = char_vocab.CharVocab({"unk": "⁇", "pad": "<p>"}, list(map(chr, codes)))
    content = vocab.to_bytes()
    assert read(tmp_path, content) == vocab
    assert list(map(ast.literal_eval, content.decode().splitlines()[1:])) == vocab.characters


def test_a_text_file_is_counted_across_chunks(tmp_path):
    (tmp_path / "text").write_bytes(("\ufeff" + "b日\r\na日a\r\n日x" * 200_000).encode())
    CharTokenizer.build_vocab(tmp_path / "vocab", text_file_name=tmp_path / "text")
    assert char_vocab.read_vocab(tmp_path / "vocab").characters == ["日", "\n", "a", "b", "x"]


def test_a_text_file_that_is_not_utf8_is_named_with_its_line(tmp_path):
    (tmp_path / "text").write_bytes(b"one\ntwo\nth\xe9\n")
    with pytest.raises(DataError, match="text:3: "):
        CharTokenizer.build_vocab(tmp_path / "vocab", text_file_name=tmp_path / "text")


def test_build_vocab_needs_one_text_and_a_place_to_write(tmp_path):
    for arguments in ({}, {"text": "a", "text_file_name": "b"}):
        with pytest.raises(ConfigError, match="exactly one"):
            CharTokenizer.build_vocab(tmp_path / "vocab", **arguments)
    with pytest.raises(NotFoundError, match="absent"):
        CharTokenizer.build_vocab(tmp_path / "vocab", text_file_name=tmp_path / "absent")
    with pytest.raises(StorageError, match="cannot be written"):
        CharTokenizer.build_vocab(tmp_path, text="a")
