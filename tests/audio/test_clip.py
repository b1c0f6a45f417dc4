import pickle
import wave

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from utterset.audio.clip import Clip, conform, read_clip
from utterset.errors import ConfigError, DataError

RATE = 16000
NOISE = np.random.default_rng(0).integers(-32768, 32768, RATE + 37).astype(np.int16)


def tone(rate, hertz=440):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(rate) / rate)


def saved(path, samples, rate=RATE, **options):
    soundfile.write(path, samples, rate, **options)
    return path


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("mes données") / "bruit é.wav", NOISE)


@pytest.mark.parametrize("kind", ["WAV", "WAVEX", "RF64", "W64", "FLAC", "NIST", "AIFF", "AU"])
def test_16_bit_audio_is_exact_whatever_its_name(tmp_path, kind):
    path = saved(tmp_path / "SA1.WAV", NOISE, format=kind, subtype="PCM_16")
    np.testing.assert_array_equal(read_clip(Clip(path), RATE), NOISE, strict=True)


@pytest.mark.parametrize("subtype", ["PCM_24", "FLOAT"])
def test_finer_audio_keeps_its_precision(tmp_path, subtype):
    samples = read_clip(Clip(saved(tmp_path / "a.wav", tone(RATE), subtype=subtype)), RATE)
    assert samples.dtype == np.float32
    np.testing.assert_allclose(samples, tone(RATE), atol=2**-22)


def test_channels_are_averaged(tmp_path):
    path = saved(tmp_path / "a.wav", np.stack([NOISE, NOISE[::-1]], axis=1))
    expected = (NOISE.astype(float) + NOISE[::-1]) / 65536
    np.testing.assert_array_equal(read_clip(Clip(path), RATE), expected)


@pytest.mark.parametrize("rate", [8000, 22050, 48000])
def test_resampling_keeps_pitch_length_and_level(tmp_path, rate):
    samples = read_clip(Clip(saved(tmp_path / "a.wav", tone(rate), rate)), RATE)
    assert len(samples) == RATE
    np.testing.assert_allclose(samples[200:-200], tone(RATE)[200:-200], atol=1e-3)


def test_resampling_removes_what_the_new_rate_cannot_hold():
    assert np.abs(conform(tone(48000, 12000), 48000, RATE)[200:-200]).max() < 1e-3


def test_a_file_longer_than_one_block(tmp_path):
    samples = np.resize(NOISE, (1 << 21) + 5)
    assert np.array_equal(read_clip(Clip(saved(tmp_path / "a.wav", samples)), RATE), samples)


@given(st.integers(1, len(NOISE) - 1), st.integers(1, 1600))
def test_a_stretch_is_cut_at_the_frame(noise, start, frames):
    samples = read_clip(Clip(noise, start / RATE, frames / RATE), RATE)
    np.testing.assert_array_equal(samples, NOISE[start : start + frames])


@pytest.mark.parametrize(
    ("duration", "frames"), [(1.0, len(NOISE)), (1.1, len(NOISE)), (0.99, 15840), (0.5, 8000)]
)
def test_a_rounded_duration_means_the_whole_file(noise, duration, frames):
    assert len(read_clip(Clip(noise, 0, duration), RATE)) == frames


