import pickle

import pytest
from encoder_samples import save_as_on_windows
from hypothesis import given
from hypothesis import strategies as st

from utterset.encoders import subword_pieces
from utterset.encoders.subword_pieces import WordCutter, format_pieces, read_pieces
from utterset.errors import DataError

PIECES = ["<pad>_", "<EOS>_", "ab_", "' _", *"ab' \"\r\0\u2028\x85\ufeff\\_u;0123456789"]
FILE = "".join(f"'{piece}'\n" for piece in PIECES).encode()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "vocab"


@given(st.lists(st.text("ab_", min_size=1, max_size=5), max_size=30), st.text("ab", max_size=30))
def test_the_longest_piece_is_always_taken(more, word):
    pieces = PIECES + more
    rest, expected = word + "_", []
    while rest:
        length, i = max((len(p), i) for i, p in enumerate(pieces) if rest.startswith(p))
        expected.append(i)
        rest = rest[length:]
    assert list(WordCutter(pieces)[word]) == expected


def test_the_cache_is_bounded_and_stays_out_of_pickles(monkeypatch):
    monkeypatch.setattr(subword_pieces, "_CACHED_WORDS", 10)
    cutter = WordCutter(PIECES)
    for number in range(95):
        assert [PIECES[i] for i in cutter[str(number)]] == [*str(number), "_"]
        assert 0 < len(cutter) <= 10
    assert len(cutter["a" * 100]) == 101
    assert "a" * 100 not in cutter
    assert pickle.dumps(cutter) == pickle.dumps(WordCutter(PIECES))


def test_the_file_reads_the_same_from_any_system(path):
    assert format_pieces(PIECES) == FILE
    path.write_bytes(FILE)
    assert read_pieces(path) == PIECES
    save_as_on_windows(path)
    assert read_pieces(path) == PIECES


def test_double_quotes_no_quotes_and_trailing_space_are_read(path):
    path.write_bytes(FILE + b"\"aa\"\nbb\n'ba' \t\n")
    assert read_pieces(path)[-3:] == ["aa", "bb", "ba"]
    bare = ["<pad>", "<EOS>", "'u", "'", *"\\_u;0123456789"]
    path.write_text("\n".join(bare))
    assert read_pieces(path) == bare


def test_the_newline_piece_takes_one_line(path):
    pieces = [*PIECES, "\n", "\t"]
    path.write_bytes(format_pieces(pieces))
    assert path.read_bytes().count(b"\n") == len(pieces)
    assert read_pieces(path) == pieces


def test_a_newline_that_tensor2tensor_wrote_keeps_both_its_ids(path):
    path.write_bytes(FILE + b"'\n'\n'\t'\n")
    assert read_pieces(path).index("\t") == len(PIECES) + 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "vocab:1: a subword vocabulary has '<pad>_' here"),
        (b"[PAD]\n[UNK]\n", "vocab:1: .* not '.PAD.'"),
        (FILE.replace(b"'<EOS>_'\n", b""), "vocab:2: .*<EOS>"),
        (FILE.replace(b"'ab_'", b"'ab_"), "vocab:3: .* no closing quote"),
        (FILE.replace(b"'ab_'", b"'"), "vocab:3: .* no closing quote"),
        (FILE.replace(b"'ab_'", b""), "vocab:3: this line is blank"),
        (FILE.replace(b"'ab_'", b"'\xff'"), "vocab:3: .*not UTF-8"),
        (FILE.removesuffix(b"'8'\n'9'\n"), f"vocab:{len(PIECES) - 2}: .* '89'.* cut off"),
    ],
)
def test_a_damaged_file_is_an_error_with_its_line(path, content, message):
    path.write_bytes(content)
    with pytest.raises(DataError, match=message):
        read_pieces(path)
