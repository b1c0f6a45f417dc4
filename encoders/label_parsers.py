"""What `LabelEncoder` does to a transcript before it looks up labels."""

import functools
import re
import string
from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Any

from utterset.encoders import casing

_ABBREVIATIONS = {
    "mr": "mister",
    "mrs": "missus",
    "ms": "miss",
    "messrs": "messieurs",
    "dr": "doctor",
    "drs": "doctors",
    "prof": "professor",
    "rev": "reverend",
    "hon": "honorable",
    "rep": "representative",
    "jr": "junior",
    "sr": "senior",
    "st": "saint",
    "capt": "captain",
    "col": "colonel",
    "gen": "general",
    "lt": "lieutenant",
    "maj": "major",
    "sgt": "sergeant",
    "ave": "avenue",
    "co": "company",
    "ltd": "limited",
    "lb": "pounds",
    "etc": "et cetera",
    "jan": "january",
    "feb": "february",
    "mar": "march",
    "apr": "april",
    "jun": "june",
    "jul": "july",
    "aug": "august",
    "sep": "september",
    "sept": "september",
    "oct": "october",
    "nov": "november",
    "dec": "december",
}
_SYMBOLS = {"+": " plus ", "&": " and ", "%": " percent "}
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
# inflect's largest word is "decillion".
_MAX_DIGITS = 36

_ABBREVIATION = re.compile(rf"(?<![\w'])({'|'.join(_ABBREVIATIONS)})\.")
_WHOLE = r"(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)"
_NUMBER = re.compile(
    rf"""(?=[$.\d])(?:
        (?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(?!\d)
      | \$\ ?(?=\.?\d)(?P<dollars>{_WHOLE})?(?:\.(?P<cents>\d+))?
        (?P<scale>\ (?:thousand|million|billion|trillion)\b)?
      | (?P<whole>{_WHOLE})(?:\.(?P<fraction>\d+)|(?P<ordinal>st|nd|rd|th)\b)?
      | (?<![\w.])\.(?P<bare_fraction>\d+)
    )""",
    re.VERBOSE,
)


class BaseParser:
    """Strips and lower-cases. A word that is a label stays as it is."""

    def __init__(self, labels: Iterable[str]) -> None:
        self._words = frozenset(label for label in labels if len(label) > 1)

    def __call__(self, text: str) -> str:
        if not self._words:
            return casing.lower(text.strip())
        return " ".join(map(self._lower, text.strip().split(" ")))

    def dotless(self, text: str) -> str:
        """Lowers I to ı ahead of parsing, which knows no language."""
        return " ".join(w if w in self._words else casing.dotless(w) for w in text.split(" "))

    def _lower(self, word: str) -> str:
        return word if word in self._words else casing.lower(word)


class EnglishParser(BaseParser):
    """Writes English as it is spoken, in lower-case ASCII. A word that is a label stays."""

    def __init__(self, labels: Iterable[str]) -> None:
        kept = set(labels)
        super().__init__(kept)
        spaces = {mark: " " for mark in string.punctuation if mark not in kept}
        self._marks = str.maketrans({**spaces, **_SYMBOLS})

    def __call__(self, text: str) -> str:
        if not self._words:
            return " ".join(self._spoken_words(text))
        words: list[str] = []
        for are_labels, run in groupby(map(self._lower, text.split()), self._words.__contains__):
            part = " ".join(run)
            words += [part] if are_labels else self._spoken_words(part)
        return " ".join(words)

    def _spoken_words(self, text: str) -> list[str]:
        if not text.isascii():
            from anyascii import anyascii

            text = anyascii(text)
        text = _replace(_NUMBER, _say_number, text.lower())
        text = _replace(_ABBREVIATION, lambda match: _ABBREVIATIONS[match[1]], text)
        return text.translate(self._marks).split()


PARSERS = {"base": BaseParser, "en": EnglishParser}


def _replace(pattern: re.Pattern[str], say: Callable[[re.Match[str]], str], text: str) -> str:
    """Replaces each match, with a space only where it would otherwise run into a word."""

    def spaced(match: re.Match[str]) -> str:
        start, end = match.span()
        before = " " if start and text[start - 1].isalnum() else ""
        after = " " if text[end : end + 1].isalnum() else ""
        return before + say(match) + after

    return pattern.sub(spaced, text)


def _say_number(match: re.Match[str]) -> str:
    if match["hour"]:
        hour, minute = _cardinal(str(int(match["hour"]))), int(match["minute"])
        if not minute:
            return hour
        return f"{hour} {'oh ' if minute < 10 else ''}{_cardinal(str(minute))}"
    if match["ordinal"]:
        head, space, last = _cardinal(match["whole"]).rpartition(" ")
        return f"{head}{space}{_inflect().ordinal(last)}"
    if match["whole"] or match["bare_fraction"]:
        return _decimal(match["whole"], match["fraction"] or match["bare_fraction"])
    return _amount(match["dollars"], match["cents"], match["scale"])


def _amount(dollars: str | None, cents: str | None, scale: str | None) -> str:
    if scale or (cents and len(cents) > 2):
        return f"{_decimal(dollars, cents)}{scale or ''} dollars"
    counts = {
        "dollar": (dollars or "").lstrip("0"),
        "cent": (cents or "").ljust(2, "0").lstrip("0"),
    }
    parts = [
        f"{_cardinal(count)} {unit}{'' if count == '1' else 's'}"
        for unit, count in counts.items()
        if count
    ]
    return " and ".join(parts) or "zero dollars"


def _decimal(whole: str | None, fraction: str | None) -> str:
    parts = [_cardinal(whole)] if whole else []
    return " ".join([*parts, "point", _one_by_one(fraction)] if fraction else parts)


def _cardinal(digits: str) -> str:
    digits = digits.replace(",", "")
    if len(digits) == 1 or len(digits) > _MAX_DIGITS or digits.startswith("0"):
        return _one_by_one(digits)
    return _number_words(digits)


def _one_by_one(digits: str) -> str:
    return " ".join([_DIGITS[int(digit)] for digit in digits])


@functools.lru_cache(maxsize=4096)
def _number_words(digits: str) -> str:
    return str(_inflect().number_to_words(digits)).replace(",", "")


@functools.cache
def _inflect() -> Any:
    # Importing it takes a second or more, which text without numbers need not pay.
    import inflect

    return inflect.engine()
