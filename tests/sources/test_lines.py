import pytest
from hypothesis import given
from hypothesis import strategies as st

from utterset.errors import DataError
from utterset.sources import lines
from utterset.sources.lines import TextFile


def read(folder, content, *arguments):
    (folder / "f").write_bytes(content)
    return [line for _, line in TextFile(folder / "f", "f", *arguments).lines()]


@given(
    st.lists(st.text("aé€“ \u2028\x85語😀", max_size=8), max_size=5),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_unicode_is_read_back(tmp_path_factory, written, encoding, end):
    content = "".join(line + end for line in written).encode(encoding)
    assert read(tmp_path_factory.getbasetemp(), content) == written


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["“Größe”, l’été: 5 €", "é", "“CAFÉ” à côté", "ação"])
def test_utf16_with_no_mark(tmp_path, encoding, text):
    assert read(tmp_path, f"text\n{text}\n".encode(encoding)) == ["text", text]


def test_a_whole_file_is_read_alike_from_any_system(tmp_path):
    (tmp_path / "f").write_bytes("\ufeffé\r\n\ufeffb\rc\n".encode())
    assert TextFile(tmp_path / "f", "f").whole() == "é\nb\nc\n"
    with pytest.raises(DataError, match="gone: the file cannot be read"):
        TextFile(tmp_path / "gone", "gone")


def test_a_bad_byte_among_utf8_spoils_only_its_line(tmp_path):
    first, second = read(tmp_path, b"caf\xe9\n" + "café".encode())
    assert ("not UTF-8" in str(first), second) == (True, "café")


def test_a_stray_return_does_not_end_a_line(tmp_path):
    assert read(tmp_path, b"a\rb\r\nc\n") == ["a\rb", "c"]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("size", [11, 12, 13, 50])
def test_a_line_past_the_limit_is_one_fault(tmp_path, monkeypatch, size, end):
    monkeypatch.setattr(lines, "MAX_LINE_CHARS", 10)
    first, second, third = read(tmp_path, end.join(["a" * 10, "b" * size, "c"]).encode())
    assert (first, "limit" in str(second), third) == ("a" * 10, True, "c")
