"""NeMo's character vocabulary file: a JSON line of special tokens, then a literal a line."""

import ast
import json
import os
import re
import reprlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple
from unicodedata import ucd_3_2_0

from utterset.encoders.checks import warn_if_unfilled
from utterset.encoders.vocab_file import read_lines
from utterset.errors import ConfigError, DataError
from utterset.text_decoding import SAVE_AS_UTF8, open_text

SPECIAL_NAMES = ("pad", "unk", "bos", "eos", "sep", "mask", "cls")
"""In the order that gives ids to those which no file names."""

_KEYS = {f"{name}_token": name for name in SPECIAL_NAMES}

_LITERAL = re.compile(
    r"""u?(['"])(?:(?!\1)([^\\])|\\(?:[\\'"abfnrtv]|[0-3]?[0-7]{1,2}"""
    r"""|x\w{2}|u\w{4}|U\w{8}|N\{[\w -]+\}))\1"""
)


class CharVocab(NamedTuple):
    specials: dict[str, str]
    """Short name to token, in the order of their ids."""
    characters: list[str]

    def to_bytes(self) -> bytes:
        header = json.dumps({f"{name}_token": token for name, token in self.specials.items()})
        return "".join(f"{line}\n" for line in [header, *map(_literal, self.characters)]).encode()


def _literal(char: str) -> str:
    # What repr escapes depends on Python's version of Unicode, and a fingerprint must not.
    category = ucd_3_2_0.category(char)
    invisible = category[0] in "CZ" and category != "Cn"
    return ascii(char) if invisible or char.isascii() else f"'{char}'"


def read_vocab(path: str | os.PathLike[str]) -> CharVocab:
    lines = [line.strip() for line in read_lines(path)]
    while lines and not lines[-1]:
        lines.pop()
    if not lines:
        raise DataError(f"{path}:1: the file is empty. Make one with CharTokenizer.build_vocab.")
    has_header = lines[0].startswith("{")
    specials = _read_header(lines[0], f"{path}:1") if has_header else {}
    characters = []
    for number, line in enumerate(lines[has_header:], 1 + has_header):
        char = _read_literal(line)
        if char is None:
            raise DataError(
                f"{path}:{number}: {reprlib.repr(line)} is not one character in quotes. "
                "Write each as a Python literal, such as 'a' or '\\n'."
            )
        characters.append(char)
    return CharVocab(specials, characters)


def _read_literal(line: str) -> str | None:
    match = _LITERAL.fullmatch(line)
    try:
        return match and (match[2] or ast.literal_eval(line))
    except SyntaxError:
        return None


def _read_header(line: str, place: str) -> dict[str, str]:
    try:
        header = json.loads(line)
    except json.JSONDecodeError as error:
        raise DataError(
            f"{place}: the special tokens are not JSON at column {error.colno} ({error.msg}). "
            'Write them on one line, as in {"unk_token": "<unk>"}.'
        ) from None
    for key, token in header.items():
        if key not in _KEYS:
            raise DataError(f"{place}: {key!r} is no special token. Use: {', '.join(_KEYS)}.")
        if not isinstance(token, str) or not token:
            raise DataError(f"{place}: {key} must be a string that is not empty, not {token!r}.")
    specials = {_KEYS[key]: token for key, token in header.items()}
    if clash := find_clash(specials):
        raise DataError(f"{place}: {clash}")
    return specials


def find_clash(specials: Mapping[str, str]) -> str | None:
    """A sentence on the first two special tokens that have one value."""
    names: dict[str, str] = {}
    for name, token in specials.items():
        if names.setdefault(token, name) != name:
            return f"{names[token]}_token and {name}_token are both {token!r}. Change one."
    return None


def learn_vocab(
    texts: Iterable[str], specials: dict[str, str], excluded: Iterable[str], vocab_size: int | None
) -> CharVocab:
    """Characters by falling count, ties by first appearance."""
    counts: Counter[str] = Counter()
    for text in texts:
        counts.update(text)
    for token in (*excluded, *specials.values()):
        del counts[token]
    room = None if vocab_size is None else vocab_size - len(specials)
    vocab = CharVocab(specials, [char for char, _ in counts.most_common(room)])
    warn_if_unfilled(vocab_size, len(specials) + len(vocab.characters))
    return vocab


def read_chunks(path: str | os.PathLike[str]) -> Iterator[str]:
    """A text file in parts, with CRLF as a newline."""
    with open_text(Path(path), advice=SAVE_AS_UTF8) as text:
        yield from text.sound_pieces(any_end=True)


def check_excluded(characters: Iterable[str] | None) -> list[str]:
    listed = list(characters or ())
    for char in listed:
        if not isinstance(char, str) or len(char) != 1:
            raise ConfigError(f"characters_to_exclude holds {char!r}, which is not one character.")
    return sorted(set(listed))
