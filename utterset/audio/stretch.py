"""Which frames of a file a clip means, and how many it may have."""

import math
from collections.abc import Callable

from utterset.errors import DataError

MOST_HOURS = 6
MOST_SAMPLES = 1 << 30
"""Over all channels: 4 GB of float32, which is three hours of stereo at 48 kHz."""
UNSTATED = 1 << 62
"""More frames than any file has. libsndfile gives such a count where a file states none."""
ROUNDING_SECONDS = 0.1

Span = Callable[[int, int], tuple[int, int]]
"""From a recording's frames and rate to a stretch's first frame and the one after its last."""


def check_length(frames: int, rate: float, channels: int) -> None:
    """Raises DataError, with the cause only, for more audio than one clip may hold."""
    if frames > min(MOST_HOURS * 3600 * rate, MOST_SAMPLES // channels):
        raise DataError(
            f"the audio runs to {frames / rate / 3600:,.2f} hours and {frames * channels:,} "
            f"samples, and a clip may have {MOST_HOURS} hours and {MOST_SAMPLES:,} samples: "
            "cut it into shorter ones"
        )


def span(
    offset: float, duration: float | None, overshoot: float, total: int, rate: int
) -> tuple[int, int]:
    """A clip's first frame and the one after its last, in a file of `total` frames."""
    if total == 0:
        raise DataError("the audio file has no samples")
    if not 0 <= offset < math.inf:
        raise DataError(f"the offset must be 0 or more seconds, not {offset}")
    start = round(min(offset * rate, total))
    if start >= total:
        raise DataError(f"the offset, {offset} s, is past the file's end at {total / rate:.3f} s")
    if duration is None:
        return start, total
    if not 0.5 < duration * rate < math.inf:
        raise DataError(f"the duration must be at least one frame, not {duration} s")
    stop = start + round(duration * rate)
    if stop - total > round(overshoot * rate):
        raise DataError(
            f"the clip ends at {stop / rate:.3f} s, past the file's end at {total / rate:.3f} s"
        )
    places = next((n for n in (1, 2) if math.isclose(duration, round(duration, n))), 3)
    if start == 0 and (total - stop) * 10**places < rate:
        return 0, total
    return start, min(stop, total)
