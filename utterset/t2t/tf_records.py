"""Copies TFRecords into shards, through a reading spec. Importing this imports TensorFlow."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tensorflow as tf

from utterset.errors import ConfigError, DataError
from utterset.preparing.build import Built
from utterset.preparing.progress import progress
from utterset.preparing.record_files import Records
from utterset.store.manifest import Column
from utterset.store.ragged import Ragged
from utterset.store.writing import merge_shards, write_shard

Data = dict[str, Ragged]

_BATCH = 128
_SHARD_VALUES = 16 << 20


def field_column(name: str, field: Any) -> Column:
    """The column that holds one field of a reading spec."""
    if isinstance(field, tf.io.FixedLenFeature):
        return _column(name, field.dtype, field.shape)
    if isinstance(field, tf.io.FixedLenSequenceFeature):
        return _column(name, field.dtype, [None, *field.shape])
    if isinstance(field, tf.io.VarLenFeature) or (
        isinstance(field, tf.io.RaggedFeature) and not field.partitions
    ):
        return _column(name, field.dtype, [None])
    raise ConfigError(
        f"example_reading_spec gives {field!r} for {name}. Use tf.io.VarLenFeature, "
        "FixedLenFeature or FixedLenSequenceFeature."
    )


def column_field(column: Column) -> Any:
    dtype = {"int": tf.int64, "bytes": tf.string}.get(column.kind, tf.float32)
    if column.is_ragged:
        return tf.io.VarLenFeature(dtype)
    return tf.io.FixedLenFeature(list(column.shape), dtype)


def _column(name: str, dtype: Any, shape: Any) -> Column:
    dtype, shape = tf.as_dtype(dtype), tf.TensorShape(shape)
    if shape.rank is None or None in shape.as_list()[1:]:
        raise ConfigError(
            f"example_reading_spec gives {name} the shape {shape}, but only the first axis can "
            "vary. Keep it flat, and reshape it in preprocess_example."
        )
    kind: Literal["int", "float", "bytes"] = "float" if dtype.is_floating else "int"
    return Column("bytes" if dtype == tf.string else kind, tuple(shape.as_list()))


class RecordParser:
    """Parses records as Tensor2Tensor did: with decoders, their items are the features."""

    def __init__(self, fields: Mapping[str, Any], decoders: Mapping[str, Any] | None) -> None:
        self._fields, self._decoders = dict(fields), decoders
        if decoders:
            self._decode = tf.function(self._items, input_signature=[tf.TensorSpec([], tf.string)])
            items = self._decode.get_concrete_function().structured_outputs
            self.columns = {n: _column(n, item.dtype, item.shape) for n, item in items.items()}
            return
        self.columns = {name: field_column(name, field) for name, field in fields.items()}
        for name, column in self.columns.items():
            if column.is_ragged:
                field = fields[name]
                key = getattr(field, "value_key", None)
                self._fields[name] = tf.io.RaggedFeature(
                    field.dtype, key, row_splits_dtype=tf.int64
                )

    def _items(self, record: Any) -> dict[str, Any]:
        tensors = tf.io.parse_single_example(record, self._fields)
        items = {}
        for name, decoder in (self._decoders or {}).items():
            if not hasattr(decoder, "tensors_to_item"):
                raise ConfigError(f"The decoder of {name} has no tensors_to_item method.")
            item = decoder.tensors_to_item({key: tensors[key] for key in decoder.keys})
            items[name] = tf.sparse.to_dense(item) if isinstance(item, tf.SparseTensor) else item
        return items

    def __call__(self, records: Any) -> Data:
        if self._decoders:
            rows = [self._decode(record) for record in records]
            return {
                name: Ragged.from_rows([_array(row[name]) for row in rows], column)
                for name, column in self.columns.items()
            }
        data = {}
        for name, value in tf.io.parse_example(records, self._fields).items():
            if isinstance(value, tf.RaggedTensor):
                data[name] = Ragged(value.values.numpy(), value.row_splits.numpy())
                item_size = np.prod([n or 1 for n in self.columns[name].shape])
                if (data[name].offsets % item_size).any():
                    raise DataError(f"{name} does not fill the shape {self.columns[name].shape}")
            else:
                rows = value.numpy().reshape(len(records), -1)
                data[name] = Ragged.from_lengths(rows.reshape(-1), [rows.shape[1]] * len(rows))
        return data


def _array(tensor: Any) -> Any:
    dtype = object if tensor.dtype == tf.string else "f4" if tensor.dtype.is_floating else "i8"
    return np.asarray(tensor.numpy(), dtype)


def copy_records(
    records: Records, parse: Callable[[Any], Data], columns: Mapping[str, Column], folder: Path
) -> tuple[Built, dict[str, dict[str, int]]]:
    """Writes the shards. Also gives the number of examples, by split and file."""
    built = Built()
    counts = {split: dict.fromkeys((p.name for p in files), 0) for split, files in records.items()}

    def flush(split: str, ids: list[str], parts: list[Data]) -> None:
        data = {name: Ragged.join([part[name] for part in parts]) for name in columns}
        shards = built.splits.setdefault(split, [])
        shards.append(write_shard(folder / f"{split}-{len(shards):05d}", ids, data, columns))
        built.counts[split].update({(name, "items"): len(data[name].values) for name in data})
        ids.clear()
        parts.clear()

    with progress("Reading TFRecords") as advance:
        for split, files in records.items():
            ids: list[str] = []
            parts: list[Data] = []
            size = 0
            for path in files:
                for numbers, data, weight in _batches(path, parse):
                    ids.extend(f"{path.name}:{number}" for number in numbers)
                    parts.append(data)
                    counts[split][path.name] += len(numbers)
                    advance(len(numbers))
                    if (size := size + weight) >= _SHARD_VALUES:
                        flush(split, ids, parts)
                        size = 0
            if ids:
                flush(split, ids, parts)
    built.splits = {n: merge_shards(folder, shards, columns) for n, shards in built.splits.items()}
    return built, counts


def _batches(path: Path, parse: Callable[[Any], Data]) -> Iterator[tuple[range, Data, int]]:
    """Yields records' numbers, from 1, their features, and their size in bytes."""
    done = 0
    try:
        for records in tf.data.TFRecordDataset(str(path)).batch(_BATCH):
            try:
                data = parse(records)
            except (tf.errors.InvalidArgumentError, DataError):
                for i in range(len(records)):
                    _check_record(parse, records[i : i + 1], f"{path}, record {done + i + 1}")
                raise
            size = int(tf.strings.length(records).numpy().sum())
            yield range(done + 1, done + 1 + len(records)), data, size
            done += len(records)
    except tf.errors.DataLossError:
        raise DataError(
            f"{path} is cut off, damaged or not an uncompressed TFRecord file: reading fails "
            f"after record {done}. Write it again."
        ) from None


def _check_record(parse: Callable[[Any], Data], record: Any, place: str) -> None:
    try:
        parse(record)
    except (tf.errors.InvalidArgumentError, DataError) as error:
        cause = str(getattr(error, "message", error)).rpartition("}} ")[2].partition(" [Op:")[0]
        raise DataError(
            f"{place} does not fit example_reading_spec: {cause.strip('. ')}."
        ) from None
