"""A segment equals the same stretch of the whole file, bit for bit."""

import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from sounds import RATE, bare_mp3, encoded, sound, written

from utterset.audio import blocks, libsndfile
from utterset.audio.blocks import Block, Cutter
from utterset.audio.clip import Clip, read_clip
from utterset.audio.decoding import decode
from utterset.audio.stretch import span
from utterset.errors import DataError

MONO = sound(6)
STEREO = np.stack([MONO, sound(6, seed=1)], 1)
FILES = {
    "mp3": partial(written, MONO, "MP3"),
    "mp3 at 44.1 kHz": partial(written, STEREO, "MP3", rate=44100),
    "mp3 of tiny frames": partial(encoded, STEREO, "mp3", "libmp3lame", 24000, 8000),
    "mp3 at 8 kHz": partial(encoded, MONO, "mp3", "libmp3lame", 8000),
    "bare mp3": partial(bare_mp3, MONO, rate=48000),
    "mp3 in wav": partial(encoded, MONO, "wav", "libmp3lame"),
    "mp2": partial(encoded, MONO, "mp2", "mp2", bit_rate=32000),
    "vorbis": partial(written, MONO, "OGG"),
    "opus": partial(written, MONO, "OGG", "OPUS"),
    "gsm": partial(written, MONO, "WAV", "GSM610"),
    "g721": partial(written, MONO, "AU", "G721_32"),
    "dwvw": partial(written, MONO, "AIFF", "DWVW_16"),
    "ima adpcm": partial(written, MONO, "WAV", "IMA_ADPCM"),
    "ms adpcm": partial(written, MONO, "WAV", "MS_ADPCM"),
    "m4a": partial(encoded, STEREO, "ipod", "aac"),
}


@pytest.mark.parametrize("kind", FILES)
def test_segments_in_any_order(tmp_path, capfd, monkeypatch, kind):
    monkeypatch.setattr(libsndfile, "_BLOCK_SAMPLES", 7000)
    (path := tmp_path / "a").write_bytes(content := FILES[kind]())
    whole, rate = decode(Clip(path))
    random = np.random.default_rng(0)
    for start in [len(whole) - 500, *random.integers(1, len(whole), 15), 1, len(whole) - 1]:
        frames = int(min(random.integers(1, 9000), len(whole) - start))
        clip = Clip(path, start / rate, frames / rate, content if start % 2 else None)
        np.testing.assert_array_equal(decode(clip).samples, whole[start:][:frames], strict=True)
    with pytest.raises(DataError, match=f"past the file's end at {len(whole) / rate:.3f} s"):
        decode(Clip(path, 1000))
    assert capfd.readouterr().err == ""


@pytest.fixture
def decoded(monkeypatch):
    """The number of frames in each block that libsndfile gives."""
    sizes, real = [], libsndfile.blocks

    def counted(*arguments):
        for block in real(*arguments):
            sizes.append(len(block.samples))
            yield block

    monkeypatch.setattr(libsndfile, "blocks", counted)
    return sizes


def test_the_end_of_an_mp3_is_read_without_its_beginning(decoded):
    read_clip(Clip(Path("a"), 58, 1, written(sound(60), "MP3")), RATE)
    assert RATE < sum(decoded) < 4 * RATE


def test_a_stream_of_segments_decodes_its_recording_twice_at_most(tmp_path, decoded):
    (path := tmp_path / "a").write_bytes(FILES["opus"]())
    for start in (5, 1, 4, 2, 3):
        read_clip(Clip(path, start, 1), RATE)
    assert len(MONO) <= sum(decoded) <= 2 * len(MONO)


def test_old_copies_are_given_up(tmp_path, decoded, monkeypatch):
    monkeypatch.setattr(blocks, "_MOST_KEPT_BYTES", 1000)
    for name in "ab":
        (tmp_path / name).write_bytes(FILES["opus"]())
    for name in "aaabbba":
        read_clip(Clip(tmp_path / name, 1, 1), RATE)
    assert sum(decoded) == 5 * len(MONO)


def test_damage_spoils_only_the_segments_that_reach_it(tmp_path):
    content = encoded(MONO, "mp3", "libmp3lame", bit_rate=32000)
    (path := tmp_path / "a.mp3").write_bytes(content[: len(content) // 2])
    whole = read_clip(Clip(path, content=content), RATE)
    for _ in range(2):
        assert np.array_equal(read_clip(Clip(path, 1, 1), RATE), whole[RATE : 2 * RATE])
        with pytest.raises(DataError, match="cut off"):
            read_clip(Clip(path, 2), RATE)


def test_a_failure_is_never_taken_for_the_end():
    def failing():
        yield Block(np.zeros((RATE, 1)), RATE)
        raise OSError("The disk is gone.")

    cutter = Cutter(failing())
    for start in (0.1, 0.2):
        with pytest.raises(OSError, match="gone"):
            cutter.cut(partial(span, start, None, 0.1))


def test_memory_does_not_grow_with_the_recording():
    cutter = Cutter(Block(np.full((RATE, 1), second, "f"), RATE) for second in range(3600))
    tracemalloc.start()
    found = [cutter.cut(partial(span, start, 2, 0.1))[0].mean() for start in (10, 11, 3000)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == [10.5, 11.5, 3000.5] and peak < 1 << 20
