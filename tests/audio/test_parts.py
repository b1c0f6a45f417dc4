"""Files whose first header does not tell all: each is read to its end, or is a fault."""

import errno
import io
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from sounds import ID3V1, ID3V2, RATE, ape_tag, bare_mp3, by_ffmpeg, encoded, sound, written

from utterset import audio
from utterset.audio import flac, parts
from utterset.audio.chain import AudioChain
from utterset.audio.clip import Clip, read_clip, to_float
from utterset.errors import DataError, StorageError

ONE, TWO = sound(1.3), sound(0.7, seed=1)
LOSSLESS = ["WAV", "WAVEX", "RF64", "W64", "AIFF", "CAF", "AU", "NIST", "FLAC"]
KINDS = [(kind, "PCM_16") for kind in LOSSLESS]
KINDS += [("MP3", None), ("OGG", "VORBIS"), ("OGG", "OPUS")]
EXTRAS = {"nothing": b"", "id3": ID3V1 + ID3V2, "ape": ape_tag(), "zeros": bytes(700)}


@pytest.fixture
def read(tmp_path, capfd):
    """Reads bytes from a file and from memory, which must agree, with no word on stderr."""

    def both(content, *place, name="a", rate=RATE):
        (tmp_path / name).write_bytes(content)
        samples = read_clip(Clip(tmp_path / name, *place), rate)
        assert np.array_equal(samples, read_clip(Clip(Path(name), *place, content=content), rate))
        assert capfd.readouterr().err == ""
        return to_float(samples)

    return both


@pytest.fixture
def no_ffmpeg(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)


def alone(content):
    with soundfile.SoundFile(io.BytesIO(content)) as file:
        return file.read(file.frames, "float32")


def assert_close(found, expected):
    assert len(found) == len(expected)
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("extra", EXTRAS)
@pytest.mark.parametrize(("kind", "subtype"), KINDS)
def test_joined_files_are_read_whole(read, no_ffmpeg, kind, subtype, extra):
    files = [written(samples, kind, subtype) for samples in (ONE, TWO, TWO)]
    content = b"".join(file + EXTRAS[extra] for file in files)
    expected = np.concatenate([alone(file) for file in files])
    assert_close(read(content), expected)
    assert_close(read(content, 1.25, 1), expected[20000:36000])


@pytest.mark.parametrize("extra", EXTRAS)
@pytest.mark.parametrize(("kind", "subtype"), KINDS)
def test_tags_and_padding_are_no_sound(read, kind, subtype, extra):
    content = written(ONE, kind, subtype)
    assert_close(read(content + EXTRAS[extra]), alone(content))


@pytest.mark.parametrize(
    ("kind", "codec"),
    [("ipod", "alac"), ("webm", "libopus"), ("asf", "wmav2"), ("ogg", "flac")],
)
def test_joined_files_of_ffmpeg_s_formats_are_read_whole(read, kind, codec):
    files = [encoded(samples, kind, codec, bit_rate=32000) for samples in (ONE, TWO)]
    found = read(b"".join(files), rate=48000 if codec == "libopus" else RATE)
    assert_close(found, np.concatenate([by_ffmpeg(file) for file in files]))


@pytest.mark.parametrize("name", ["a", "a.mp3"])
@pytest.mark.parametrize("before", [b"", ID3V2, ID3V2 + bytes(50)], ids=len)
def test_an_mp3_that_states_no_length(read, monkeypatch, name, before):
    content = bare_mp3(sound(4))
    expected = by_ffmpeg(content)
    assert soundfile.info(io.BytesIO(content)).frames < 0.8 * len(expected)
    monkeypatch.setitem(sys.modules, "av", None)
    assert_close(read(before + content + ID3V1, name=name), expected)
    assert_close(read(before + content, 3.5, name=name), expected[56000:])


def test_an_mp3_that_begins_in_the_middle_of_a_frame(tmp_path):
    content = bare_mp3(sound(4))
    (tmp_path / "a.mp3").write_bytes(b"\x07" * 99 + content)
    assert_close(read_clip(Clip(tmp_path / "a.mp3"), RATE), by_ffmpeg(content))


def test_tags_between_the_frames_of_one_mp3_leave_its_sound_alone(read):
    content = bare_mp3(sound(3), bit_rate=32000)
    pieces = [content[i : i + 144 * 20] for i in range(0, len(content), 144 * 20)]
    assert_close(read(ID3V2.join(pieces)), by_ffmpeg(content))


def test_an_mp3_that_has_more_frames_than_its_tag_counts(read):
    first, second = written(ONE, "MP3"), bare_mp3(TWO)
    samples, last = read(first + second), by_ffmpeg(second)
    assert_close(samples[: len(ONE)], alone(first))
    assert_close(samples[-len(last) :][1152:], last[1152:])
    assert_close(read(first + second, 1.9), samples[30400:])


