"""TIMIT as the LDC ships it, and the copies of it that go round."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Generator, Iterator
from dataclasses import dataclass
from pathlib import Path

from utterset.audio.clip import Clip
from utterset.errors import ConfigError, DataError
from utterset.sources.corpus import Corpus, counted
from utterset.sources.files import portable
from utterset.sources.sample import Fault, Note, Sample, Samples
from utterset.sources.splits import fixed_split
from utterset.sources.standard import verdict
from utterset.text_decoding import SURROGATE

# Best first: a twin was made from the file that the LDC shipped, which is called .WAV.
_AUDIO = ("wav", "sph", "wav.wav", "sph.wav", "flac")
_SENTENCE = re.compile(r"s[aix]\d+")
_LABEL_LINE = re.compile(r"\s*\d+\s+\d+\s+(\S+)\s*")
_WHOLE_CORPUS = {"TRAIN": 4620, "TEST": 1680}
HELD_OUT_EVERY = 5


@dataclass(frozen=True, slots=True)
class Utterance:
    id: str
    speaker: str
    part: str | None
    """TRAIN or TEST, if it lies in such a folder."""
    audio: Path | None
    words: Path | None
    phones: Path | None
    path: Path
    """The file that stands for it in messages."""

    def sample(self, corpus: Corpus, split: str, targets: str) -> Sample:
        fields = {"inputs": Clip(self.path), "targets": targets}
        place = corpus.place(self.path)
        return Sample(self.id, split, fields, place, extras={"speaker": self.speaker})


def read_timit(corpus: Corpus, protocol: str) -> Samples:
    """Yields each utterance in order of id: its audio, and the words of its .WRD file.

    Under `tune`, every fifth speaker of TRAIN is dev, the others are train, and TEST is test.
    Under `test`, TRAIN is train and TEST is dev. SA sentences stay.
    """
    if protocol not in ("tune", "test"):
        raise ConfigError(f'The TIMIT protocol is "tune" or "test", not {protocol!r}.')
    utterances = yield from find_utterances(corpus)
    splits, notes = _splits(utterances, protocol)
    yield from notes
    for utterance in utterances:
        words = read_labels(corpus, utterance)
        if isinstance(words, Fault):
            yield words
        else:
            yield utterance.sample(corpus, splits[utterance.id], " ".join(words))


def find_utterances(corpus: Corpus) -> Generator[Fault | Note, None, list[Utterance]]:
    found = list(_find(corpus))
    if not found:
        raise corpus.nothing_found(
            "TIMIT utterances",
            "audio such as SA1.WAV beside words such as SA1.WRD, in a folder for each speaker",
        )
    return (yield from _choose(corpus, found))


def _find(corpus: Corpus) -> Iterator[Utterance]:
    groups: dict[tuple[Path, str], dict[str, Path]] = defaultdict(dict)
    for path in corpus.files:
        sentence, _, ending = portable(path.name).lower().partition(".")
        if ending in (*_AUDIO, "wrd", "phn"):
            groups[path.parent, sentence].setdefault(ending, path)
    with_words = {folder for (folder, _), files in groups.items() if files.keys() & {"wrd", "phn"}}
    for (folder, sentence), files in groups.items():
        if folder not in with_words and not _SENTENCE.fullmatch(sentence):
            continue
        # NLTK puts the dialect region in the name of the speaker's folder.
        speaker = re.sub(r"^dr\d[-_]", "", portable(folder.name).lower())
        # A folder higher than <part>/<region>/<speaker> only says where the corpus was put.
        above = [name.upper() for name in folder.relative_to(corpus.root).parts[-3:-1]]
        part = next((name for name in reversed(above) if name in _WHOLE_CORPUS), None)
        audio = next((files[ending] for ending in _AUDIO if ending in files), None)
        words, phones = files.get("wrd"), files.get("phn")
        path = audio or words or files["phn"]
        yield Utterance(f"{speaker}_{sentence}", speaker, part, audio, words, phones, path)


def _choose(
    corpus: Corpus, found: list[Utterance]
) -> Generator[Fault | Note, None, list[Utterance]]:
    """Returns one copy of each utterance, in order of id. Yields what became of the others."""
    if any(u.part == "TRAIN" for u in found) and (loose := [u.path for u in found if not u.part]):
        found = [u for u in found if u.part]
        yield Note(
            f"Passed over {counted(len(loose), 'utterance')} outside TRAIN and TEST: "
            f"{corpus.listing(loose)}."
        )
    chosen: dict[str, Utterance] = {}
    copies = []
    for utterance in sorted(
        found, key=lambda u: (u.part != "TRAIN", not (u.audio and u.words), not u.phones)
    ):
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


def _splits(utterances: list[Utterance], protocol: str) -> tuple[dict[str, str], list[Note]]:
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
    by_speaker, note = fixed_split(speakers, "speaker", HELD_OUT_EVERY)
    if speakers:
        notes.append(note)
    reason = "it has Tensor2Tensor's splits, and keeps the SA sentences"
    if sizes != Counter(_WHOLE_CORPUS):
        speaker_count = len({u.speaker for u in utterances})
        reason = (
            f"it is a partial or altered TIMIT, with {counted(len(utterances), 'utterance')} by "
            f"{counted(speaker_count, 'speaker')}, where the whole corpus has 4,620 in TRAIN and "
            "1,680 in TEST"
        )
    notes.append(verdict("TIMIT", reason))
    return {u.id: fixed.get(u.part) or by_speaker[u.speaker] for u in utterances}, notes


def read_labels(
    corpus: Corpus, utterance: Utterance, phones: Collection[str] | None = None
) -> list[str] | Fault:
    """The words of its .WRD file, or, given the `phones` that may occur, those of its .PHN file."""
    path, ending, noun = (
        (utterance.phones, ".PHN", "phone") if phones else (utterance.words, ".WRD", "word")
    )

    def fault(reason: str, line: int | None = None) -> Fault:
        return Fault(corpus.place(path or utterance.path, line), reason, utterance.id)

    if utterance.audio is None:
        return fault("there is no .WAV, .sph or .flac file of this name beside it.")
    if path is None:
        return fault(
            f"the transcript is missing: there is no {ending} file of this name beside it."
        )
    try:
        file = corpus.text_file(path)
        text = file.whole()
    except DataError as error:
        return corpus.fault(path, error, utterance.id)
    labels = []
    for number, line in enumerate(text.split("\n"), 1):
        if SURROGATE.search(line):
            return fault(f"this line {file.misfit}", number)
        if match := _LABEL_LINE.fullmatch(line):
            labels.append(match[1].lower() if phones else match[1])
            if phones and labels[-1] not in phones:
                return fault(f"{match[1][:60]!r} is not one of the {len(phones)} phones.", number)
        elif line.strip():
            found = line.strip()[:60]
            return fault(f"expected a start sample, an end sample and a {noun}: {found!r}.", number)
    return labels or fault(f"the transcript has no {noun}s.", 1)
