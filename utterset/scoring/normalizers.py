"""What is done to both a reference and its hypothesis before they are compared."""

import re
import reprlib
import unicodedata
from collections.abc import Callable

from utterset.encoders.label_parsers import EnglishParser
from utterset.errors import ConfigError, suggestion

Normalizer = str | Callable[[str], str]

_LOOSE_APOSTROPHE = re.compile(r"(?<!\S)'+|'+(?!\S)")


def _basic(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).lower().replace("’", "'")
    kept = (" " if c != "'" and unicodedata.category(c)[0] in "PS" else c for c in text)
    return " ".join(_LOOSE_APOSTROPHE.sub("", "".join(kept)).split())


NORMALIZERS: dict[str, Callable[[str], str]] = {
    "none": str,
    "lower": str.lower,
    "basic": _basic,
    "english": EnglishParser(["'"]),
}


def find_normalizer(normalizer: Normalizer) -> tuple[str, Callable[[str], str]]:
    """Its name for the signature, and the function."""
    if callable(normalizer):
        name = getattr(normalizer, "__name__", type(normalizer).__name__)

        def checked(text: str) -> str:
            if not isinstance(result := normalizer(text), str):
                found = reprlib.repr(result)
                raise ConfigError(f"The normalizer {name} must return a string, not {found}.")
            return result

        return name, checked
    if not isinstance(normalizer, str) or normalizer not in NORMALIZERS:
        offer = suggestion(str(normalizer), NORMALIZERS)
        raise ConfigError(f"There is no normalizer {normalizer!r}. {offer}")
    return normalizer, NORMALIZERS[normalizer]
