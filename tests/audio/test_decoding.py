import io
import sys
import tracemalloc
import wave
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

from utterset.audio import stretch
from utterset.audio.clip import Clip, conform, read_clip
from utterset.errors import DataError, MissingExtraError

RATE = 16000
STEREO = np.random.default_rng(0).integers(-9000, 9000, (3 * RATE, 2)).astype(np.int16)


def encoded(path, codec, samples=STEREO, rate=RATE, **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=rate, layout="stereo")
        names = [kind.name for kind in stream.codec.audio_formats]
        stream.format = next((name for name in names if name.startswith("s16")), names[0])
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "s16", "stereo")
        frame.sample_rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "NIST", "MP3", "OGG"])
def test_bytes_in_memory_read_as_their_file_does(tmp_path, kind):
    soundfile.write(path := tmp_path / "a", STEREO, RATE, format=kind)
    for place in ((), (0.5, 1.25)):
        in_memory = Clip(Path("row 7"), *place, content=path.read_bytes())
        assert np.array_equal(read_clip(in_memory, RATE), read_clip(Clip(path, *place), RATE))
    with pytest.raises(DataError, match=r"^row 7: .*cut off"):
        read_clip(Clip(Path("row 7"), content=path.read_bytes()[:-3000]), RATE)


def test_a_corpus_picks_its_channel_bit_for_bit(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", STEREO, RATE)
    np.testing.assert_array_equal(read_clip(Clip(path, channel=1), RATE), STEREO[:, 1], strict=True)
    for channel in (2, -1):
        with pytest.raises(DataError, match=f"2 channels.* no channel {channel}"):
            read_clip(Clip(path, channel=channel), RATE)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.m4a", "alac"), ("a.mka", "flac"), ("a.wv", "wavpack"), ("a.tta", "tta")]
)
def test_lossless_formats_through_ffmpeg_are_exact(tmp_path, name, codec):
    path = encoded(tmp_path / name, codec)
    for clip in (Clip(path), Clip(Path("x"), content=path.read_bytes())):
        np.testing.assert_array_equal(read_clip(clip, RATE, (0, 1)), STEREO, strict=True)
    for start in (1, 2):
        part = read_clip(Clip(path, start, 0.5), RATE, 1)
        np.testing.assert_array_equal(part, STEREO[start * RATE :][: RATE // 2, 1])
    encoded(path, codec, STEREO[::-1].copy() // 2)
    assert read_clip(Clip(path, 1, 0.5), RATE, 1)[0] == STEREO[-1 - RATE, 1] // 2


@pytest.mark.parametrize(("name", "codec"), [("a.m4a", "aac"), ("a.webm", "libopus")])
def test_lossy_formats_through_ffmpeg_stay_in_time(tmp_path, speech, name, codec):
    pcm = np.repeat((speech * 32768).astype(np.int16)[:, None], 2, axis=1)
    samples = read_clip(Clip(encoded(tmp_path / name, codec, pcm)), RATE)
    assert 0 <= len(samples) - len(speech) < 1024
    assert np.corrcoef(samples[: len(speech)], speech)[0, 1] > 0.98


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.m4a", "aac", {}),
        ("a.m4a", "aac", {"movflags": "faststart"}),
        ("a.webm", "libopus", {}),
        ("a.wv", "wavpack", {}),
    ],
)
def test_a_cut_off_file_is_not_read_as_a_shorter_one(tmp_path, name, codec, options):
    path = encoded(tmp_path / name, codec, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(DataError, match="cut off"):
        read_clip(Clip(path), RATE)


def test_sound_beside_a_longer_stream_is_held_to_its_own_length(tmp_path):
    with av.open(str(path := tmp_path / "a.mkv"), "w") as container:
        streams = [container.add_stream("flac", rate=RATE, layout="stereo") for _ in range(2)]
        for stream, samples in zip(streams, (STEREO, np.tile(0 * STEREO, (2, 1))), strict=True):
            frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "s16", "stereo")
            frame.sample_rate, frame.pts = RATE, RATE
            container.mux([*stream.encode(frame), *stream.encode(None)])
    np.testing.assert_array_equal(read_clip(Clip(path), RATE, (0, 1)), STEREO)
    with pytest.raises(DataError, match="cut off"):
        read_clip(Clip(path, content=path.read_bytes()[:100_000]), RATE)


def test_a_tag_that_is_not_utf8_is_no_fault(tmp_path):
    with av.open(str(path := tmp_path / "a.m4a"), "w") as container:
        container.metadata["title"] = "caf? au lait"
        stream = container.add_stream("alac", rate=RATE, layout="stereo")
        stream.format = "s16p"
        frame = av.AudioFrame.from_ndarray(STEREO.reshape(1, -1), "s16", "stereo")
        frame.sample_rate, frame.pts = RATE, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    assert b"caf? au" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"caf? au", b"caf\xe9 au"))
    np.testing.assert_array_equal(read_clip(Clip(path), RATE, (0, 1)), STEREO)


def test_a_list_of_other_files_is_not_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("real.wav", STEREO, RATE)
    Path("list.wav").write_text("ffconcat version 1.0\nfile real.wav\n")
    with pytest.raises(DataError, match="not audio"):
        read_clip(Clip(Path("list.wav")), RATE)


