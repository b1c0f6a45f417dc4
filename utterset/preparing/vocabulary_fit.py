"""Checks that a vocabulary which a source found beside its ids is the one that made them."""

from collections.abc import Callable
from contextlib import suppress

from utterset.encoders.text_encoder import EOS_ID, SubwordTextEncoder
from utterset.encoders.vocab_kind import encoder_name_for
from utterset.errors import DataError, MismatchError
from utterset.sources.sample import UnprovenVocabulary, VocabularyFile


def check_fit(file: VocabularyFile, describe: Callable[[str], str]) -> None:
    """Subwords are chosen greedily, so only their own vocabulary gives their ids back."""
    if not isinstance(file, UnprovenVocabulary) or encoder_name_for(file.path) != "subword":
        return
    encoder, fitting = SubwordTextEncoder(str(file.path)), 0
    for row in file.first_ids:
        ids = row[: row.index(EOS_ID)] if EOS_ID in row else row
        with suppress(DataError):
            fitting += encoder.encode(encoder.decode(ids)) == ids
    # Another vocabulary gives back about half of all sentences, and the right one all.
    if fitting < 0.8 * len(file.first_ids):
        raise MismatchError(
            f"{describe(str(file.path))} is not the vocabulary that made these {file.feature}: it "
            f"gives back the ids of {fitting} of the first {len(file.first_ids)} records. "
            + file.advice
        )
