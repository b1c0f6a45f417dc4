"""What a source yields."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SPLITS = ("train", "dev", "test")


@dataclass(frozen=True, slots=True)
class Sample:
    """One example, not yet encoded."""

    id: str
    split: str
    fields: Mapping[str, Any]
    """By feature: text, a label, or a `Clip` of audio."""
    place: str
    """Where it is, for messages: `file:line`, or a file."""
    lang: str | None = None
    extras: Mapping[str, str] | None = None
    """Kept beside the example, and never batched: `speaker`, for one."""


@dataclass(frozen=True, slots=True)
class Fault:
    """An example that cannot be read. It stops `prepare`, or is skipped and counted."""

    place: str
    reason: str
    """One sentence that starts in lower case and ends in a full stop."""
    id: str | None = None


@dataclass(frozen=True, slots=True)
class Note:
    """A sentence for the summary: how the splits were made, what was passed over."""

    text: str
    facts: Mapping[str, Any] | None = None
    """The same for programs, as JSON values. The summary holds them under `facts`."""


class Omission(Note):
    """Tells of data that is not read. A stream has no summary, so it warns of these."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class VocabularyFile:
    """Says that a feature's values are ids already, as arrays, and which vocabulary made them."""

    feature: str
    path: Path


Samples = Iterator[Sample | Fault | Note | VocabularyFile]
