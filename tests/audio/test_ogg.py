"""Ogg files with damaged pages, and segments that are read from the middle of one."""

import io
import json
from pathlib import Path

import av
import numpy as np
import pytest
from sounds import RATE, by_ffmpeg, encoded, sound, written

from utterset import registry
from utterset.audio import libsndfile
from utterset.audio.clip import Clip, read_clip
from utterset.audio.decoding import decode
from utterset.errors import DataError
from utterset.pipeline.batching import Batching

SOUND = sound(12)
FILES = {
    "vorbis": written(SOUND, "OGG"),
    "opus": written(SOUND, "OGG", "OPUS"),
    "flac": encoded(SOUND, "ogg", "flac"),
}


def pages_of(content):
    return [b"OggS\0" + page for page in content.split(b"OggS\0")[1:]]


def read(content, *place):
    return read_clip(Clip(Path("a"), *place, content=content), RATE)


@pytest.mark.parametrize("codec", FILES)
@pytest.mark.parametrize("number", [2, 3, -1])
@pytest.mark.parametrize("byte", [0, 100])
def test_a_damaged_page_is_a_fault_for_the_segments_after_it_too(codec, number, byte):
    pages = pages_of(FILES[codec])
    page = pages[number] = bytearray(pages[number])
    page[byte] ^= 1
    for place in ((), (9, 1)):
        with pytest.raises(DataError, match=rf"damaged: .* byte {len(b''.join(pages[:number])):,}"):
            read(b"".join(pages), *place)


@pytest.mark.parametrize("codec", FILES)
def test_a_missing_page_is_a_fault_and_ffmpeg_keeps_the_rest(codec):
    pages = pages_of(FILES[codec])
    content = b"".join(pages[:4] + pages[5:])
    with pytest.raises(DataError, match=r"pages are missing .*ffmpeg -i IN OUT\.wav"):
        read(content, 9, 1)
    assert len(read(written(by_ffmpeg(content), "WAV"))) > 9 * RATE


@pytest.mark.parametrize("codec", ["vorbis", "opus"])
def test_a_broadcast_that_was_joined_late_is_read_and_cut_by_its_own_samples(codec):
    pages = pages_of(FILES[codec])
    content = b"".join(pages[:2] + pages[4:])
    whole = read(content)
    assert len(whole) >= len(read(b"".join(pages))) - len(read(b"".join(pages[:5])))
    found = decode(Clip(Path("a"), 5, 1, content), exact=False).samples[:, 0]
    np.testing.assert_array_equal(found, whole[5 * RATE : 6 * RATE])


def test_segments_within_a_long_last_page():
    file = io.BytesIO()
    with (
        av.open(io.BytesIO(written(SOUND // 200, "OGG"))) as source,
        av.open(file, "w", "ogg", options={"page_duration": "20000000"}) as target,
    ):
        stream = target.add_stream_from_template(source.streams.audio[0])
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.stream = stream
            target.mux(packet)
    whole = read(content := file.getvalue())
    for start in range(RATE, len(whole), 7001):
        np.testing.assert_array_equal(read(content, start / RATE), whole[start:])


@pytest.mark.parametrize("codec", ["vorbis", "opus"])
def test_a_stream_decodes_little_more_than_its_segments(tmp_path, monkeypatch, codec):
    (tmp_path / "a.ogg").write_bytes(FILES[codec])
    whole, starts, sizes = read(FILES[codec]), (10, 4, 7), []
    lines = [{"audio_filepath": "a.ogg", "offset": s, "duration": 1, "text": "a"} for s in starts]
    (tmp_path / "m.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    reader = libsndfile._forward_reader()
    real = reader.read
    monkeypatch.setattr(
        reader, "read", lambda f, n, *a, **k: sizes.append(n) or real(f, n, *a, **k)
    )
    (batch,) = registry.problem("speech_to_text").stream(
        "eval", tmp_path / "m.jsonl", Batching(batch_size=3), dataset_split="all"
    )
    for row, index in zip(batch["inputs"], batch["example_index"], strict=True):
        np.testing.assert_allclose(row, whole[starts[index] * RATE :][:RATE], atol=0.01)
    assert sum(sizes) == 3 * 3 * RATE
