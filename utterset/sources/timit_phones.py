"""TIMIT's 61 phones, and how Lee and Hon (1989) fold them to 48 and to 39."""

from collections.abc import Iterable

__all__ = ["PHONES", "fold"]

SILENCE = "sil"

_ALL = (
    "aa ae ah ao aw ax ax-h axr ay b bcl ch d dcl dh dx eh el em en eng epi er ey f g gcl h# hh hv "
    "ih ix iy jh k kcl l m n ng nx ow oy p pau pcl q r s sh t tcl th uh uw ux v w y z zh"
)
_TO_48 = {
    **{"ax-h": "ax", "axr": "er", "em": "m", "eng": "ng", "hv": "hh", "nx": "n", "ux": "uw"},
    **dict.fromkeys(("bcl", "dcl", "gcl"), "vcl"),
    **dict.fromkeys(("pcl", "tcl", "kcl"), "cl"),
    **dict.fromkeys(("h#", "pau"), SILENCE),
    "q": "",
}
_TO_39 = {
    **{"ao": "aa", "ax": "ah", "el": "l", "en": "n", "ix": "ih", "zh": "sh"},
    **dict.fromkeys(("cl", "vcl", "epi"), SILENCE),
}
_STEPS = {61: (), 48: (_TO_48,), 39: (_TO_48, _TO_39)}


def fold(phones: Iterable[str], size: int) -> list[str]:
    """The phones in a smaller set. `q` is dropped, and symbols that are no phones stay.

    Args:
        phones: Of the set of `size`, or of a larger one.
        size: 61, 48 or 39.
    """
    result = list(phones)
    for step in _STEPS[size]:
        result = [folded for phone in result if (folded := step.get(phone, phone))]
    return result


PHONES = {size: tuple(sorted(set(fold(_ALL.split(), size)))) for size in _STEPS}
"""Each set, by its size."""
