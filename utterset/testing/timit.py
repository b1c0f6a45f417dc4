"""A made-up TIMIT, in which each phone is a tone."""

import os
import random
import string
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path

import numpy as np

from utterset.errors import ConfigError
from utterset.problems.corpora.standard_timit import LISTED_SPEAKERS, SPEAKER_COUNTS
from utterset.sources.timit_phones import PHONES
from utterset.testing.folders import write_corpus

_RATE = 16_000
_HEADER_BYTES = 1024
_OTHER_TEST_SPEAKERS = 94
# Model-labelled, and chosen to use all 61 phones.
_WORDS = {
    "about": "ax bcl b aw tcl t",
    "ahead": "ax hv eh dcl d",
    "bottom": "bcl b aa dx em",
    "button": "bcl b ah q en",
    "choice": "tcl ch oy s",
    "dinner": "dcl d ih nx axr",
    "good": "gcl g uh dcl d",
    "happy": "hh ae pcl p iy",
    "journal": "dcl jh er n el",
    "looking": "l uh kcl k eng",
    "moves": "m uw v z",
    "roses": "r ow z ix z",
    "show": "sh ow",
    "small": "s epi m ao l",
    "suppose": "s ax-h pcl p ow z",
    "they're": "dh eh r",
    "thing": "th ih ng",
    "usual": "y ux zh uw el",
    "waif": "w ey f",
    "why": "w ay pau",
}


def write_timit(
    folder: str | os.PathLike[str],
    *,
    full: bool = False,
    phone_seconds: float = 0.06,
    seed: int = 0,
) -> Path:
    """Writes `TIMIT/TRAIN/DR1/FAAA9/SA1.WAV` and so on into a new `folder`, and returns that.

    Each speaker has ten SPHERE files, with .PHN, .WRD and .TXT. The standard problems get 32, 16
    and 8 utterances. With `full`, there are all 630 speakers, and they get 3,696, 400 and 192.
    """
    if not isinstance(phone_seconds, int | float) or not 0.001 <= phone_seconds <= 1:
        raise ConfigError(f"phone_seconds is from 0.001 to 1, not {phone_seconds!r}.")
    return write_corpus(folder, _files(full, round(phone_seconds * _RATE), random.Random(seed)))


def _speakers(full: bool) -> Iterator[tuple[str, str]]:
    """Yields each one's part and name. No name in the real corpus ends in 9."""
    letters = product(string.ascii_lowercase, repeat=3)
    made_up = (f"{'fm'[i % 2]}{''.join(initials)}9" for i, initials in enumerate(letters))
    counts = SPEAKER_COUNTS if full else {"train": 4, "dev": 2, "test": 1}
    yield from (("TRAIN", name) for name in islice(made_up, counts["train"]))
    for split in ("dev", "test"):
        listed = [name for name in LISTED_SPEAKERS if LISTED_SPEAKERS[name] == split]
        yield from (("TEST", name) for name in listed[: counts[split]])
    yield from (("TEST", name) for name in islice(made_up, _OTHER_TEST_SPEAKERS if full else 1))


def _files(full: bool, width: int, draw: random.Random) -> Iterator[tuple[str, bytes]]:
    times = np.arange(width) / _RATE
    tones = {
        phone: (8000 * np.sin(2 * np.pi * hertz * times)).astype("<i2").tobytes()
        for phone, hertz in zip(PHONES[61], np.geomspace(300, 7000, 61), strict=True)
    }
    used: set[tuple[str, ...]] = set()

    def new_sentence() -> tuple[str, ...]:
        while (words := tuple(draw.sample(list(_WORDS), draw.randint(2, 4)))) in used:
            pass
        used.add(words)
        return words

    shared = {"SA1": new_sentence(), "SA2": new_sentence()}
    for number, (part, speaker) in enumerate(_speakers(full)):
        names = [f"SI{453 + 3 * number + i}" for i in range(3)]
        names += [f"SX{3 + (5 * number + i) % 450}" for i in range(5)]
        for name, words in (shared | {name: new_sentence() for name in names}).items():
            stem = f"TIMIT/{part}/DR{number % 8 + 1}/{speaker.upper()}/{name}"
            phones, word_lines = ["h#"], []
            for word in words:
                start = len(phones) * width
                phones += _WORDS[word].split()
                word_lines.append(f"{start} {len(phones) * width} {word}\n")
            phones.append("h#")
            phone_lines = (f"{i * width} {(i + 1) * width} {p}\n" for i, p in enumerate(phones))
            count = len(phones) * width
            yield f"{stem}.WAV", _sphere_header(count) + b"".join(tones[p] for p in phones)
            yield f"{stem}.PHN", "".join(phone_lines).encode()
            yield f"{stem}.WRD", "".join(word_lines).encode()
            yield f"{stem}.TXT", f"0 {count} {' '.join(words).capitalize()}.\n".encode()


def _sphere_header(count: int) -> bytes:
    lines = [
        *("NIST_1A", f"   {_HEADER_BYTES}", "channel_count -i 1", f"sample_count -i {count}"),
        *(f"sample_rate -i {_RATE}", "sample_n_bytes -i 2", "sample_byte_format -s2 01"),
        *("sample_sig_bits -i 16", "end_head", ""),
    ]
    return "\n".join(lines).ljust(_HEADER_BYTES).encode()