def test_a_hole_in_an_mp3_is_a_fault_and_ffmpeg_keeps_the_rest(read):
    content = bare_mp3(sound(3), bit_rate=32000)
    holed = content[: 144 * 20] + bytes(144 * 5) + content[144 * 25 :]
    with pytest.raises(DataError, match=r"720 bytes from byte 2,880 .*ffmpeg -i IN OUT\.wav"):
        read(holed)
    assert len(read(written(by_ffmpeg(holed), "WAV"))) > 2.7 * RATE


@pytest.mark.parametrize("frames_before", [1, 20])
@pytest.mark.parametrize("tag", "01")
def test_bytes_lost_from_an_mp3_are_a_fault_for_later_segments(read, tag, frames_before):
    options = {"bit_rate": 32000, "write_xing": tag, "id3v2_version": "0"}
    content, place = encoded(sound(3), "mp3", "libmp3lame", **options), 144 * frames_before + 70
    with pytest.raises(DataError, match="damaged"):
        read(content[:place] + content[place + 1000 :], 2, 0.5, name="a.mp3")


def test_an_mp3_whose_tag_does_not_follow_zeros(read):
    content = written(sound(4), "MP3")
    assert_close(read(content[:9] + b"\1" + content[10:]), alone(content))


def test_sound_lost_from_a_webm_file_is_a_fault_for_later_segments(read):
    content = encoded(sound(4), "webm", "libopus", bit_rate=32000, cluster_time_limit="500")
    holed = content[:4000] + bytes(1000) + content[5000:]
    assert len(by_ffmpeg(holed)) < 3.9 * 48000
    assert np.array_equal(read(holed, 0.1, 0.2), read(content, 0.1, 0.2))
    with pytest.raises(DataError, match="sound is missing from"):
        read(holed, 2.5, 0.5)


@pytest.mark.parametrize("kind", ["WAV", "RF64", "W64", "AIFF", "CAF"])
def test_a_recording_that_was_never_closed(read, kind):
    with soundfile.SoundFile(file := io.BytesIO(), "w", RATE, 1, "PCM_16", format=kind) as recorder:
        recorder.write(ONE)
        content = file.getvalue()
    assert np.array_equal(read(content) * 32768, ONE)


def test_au_files_that_state_no_size_joined(read):
    files = (written(samples, "AU", "PCM_16") for samples in (ONE, TWO))
    found = read(b"".join(file[:8] + b"\xff" * 4 + file[12:] for file in files))
    assert np.array_equal(found * 32768, np.concatenate([ONE, TWO]))


def test_a_cut_off_part_is_not_hidden_by_the_next(read):
    first = encoded(ONE, "mp3", "libmp3lame", bit_rate=32000)
    with pytest.raises(DataError, match="cut off"):
        read(first[: -144 * 10] + first)


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "MP3", "OGG"])
@pytest.mark.parametrize("other", [(TWO, 8000), (np.stack([TWO, TWO], 1), RATE)], ids=["Hz", "two"])
def test_unlike_parts_are_a_fault_that_says_where_to_cut(read, kind, other):
    content = written(ONE, kind) + written(other[0], kind, rate=other[1])
    with pytest.raises(DataError, match=r"changes after 1\.300 s, from 1 channel") as caught:
        read(content)
    cut = int(re.search(r"in two at byte ([\d,]+)", str(caught.value))[1].replace(",", ""))
    assert (len(read(content[:cut])), len(read(content[cut:], rate=other[1]))) == (20800, 11200)


def with_size(content, size):
    place = content.index(b"data") + 4
    return content[:place] + size.to_bytes(4, "little") + content[place + 4 :]


@pytest.mark.parametrize("size", [0, 0xFFFFFFFF, 0x7FFFF000])
def test_wavs_that_state_no_size_alone_or_joined(read, size):
    one, two = (with_size(written(samples, "WAV"), size) for samples in (ONE, TWO))
    assert np.array_equal(read(one) * 32768, ONE)
    assert np.array_equal(read(one + two) * 32768, np.concatenate([ONE, TWO]))
    assert np.array_equal(read(one, 1.2) * 32768, ONE[19200:])


def test_a_wav_that_states_too_little_is_a_fault_whose_advice_works(read):
    stale = with_size(written(ONE, "WAV"), 2000)
    advice = r"39,600 bytes follow.*ffmpeg -ignore_length 1 .* first 2,044 bytes"
    for place in ((), (0.01, 0.01)):
        with pytest.raises(DataError, match=advice):
            read(stale, *place)
    mended = written(by_ffmpeg(stale, ignore_length="1"), "WAV", "FLOAT")
    assert np.array_equal(read(mended) * 32768, ONE)
    assert np.array_equal(read(stale[:2044]) * 32768, ONE[:1000])


@pytest.mark.parametrize("kind", LOSSLESS[:-1])
def test_sound_after_the_stated_end_is_a_fault(read, kind):
    short, full = (written(samples, kind, "PCM_16") for samples in (ONE[:2000], ONE))
    with pytest.raises(DataError, match=f"header may be stale.* first {len(short):,} bytes"):
        read(short + full[len(short) :])


