from hypothesis import given
from hypothesis import strategies as st

from utterset.audio.flac import _is_one_frame


def crc16(data):
    """Bit by bit, as RFC 9639 defines it."""
    crc = 0
    for byte in data:
        crc ^= byte << 8
        for _ in range(8):
            crc = crc << 1 ^ (0x18005 if crc & 0x8000 else 0)
    return crc


@given(st.binary(min_size=1, max_size=40), st.integers(1, 200), st.binary(max_size=9))
def test_a_frame_ends_in_its_crc(start, times, more):
    frame = start * times + crc16(start * times).to_bytes(2)
    assert _is_one_frame(frame)
    assert _is_one_frame(frame + more) == (crc16(frame + more) == 0)
