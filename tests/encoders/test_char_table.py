from hypothesis import example, given
from hypothesis import strategies as st

from utterset.encoders.char_table import NO_ID, CharTable
from utterset.encoders.rows import to_lists

CHARACTERS = "ab \0\x7fé日😀\ud800\udc00"
TEXTS = st.lists(st.text("ab \0\x7f") | st.lists(st.sampled_from(CHARACTERS)).map("".join))
IDS = st.sampled_from([NO_ID, 0, 1, 254, 255, 256, 70000])


@given(st.dictionaries(st.sampled_from(CHARACTERS), IDS), IDS, TEXTS)
@example({"a": 0}, 255, ["ab"])
@example({"a": 256}, 0, ["ab"])
def test_arrays_equal_a_dictionary_loop(ids, unk_id, texts):
    looked_up = [[ids.get(char, unk_id) for char in text] for text in texts]
    rows = [[i for i in row if i != NO_ID] for row in looked_up]
    table = CharTable(ids, unk_id)
    batch = table.encode_arrays(texts)
    assert to_lists(batch) == rows == [table.encode(text) for text in texts]
    assert batch.ids.dtype == batch.lengths.dtype == "int32"
    assert batch.dropped == sum(row.count(NO_ID) for row in looked_up)
    assert batch.unknown == sum(row.count(unk_id) for row in rows)
