import io
import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from utterset.audio.clip import Clip, read_clip
from utterset.audio.headers import parts_of
from utterset.errors import DataError

SAMPLES = np.arange(1, 101, dtype="<i2")


def wav(stated=SAMPLES.nbytes, outer=None, before=b""):
    body = b"WAVEfmt " + struct.pack("<IHHIIHH", 16, 1, 1, 16000, 32000, 2, 16) + before
    body += b"data" + struct.pack("<I", stated) + SAMPLES.tobytes()
    return b"RIFF" + struct.pack("<I", len(body) if outer is None else outer) + body


def sphere(count=100, coding="pcm"):
    head = (
        f"NIST_1A\n   1024\nsample_count -i {count}\nsample_n_bytes -i 2\nchannel_count -i 1\n"
        "sample_rate -i 16000\nsample_byte_format -s2 01\n"
        f"sample_coding -s{len(coding)} {coding}\nend_head\n"
    )
    return head.encode().ljust(1024) + SAMPLES.tobytes()


@pytest.mark.parametrize(
    "content",
    [wav(), wav(0xFFFFFFFF, 0xFFFFFFFF), wav(0x7FFFF000), wav(0, 36), sphere() + b"\n" * 8],
    ids=["whole", "piped by ffmpeg", "piped by sox", "never closed", "padded sphere"],
)
def test_sizes_that_are_off_for_a_known_reason(tmp_path, content):
    (tmp_path / "a.wav").write_bytes(content)
    np.testing.assert_array_equal(read_clip(Clip(tmp_path / "a.wav"), 16000), SAMPLES)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (wav()[:-1], "promises 200 bytes, and 199 are there"),
        (wav(300, before=b"LIST\3\0\0\0abc\0"), "promises 300 bytes"),
        (sphere(101), "promises 101 frames, and 100 are there"),
        (sphere(coding="ulaw,embedded-shorten-v2.00"), "sph2pipe"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"OggS\0\2", "Ogg page"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_header_that_promises_too_much(content, cause):
    with pytest.raises(DataError, match=cause):
        parts_of(io.BytesIO(content))


@given(
    st.sampled_from(
        [
            *(wav(), sphere(), b"FORM\0\0\0\0AIFFSSND", b".snd", b"riff\x2e\x91\xcf\x11", b"OggS"),
            *(b"ID3\4", b"caff\0\1\0\0data", b"fLaC\0\0\0\x22", b"\xff\xf3\x14\xc0" * 30),
        ]
    ),
    st.integers(0, 120),
    st.binary(max_size=60),
)
def test_a_damaged_header_raises_nothing_but_a_data_error(start, kept, rest):
    with suppress(DataError):
        assert parts_of(io.BytesIO(start[:kept] + rest))
