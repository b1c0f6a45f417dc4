"""Holds one pass of a contender to the corpus, and so all contenders to one another."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from corpus import CLIPS_A_BATCH, FULL_SCALE, PAIRS_A_BATCH, RATE, Corpus

HOP = 160
_WINDOW, _FFT, _BINS = 400, 512, 80
_COMPARED_FRAMES = 50
_MOST_IN_ORDER = 0.8
"""The share of examples that may come after one stored before them. Chance gives a half."""

Example = tuple[np.ndarray, np.ndarray]


class CheckError(Exception):
    pass


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise CheckError(otherwise)


def batches(corpus: Corpus, content: str, given: Iterable[Mapping]) -> float:
    """Gives the share of the inputs that is padding."""
    size, dtype = (PAIRS_A_BATCH, np.int32) if content == "text" else (CLIPS_A_BATCH, np.float32)
    cells = used = 0

    def rows() -> Iterator[Example]:
        nonlocal cells, used
        for batch in given:
            inputs, lengths = np.asarray(batch["inputs"]), np.asarray(batch["inputs_length"])
            _require(inputs.dtype == dtype, f"The inputs are {inputs.dtype}.")
            _require(len(inputs) <= size, f"A batch has {len(inputs)} rows, not {size}.")
            cells += inputs.shape[0] * inputs.shape[1]
            used += int(lengths.sum())
            yield from zip(_unpadded(batch, "inputs"), _unpadded(batch, "targets"), strict=True)

    order = examples(corpus, content, rows())
    _require(np.mean(np.diff(order) > 0) < _MOST_IN_ORDER, "The examples are not shuffled.")
    return 1 - used / cells


def _unpadded(batch: Mapping, name: str) -> list[np.ndarray]:
    values, lengths = np.asarray(batch[name]), np.asarray(batch[f"{name}_length"])
    # Features are padded with zero by some, and with the logarithm of silence by others.
    if values.ndim == 2:
        padding = np.arange(values.shape[1]) >= lengths[:, None]
        _require(not values[padding].any(), f"The padding of {name} is not zero.")
    return [row[:length] for row, length in zip(values, lengths.tolist(), strict=True)]


def examples(corpus: Corpus, content: str, given: Iterable[Example]) -> list[int]:
    """Gives the examples' numbers, if each came once and whole."""
    if content == "text":
        keys = (_key(*corpus.pair(i)) for i in range(corpus.num_pairs))
    else:
        keys = (_key(corpus.targets(i)) for i in range(corpus.num_clips))
    due, order = {key: number for number, key in enumerate(keys)}, []
    stretched = 0
    for inputs, targets in given:
        number = due.pop(_key(inputs, targets) if content == "text" else _key(targets), None)
        _require(number is not None, f"Example {len(order)} is a repeat, or not of the corpus.")
        if content != "text":
            samples = corpus.pcm(number) / np.float32(FULL_SCALE)
            _require(_AGREES[content](inputs, samples), f"Clip {number} has the wrong {content}.")
            stretched += abs(len(inputs) - len(samples) / HOP) > 3
        order.append(number)
    _require(not due, f"{len(due)} examples are missing.")
    if content == "augmented":
        _require(0.45 < stretched / len(order) < 0.85, "Two clips in three should change speed.")
    return order


def _key(*ids: np.ndarray) -> int:
    return hash(tuple(np.asarray(row, np.int32).tobytes() for row in ids))


def _log_mel(samples: np.ndarray) -> np.ndarray:
    """The first frames, by Kaldi's definition."""
    frames = np.lib.stride_tricks.sliding_window_view(samples, _WINDOW)[::HOP][:_COMPARED_FRAMES]
    frames = frames - frames.mean(axis=1, keepdims=True)
    frames = (frames - 0.97 * np.roll(frames, 1, axis=1)) * np.hanning(_WINDOW) ** 0.85
    mels = np.log1p(np.fft.rfftfreq(_FFT, 1 / RATE) / 700)
    corners, step = np.linspace(np.log1p(20 / 700), mels[-1], _BINS + 2, retstep=True)
    filters = np.maximum(1 - np.abs(mels[:, None] - corners[1:-1]) / step, 0)
    return np.log(np.maximum(np.abs(np.fft.rfft(frames, _FFT)) ** 2 @ filters, 1e-30))


def _is_log_mel(features: np.ndarray, samples: np.ndarray) -> bool:
    if features.shape[1:] != (_BINS,) or abs(len(features) - len(samples) / HOP) > 3:
        return False
    # Kaldi counts in 16-bit steps. Lhotse does not, and centres its frames, so that its second
    # starts at sample 40. It also floors quiet bins sooner, which the median passes over.
    conventions = (features, samples * FULL_SCALE), (features[1:], samples[40:])
    return any(
        np.median(np.abs(found[:_COMPARED_FRAMES] - _log_mel(audio))) < 0.01
        for found, audio in conventions
    )


def _is_augmented(features: np.ndarray, samples: np.ndarray) -> bool:
    """The draws differ, so only the shape can be held to the corpus."""
    frames = len(samples) / HOP
    fits = any(abs(len(features) - frames / speed) <= 3 for speed in (0.9, 1, 1.1))
    return fits and features.shape[1:] == (_BINS,) and bool(np.isfinite(features).all())


_AGREES = {
    "waveform": np.array_equal,
    "inverted": lambda found, samples: np.array_equal(found, -samples),
    "log_mel": _is_log_mel,
    "augmented": _is_augmented,
}
