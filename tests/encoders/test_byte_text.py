import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from t2t_samples import check_edge_cases, copies

from utterset.encoders.text_encoder import ByteTextEncoder
from utterset.errors import DataError


def test_golden_cases(golden):
    check_edge_cases(golden, "byte", ByteTextEncoder, 8)


@given(st.lists(st.text()), st.sampled_from([0, 2, 300]))
def test_rows_and_arrays_are_the_shifted_bytes(texts, reserved):
    encoder = ByteTextEncoder(reserved)
    rows, batch = encoder.encode_batch(texts), encoder.encode_arrays(texts)
    assert [bytes(i - reserved for i in row).decode() for row in rows] == texts
    assert encoder.decode_batch(rows) == texts
    assert batch.ids.tolist() == [i for row in rows for i in row]
    assert batch.lengths.tolist() == list(map(len, rows))
    assert batch.ids.dtype == batch.lengths.dtype == np.int32


def test_each_id_has_a_piece_of_its_own():
    encoder = ByteTextEncoder()
    assert encoder.decode_list([99, 197, 1]) == [b"a", b"\xc3", b"<EOS>"]
    assert encoder.ids_to_tokens([99, 197, 1]) == ["a", "<0xC3>", "<EOS>"]
    assert encoder.tokens_to_ids(encoder.ids_to_tokens(range(258))) == list(range(258))


def test_bad_input():
    encoder = ByteTextEncoder()
    assert encoder.encode("\0") == [2]
    assert encoder.decode([99, 197]) == "a\ufffd"
    with pytest.raises(DataError, match=r"lone surrogate U\+D800"):
        encoder.encode("a\ud800")
    with pytest.raises(DataError, match=r"lone surrogate U\+D800"):
        encoder.encode_arrays(["a", "\ud800"])
    for i in (-1, 258):
        with pytest.raises(DataError, match=f"ids 0 to 257, but position 0 holds {i}"):
            encoder.decode([i])


def test_copies_keep_the_reserved_ids(tmp_path):
    assert [copy.vocab_size for copy in copies(ByteTextEncoder(0), tmp_path)] == [256, 256]
