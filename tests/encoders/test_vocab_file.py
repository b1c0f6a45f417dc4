import pytest

from utterset.encoders.vocab_file import read_json, read_lines
from utterset.errors import ConfigError, DataError, NotFoundError


@pytest.mark.parametrize("content", ["a\n \nb\fc\u2028\n", "\ufeffa\r\n \r\nb\fc\u2028"])
def test_only_a_newline_ends_a_line(tmp_path, content):
    (tmp_path / "v").write_bytes(content.encode())
    assert read_lines(tmp_path / "v") == ["a", " ", "b\fc\u2028"]


@pytest.mark.parametrize(
    ("read", "content"), [(read_lines, b"a\nb\xff\n"), (read_json, b'["a",\n"b\n')]
)
def test_damage_is_named_with_its_line(tmp_path, read, content):
    (tmp_path / "v").write_bytes(content)
    with pytest.raises(DataError, match="v:2: "):
        read(tmp_path / "v")


def test_what_is_no_file(tmp_path):
    with pytest.raises(NotFoundError, match="absent"):
        read_lines(tmp_path / "absent")
    with pytest.raises(NotFoundError, match="is a folder"):
        read_lines(tmp_path)
    with pytest.raises(ConfigError, match="by its path"):
        read_lines(8000)