@pytest.mark.parametrize(
    "after",
    [
        b"LIST\x90\0\0\0" + b"INFO" * 36,
        b"id3 \x8a\0\0\0" + ID3V2 + b"_PMX\x65\0\0\0" + b"<xml>" * 20 + b" \0",
        b"LIST\xff\0\0\0" + b"INFO" * 36,
        b"\xff" * 500,
        b"a few stray bytes",
    ],
    ids=["list", "two chunks", "cut-off list", "filler", "stray"],
)
@pytest.mark.parametrize("is_padded", [True, False])
def test_chunks_after_the_sound_are_accepted(read, after, is_padded):
    content = written(ONE[:1001], "WAV", "PCM_U8")
    assert_close(read(content[: 1045 + is_padded] + after), alone(content))


@pytest.mark.parametrize("count", [0, 5000, 16384])
def test_a_flac_file_that_states_too_little(read, no_ffmpeg, count):
    content = written(ONE, "FLAC")
    stale = content[:22] + count.to_bytes(4) + content[26:]
    assert np.array_equal(read(stale) * 32768, ONE)
    assert np.array_equal(read(stale, 1.2) * 32768, ONE[19200:])


@pytest.mark.parametrize("seconds", [0.2, 20])
@pytest.mark.parametrize("extra", ["nothing", "id3"])
@pytest.mark.parametrize("kind", ["WAV", "AIFF", "NIST", "OGG", "MP3"])
def test_a_file_of_another_format_after_a_flac_file(read, kind, extra, seconds):
    first, second = written(ONE, "FLAC", "PCM_24"), sound(seconds, seed=1)
    second = written(second, kind, None if kind in ("OGG", "MP3") else "PCM_24")
    found = read(first + EXTRAS[extra] + second)
    assert_close(found, np.concatenate([alone(first), alone(second)]))


def test_a_wav_header_in_a_flac_file_s_metadata_is_no_part(read):
    content, kept = written(ONE, "FLAC"), b"riff" + written(ONE, "WAV")[:44]
    found = read(content[:42] + b"\2" + len(kept).to_bytes(3) + kept + content[42:])
    assert np.array_equal(found * 32768, ONE)


@pytest.mark.parametrize("copies", [1, 2, 3, 11])
def test_large_flac_files_of_one_length_are_told_apart(read, monkeypatch, copies):
    monkeypatch.setattr(flac, "_SEARCHED_BYTES", 0)
    samples = sound(20)
    found = read(written(samples, "FLAC") * copies)
    assert np.array_equal(found * 32768, np.tile(samples, copies))


def test_a_mark_that_lies_across_two_reads_is_found(read, monkeypatch):
    first = written(ONE, "FLAC")
    monkeypatch.setattr(parts, "_READ_BYTES", len(first) - 2)
    assert len(read(first + written(TWO, "FLAC"))) == 2 * RATE


@pytest.mark.parametrize("bit_rate", [None, 32000])
def test_mp3_within_wav(read, monkeypatch, bit_rate):
    content = encoded(sound(4), "wav", "libmp3lame", bit_rate=bit_rate)
    expected = by_ffmpeg(content)
    monkeypatch.setitem(sys.modules, "av", None)
    assert_close(read(content), expected)
    with pytest.raises(DataError, match="cut off"):
        read(content[:-2000])


@pytest.mark.parametrize("codec", ["adpcm_ima_wav", "adpcm_ms", "mp2", "g726", "g722"])
def test_other_codecs_within_wav(read, codec):
    rate = 8000 if codec == "g726" else RATE
    content = encoded(ONE, "wav", codec, rate, bit_rate=32000)
    assert len(read(content, rate=rate)) == len(by_ffmpeg(content))


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "OGG", "MP3"])
def test_lengths_and_filters_go_by_the_whole_file(tmp_path, kind):
    (path := tmp_path / "a").write_bytes(written(ONE, kind) + written(TWO, kind))
    chain = AudioChain(RATE, min_duration=1.5)
    assert chain.filters_out_unread(Clip(path)) is None
    assert chain.frames(Clip(path)) == 2 * RATE


@pytest.mark.parametrize("kind", ["WAV", "OGG"])
def test_noise_is_drawn_from_every_part(tmp_path, kind):
    tones = (0.3 * np.sin(2 * np.pi * hertz * np.arange(RATE) / RATE) for hertz in (500, 3000))
    (path := tmp_path / "a").write_bytes(b"".join(written(tone, kind) for tone in tones))
    noise = audio.NoisePerturbation(audio_path=path)
    noisy = (noise.perturb(np.ones(160, "f"), RATE, np.random.default_rng(i)) for i in range(20))
    assert {100 * np.abs(np.fft.rfft(x - 1)).argmax() for x in noisy} == {500, 3000}


def test_a_full_temporary_folder_is_not_blamed_on_the_audio(read, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(parts, "chunks", full)
    with pytest.raises(StorageError, match="TMPDIR"):
        read(bare_mp3(ONE))
