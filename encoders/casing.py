"""Lower case, with the two letters that `str.lower` gets wrong in Turkish and Azerbaijani."""

import re

# As codes of ISO 639, alone or as in `tr-TR` and `azj_Latn`, or by name.
_DOTLESS_LANGUAGE = re.compile(r"(tr|tur|turkish|az|aze|azj|azerbaijani)(?![a-z])", re.IGNORECASE)
# Before a combining mark, it is part of a decomposed İ or Î.
_BARE_CAPITAL_I = re.compile("I(?![\u0300-\u036f])")


def lower(text: str) -> str:
    """İ becomes a plain i, where `str.lower` would give it a second dot."""
    return text.lower().replace("i\u0307", "i")


def has_dotless_i(lang: object) -> bool:
    """Whether the language lowers I to ı."""
    return isinstance(lang, str) and bool(_DOTLESS_LANGUAGE.match(lang))


def dotless(text: str) -> str:
    """Lowers I to ı, and leaves the other capitals to `lower`."""
    return _BARE_CAPITAL_I.sub("ı", text)