def test_without_the_extra_the_error_gives_the_install_line(tmp_path, monkeypatch):
    path = encoded(tmp_path / "a.m4a", "aac")
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(MissingExtraError, match=r"M4A.*\[ffmpeg\]"):
        read_clip(Clip(path), RATE)
    with pytest.raises(DataError, match="not audio"):
        read_clip(Clip(Path("a.wav"), content=b"Only some words."), RATE)


def test_shorten_is_exact_whole_or_in_parts_and_never_short(corpora):
    path = corpora / "audio_formats/sphere/123_1pcle_shn.sph"
    with wave.open(str(path.with_name("123_1pcle.wav"))) as sound:
        expected = np.frombuffer(sound.readframes(sound.getnframes()), "<i2")
    content = path.read_bytes()
    for clip in (Clip(path), Clip(Path("x"), content=content)):
        np.testing.assert_array_equal(read_clip(clip, 20000), expected, strict=True)
    np.testing.assert_array_equal(read_clip(Clip(path, 0.5, 1), 20000), expected[10000:30000])
    for size in (1024, 1100, len(content) // 2, len(content) - 200):
        with pytest.raises(DataError):
            read_clip(Clip(Path("x"), content=content[:size]), 20000)


def test_every_real_file_agrees_with_ffmpeg(corpora):
    paths = [
        path
        for folder in ("audio_formats", "common_voice", "ljspeech")
        for path in sorted((corpora / folder).rglob("*"))
        if path.suffix in (".wav", ".flac", ".mp3", ".opus", ".sph")
    ]
    assert len(paths) > 40
    for path in paths:
        with av.open(str(path)) as container:
            rate = container.streams.audio[0].codec_context.sample_rate
            floats = av.AudioResampler("fltp")
            frames = (f for frame in container.decode(audio=0) for f in floats.resample(frame))
            expected = np.concatenate([frame.to_ndarray()[0] for frame in frames])
        samples = read_clip(Clip(path), rate, 0)
        samples = samples / 32768 if samples.dtype == np.int16 else samples
        assert abs(len(samples) - len(expected)) <= 0.05 * rate, path
        if path.suffix in (".wav", ".flac", ".sph"):
            np.testing.assert_array_equal(samples, expected, str(path))
        else:
            assert samples.std() == pytest.approx(expected.std(), rel=0.1), path


def test_a_file_with_no_header_needs_its_rate(tmp_path):
    (path := tmp_path / "a.PCM").write_bytes(STEREO[:, 0].tobytes())
    with pytest.raises(DataError, match="raw_sample_rate"):
        read_clip(Clip(path), RATE)
    part = read_clip(Clip(path, 1, 1), RATE, raw_sample_rate=RATE)
    np.testing.assert_array_equal(part, STEREO[RATE : 2 * RATE, 0])
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(DataError, match="odd"):
        read_clip(Clip(path), RATE, raw_sample_rate=RATE)
    soundfile.write(path := tmp_path / "b.raw", STEREO[:, 0], RATE, "PCM_16", format="WAV")
    np.testing.assert_array_equal(read_clip(Clip(path), RATE, raw_sample_rate=8000), STEREO[:, 0])


def test_too_long_a_clip_is_refused_before_it_is_read(tmp_path):
    header = io.BytesIO()
    soundfile.write(header, STEREO[:0, 0], RATE, format="WAV")
    size = 7 * 3600 * RATE * 2
    with (path := tmp_path / "a.wav").open("wb") as file:
        file.write(header.getvalue()[:-4] + size.to_bytes(4, "little"))
        file.truncate(file.tell() + size)
    tracemalloc.start()
    with pytest.raises(DataError, match=r"7\.00 hours.* 6 hours"):
        read_clip(Clip(path), RATE)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20
    assert len(read_clip(Clip(path, 6.5 * 3600, 2), RATE)) == 2 * RATE
    with pytest.raises(DataError, match="6 hours"):
        conform(STEREO, 1, RATE)


def test_the_limit_holds_through_ffmpeg(tmp_path, monkeypatch):
    monkeypatch.setattr(stretch, "MOST_SAMPLES", RATE)
    for name in ("stated.m4a", "unstated.aac"):
        with pytest.raises(DataError, match="a clip may have"):
            read_clip(Clip(encoded(tmp_path / name, "aac")), RATE)


@pytest.mark.parametrize(("offset", "duration"), [(0, None), (0.01, 0.02), (0.04, None)])
def test_a_plain_wav_reads_as_libsndfile_reads_it(tmp_path, monkeypatch, offset, duration):
    soundfile.write(tmp_path / "a.wav", np.arange(-500, 500, dtype=np.int16) * 60, 8000)
    start, frames = round(offset * 8000), round(duration * 8000) if duration else -1
    right, _ = soundfile.read(tmp_path / "a.wav", frames, start, dtype="int16")
    monkeypatch.setattr("utterset.audio.libsndfile.opened", None)
    assert np.array_equal(read_clip(Clip(tmp_path / "a.wav", offset, duration), 8000), right)
