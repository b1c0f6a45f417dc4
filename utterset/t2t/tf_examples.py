"""Single examples in `tf.data`, and a user's hook on them. Importing this imports TensorFlow."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from utterset.errors import ConfigError
from utterset.pipeline.examples import foreseen
from utterset.pipeline.ranks import INDEX, Batch
from utterset.pipeline.tf_handover import PREFETCH, Tensors, computed, plain
from utterset.pipeline.view import KEY, View, length_name
from utterset.store.table import Rows

Hook = Callable[[Tensors], Any]
"""Maps one example to one example, or to a `tf.data.Dataset` of any number."""
Finish = Callable[[Tensors, Any], Tensors]
"""Works on one result of a hook, with its row's random key."""

_ROW_BITS = 24
_MOST_PIECES = 1 << 20


def examples(
    view: View,
    order: Rows,
    gather: Callable[[Rows], Batch],
    hook: Hook | None = None,
    finish: Finish | None = None,
) -> Any:
    """The rows of `order`, one by one. A `hook`'s results each go through `finish`."""
    size = 1 if view.sample_rates else 64
    steps = -(-len(order) // size)
    source = foreseen(view, steps, lambda step: order[step * size :][:size], gather)
    chunks = computed(tf.data.Dataset.range(steps), source, view.spec)
    rows = chunks.unbatch()
    if hook is None or finish is None:
        result = rows.map(plain(lambda row: _unpadded(view, row)))
    else:
        result = _results(rows.map(lambda row: (_origin(view, row), hook(_example(view, row)))))
        result = result.map(plain(lambda origin, example: _finished(view, finish, origin, example)))
    return result.prefetch(PREFETCH)


def hooked_batches(
    view: View, batches: Any, hook: Hook, finish: Finish, pad_id: Callable[[str], int]
) -> Any:
    """The view's `batches`, with `hook`, then `finish`, run on each row of each."""

    def keyed(step: Any, batch: Tensors) -> tuple[Any, Tensors]:
        # One key tells the rows of a step from the next step's, and says how many they are.
        count = tf.size(batch[INDEX], out_type=tf.int64)
        return tf.fill([count], (step % 2) * (1 << _ROW_BITS) + count), batch

    def described(origin: Tensors, example: Tensors) -> Tensors:
        features = _finished(view, finish, origin, example)
        if unknown := [name for name, value in features.items() if value.shape.rank is None]:
            raise ConfigError(
                f"preprocess_example gave {unknown[0]} no known number of axes, so it cannot be "
                "padded. Give it one with tf.ensure_shape."
            )
        lengths = {
            length_name(name): tf.shape(value)[0] if value.shape.rank != 0 else tf.constant(1)
            for name, value in features.items()
        }
        return features | lengths | {name: origin[name] for name in (INDEX, *view.scalars)}

    def rebatched(key: Any, window: Any) -> Any:
        gives_pieces = isinstance(window.element_spec[2], tf.data.DatasetSpec)
        size = _MOST_PIECES if gives_pieces else key % (1 << _ROW_BITS)
        rows = _results(window.map(plain(lambda _, *row: row))).map(plain(described))
        paddings = _paddings(rows.element_spec, pad_id)
        batch = rows.padded_batch(size, padding_values=paddings)
        return _or_filler(batch, paddings) if gives_pieces else batch

    # The hook runs in one long-lived map. Inside a dataset per batch, a seeded random op would
    # start again, and draw the same numbers, for every batch.
    return (
        batches.enumerate()
        .map(plain(keyed))
        .unbatch()
        .map(lambda key, row: (key, _origin(view, row), hook(_example(view, row))))
        .group_by_window(
            plain(lambda key, *_: key),
            plain(rebatched),
            window_size_func=plain(lambda key: key % (1 << _ROW_BITS)),
        )
    )


def _or_filler(batch: Any, paddings: Tensors) -> Any:
    """A step whose rows were all dropped still gives a batch, or resuming would miscount."""
    values = paddings | {INDEX: tf.constant(-1, tf.int64)}
    shapes = {name: [n or 1 for n in spec.shape] for name, spec in batch.element_spec.items()}
    filler = {name: tf.fill(shape, values[name]) for name, shape in shapes.items()}
    return (
        batch.concatenate(tf.data.Dataset.from_tensors(filler))
        .enumerate()
        .filter(plain(lambda place, found: (place == 0) | (found[INDEX][0] >= 0)))
        .map(plain(lambda _, found: found))
    )


def _results(rows: Any) -> Any:
    """Pairs of a row's origin and one example, however many the hook gave for the row."""
    if not isinstance(rows.element_spec[1], tf.data.DatasetSpec):
        return rows
    return rows.flat_map(plain(lambda origin, pieces: pieces.map(plain(lambda e: (origin, e)))))


@plain  # type: ignore[untyped-decorator]
def _origin(view: View, row: Tensors) -> Tensors:
    return {name: row[name] for name in (INDEX, KEY, *view.scalars) if name in row}


@plain  # type: ignore[untyped-decorator]
def _example(view: View, row: Tensors) -> Tensors:
    """With integers as a TFRecord's parser gives them, which Tensor2Tensor's hooks expect."""
    example = _unpadded(view, row)
    return {n: tf.cast(x, tf.int64) if x.dtype == tf.int32 else x for n, x in example.items()}


def _finished(view: View, finish: Finish, origin: Tensors, example: Tensors) -> Tensors:
    key = tf.bitcast(origin[KEY], tf.uint64) if KEY in origin else None
    return _narrowed(view, finish(example, key))


@plain  # type: ignore[untyped-decorator]
def _unpadded(view: View, row: Tensors) -> Tensors:
    return {
        name: row[name][: row[length_name(name)]] if spec.shape[:1] == (None,) else row[name]
        for name, spec in view.features.items()
    }


def _narrowed(view: View, example: Tensors) -> Tensors:
    """Integers as int32, unless the stored ones need more."""
    wide = {name: spec.dtype == np.int64 for name, spec in view.features.items()}
    result = {}
    for name, value in example.items():
        result[name] = value = tf.convert_to_tensor(value)
        if value.dtype == tf.int64 and not wide.get(name, any(wide.values())):
            narrow = tf.cast(value, tf.int32)
            message = f"preprocess_example gave {name} a value beyond int32. Cast it to tf.uint64."
            fits = tf.debugging.assert_equal(tf.cast(narrow, tf.int64), value, message)
            with tf.control_dependencies([fits]):
                result[name] = tf.identity(narrow)
    return result


def _paddings(spec: Mapping[str, Any], pad_id: Callable[[str], int]) -> Tensors:
    return {
        name: tf.constant(pad_id(name), s.dtype) if s.dtype.is_integer else tf.zeros((), s.dtype)
        for name, s in spec.items()
    }
