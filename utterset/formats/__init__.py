"""Batch formats: the same finished batches, arranged for one kind of model or another."""

from utterset.formats.base import BatchFormat
from utterset.formats.ctc import CtcFormat
from utterset.formats.decoder_only import DecoderOnlyFormat
from utterset.formats.encoder_decoder import EncoderDecoderFormat
from utterset.formats.info import BatchInfo, Tokens
from utterset.formats.keras import KerasFormat
from utterset.formats.nemo import NemoFormat
from utterset.pipeline.view import JOINED

__all__ = [
    "JOINED",
    "BatchFormat",
    "BatchInfo",
    "CtcFormat",
    "DecoderOnlyFormat",
    "EncoderDecoderFormat",
    "KerasFormat",
    "NemoFormat",
    "Tokens",
]