@pytest.mark.parametrize(
    ("offset", "duration", "cause"),
    [
        (2, None, "offset, 2 s, is past"),
        (-1, None, "offset must be"),
        (0.5, 0.7, "ends at 1.200 s"),
        (0, 0, "at least one frame"),
        (0, float("nan"), "at least one frame"),
    ],
)
def test_a_stretch_outside_the_file(noise, offset, duration, cause):
    with pytest.raises(DataError, match=cause):
        read_clip(Clip(noise, offset, duration), RATE)


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "OGG", "MP3"])
def test_a_corpus_says_how_far_a_clip_may_overshoot(tmp_path, kind):
    path = saved(tmp_path / "a", NOISE[:RATE] // 2, format=kind)
    clip = pickle.loads(pickle.dumps(Clip(path, 0.5, 1, overshoot_seconds=0.5)))
    np.testing.assert_array_equal(read_clip(clip, RATE), read_clip(Clip(path), RATE)[RATE // 2 :])
    for wrong in (Clip(path, 0.5, 0.61), Clip(path, 0.5, 1.01, overshoot_seconds=0.5)):
        with pytest.raises(DataError, match=r"past the file's end at 1\.000 s"):
            read_clip(wrong, RATE)


@pytest.mark.parametrize("kind", ["WAV", "RF64", "W64", "FLAC", "NIST", "AIFF", "AU", "OGG", "MP3"])
def test_a_cut_off_file_is_not_read_as_a_shorter_one(tmp_path, kind):
    path = saved(tmp_path / "a", np.tile(NOISE // 2, 3), format=kind)
    assert len(read_clip(Clip(path), RATE)) == 3 * len(NOISE)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(DataError, match="cut off"):
        read_clip(Clip(path), RATE)


def test_errors_name_the_file_and_the_cause(tmp_path):
    (tmp_path / "text.wav").write_text("This is no audio at all.")
    (tmp_path / "a.raw").write_bytes(NOISE.tobytes())
    saved(tmp_path / "none.wav", NOISE[:0])
    saved(tmp_path / "nan.wav", np.array([0, np.nan]), subtype="FLOAT")
    causes = {
        "gone.wav": "no such audio file",
        "text.wav": "not audio",
        "a.raw": "sample rate",
        "none.wav": "no samples",
        "nan.wav": "NaN",
        "": "cannot be read",
    }
    for name, cause in causes.items():
        with pytest.raises(DataError, match=cause) as caught:
            read_clip(Clip(tmp_path / name), RATE)
        assert str(caught.value).startswith(f"{tmp_path / name}: ")


@given(arrays(np.int16, st.integers(2, 50)))
def test_every_type_of_array_has_one_scale(samples):
    np.testing.assert_array_equal(conform(samples[:, None], RATE, RATE), samples, strict=True)
    for same in (samples.astype(np.int32) << 16, samples / 32768, np.stack([samples] * 2, 1)):
        np.testing.assert_array_equal(conform(same, RATE, RATE), samples / 32768)


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        ([], "no samples"),
        ([[0.1], [0.1, 0.2]], "differ in length"),
        (np.zeros((2, 100)), "shaped"),
        ([1, 2], "no known full scale"),
        (NOISE.astype(np.int32), "fits in 16 bits"),
        (NOISE.astype(np.float32), "scale them"),
    ],
)
def test_an_array_whose_meaning_is_unclear_is_refused(samples, cause):
    with pytest.raises(DataError, match=cause):
        conform(samples, RATE, RATE)


def test_rates_must_be_positive():
    with pytest.raises(ConfigError):
        conform(NOISE, RATE, 0)
    with pytest.raises(DataError):
        conform(NOISE, 0, RATE)


def test_real_sphere_files(corpora):
    folder = corpora / "audio_formats/sphere"
    with wave.open(str(corpora / "timit_sample/dr1-fvmh0/sa2.wav")) as sound:
        expected = sound.readframes(sound.getnframes())
    assert read_clip(Clip(corpora / "timit_sample/dr1-fvmh0/sa2.sph"), RATE).tobytes() == expected
    alaw, decoded = (read_clip(Clip(folder / f"123_2alaw.{end}"), RATE) for end in ("sph", "wav"))
    np.testing.assert_array_equal(alaw, decoded)
    with wave.open(str(folder / "123_1pcle.wav")) as sound:
        expected = sound.readframes(sound.getnframes())
    assert read_clip(Clip(folder / "123_1pcle_shn.sph"), 20000).tobytes() == expected


def test_real_files_of_every_format_are_as_long_as_they_say(corpora):
    paths = [
        path
        for folder in ("audio_formats", "common_voice")
        for path in (corpora / folder).rglob("*")
        if path.suffix in (".wav", ".flac", ".mp3", ".opus", ".sph") and "_shn" not in path.name
    ]
    assert len(paths) > 20
    for path in paths:
        seconds = len(read_clip(Clip(path), RATE)) / RATE
        assert seconds == pytest.approx(soundfile.info(path).duration, abs=0.1), path
