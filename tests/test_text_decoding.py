import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from utterset.errors import ConfigError, DataError
from utterset.text_decoding import Decoded, checked_encoding


class Trickle(io.BytesIO):
    """Gives the first four bytes, and then `size` at a time."""

    size = 1

    def read1(self, _):
        return self.read(self.size if self.tell() else 4)


@given(
    st.lists(st.text("a é語😀\u2028\x85", max_size=6), min_size=1),
    st.integers(1, 9),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_lines_do_not_depend_on_how_bytes_arrive(lines, size, encoding, end):
    stream = Trickle("".join(line + end for line in lines).encode(encoding))
    stream.size = size
    assert list(Decoded(stream, "f").lines(any_end=end == "\r")) == lines


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "“Größe”, l’été"),
        ("cp1250", "Zażółć gęślą jaźń"),
        ("cp1254", "Işık ağaçta yanıyor"),
        ("cp949", "네"),
        ("shift_jis", "今日は、世界"),
    ],
)
def test_a_code_page_is_refused_until_it_is_named(encoding, text):
    content = f"plain\n{text}\n".encode(encoding)
    with pytest.raises(DataError, match=r"^f:2: .* not UTF-8\. .* --encoding"):
        list(Decoded(io.BytesIO(content), "f").lines())
    assert list(Decoded(io.BytesIO(content), "f", encoding).lines()) == ["plain", text]


def test_a_mark_wins_and_its_error_offers_no_flag():
    assert Decoded(io.BytesIO("é".encode("utf-8-sig")), "f", "cp1252").head == "é"
    with pytest.raises(DataError, match=r"byte-order mark states\.$"):
        list(Decoded(io.BytesIO(b"\xef\xbb\xbfcaf\xe9"), "f").lines())


def test_a_codec_that_cannot_start_is_a_data_error():
    with pytest.raises(DataError, match="f: this file is not UTF-16"):
        Decoded(io.BytesIO(b"text"), "f", "utf-16")


@pytest.mark.parametrize("name", ["rot13", "hex", "utf-9", "", "a\0", 8])
def test_only_a_codec_for_text_is_an_encoding(name):
    with pytest.raises(ConfigError, match="encoding is a name"):
        checked_encoding(name)


@pytest.mark.parametrize("text", ["一二三", "가자"])
def test_utf16_with_no_mark_is_not_read_in_the_wrong_byte_order(text):
    content = text.encode("utf-16-le")
    with pytest.raises(DataError, match="--encoding"):
        list(Decoded(io.BytesIO(content), "f").lines())
    assert list(Decoded(io.BytesIO(content), "f", "utf-16-le").lines()) == [text]
