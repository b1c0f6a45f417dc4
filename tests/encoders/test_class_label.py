import numpy as np
import pytest
from t2t_samples import copies

from utterset.encoders.text_encoder import ClassLabelEncoder
from utterset.errors import ConfigError, DataError

LABELS = ["negative", "so so", "positive"]


def test_one_label_is_an_index_and_a_batch_is_rows():
    encoder = ClassLabelEncoder(LABELS)
    assert encoder.encode("so so") == 1
    assert encoder.encode_batch(["positive", "negative"]) == [[2], [0]]
    batch = encoder.encode_arrays(["positive", "negative"])
    assert (batch.ids.tolist(), batch.lengths.tolist()) == ([2, 0], [1, 1])
    assert (encoder.vocab_size, encoder.num_reserved_ids, encoder.special_ids) == (3, 0, {})
    assert encoder.tokens_to_ids(encoder.ids_to_tokens([2, 1])) == [2, 1]


@pytest.mark.parametrize("ids", [0, np.int64(0), [0], np.zeros(1, int), np.zeros((1, 1), int)])
def test_class_0_is_no_padding(ids):
    assert ClassLabelEncoder(LABELS).decode(ids, strip_extraneous=True) == "negative"


def test_bad_input():
    encoder = ClassLabelEncoder(LABELS)
    with pytest.raises(DataError, match=r"no label 'postive'\. Did you mean positive"):
        encoder.encode("postive")
    with pytest.raises(DataError, match="ids 0 to 2"):
        encoder.decode(-1)
    with pytest.raises(DataError, match="one id, not 2"):
        encoder.decode([0, 1])


@pytest.mark.parametrize("arguments", [(3,), ([],), ("abc",), ([0, 1],), (LABELS, "file")])
def test_wrong_settings_are_refused(arguments):
    with pytest.raises(ConfigError, match="class_labels"):
        ClassLabelEncoder(*arguments)


def test_any_string_is_a_label_and_the_first_of_two_wins(tmp_path):
    labels = ["", "\0", "\ud800", "a\nb"]
    for encoder in copies(ClassLabelEncoder([*labels, ""]), tmp_path):
        assert encoder.tokens_to_ids(labels) == [0, 1, 2, 3]


def test_labels_from_a_file(tmp_path):
    path = tmp_path / "labels"
    path.write_bytes(b"\xef\xbb\xbfnegative\r\nso so\r\npositive")
    from_file = ClassLabelEncoder(class_labels_fname=path)
    assert from_file.fingerprint == ClassLabelEncoder(LABELS).fingerprint
    assert from_file.fingerprint != ClassLabelEncoder(LABELS[::-1]).fingerprint
    path.write_bytes(b"a\n\nb\n")
    with pytest.raises(DataError, match="labels:2: this line is blank"):
        ClassLabelEncoder(class_labels_fname=path)


def test_labels_are_learnt_in_an_order_that_the_data_s_does_not_change():
    untrained = ClassLabelEncoder()
    with pytest.raises(ConfigError, match="no vocabulary yet"):
        untrained.encode("a")
    assert untrained.train(["b", "a", "b", "10"]).decode_list([0, 1, 2]) == ["10", "a", "b"]
    assert untrained.train(["10", "9", "-1"]).decode_list([0, 1, 2]) == ["-1", "9", "10"]
    with pytest.raises(DataError, match="no labels"):
        untrained.train([])
