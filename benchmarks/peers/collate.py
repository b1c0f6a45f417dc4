"""What users write themselves for libraries that neither pad nor group by length."""

from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np
from corpus import FULL_SCALE

_BATCHES_A_GROUP = 50
"""As in the `group_by_length` of Hugging Face's trainer."""


def passes(epochs: int | None) -> Iterator[int]:
    return iter(range(epochs)) if epochs else count()


def row_numbers(
    lengths: np.ndarray, size: int, grouped: bool, epochs: int | None
) -> Iterator[list[int]]:
    """Yields the rows of each batch. Grouping saves padding, and so the time to write it."""
    span = size * _BATCHES_A_GROUP
    for epoch in passes(epochs):
        rng = np.random.default_rng(epoch)
        order = rng.permutation(len(lengths))
        if grouped:
            for start in range(0, len(order), span):
                group = order[start : start + span]
                group[:] = group[np.argsort(lengths[group], kind="stable")]
        for start in rng.permutation(range(0, len(order), size)):
            yield order[start : start + size].tolist()


def padded(name: str, rows: Sequence[np.ndarray], dtype: type = np.int32) -> dict[str, np.ndarray]:
    """Scales audio as it copies it."""
    lengths = np.fromiter(map(len, rows), np.int32, len(rows))
    values = np.zeros((len(rows), lengths.max()), dtype)
    if dtype is np.int32:
        values[np.arange(values.shape[1]) < lengths[:, None]] = np.concatenate(rows)
    else:
        for target, row in zip(values, rows, strict=True):
            np.multiply(row, np.float32(1 / FULL_SCALE), out=target[: len(row)])
    return {name: values, f"{name}_length": lengths}


def clips_batch(rows: Sequence[tuple[bytes, bytes]]) -> dict:
    """From each clip's raw samples and ids. Tensors leave a worker faster than arrays do."""
    from torch.utils.data import default_convert

    samples = [np.frombuffer(pcm, np.int16) for pcm, _ in rows]
    targets = [np.frombuffer(ids, np.int32) for _, ids in rows]
    return default_convert(padded("inputs", samples, np.float32) | padded("targets", targets))
