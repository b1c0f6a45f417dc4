from hypothesis import given
from hypothesis import strategies as st

from utterset.encoders.base import EncodedBatch
from utterset.encoders.rows import framed, to_lists, without

ROWS = st.lists(st.lists(st.integers(0, 3)))


@given(ROWS)
def test_without_equals_filtering_each_row(rows):
    batch = EncodedBatch.from_rows(rows)
    assert to_lists(without(batch, batch.ids == 0)) == [list(filter(None, row)) for row in rows]


@given(ROWS, st.sampled_from([None, 0, 8]), st.sampled_from([None, 0, 9]))
def test_framed_equals_framing_each_row(rows, bos, eos):
    batch = framed(EncodedBatch.from_rows(rows, unknown=1, dropped=2), bos, eos)
    assert to_lists(batch) == [[i for i in (bos, *row, eos) if i is not None] for row in rows]
    assert (batch.unknown, batch.dropped) == (1, 2)
