"""Problems that hold the samples that a test hands them, for checking and exporting."""

import numpy as np

from utterset import SpeechRecognitionProblem, Text2TextProblem

RATE = 16_000
WORDS = ["amber", "birch", "cedar", "delta", "ember", "fjord", "grove", "haven"]


def voice(seed, seconds=1.0):
    """Noise in whole 16-bit steps, far from silence and from full scale."""
    noise = np.random.default_rng(seed).normal(0, 2000, int(seconds * RATE))
    return (np.rint(noise) / 32768).astype(np.float32)


def sentence(number):
    return " ".join(WORDS[number >> shift & 7] for shift in (6, 3, 0))


def clean_speech():
    """By id: 12 training clips of three speakers, and 4 dev clips of a fourth."""
    return {
        f"clip{i}": {
            "split": "train" if i < 12 else "dev",
            "inputs": voice(i, 1 + i / 50),
            "targets": sentence(i),
            "speaker": f"speaker{i // 4}",
        }
        for i in range(16)
    }


def clean_text():
    return {
        f"line{i}": {
            "split": "train" if i < 30 else "dev",
            "inputs": sentence(i),
            "targets": sentence(i)[::-1],
        }
        for i in range(40)
    }


class _Given:
    def prepared(self, folder, rows, **options):
        self._rows = rows
        (folder / "corpus").mkdir(parents=True, exist_ok=True)
        self.prepare(folder / "data", folder / "corpus", workers=1, **options)
        return self

    def read(self, corpus):
        return ({"id": name, **row} for name, row in self._rows.items())


class GivenSpeech(_Given, SpeechRecognitionProblem):
    pass


class GivenText(_Given, Text2TextProblem):
    vocab_type = "character"
