"""A file that holds the transcript of one recording."""

import re

from utterset.errors import DataError
from utterset.sources.lines import TextFile

TRANSCRIPT_ENDINGS = (".lab", ".txt")

_CLOCK = r"\d+:\d\d(:\d\d)?([.,]\d+)?"
_TIMED = {
    # SRT and WebVTT, SubViewer, SubStation, and what Whisper prints.
    "subtitles": re.compile(
        rf"^({_CLOCK} *--> *{_CLOCK}|(Dialogue: \S+?,)?{_CLOCK},{_CLOCK}(,|$)|\[\d\S* -+> \d\S*\])",
        re.MULTILINE,
    ),
    "time stamps": re.compile(rf"^\[{_CLOCK}\]|\A{_CLOCK}\n", re.MULTILINE),
    "a TextGrid": re.compile(r'\AFile type = "ooTextFile'),
    # Audacity's, HTK's, and NIST's CTM.
    "timed labels": re.compile(
        r"\A(\d+(\.\d+)?\t\d+(\.\d+)?\t|\d+ +\d{5,} +\S+( +\S+)?$|\S+ \w( \d+\.\d+){2} \S+.*\n)",
        re.MULTILINE,
    ),
}


def read_transcript(file: TextFile) -> str:
    """Without the white space around it. An error starts with the file's place."""
    if not (text := file.text().strip()):
        raise DataError(f"{file.place}: the transcript is missing: this file is empty.")
    for kind, pattern in _TIMED.items():
        if pattern.search(text):
            raise DataError(
                f"{file.place}: this file holds {kind}, whose times are no part of a transcript. "
                "Keep only the words, or list the parts in a table with audio, start, end and text."
            )
    return text
