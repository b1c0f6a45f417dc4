"""Made-up hparams, batches and a small body, for the tests of modalities and batch formats."""

import numpy as np

from utterset.formats import BatchInfo
from utterset.modalities.hparams import ProblemHParams
from utterset.pipeline.gather import Spec


def hparams_of(pad_id=0, fields=None, **pairs):
    hparams = ProblemHParams()
    for feature, (modality, size) in pairs.items():
        hparams.modality[feature], hparams.vocab_size[feature] = modality, size
        hparams.pad_id[feature] = pad_id
    vars(hparams).update(fields or {})
    return hparams


def log_mel(size):
    return {"audio_format": "log_mel", "audio_feature_shape": (size,)}


def padded(examples, pad_id=0, more=0, fillers=0):
    """A plain batch, with `more` steps of padding than it needs, and filler rows at its end."""
    batch = {"example_index": np.array([*range(len(examples)), *[-1] * fillers])}
    for feature in examples[0]:
        rows = [_array(example[feature]) for example in examples]
        shape = (len(rows) + fillers, max(map(len, rows)) + more, *rows[0].shape[1:])
        batch[feature] = np.full(shape, pad_id, rows[0].dtype)
        for out, row in zip(batch[feature], rows, strict=False):
            out[: len(row)] = row
        batch[f"{feature}_length"] = np.int32([*map(len, rows), *[0] * fillers])
    return batch


def packed(rows, pad_id=0, more=0, fillers=0):
    """A batch in which each row holds a list of examples."""
    features = list(rows[0][0])
    joined = [{f: np.concatenate([_array(e[f]) for e in row]) for f in features} for row in rows]
    batch = padded(joined, pad_id, more, fillers)
    for feature in features:
        segments, positions = np.zeros((2, *batch[feature].shape[:2]), np.int32)
        for i, row in enumerate(rows):
            places = [(n, p) for n, e in enumerate(row, 1) for p in range(len(e[feature]))]
            for step, place in enumerate(places):
                segments[i, step], positions[i, step] = place
        batch[f"{feature}_segmentation"], batch[f"{feature}_position"] = segments, positions
    return batch


def facts_of(batch, tokens, fixed=False, **more):
    def spec(array):
        return Spec(
            array.dtype, array.shape[1:] if fixed or array.ndim == 1 else (None, *array.shape[2:])
        )

    return BatchInfo({name: spec(array) for name, array in batch.items()}, tokens, **more)


def _array(row):
    return row if isinstance(row, np.ndarray) else np.array(row, np.int32)
