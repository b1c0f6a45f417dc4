from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from utterset.sources.scratch import FirstSeen, sorted_on_disk

# Python gives a lone surrogate for each byte of a file's name that is not UTF-8.
texts = st.text("ab1é\udce9\0", max_size=3)


@given(st.lists(st.tuples(texts, texts)))
def test_first_seen_keeps_what_a_dict_keeps(pairs):
    expected = {}
    with closing(FirstSeen()) as seen:
        for key, text in pairs:
            assert seen.add(key, text) == expected.get(key)
            assert seen.get(key) == expected.setdefault(key, text)


@given(st.lists(st.tuples(st.text("aBé1", max_size=2), st.integers(-9, 99), st.binary(max_size=2))))
def test_rows_are_sorted_as_python_sorts_them(rows):
    assert list(sorted_on_disk(iter(rows), 3)) == sorted(rows)


def test_a_file_that_cannot_be_written_is_an_os_error(tmp_path):
    with pytest.raises(OSError, match="unable to open"):
        FirstSeen(tmp_path / "absent" / "ids").add("a", "b")
