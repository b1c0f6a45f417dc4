import kaldi_native_fbank
import librosa
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from utterset.audio.log_mel import PRESETS, LogMel
from utterset.errors import ConfigError

RATE = 16000


def kaldi(samples, rate, bins):
    options = kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither, options.frame_opts.samp_freq = 0, rate
    options.mel_opts.num_bins = bins
    fbank = kaldi_native_fbank.OnlineFbank(options)
    fbank.accept_waveform(rate, (samples * 32768).tolist())
    fbank.input_finished()
    return np.stack([fbank.get_frame(i) for i in range(fbank.num_frames_ready)])


def whisper(samples, bins):
    """The recipe of Radford et al., on a clip that silence follows."""
    power = librosa.feature.melspectrogram(
        y=np.pad(samples.astype(float), (0, 1000)),
        **{"sr": RATE, "n_fft": 400, "hop_length": 160, "n_mels": bins, "pad_mode": "reflect"},
    )
    decibels = librosa.power_to_db(power, amin=1e-10, top_db=80)
    return decibels.T[: max(len(samples) // 160, 1)] / 40 + 1


@pytest.mark.parametrize(
    ("rate", "bins"), [(16000, 80), (16000, 23), (16000, 100), (8000, 40), (22050, 80), (44100, 64)]
)
def test_kaldi_agrees_with_kaldi_native_fbank(speech, rate, bins):
    for samples in (speech, np.pad(speech, 2000), speech + np.float32(0.05)):
        found = LogMel(rate, "kaldi", bins)(samples)
        np.testing.assert_allclose(found, kaldi(samples, rate, bins), atol=5e-3, strict=True)


@pytest.mark.parametrize("bins", [80, 128])
def test_whisper_agrees_with_librosa(speech, bins):
    for samples in (speech, np.pad(speech, 2000), speech / 1000, np.zeros(500, np.float32)):
        found = LogMel(RATE, "whisper", bins)(samples)
        np.testing.assert_allclose(found, whisper(samples, bins), atol=1e-4)


@given(st.integers(1, 1200) | st.integers(20_400, 21_000))
def test_every_length_has_the_right_frames(speech, length):
    samples = speech[9000 : 9000 + length]
    np.testing.assert_allclose(LogMel(RATE, "whisper")(samples), whisper(samples, 80), atol=1e-4)
    expected = kaldi(np.pad(samples, (0, max(400 - length, 0))), RATE, 80)
    np.testing.assert_allclose(LogMel(RATE)(samples), expected, atol=5e-3)


def test_a_click_after_the_last_frame_sets_whispers_floor():
    samples = np.zeros(1759, np.float32)
    samples[-1] = 1
    np.testing.assert_allclose(LogMel(RATE, "whisper")(samples), whisper(samples, 80), atol=1e-4)


@pytest.mark.parametrize("preset", PRESETS)
def test_no_samples_give_no_frames(preset):
    assert LogMel(RATE, preset, 40, 2)(np.zeros(0, np.float32)).shape == (0, 120)


@pytest.mark.parametrize("length", [400, 900, 20_000])
def test_deltas_are_librosas_slopes_over_repeated_ends(speech, length):
    plain = LogMel(RATE)(speech[:length])
    first = librosa.feature.delta(np.pad(plain, ((4, 4), (0, 0)), "edge"), width=5, axis=0)
    second = librosa.feature.delta(first, width=5, axis=0)
    expected = np.hstack([plain, first[4:-4], second[4:-4]])
    np.testing.assert_allclose(LogMel(RATE, deltas=2)(speech[:length]), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [((8000, "whisper"), "16,000 Hz"), ((8000, "kaldi", 200), "only 128"), ((50,), "from 1,000")],
)
def test_features_that_cannot_be_made(arguments, cause):
    with pytest.raises(ConfigError, match=cause):
        LogMel(*arguments)
