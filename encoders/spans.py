"""Code-switched text: a list of spans, `{"str": ..., "lang": ...}`, as in NeMo's manifests."""

import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeGuard

from utterset.encoders.checks import check_batch
from utterset.errors import DataError

Text = str | Sequence[Mapping[str, Any]]


def is_spans(text: object) -> TypeGuard[Sequence[Mapping[str, Any]]]:
    return isinstance(text, list | tuple) and all(
        isinstance(span, Mapping) and isinstance(span.get("str"), str) for span in text
    )


def read_spans(text: object, lang: str | None) -> list[tuple[str, str | None]]:
    """Each span's string and language. A string is one span; `lang` serves a span without one."""
    if isinstance(text, str):
        return [(text, lang)]
    if is_spans(text):
        return [(span["str"], span.get("lang") or lang) for span in text]
    raise DataError(
        'A text is a string or a list of {"str": ..., "lang": ...} spans, '
        f"not {reprlib.repr(text)}."
    )


def join_spans(strings: Iterable[str]) -> str:
    """One string, with a space wherever two spans meet without white space.

    NeMo's spans carry no spaces of their own, so plain joining would glue words together.
    """
    parts: list[str] = []
    for string in filter(None, strings):
        if parts and not parts[-1][-1].isspace() and not string[0].isspace():
            parts.append(" ")
        parts.append(string)
    return "".join(parts)


def row_langs(
    texts: Sequence[Text], langs: Sequence[str | None] | str | None
) -> Sequence[str | None]:
    """A language for each text, from one for all or from one each."""
    check_batch(texts)
    if langs is None or isinstance(langs, str):
        return [langs] * len(texts)
    if len(langs) != len(texts):
        raise DataError(f"There are {len(texts)} texts, but {len(langs)} languages.")
    return langs
