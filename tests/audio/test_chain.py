import math

import librosa
import numpy as np
import pytest
import scipy.signal
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from utterset.audio.chain import AudioChain
from utterset.audio.clip import Clip, Waveform
from utterset.errors import ConfigError, DataError

RATE = 16000
THREE = np.random.default_rng(0).normal(0, [0.01, 0.1, 0.03], (4000, 3)).astype(np.float32)


def load(samples, rate=RATE, **settings):
    return AudioChain(RATE, **settings).load(Waveform(samples, rate))


def level(samples):
    return 10 * np.log10(np.mean(np.square(samples, dtype=float), axis=0))


def test_channels_by_index_list_or_average():
    np.testing.assert_array_equal(load(THREE, channel_selector=2), THREE[:, 2])
    np.testing.assert_array_equal(load(THREE, channel_selector=(1,)), THREE[:, 1])
    np.testing.assert_array_equal(load(THREE, channel_selector=(2, 0)), THREE[:, [2, 0]])
    np.testing.assert_allclose(load(THREE), THREE.mean(axis=1), atol=1e-7)
    resampled = load(THREE, 8000, channel_selector=(2, 0))
    np.testing.assert_allclose(resampled[:, 0], load(THREE[:, 2], 8000), atol=1e-6)
    for samples, selector in ((THREE, 3), (THREE, (0, 3)), (THREE[:, 0], 3)):
        with pytest.raises(DataError, match="no channel 3"):
            load(samples, channel_selector=selector)


@pytest.mark.parametrize("rate", [8000, 11025, 22050, 44100, 48000])
def test_resampling_agrees_with_scipy_below_the_band_edge(rate):
    rng = np.random.default_rng(rate)
    hertz, phases = rng.uniform(50, 0.4 * min(rate, RATE), 30), rng.uniform(0, 6, 30)
    tones = np.sin(2 * np.pi * hertz * np.arange(rate)[:, None] / rate + phases).sum(axis=1) / 20
    common = math.gcd(rate, RATE)
    expected = scipy.signal.resample_poly(
        tones, RATE // common, rate // common, window=("kaiser", 6.0)
    )
    np.testing.assert_allclose(load(tones, rate)[200:-200], expected[200:-200], atol=1e-3)


@given(
    st.lists(
        st.tuples(st.integers(1, 5000), st.sampled_from([0, 1e-6, 2e-4, 1e-3, 0.3])),
        min_size=1,
        max_size=5,
    ),
    st.sampled_from([1, 2]),
)
def test_trimming_equals_librosa(parts, channels):
    rng = np.random.default_rng(0)
    gains = np.concatenate([np.full(frames, gain) for frames, gain in parts] + [[0, 0]])
    samples = (rng.normal(size=(channels, len(gains))) * gains).astype(np.float32)
    samples[1:] = samples[1:, ::-1] / 4
    found = load(samples.T, trim=True, channel_selector=tuple(range(channels)))
    np.testing.assert_array_equal(found, librosa.effects.trim(samples)[0].T.squeeze())


def test_trimmed_speech_stays_16_bit(speech):
    padded = np.pad(speech, (7000, 9001))
    found = load((padded * 32768).astype(np.int16), trim=True)
    assert found.dtype == np.int16
    assert len(found) < len(speech) + 4096
    np.testing.assert_array_equal(found / 32768, librosa.effects.trim(padded)[0])


def test_the_level_is_of_the_reference_channel_or_the_loudest():
    assert level(load(THREE, normalize_db=-25)) == pytest.approx(-25, abs=1e-4)
    for reference, measured in ((None, 1), (2, 2)):
        found = load(THREE, channel_selector=(0, 1, 2), normalize_db=-20, ref_channel=reference)
        expected = level(THREE) - level(THREE)[measured] - 20
        np.testing.assert_allclose(level(found), expected, atol=1e-4)


def test_the_level_is_measured_after_trimming(speech):
    found = load(np.pad(speech, 50_000), trim=True, normalize_db=-30)
    assert level(found) == pytest.approx(-30, abs=1e-4)


@pytest.mark.parametrize("value", [0, 1e-44])
def test_silence_stays_silence(value):
    silence = np.full(3000, value, np.float32)
    np.testing.assert_array_equal(load(silence, trim=True, normalize_db=-20), silence)


def test_settings_that_contradict_each_other():
    with pytest.raises(ConfigError, match="ref_channel"):
        AudioChain(RATE, (3, 4), ref_channel=3)
    with pytest.raises(ConfigError, match="above max_duration"):
        AudioChain(RATE, min_duration=2, max_duration=1)


@given(st.integers(10, 3000), st.sampled_from([8000, 16000, 22050, 32000, 44100, 48000]))
def test_a_header_gives_the_length_that_decoding_does(tmp_path_factory, frames, rate):
    path, chain = tmp_path_factory.getbasetemp() / "length.wav", AudioChain(RATE)
    soundfile.write(path, THREE[:frames], rate)
    for audio in (Clip(path), Clip(path, 3 / rate, 5 / rate), Waveform(THREE[:frames], rate)):
        assert chain.frames(audio) == len(chain.load(audio))


def test_the_limits_on_duration_are_inclusive():
    chain = AudioChain(RATE, min_duration=0.1, max_duration=4.35)
    found = [chain.filters_out(frames) for frames in (1599, 1600, 69600, 69601)]
    assert found == ["min_duration", None, None, "max_duration"]
