import gin
import pytest

from utterset import DataError, registry
from utterset.encoders import text_encoder


def test_the_reserved_tokens_are_tensor2tensor_s():
    assert text_encoder.RESERVED_TOKENS == ["<pad>", "<EOS>"]
    assert (text_encoder.PAD, text_encoder.EOS) == ("<pad>", "<EOS>")
    assert (text_encoder.PAD_ID, text_encoder.EOS_ID, text_encoder.NUM_RESERVED_TOKENS) == (0, 1, 2)


@pytest.mark.parametrize(
    ("name", "class_name", "argument", "value"),
    [
        ("text", "TextEncoder", "num_reserved_ids", 0),
        ("byte", "ByteTextEncoder", "num_reserved_ids", 0),
        ("token", "TokenTextEncoder", "vocab_list", ["a"]),
        ("class_label", "ClassLabelEncoder", "class_labels", ["a"]),
        ("subword", "SubwordTextEncoder", "vocab_size", 100),
    ],
)
def test_each_encoder_is_registered_and_set_from_gin(name, class_name, argument, value):
    kind = registry.encoder(name)
    assert kind is getattr(text_encoder, class_name)
    gin.parse_config(f"{class_name}.{argument} = {value!r}")
    assert gin.get_configurable(class_name)().fingerprint == kind(**{argument: value}).fingerprint


def test_bytes_become_text_and_bad_ones_an_error():
    assert text_encoder.to_unicode_utf8("é".encode()) == text_encoder.native_to_unicode("é") == "é"
    with pytest.raises(DataError, match="Byte 1 of"):
        text_encoder.to_unicode_utf8(b"a\xff")
