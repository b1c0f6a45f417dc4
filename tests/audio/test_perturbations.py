import json

import numpy as np
import pytest
import soundfile

from utterset import audio
from utterset.errors import ConfigError, DataError, NotFoundError

RATE = 16000
TONE = (0.1 * np.sin(2 * np.pi * 1000 * np.arange(RATE) / RATE)).astype(np.float32)


def perturbed(step, samples=TONE, seed=0):
    return step.perturb(samples.copy(), RATE, np.random.default_rng(seed))


def level(samples):
    return 10 * np.log10(np.mean(np.square(samples, dtype=float)))


def pitch(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * RATE / len(samples)


def saved(path, samples, rate=RATE):
    soundfile.write(path, samples, rate, "FLOAT")
    return path


def test_speed_changes_pitch_and_length_together():
    results = [perturbed(audio.SpeedPerturbation(num_rates=3), seed=seed) for seed in range(12)]
    found = {(len(samples), round(pitch(samples))) for samples in results}
    assert found == {(17778, 900), (16000, 1000), (14545, 1100)}
    any_rate = audio.SpeedPerturbation(num_rates=-1)
    assert len({len(perturbed(any_rate, seed=seed)) for seed in range(8)}) == 8


def test_gain_covers_its_range():
    step = audio.GainPerturbation(-6, 3)
    gains = [level(perturbed(step, seed=seed)) - level(TONE) for seed in range(100)]
    assert -6 <= min(gains) < -5.5
    assert 2.5 < max(gains) <= 3


def test_a_shift_keeps_the_length_and_some_of_the_sound():
    ramp = np.arange(1, 101, dtype=np.float32)
    assert perturbed(audio.ShiftPerturbation(1, 1), ramp).tolist() == [*range(17, 101)] + [0] * 16
    assert perturbed(audio.ShiftPerturbation(-1, -1), ramp).tolist() == [0] * 16 + [*range(1, 85)]
    np.testing.assert_array_equal(perturbed(audio.ShiftPerturbation(9, 9), ramp), ramp)


def test_white_noise_has_its_level():
    found = perturbed(audio.WhiteNoisePerturbation(-40, -40))
    assert level(found - TONE) == pytest.approx(-40, abs=0.2)


@pytest.mark.parametrize(("frames", "rate"), [(3000, RATE), (90_000, RATE), (90_000, 44100)])
def test_noise_is_added_at_the_ratio_from_anywhere_in_its_file(tmp_path, frames, rate):
    saved(tmp_path / "a.WAV", np.random.default_rng(0).normal(0, 0.1, frames), rate)
    (tmp_path / "._a.wav").write_text("Not audio.")
    step = audio.NoisePerturbation(audio_path=tmp_path, min_snr_db=7, max_snr_db=7)
    noises = [perturbed(step, seed=seed) - TONE for seed in range(5)]
    assert len({noise[500] for noise in noises}) == 5
    for noise in noises:
        assert level(TONE) - level(noise) == pytest.approx(7, abs=1e-3)
        assert level(noise[-1000:]) == pytest.approx(level(noise), abs=1)


def test_a_manifest_names_stretches_of_noise(tmp_path):
    saved(tmp_path / "a.wav", np.repeat([-0.5, 0.5, -0.5], 2 * RATE))
    line = {"audio_filepath": "a.wav", "offset": 2, "duration": 2}
    (tmp_path / "noise.json").write_text(json.dumps(line) + "\n\n")
    step = audio.NoisePerturbation(tmp_path / "noise.json", max_gain_db=-60, max_snr_db=10)
    for seed in range(10):
        np.testing.assert_allclose(perturbed(step, seed=seed) - TONE, 0.0005, atol=1e-7)


def test_silence_on_either_side_adds_nothing(tmp_path):
    silent, loud = saved(tmp_path / "a.wav", 0 * TONE), saved(tmp_path / "b.wav", TONE)
    np.testing.assert_array_equal(perturbed(audio.NoisePerturbation(audio_path=silent)), TONE)
    for kind in (audio.NoisePerturbation, audio.ImpulsePerturbation):
        assert not perturbed(kind(audio_path=loud), 0 * TONE).any()
    with pytest.raises(DataError, match=r"a\.wav: this impulse response is silent"):
        perturbed(audio.ImpulsePerturbation(audio_path=silent))


@pytest.mark.parametrize(("shift", "start"), [(True, 40), (False, 0)])
def test_a_room_is_a_convolution_at_the_same_level(tmp_path, speech, shift, start):
    room = np.random.default_rng(0).normal(0, 0.05, (800, 2))
    room[40, 0] = -0.9
    step = audio.ImpulsePerturbation(
        audio_path=saved(tmp_path / "a.wav", room), shift_impulse=shift
    )
    expected = np.convolve(speech, room[:, 0])[start : start + len(speech)]
    expected *= np.linalg.norm(speech) / np.linalg.norm(expected)
    np.testing.assert_allclose(perturbed(step, speech), expected, atol=1e-5)


def test_channels_are_changed_alike(speech_files):
    for step in (
        audio.SpeedPerturbation(1.1, 1.1),
        audio.GainPerturbation(),
        audio.ShiftPerturbation(),
        audio.NoisePerturbation(audio_path=speech_files),
        audio.ImpulsePerturbation(audio_path=speech_files),
    ):
        both = perturbed(step, np.stack([TONE, TONE], axis=1))
        np.testing.assert_allclose(both, np.stack([perturbed(step)] * 2, axis=1), atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "arguments", "cause"),
    [
        (audio.SpeedPerturbation, {"min_speed_rate": 0}, "min_speed_rate"),
        (audio.SpeedPerturbation, {"num_rates": 0}, "num_rates"),
        (audio.GainPerturbation, {"min_gain_dbfs": 11}, "not 11 and 10"),
        (audio.ShiftPerturbation, {"max_shift_ms": "5"}, "needs numbers"),
        (audio.WhiteNoisePerturbation, {"max_level": float("nan")}, "max_level"),
        (audio.NoisePerturbation, {}, "manifest_path or audio_path"),
        (audio.ImpulsePerturbation, {"audio_path": 3}, "a path"),
    ],
)
def test_settings_that_cannot_work(kind, arguments, cause):
    with pytest.raises(ConfigError, match=cause):
        kind(**arguments)


def test_missing_noise_is_found_before_training(tmp_path):
    with pytest.raises(NotFoundError, match="finds no audio"):
        audio.NoisePerturbation(audio_path=tmp_path)
    with pytest.raises(NotFoundError, match="not there"):
        audio.NoisePerturbation(manifest := tmp_path / "noise.json")
    for line, cause in (('{"audio_filepath": "b.wav"}', "no audio file"), ("[1]", "JSON object")):
        manifest.write_text(f"\n{line}")
        with pytest.raises((NotFoundError, DataError), match=rf"noise\.json:2: .*{cause}"):
            audio.NoisePerturbation(manifest)
