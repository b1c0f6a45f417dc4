"""TIMIT as the LDC ships it, and the copies of it that go round."""

import re
from collections import Counter, defaultdict
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path

from utterset.audio.clip import Clip
from utterset.errors import ConfigError, DataError
from utterset.sources.corpus import NOT_UTF8, Corpus, counted, portable, read_text
from utterset.sources.sample import Fault, Note, Sample, Samples
from utterset.sources.splits import fixed_split

# Best first: a twin was made from the file that the LDC shipped, which is called .WAV.
_AUDIO = ("wav", "sph", "wav.wav", "sph.wav", "flac")
_SENTENCE = re.compile(r"s[aix]\d+")
_WORD_LINE = re.compile(r"\s*\d+\s+\d+\s+(\S+)\s*")
_WHOLE_CORPUS = {"TRAIN": 4620, "TEST": 1680}
_HELD_OUT_EVERY = 5


@dataclass(frozen=True, slots=True)
class _Utterance:
    id: str
    speaker: str
    part: str | None
    """TRAIN or TEST, if it lies in such a folder."""
    audio: Path | None
    words: Path | None
    path: Path
    """The file that stands for it in messages."""


def read_timit(corpus: Corpus, protocol: str) -> Samples:
    """Yields each utterance in order of id: its audio, and the words of its .WRD file.

    Under `tune`, every fifth speaker of TRAIN is dev, the others are train, and TEST is test.
    Under `test`, TRAIN is train and TEST is dev. SA sentences stay.
    """
    if protocol not in ("tune", "test"):
        raise ConfigError(f'The TIMIT protocol is "tune" or "test", not {protocol!r}.')
    found = list(_find(corpus))
    if not found:
        raise corpus.nothing_found(
            "TIMIT utterances",
            "audio such as SA1.WAV beside words such as SA1.WRD, in a folder for each speaker",
        )
    utterances = yield from _choose(corpus, found)
    splits, notes = _splits(utterances, protocol)
    yield from notes
    for utterance in utterances:
        words = _words(corpus, utterance)
        if isinstance(words, Fault):
            yield words
        else:
            fields = {"inputs": Clip(utterance.path), "targets": words}
            yield Sample(utterance.id, splits[utterance.id], fields, corpus.place(utterance.path))


def _find(corpus: Corpus) -> Iterator[_Utterance]:
    groups: dict[tuple[Path, str], dict[str, Path]] = defaultdict(dict)
    for path in corpus.files:
        sentence, _, ending = portable(path.name).lower().partition(".")
        if ending in (*_AUDIO, "wrd", "phn"):
            groups[path.parent, sentence].setdefault(ending, path)
    with_words = {folder for (folder, _), files in groups.items() if "wrd" in files}
    for (folder, sentence), files in groups.items():
        if folder not in with_words and not _SENTENCE.fullmatch(sentence):
            continue
        # NLTK puts the dialect region in the name of the speaker's folder.
        speaker = re.sub(r"^dr\d[-_]", "", portable(folder.name).lower())
        # A folder higher than <part>/<region>/<speaker> only says where the corpus was put.
        above = [name.upper() for name in folder.relative_to(corpus.root).parts[-3:-1]]
        part = next((name for name in reversed(above) if name in _WHOLE_CORPUS), None)
        audio = next((files[ending] for ending in _AUDIO if ending in files), None)
        words = files.get("wrd")
        path = audio or words or files["phn"]
        yield _Utterance(f"{speaker}_{sentence}", speaker, part, audio, words, path)


def _choose(
    corpus: Corpus, found: list[_Utterance]
) -> Generator[Fault | Note, None, list[_Utterance]]:
    """Returns one copy of each utterance, in order of id. Yields what became of the others."""
    if any(u.part == "TRAIN" for u in found) and (loose := [u.path for u in found if not u.part]):
        found = [u for u in found if u.part]
        yield Note(
            f"Passed over {counted(len(loose), 'utterance')} outside TRAIN and TEST: "
            f"{corpus.listing(loose)}."
        )
    chosen: dict[str, _Utterance] = {}
    copies = []
    for utterance in sorted(found, key=lambda u: (u.part != "TRAIN", not (u.audio and u.words))):
        first = chosen.setdefault(utterance.id, utterance)
        if first.part != utterance.part:
            reason = f"this utterance is also {corpus.place(first.path)}, in another part."
            yield Fault(corpus.place(utterance.path), reason, utterance.id)
        elif first is not utterance:
            copies.append(utterance.path)
    if copies:
        yield Note(
            f"Passed over {counted(len(copies), 'utterance')} whose speaker and sentence "
            f"another folder has too: {corpus.listing(copies)}."
        )
    return sorted(chosen.values(), key=lambda u: u.id)


def _splits(utterances: list[_Utterance], protocol: str) -> tuple[dict[str, str], list[Note]]:
    """The split of each id, and notes that say how it was made."""
    sizes = Counter(u.part for u in utterances)
    fixed: dict[str | None, str] = {}
    if not sizes["TRAIN"]:
        rule = "There is no TRAIN folder in the source, so all its speakers are split."
    elif not sizes["TEST"]:
        rule = "Train and dev are both from TRAIN, and there is no TEST folder."
    elif protocol == "tune":
        rule, fixed = "Train and dev are both from TRAIN, and test is TEST.", {"TEST": "test"}
    else:
        rule, fixed = "Train is TRAIN, and dev is TEST.", {"TRAIN": "train", "TEST": "dev"}
    notes = [Note(rule)]
    speakers = sorted({u.speaker for u in utterances if u.part not in fixed})
    by_speaker, note = fixed_split(speakers, "speaker", _HELD_OUT_EVERY)
    if speakers:
        notes.append(note)
    if sizes != Counter(_WHOLE_CORPUS):
        speaker_count = len({u.speaker for u in utterances})
        notes.append(
            Note(
                "This is a partial or altered TIMIT, so not the standard benchmark: it has "
                f"{counted(len(utterances), 'utterance')} by {counted(speaker_count, 'speaker')}, "
                "where the whole corpus has 4,620 in TRAIN and 1,680 in TEST."
            )
        )
    return {u.id: fixed.get(u.part) or by_speaker[u.speaker] for u in utterances}, notes


def _words(corpus: Corpus, utterance: _Utterance) -> str | Fault:
    def fault(reason: str, line: int | None = None) -> Fault:
        return Fault(corpus.place(utterance.words or utterance.path, line), reason, utterance.id)

    if utterance.audio is None:
        return fault("there is no .WAV, .sph or .flac file of this name beside it.")
    if utterance.words is None:
        return fault("the transcript is missing: there is no .WRD file of this name beside it.")
    try:
        text = read_text(utterance.words)
    except DataError as error:
        return fault(str(error))
    words = []
    for number, line in enumerate(text.split("\n"), 1):
        if NOT_UTF8.search(line):
            return fault("this line is not UTF-8.", number)
        if match := _WORD_LINE.fullmatch(line):
            words.append(match[1])
        elif line.strip():
            found = line.strip()[:60]
            return fault(f"expected a start sample, an end sample and a word: {found!r}.", number)
    return " ".join(words) or fault("the transcript has no words.", 1)
