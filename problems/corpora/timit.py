"""Tensor2Tensor's three TIMIT problems."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

from utterset import ConfigError, registry
from utterset.encoders import SubwordTextEncoder
from utterset.features import Audio, Feature, Text
from utterset.problems import Problem, ProblemHParams, SpaceID, SpeechRecognitionProblem
from utterset.problems.corpora.timit_files import (
    HELD_OUT_EVERY,
    PART_SIZES,
    Utterance,
    find_utterances,
    read_labels,
)
from utterset.problems.settings import count, setting
from utterset.sources import Corpus, Fault, Note, counted, fixed_split, verdict

__all__ = [
    "AudioTimitCharactersTune",
    "AudioTimitProblem",
    "AudioTimitTokens8kTest",
    "AudioTimitTokens8kTune",
]


class AudioTimitProblem(SpeechRecognitionProblem):
    """TIMIT's audio as PCM bytes, to its words. Train and dev are both from TRAIN."""

    audio_format = "pcm_bytes"
    audio_in_records = "pcm_bytes"
    _protocol: ClassVar[str] = "tune"

    def read(self, corpus: Corpus) -> Iterable[Any]:
        return read_timit(corpus, self._protocol)

    def eval_metrics(self) -> list[str]:
        return Problem.eval_metrics(self)


@registry.register_problem
class AudioTimitCharactersTune(AudioTimitProblem):
    """TIMIT to characters, with train and dev both from TRAIN."""

    def hparams(self, defaults: ProblemHParams, model_hparams: Any) -> None:
        super().hparams(defaults, model_hparams)
        # Enough for the encoder's 258 ids, since UTF-8 has no byte above 0xF4.
        defaults.vocab_size["targets"] = 256


@registry.register_problem
class AudioTimitTokens8kTune(AudioTimitProblem):
    """TIMIT to 8k subwords, with train and dev both from TRAIN."""

    target_vocab_size: int = setting(2**13, count())
    """The number of subwords to aim for, which is in the vocabulary's file name."""

    def features(self) -> Mapping[str, Feature]:
        size = self.target_vocab_size
        targets = Text(SubwordTextEncoder(vocab_size=size), vocab_file=f"vocab.endefr.{size}")
        return {"inputs": Audio(), "targets": targets}

    def hparams(self, defaults: ProblemHParams, model_hparams: Any) -> None:
        super().hparams(defaults, model_hparams)
        defaults.batch_size_multiplier = 256
        defaults.loss_multiplier = 2.0
        defaults.input_space_id = SpaceID.AUDIO_SPECTRAL
        defaults.target_space_id = SpaceID.EN_TOK


@registry.register_problem
class AudioTimitTokens8kTest(AudioTimitTokens8kTune):
    """TIMIT to 8k subwords, with TRAIN as train and TEST as dev."""

    _protocol = "test"


def read_timit(corpus: Corpus, protocol: str) -> Iterator[Any]:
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
            yield utterance.example(splits[utterance.id], " ".join(words))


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
    if sizes != Counter(PART_SIZES):
        speaker_count = len({u.speaker for u in utterances})
        reason = (
            f"it is a partial or altered TIMIT, with {counted(len(utterances), 'utterance')} by "
            f"{counted(speaker_count, 'speaker')}, where the whole corpus has 4,620 in TRAIN and "
            "1,680 in TEST"
        )
    notes.append(verdict("TIMIT", reason))
    return {u.id: fixed.get(u.part) or by_speaker[u.speaker] for u in utterances}, notes
