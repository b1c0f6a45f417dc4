"""Hands batches, or single examples, to `tf.data`. Importing this module imports TensorFlow."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from utterset.pipeline.schedule import Schedule
from utterset.pipeline.view import INDEX, View, length_name
from utterset.store.reader import Rows

Tensors = dict[str, Any]
Hook = Callable[[Tensors], Any]
"""Maps one example to one example, or to a `tf.data.Dataset` of any number."""

_PREFETCH = 2
_ROW_BITS = 24
_MOST_PIECES = 1 << 20

# AutoGraph is for users' code. On ours it would only cost time.
plain = tf.autograph.experimental.do_not_convert


def batches(view: View, schedule: Schedule) -> Any:
    """The planned batches, each gathered and preprocessed as a whole."""
    return _gathered(view, _steps(schedule), schedule.plan.rows, schedule.plan.keys).prefetch(
        _PREFETCH
    )


def examples(view: View, order: Rows, hook: Hook | None = None, finish: Hook | None = None) -> Any:
    """The rows in `order`, one by one. A `hook`'s results each go through `finish`."""
    size = 1 if any(g.stored.column.kind == "audio" for g in view.gathers.values()) else 64
    steps = tf.data.Dataset.range(-(-len(order) // size))
    rows = _gathered(view, steps, lambda step: order[step * size : (step + 1) * size]).unbatch()
    if hook is None or finish is None:
        result = rows.map(plain(lambda row: _unpadded(view, row)))
    else:
        result = rows.map(lambda row: hook(_widened(_unpadded(view, row))))
        if isinstance(result.element_spec, tf.data.DatasetSpec):
            result = result.flat_map(plain(lambda pieces: pieces))
        result = result.map(plain(lambda example: _narrowed(view, finish(example))))
    return result.prefetch(_PREFETCH)


def hooked_batches(
    view: View, schedule: Schedule, hook: Hook, finish: Hook, pad_id: Callable[[str], int]
) -> Any:
    """The planned batches, with `hook`, then `finish`, run on each row of each."""

    def keyed(step: Any, batch: Tensors) -> tuple[Any, Tensors]:
        # One key tells the rows of a step from the next step's, and says how many they are.
        count = tf.size(batch[INDEX], out_type=tf.int64)
        return tf.fill([count], (step % 2) * (1 << _ROW_BITS) + count), batch

    def described(index: Any, example: Tensors) -> Tensors:
        features = _narrowed(view, finish(example))
        lengths = {
            length_name(name): tf.shape(value)[0] if value.shape.rank != 0 else tf.constant(1)
            for name, value in features.items()
        }
        return {**features, **lengths, INDEX: index}

    def rebatched(key: Any, window: Any) -> Any:
        if isinstance(window.element_spec[2], tf.data.DatasetSpec):
            size = _MOST_PIECES
            rows = window.flat_map(
                plain(lambda _, index, pieces: pieces.map(plain(lambda e: described(index, e))))
            )
        else:
            size = key % (1 << _ROW_BITS)
            rows = window.map(plain(lambda _, index, example: described(index, example)))
        return rows.padded_batch(size, padding_values=_paddings(rows.element_spec, pad_id))

    # The hook runs in one long-lived map. Inside a dataset per batch, a seeded random op would
    # start again, and draw the same numbers, for every batch.
    return (
        _gathered(view, _steps(schedule), schedule.plan.rows, schedule.plan.keys)
        .enumerate()
        .map(plain(keyed))
        .unbatch()
        .map(lambda key, row: (key, row[INDEX], hook(_widened(_unpadded(view, row)))))
        .group_by_window(
            plain(lambda key, *_: key),
            plain(rebatched),
            window_size_func=plain(lambda key: key % (1 << _ROW_BITS)),
        )
        .prefetch(_PREFETCH)
    )


def _steps(schedule: Schedule) -> Any:
    if schedule.stop is None:
        return tf.data.Dataset.counter(schedule.start)
    return tf.data.Dataset.range(schedule.start, schedule.stop)


def _gathered(view: View, steps: Any, rows: Callable[[int], Rows], keys: Any = None) -> Any:
    spec = view.spec
    types = [tf.string if s.dtype.hasobject else tf.as_dtype(s.dtype) for s in spec.values()]

    def gather(step: np.int64) -> list[Any]:
        batch = view.batch(rows(int(step)), keys and keys(int(step)))
        return [batch[name] for name in spec]

    def to_tensors(step: Any) -> Tensors:
        # A stateless function of the step, unlike a generator, lets an iterator be checkpointed.
        batch = dict(zip(spec, tf.numpy_function(gather, [step], types, False), strict=True))
        for name, tensor in batch.items():
            tensor.set_shape((None, *spec[name].shape))
        return batch

    return steps.map(plain(to_tensors))


@plain  # type: ignore[untyped-decorator]
def _unpadded(view: View, row: Tensors) -> Tensors:
    return {
        name: row[name][: row[length_name(name)]] if spec.shape[:1] == (None,) else row[name]
        for name, spec in view.features.items()
    }


@plain  # type: ignore[untyped-decorator]
def _widened(example: Tensors) -> Tensors:
    """Integers as a TFRecord's parser gives them, which is what Tensor2Tensor's hooks expect."""
    return {n: tf.cast(x, tf.int64) if x.dtype == tf.int32 else x for n, x in example.items()}


def _narrowed(view: View, example: Tensors) -> Tensors:
    """Integers as int32, unless the stored ones need more."""
    any_wide = any(gather.stored.needs_int64 for gather in view.gathers.values())
    result = {}
    for name, value in example.items():
        result[name] = value = tf.convert_to_tensor(value)
        gather = view.gathers.get(name)
        if value.dtype == tf.int64 and not (gather.stored.needs_int64 if gather else any_wide):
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
