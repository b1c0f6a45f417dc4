"""What is done to both a reference and its hypothesis before they are compared."""

import re
import reprlib
import unicodedata
from collections.abc import Callable
from typing import NamedTuple, Protocol

from utterset.encoders import casing
from utterset.encoders.label_parsers import EnglishParser
from utterset.errors import ConfigError, suggestion


class Normalize(Protocol):
    def __call__(self, text: str, lang: str | None = None) -> str: ...


class NamedNormalizer(NamedTuple):
    name: str
    """For the signature."""
    normalize: Normalize


Normalizer = str | Callable[[str], str] | NamedNormalizer

_LOOSE_APOSTROPHE = re.compile(r"(?<!\S)'+|'+(?!\S)")
_ENGLISH = EnglishParser(["'"])


def _lower(text: str, lang: str | None = None) -> str:
    return casing.lower(casing.dotless(text) if casing.has_dotless_i(lang) else text)


def _basic(text: str, lang: str | None = None) -> str:
    text = _lower(unicodedata.normalize("NFKC", text), lang).replace("’", "'")
    # Some accents, as in polytonic Greek, have a composed form only in lower case.
    text = unicodedata.normalize("NFC", text)
    kept = (" " if c != "'" and unicodedata.category(c)[0] in "PS" else c for c in text)
    return " ".join(_LOOSE_APOSTROPHE.sub("", "".join(kept)).split())


NORMALIZERS: dict[str, Normalize] = {
    "none": lambda text, lang=None: text,
    "lower": _lower,
    "basic": _basic,
    "english": lambda text, lang=None: _ENGLISH(text),
}


def find_normalizer(normalizer: Normalizer) -> NamedNormalizer:
    if isinstance(normalizer, NamedNormalizer):
        return normalizer
    if callable(normalizer):
        name = getattr(normalizer, "__name__", type(normalizer).__name__)

        def checked(text: str, lang: str | None = None) -> str:
            if not isinstance(result := normalizer(text), str):
                found = reprlib.repr(result)
                raise ConfigError(f"The normalizer {name} must return a string, not {found}.")
            return result

        return NamedNormalizer(name, checked)
    if not isinstance(normalizer, str) or normalizer not in NORMALIZERS:
        offer = suggestion(str(normalizer), NORMALIZERS)
        raise ConfigError(f"There is no normalizer {normalizer!r}. {offer}")
    return NamedNormalizer(normalizer, NORMALIZERS[normalizer])
