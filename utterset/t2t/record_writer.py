"""Stored rows as `tf.train.Example` records. Importing this imports TensorFlow."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from utterset.audio.clip import to_float
from utterset.errors import ConfigError
from utterset.store.manifest import Column
from utterset.store.ragged import as_pcm16
from utterset.store.split import StoredSplit
from utterset.store.table import Rows, read_rows
from utterset.t2t.tf_records import field_column

_Values = Callable[[Mapping[str, NDArray[Any]]], NDArray[Any]]


class RecordWriter:
    """Lays the stored features out as a reading spec expects them."""

    def __init__(self, spec: Mapping[str, Any], columns: Mapping[str, Column], owner: str) -> None:
        self._fields: dict[str, tuple[str, _Values]] = {}
        sounds = [name for name, column in columns.items() if column.kind == "audio"]
        audio = "inputs" if "inputs" in sounds else None
        used = set()
        for name, field in spec.items():
            wanted, key = field_column(name, field), getattr(field, "value_key", None) or name
            if name in columns and name != audio and columns[name].kind == "audio":
                self._fields |= _audio_fields(key, "float", name, columns[name])
                used.add(name)
            elif name in columns and name != audio:
                if columns[name].kind != wanted.kind:
                    raise ConfigError(
                        f"The example_reading_spec of {owner} has {name} as {wanted.kind}, but it "
                        f"was stored as {columns[name].kind}. Run prepare with --overwrite."
                    )
                self._fields[key] = wanted.kind, _stored(name)
                used.add(name)
            elif audio and name in (audio, "waveforms"):
                self._fields |= _audio_fields(key, wanted.kind, audio, columns[audio])
                used.add(audio)
        for name, field in spec.items():
            required = isinstance(field, tf.io.FixedLenFeature) and field.default_value is None
            if required and name not in self._fields:
                raise ConfigError(
                    f"The example_reading_spec of {owner} needs {name}, which is not in its "
                    "store. Run prepare with --overwrite, or export with --format=tfds."
                )
        self.unlisted = [name for name in columns if name not in used]
        """Stored features that the spec lacks. They are written under their own names."""
        for name in self.unlisted:
            if columns[name].kind == "audio":
                self._fields |= _audio_fields(name, "float", name, columns[name])
            else:
                self._fields[name] = columns[name].kind, _stored(name)

    def write(self, path: Path, stored: StoredSplit, rows: Rows, advance: Any) -> None:
        with tf.io.TFRecordWriter(str(path)) as writer:
            for _, features in read_rows(stored, rows):
                writer.write(self._record(features))
                advance(1)

    def _record(self, features: Mapping[str, NDArray[Any]]) -> Any:
        example = tf.train.Example()
        for name, (kind, take) in self._fields.items():
            try:
                values = take(features)
            except KeyError:
                continue  # The split lacks that feature.
            feature = example.features.feature[name]
            if kind == "float":
                # Packed floats are their own bytes, which spares a Python object for each sample.
                packed = tf.train.BytesList(value=[values.astype("<f4", copy=False).tobytes()])
                feature.float_list.MergeFromString(packed.SerializeToString())
            elif kind == "int":
                feature.int64_list.value.extend(values.tolist())
            else:
                feature.bytes_list.value.extend(values.tolist())
        return example.SerializeToString(deterministic=True)


def _stored(name: str) -> _Values:
    return lambda features: features[name]


def _audio_fields(
    key: str, kind: str, audio: str, column: Column
) -> dict[str, tuple[str, _Values]]:
    """Tensor2Tensor had audio in two ways: as floats, and as TIMIT's bytes with their counts."""
    if kind == "float":
        return {key: (kind, lambda features: to_float(features[audio]))}
    if kind != "int":
        raise ConfigError(f"example_reading_spec must have the audio {key} as float32 or int64.")
    channels = math.prod(n or 1 for n in column.shape[1:])
    return {
        key: (kind, lambda features: _pcm_bytes(features[audio])),
        "audio/sample_count": (kind, lambda features: np.array([len(features[audio]) // channels])),
        "audio/sample_width": (kind, lambda features: np.array([2])),
        "audio/channel_count": (kind, lambda features: np.array([channels])),
    }


def _pcm_bytes(samples: NDArray[Any]) -> NDArray[np.uint8]:
    return as_pcm16(samples).view(np.uint8)
