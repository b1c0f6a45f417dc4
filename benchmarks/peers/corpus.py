"""The data that every contender gets, made by repeating real speech and text."""

import json
import re
from functools import cached_property
from itertools import cycle, pairwise
from pathlib import Path

import numpy as np
import soundfile

RATE = 16_000
FULL_SCALE = 32768
CLIPS_A_BATCH = 32
PAIRS_A_BATCH = 128
MAX_TOKENS = 128
EOS = 1
FIRST_ID = 2
SHARD_MEGABYTES = (4, 16, 64)
"""The sizes that a peer tries for its shards in a bucket."""


class Corpus:
    """No two examples are equal, so that a check can tell a lost one from a repeated one."""

    def __init__(self, folder: Path, clips: int | None = None) -> None:
        self.folder = folder
        facts = json.loads((folder / "corpus.json").read_text())
        self.transcripts: list[str] = facts["transcripts"][:clips]
        self.lengths = np.array(facts["lengths"][:clips])
        self.vocab_size: int = facts["vocab_size"]
        self.num_clips, self.num_pairs = len(self.lengths), facts["pairs"]
        self.seconds = float(self.lengths.sum() / RATE)

    def path(self, number: int, kind: str = "wav") -> Path:
        return self.folder / kind / f"{number:06d}.{kind}"

    def pcm(self, number: int) -> np.ndarray:
        return soundfile.read(self.path(number), dtype="int16")[0]

    def targets(self, number: int) -> np.ndarray:
        return byte_ids(self.transcripts[number])

    @cached_property
    def _text(self) -> dict[str, np.ndarray]:
        return {
            name: np.asarray(np.load(self.folder / f"{name}.npy", mmap_mode="r"))
            for name in ("ids", "offsets")
        }

    def pair(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """Ids that end in EOS. Tokenising is no part of any job."""
        start, middle, end = self._text["offsets"][2 * number : 2 * number + 3]
        return self._text["ids"][start:middle], self._text["ids"][middle:end]

    def pair_lengths(self) -> np.ndarray:
        return np.diff(self._text["offsets"]).reshape(-1, 2).max(axis=1)


def in_bucket(folder: Path) -> str:
    """Where the race has put a copy of a contender's folder."""
    return f"s3://corpora/{folder.parent.name}/{folder.name}"


def byte_ids(text: str) -> np.ndarray:
    return np.append(np.frombuffer(text.encode(), np.uint8).astype(np.int32) + FIRST_ID, EOS)


def write(reference: Path, folder: Path, seconds: float, pairs: int) -> None:
    facts = _write_audio(reference / "data/librispeech", folder, seconds)
    facts |= _write_text(reference / "data/gum", folder, pairs)
    (folder / "corpus.json").write_text(json.dumps(facts))


def _write_audio(source: Path, folder: Path, seconds: float) -> dict:
    clips = []
    for listing in sorted(source.rglob("*.trans.txt")):
        for line in listing.read_text().splitlines():
            name, text = line.split(" ", 1)
            clips.append((soundfile.read(listing.parent / f"{name}.flac", dtype="int16")[0], text))
    if not clips:
        raise SystemExit(f"{source} holds no LibriSpeech chapter.")
    transcripts, lengths = [], []
    for number, (pcm, text) in enumerate(cycle(clips)):
        if sum(lengths) >= seconds * RATE:
            break
        lap = number // len(clips)
        pcm = np.roll(pcm, 1000 * lap)[: len(pcm) - 37 * lap % 4000]
        for kind in ("wav", "flac"):
            (folder / kind).mkdir(parents=True, exist_ok=True)
            soundfile.write(folder / kind / f"{number:06d}.{kind}", pcm, RATE, "PCM_16")
        transcripts.append(f"{text} {number}")
        lengths.append(len(pcm))
    return {"transcripts": transcripts, "lengths": lengths}


def _write_text(source: Path, folder: Path, pairs: int) -> dict:
    """A pair is a sentence and the next one, a word an id, which gives translation's lengths."""
    words: dict[str, int] = {}

    def ids(tokens: list[str]) -> list[int]:
        return [words.setdefault(t, len(words) + FIRST_ID) for t in tokens[: MAX_TOKENS - 2]]

    trees = [t for p in sorted(source.glob("*.ptb")) for t in p.read_text("utf-8").split("(ROOT")]
    sentences = [tuple(ids(found)) for t in trees if (found := re.findall(r" ([^\s()]+)\)", t))]
    distinct = list(dict.fromkeys(pairwise(sentences)))
    if not distinct:
        raise SystemExit(f"{source} holds no .ptb files.")
    rows = []
    for number in range(pairs):
        lap, place = divmod(number, len(distinct))
        first, second = distinct[place]
        rows += [[*ids([f"<{lap}>"]), *first, EOS], [*second, EOS]]
    np.save(folder / "ids.npy", np.array([i for row in rows for i in row], np.int32))
    np.save(folder / "offsets.npy", np.cumsum([0, *map(len, rows)]))
    return {"pairs": pairs, "vocab_size": len(words) + FIRST_ID}
