"""Notes on texts that are scored as they stand, but whose score is probably not the model's."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from utterset.encoders.text import RESERVED_TOKENS

# Kaldi's `text` has the id first, and sclite's `trn` has it last, in brackets.
_IDS = {
    "starts": re.compile(r"\A\s*(\S*\d\S*)(?!\S)"),
    "ends": re.compile(r"(?<!\S)(\(\S*\d\S*\))\s*\Z"),
}


def reserved_tokens(references: Sequence[str], hypotheses: Sequence[str]) -> Iterator[str]:
    wanted, given = "".join(references), "".join(hypotheses)
    if marks := [mark for mark in RESERVED_TOKENS if mark in given and mark not in wanted]:
        yield f"The hypotheses hold {' and '.join(marks)}. Cut each row at its EOS, then decode it."


def spelling(references: Sequence[str], hypotheses: Sequence[str]) -> Iterator[str]:
    """For texts that no normalizer has touched."""
    wanted, given = "\n".join(references), "\n".join(hypotheses)
    for mark in RESERVED_TOKENS:
        given = given.replace(mark, "")
    if len({_case(wanted), _case(given)} - {None}) > 1:
        yield (
            "The hypotheses and the references differ in their use of capitals. "
            "To leave that out of the score, set the normalizer to lower or basic."
        )
    if {_form(wanted), _form(given)} == {"NFC", "NFD"}:
        yield (
            "One side has its accents as separate code points (NFD), and the other does not. "
            "Save both as NFC, or set the normalizer to basic."
        )


def _case(text: str) -> tuple[bool, bool] | None:
    return None if text.lower() == text.upper() else (text.islower(), text.isupper())


def _form(text: str) -> str:
    """Its only normal form. Text with no accents has both."""
    return " ".join(form for form in ("NFC", "NFD") if unicodedata.is_normalized(form, text))


def ids_as_words(references: Sequence[str], hypotheses: Sequence[str]) -> Iterator[str]:
    if len(references) < 2 or all(len(text.split()) < 2 for text in references):
        return
    for where, pattern in _IDS.items():
        ids = _ids(pattern, references)
        if ids and ids == _ids(pattern, hypotheses):
            yield (
                f"Each line {where} with what looks like an id, such as {min(ids)[:60]!r}. "
                "It is scored as text, which flatters the score, and is not used to pair the "
                "lines. Sort both files by id, then cut the ids off."
            )


def _ids(pattern: re.Pattern[str], texts: Sequence[str]) -> set[str]:
    """Empty unless each text has one of its own."""
    found = {match[1] for text in texts if (match := pattern.search(text))}
    return found if len(found) == len(texts) else set()


def some_of(names: Sequence[str]) -> str:
    more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    return f"{', '.join(names[:3])}{more}"
