"""States and stores, when files that they rest on change, and when they are release 1.0.0's."""

import hashlib
import json
import shutil

import numpy as np
import pytest
import soundfile
from sounds import sound
from spoken import snapshot, write_clips

from utterset import Batching, audio, registry
from utterset.errors import MismatchError

BATCHING = Batching(batch_size=2)
AUGMENTORS = {
    "noise": lambda folder: [(1, audio.NoisePerturbation(audio_path=folder))],
    "impulse by name": lambda folder: {"impulse": {"prob": 1, "audio_path": str(folder)}},
    "manifest": lambda folder: [(1, audio.NoisePerturbation(folder / "manifest.jsonl"))],
}


@pytest.fixture
def corpus(tmp_path):
    manifest, _ = write_clips(tmp_path / "corpus")
    registry.problem("speech_to_text").prepare(tmp_path / "data", manifest, workers=1)
    write_clips(tmp_path / "noise", 3, seed=1)
    return manifest


def plan(tmp_path, kind, state=None):
    problem = registry.problem("speech_to_text", augmentor=AUGMENTORS[kind](tmp_path / "noise"))
    return problem.batch_plan("train", tmp_path / "data", BATCHING, resume_from=state)


@pytest.mark.parametrize(("count", "seed"), [(4, 1), (3, 2)], ids=["one more", "same sizes"])
@pytest.mark.parametrize("kind", AUGMENTORS)
def test_changed_recordings_are_refused_and_their_copies_are_not(
    tmp_path, corpus, kind, count, seed
):
    first = plan(tmp_path, kind)
    state, expected = json.loads(json.dumps(first.state(3))), first[3]["inputs"]
    write_clips(tmp_path / "noise", count, seed)
    with pytest.raises(
        MismatchError, match=r"file_digests\.noise_or_impulse has changed\. Set these back"
    ):
        plan(tmp_path, kind, state)
    shutil.rmtree(tmp_path / "noise")
    write_clips(tmp_path / "noise", 3, seed=1)
    assert np.array_equal(plan(tmp_path, kind, state)[0]["inputs"], expected)


def test_a_stream_refuses_other_statistics(tmp_path, corpus):
    def stream(state=None):
        problem = registry.problem("speech_to_text", audio_format="log_mel", mel_normalize="global")
        return problem.stream(
            "train", corpus, BATCHING, data_dir=tmp_path / "data", resume_from=state
        )

    first = stream()
    next(iter(first))
    state = first.state(1)
    stream(state)
    other, _ = write_clips(tmp_path / "other", seed=5)
    registry.problem("speech_to_text").prepare(tmp_path / "data", other, overwrite=True)
    with pytest.raises(MismatchError, match=r"file_digests\.mel_statistics has changed"):
        stream(state)


def test_a_released_state_has_no_digests_and_resumes(tmp_path, corpus):
    state = plan(tmp_path, "noise").state(3)
    del state["file_digests"]
    assert plan(tmp_path, "noise", state).start_step == 3


def test_a_released_store_has_a_stamp_of_names_and_is_up_to_date(tmp_path, corpus):
    path = tmp_path / "data/speech_to_text.store/manifest.json"
    facts = [(file.name, file.stat().st_mtime_ns) for file in sorted(corpus.parent.glob("*.wav"))]
    manifest = json.loads(path.read_text())
    manifest["origin"]["stamp"] = hashlib.sha256("".join(map(ascii, facts)).encode()).hexdigest()
    path.write_text(json.dumps(manifest))
    before = snapshot(tmp_path / "data")
    assert registry.problem("speech_to_text").prepare(tmp_path / "data", corpus)["unchanged"]
    assert snapshot(tmp_path / "data") == before


def test_kaldi_s_segments_may_overshoot_by_half_a_second(tmp_path):
    soundfile.write(tmp_path / "a.wav", samples := sound(2), 16000)
    files = {"wav.scp": "r a.wav\n", "segments": "u r 0.5 2.5\nv r 1 2.6\n", "text": "u a\nv b\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    problem = registry.problem("speech_to_text")
    summary = problem.prepare(tmp_path / "data", tmp_path, on_error="skip")
    (example,) = problem.examples(*summary["splits"])
    assert summary["skipped"] == 1 and np.array_equal(example["inputs"] * 32768, samples[8000:])
