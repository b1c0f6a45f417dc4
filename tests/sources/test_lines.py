import pytest
from hypothesis import given
from hypothesis import strategies as st

from utterset.errors import ConfigError, DataError
from utterset.sources import lines
from utterset.sources.lines import TextFile


def read(folder, content, *arguments, **options):
    (folder / "f").write_bytes(content)
    return [line for _, line in TextFile(folder / "f", "f", *arguments).lines(**options)]


@given(
    st.lists(st.text("aé€“ \u2028\x85語😀", max_size=8), max_size=5),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_unicode_is_read_back(tmp_path_factory, written, encoding, end):
    content = "".join(line + end for line in written).encode(encoding)
    assert read(tmp_path_factory.getbasetemp(), content) == written


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["“Größe”, l’été: 5 €", "é", "“CAFÉ” à côté", "ação"])
def test_an_encoding_with_no_mark(tmp_path, encoding, text):
    assert read(tmp_path, f"text\n{text}\n".encode(encoding)) == ["text", text]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [("cp1251", "добрый день"), ("shift_jis", "今日は、世界"), ("gbk", "你好世界")],
)
def test_another_code_page_must_be_named(tmp_path, encoding, text):
    with pytest.raises(DataError, match="set the source's encoding"):
        read(tmp_path, text.encode(encoding))
    assert read(tmp_path, text.encode(encoding), encoding) == [text]
    with pytest.raises(ConfigError, match="encoding is a name"):
        read(tmp_path, b"", "rot13")


def test_a_bad_byte_among_utf8_spoils_only_its_line(tmp_path):
    first, second = read(tmp_path, b"caf\xe9\n" + "café".encode())
    assert ("not UTF-8" in str(first), second) == (True, "café")


def test_a_stray_return_need_not_end_a_line(tmp_path):
    assert read(tmp_path, b"a\rb\r\nc\n", lone_returns=False) == ["a\rb", "c"]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("size", [11, 12, 13, 50])
def test_a_line_past_the_limit_is_one_fault(tmp_path, monkeypatch, size, end):
    monkeypatch.setattr(lines, "MAX_LINE_CHARS", 10)
    first, second, third = read(tmp_path, end.join(["a" * 10, "b" * size, "c"]).encode())
    assert (first, "limit" in str(second), third) == ("a" * 10, True, "c")
