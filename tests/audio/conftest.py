import os
from pathlib import Path

import pytest
import soundfile

import utterset

# Importing librosa compiles much that the tests never run. Optimising it triples the wait.
os.environ.setdefault("NUMBA_OPT", "0")


@pytest.fixture(scope="session")
def speech_files():
    """Five read sentences, at 16 kHz."""
    return sorted((Path(utterset.__file__).parent / "demo/speech").glob("*.wav"))


@pytest.fixture(scope="session")
def speech(speech_files):
    samples = soundfile.read(speech_files[1], dtype="float32")[0]
    samples.flags.writeable = False
    return samples
