"""The limit: one core turns int16 that is in memory into float32, with no scaling or padding."""

from pathlib import Path

import numpy as np
from collate import passes
from corpus import CLIPS_A_BATCH, Corpus


def write(corpus: Corpus, folder: Path, layout: str) -> None:
    np.save(folder / "pcm.npy", np.concatenate([corpus.pcm(i) for i in range(corpus.num_clips)]))


def audio(corpus: Corpus, folder: Path, epochs: int | None, whole: bool):
    """Copies the `whole` corpus at once, or a batch's worth at a time, into one array."""
    pcm = np.load(folder / "pcm.npy")
    parts = np.array_split(pcm, 1 if whole else -(-corpus.num_clips // CLIPS_A_BATCH))
    out = np.ones(len(parts[0]), np.float32)
    for _ in passes(epochs):
        for part in parts:
            np.copyto(out[: len(part)], part)
            yield {"inputs": out, "inputs_length": np.array([len(part)])}
