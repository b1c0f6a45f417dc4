"""Tensor2Tensor's encoders under the name of its module, so that a port changes only imports."""

from utterset.encoders.byte_text import ByteTextEncoder
from utterset.encoders.class_label import ClassLabelEncoder
from utterset.encoders.subword import SubwordTextEncoder
from utterset.encoders.text import (
    EOS,
    EOS_ID,
    NUM_RESERVED_TOKENS,
    PAD,
    PAD_ID,
    RESERVED_TOKENS,
    TextEncoder,
)
from utterset.encoders.token_text import TokenTextEncoder

__all__ = [
    "EOS",
    "EOS_ID",
    "NUM_RESERVED_TOKENS",
    "PAD",
    "PAD_ID",
    "RESERVED_TOKENS",
    "ByteTextEncoder",
    "ClassLabelEncoder",
    "SubwordTextEncoder",
    "TextEncoder",
    "TokenTextEncoder",
]
