import pickle

import numpy as np
import pytest
from t2t_samples import check_edge_cases, copies

from utterset.encoders.text_encoder import TextEncoder
from utterset.errors import ConfigError, DataError


class Bases(TextEncoder):
    """In Tensor2Tensor's style, with a constructor that does not call its parent's."""

    def __init__(self, letters):
        self._pieces = ["<pad>", "<EOS>", *letters]

    def encode(self, s):
        return [self._pieces.index(char) for char in s]

    def decode(self, ids, strip_extraneous=False):
        return "".join(self._pieces[i] for i in ids)

    @property
    def vocab_size(self):
        return len(self._pieces)


def test_golden_cases(golden):
    check_edge_cases(golden, "base", TextEncoder, 3)


def test_numbers_are_shifted_past_the_reserved_ids():
    encoder = TextEncoder(num_reserved_ids=3)
    assert encoder.encode(" 0\t17 ") == [3, 20]
    assert encoder.encode("") == []
    assert encoder.decode(np.array([3, 2, 20, 1, 0])) == "0 ID_2 17 <EOS> <pad>"
    assert encoder.decode([1, 3, 2, 1, 0], strip_extraneous=True) == "<EOS> 0"
    assert encoder.tokens_to_ids(encoder.ids_to_tokens(range(6))) == list(range(6))
    assert encoder.vocab_size is None


@pytest.mark.parametrize(
    ("reserved", "special"), [(0, {}), (1, {"pad": 0}), (5, {"pad": 0, "eos": 1})]
)
def test_special_ids_are_only_the_reserved_ones(reserved, special):
    assert TextEncoder(reserved).special_ids == special


@pytest.mark.parametrize("text", ["x", "1.5", "-1", "1\0", "\ud800", str(2**31 - 2), "9" * 5000])
def test_what_is_no_id_is_refused(text):
    with pytest.raises(DataError, match="integers from 0 to 2147483645"):
        TextEncoder().encode(text)


def test_wrong_arguments_are_refused():
    with pytest.raises(DataError, match="position 1 holds -1"):
        TextEncoder().decode([2, -1])
    with pytest.raises(DataError, match="one string for a batch"):
        TextEncoder().encode_batch("12")
    with pytest.raises(ConfigError, match="num_reserved_ids"):
        TextEncoder(-1)


def test_fingerprint_follows_the_setting_not_its_spelling(tmp_path):
    assert TextEncoder().fingerprint == TextEncoder(2).fingerprint != TextEncoder(3).fingerprint
    assert [copy.encode("1") for copy in copies(TextEncoder(3), tmp_path)] == [[4], [4]]


def test_a_subclass_in_the_old_style_has_the_whole_interface(tmp_path):
    encoder = Bases("ACGT")
    assert (encoder.num_reserved_ids, encoder.special_ids) == (2, {"pad": 0, "eos": 1})
    assert encoder.encode_arrays(["GA", "T"]).ids.tolist() == [4, 2, 5]
    assert encoder.ids_to_tokens([4, 1]) == ["G", "<EOS>"]
    assert encoder.tokens_to_ids(["G", "<EOS>"]) == [4, 1]
    assert pickle.loads(pickle.dumps(encoder)).fingerprint == encoder.fingerprint
    assert encoder.fingerprint != Bases("ACGU").fingerprint
    assert Bases.restore(encoder.options(), tmp_path).encode("T") == [5]
