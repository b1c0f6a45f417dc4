"""Reads which file a `wav.scp` command would decode. No command is ever run."""

import re
import shlex
from pathlib import PurePosixPath
from typing import NamedTuple

from utterset.errors import DataError

_SHELL = re.compile(r"[|;&<>`]+|.*(\$\(|`).*")
_FLAC = re.compile(r"-[cdsfF]+|--(stdout|decode|silent|totally-silent|force)")
_SOX_GENERAL = re.compile(r"-[qRD]|-V\d?|--(no-dither|no-show-progress|ignore-length)")
_SOX_FORMAT = re.compile(
    r"(-[trcbe])(.*)|(--(?:type|rate|channels|bits|encoding))(?:=(.*))?", re.DOTALL
)
_LOSSLESS = {"t": r"\.?(wav|sph|flac)", "b": "16|24|32", "e": "(signed|float).*", "c": "1"}
_ADVICE = "Commands are never run: write its output to a file, and list that."


class Decoding(NamedTuple):
    file: str
    channel: int | None = None
    """From 0."""
    rate: float | None = None
    """What sox would resample to."""


class _Refused(Exception):
    """Holds the word that does more than decode."""


def decoding(entry: str) -> Decoding:
    """From what follows the id on a line. A refusal is worded as a Fault's reason."""
    if not entry.endswith("|"):
        if re.search(r"\.(ark|tar):\d+$", entry):
            raise DataError(f"{entry} is a place in an archive: list an audio file instead.")
        return Decoding(entry)
    try:
        lexer = shlex.shlex(entry[:-1], posix=True, punctuation_chars="|;&<>")
        lexer.whitespace_split, lexer.commenters = True, ""
        program, *words = lexer
    except ValueError:
        raise DataError(f"this command cannot be taken apart. {_ADVICE}") from None
    name = PurePosixPath(program).name
    readers = {"flac": _flac, "sox": _sox, "sph2pipe": _sph2pipe}
    if name not in readers:
        raise DataError(f"the command `{name}` is not flac, sox or sph2pipe. {_ADVICE}")
    try:
        for position, word in enumerate(words):
            if _SHELL.fullmatch(word):
                raise _Refused(" ".join(words[position : position + 2]))
        return readers[name](words)
    except _Refused as refused:
        raise DataError(
            f"the command `{name}` does more than decode one file: it has `{refused}`. {_ADVICE}"
        ) from None


def _one_file(words: list[str]) -> str:
    if len(words) != 1 or words[0].startswith("-"):
        raise _Refused(" ".join(word for word in words if word.startswith("-")) or " ".join(words))
    return words[0]


def _flac(words: list[str]) -> Decoding:
    if not any(re.fullmatch(r"-\w*d\w*|--decode", word) for word in words):
        raise _Refused(" ".join(words))
    return Decoding(_one_file([word for word in words if not _FLAC.fullmatch(word)]))


def _sph2pipe(words: list[str]) -> Decoding:
    channel, others, rest = None, [], iter(words)
    for word in rest:
        if word[:2] in ("-f", "-c"):
            value = word[2:] or next(rest, "")
            if word[1] == "c" and value in ("1", "2"):
                channel = int(value) - 1
            elif word[1] == "c" or value not in ("wav", "rif", "sph"):
                raise _Refused(f"{word[:2]} {value}")
        elif word != "-p":
            others.append(word)
    return Decoding(_one_file(others), channel)


def _sox(words: list[str]) -> Decoding:
    """sox takes an input's options, the input, the output's options, `-`, and then effects."""
    end = words.index("-") if "-" in words else len(words)
    effects, channel = words[end + 1 :], None
    if len(effects) == 2 and effects[0] == "remix" and re.fullmatch(r"[1-9]\d?", effects[1]):
        channel = int(effects[1]) - 1
    elif effects:
        raise _Refused(" ".join(effects))
    files: list[str] = []
    rate, rest = None, iter(words[:end])
    for word in rest:
        if match := _SOX_FORMAT.fullmatch(word):
            option = (match[1] or match[3]).lstrip("-")[0]
            value = match[2] or match[4] or next(rest, "")
            if not files:
                # Any other option of an input overrides what its header says.
                fits = option == "t" and value != "raw"
            elif fits := option == "r" and bool(re.fullmatch(r"[1-9]\d{0,6}(\.\d+)?k?", value)):
                rate = float(value.removesuffix("k")) * (1000 if value.endswith("k") else 1)
            else:
                fits = option != "r" and bool(re.fullmatch(_LOSSLESS[option], value))
            if not fits:
                raise _Refused(f"-{option} {value}")
        elif not _SOX_GENERAL.fullmatch(word):
            files.append(word)
    return Decoding(_one_file(files), channel, rate)
