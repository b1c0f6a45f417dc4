"""Batch formats: the same finished batches, arranged for one kind of model or another."""

from utterset.pipeline.formats import KerasFormat
from utterset.pipeline.formats_base import BatchFormat
from utterset.pipeline.formats_ids import (
    CtcFormat,
    DecoderOnlyFormat,
    EncoderDecoderFormat,
    NemoFormat,
)

__all__ = [
    "BatchFormat",
    "CtcFormat",
    "DecoderOnlyFormat",
    "EncoderDecoderFormat",
    "KerasFormat",
    "NemoFormat",
]
