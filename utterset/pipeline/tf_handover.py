"""Hands batches, or single examples, to `tf.data`. Importing this module imports TensorFlow."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from utterset.errors import ConfigError
from utterset.pipeline.gather import Spec
from utterset.pipeline.tf_exit import guarded
from utterset.pipeline.view import INDEX, KEY, Batch, View, length_name

Tensors = dict[str, Any]
Hook = Callable[[Tensors], Any]
"""Maps one example to one example, or to a `tf.data.Dataset` of any number."""
Finish = Callable[[Tensors, Any], Tensors]
"""Works on one result of a hook, with its row's random key."""

PREFETCH = 2
_ROW_BITS = 24
_MOST_PIECES = 1 << 20

# AutoGraph is for users' code. On ours it would only cost time.
plain = tf.autograph.experimental.do_not_convert


def examples(
    view: View,
    count: int,
    gather: Callable[[slice], Batch],
    hook: Hook | None = None,
    finish: Finish | None = None,
) -> Any:
    """`count` rows, one by one. A `hook`'s results each go through `finish`."""
    size = 1 if view.sample_rates else 64
    steps = tf.data.Dataset.range(-(-count // size))
    chunks = computed(steps, lambda step: gather(slice(step * size, (step + 1) * size)), view.spec)
    rows = chunks.unbatch()
    if hook is None or finish is None:
        result = rows.map(plain(lambda row: _unpadded(view, row)))
    else:
        result = _results(rows.map(lambda row: (_origin(row), hook(_example(view, row)))))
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
        return {**features, **lengths, INDEX: origin[INDEX]}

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
        .map(lambda key, row: (key, _origin(row), hook(_example(view, row))))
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
def _origin(row: Tensors) -> Tensors:
    return {name: row[name] for name in (INDEX, KEY) if name in row}


@plain  # type: ignore[untyped-decorator]
def _example(view: View, row: Tensors) -> Tensors:
    """With integers as a TFRecord's parser gives them, which Tensor2Tensor's hooks expect."""
    example = _unpadded(view, row)
    return {n: tf.cast(x, tf.int64) if x.dtype == tf.int32 else x for n, x in example.items()}


def _finished(view: View, finish: Finish, origin: Tensors, example: Tensors) -> Tensors:
    key = tf.bitcast(origin[KEY], tf.uint64) if KEY in origin else None
    return _narrowed(view, finish(example, key))


def _of_step(
    batch: Callable[[int], Batch], spec: Mapping[str, Spec], nest: Callable[[Tensors], Any]
) -> Any:
    # A stateless function of the step, unlike a generator, lets an iterator be checkpointed.
    return plain(lambda step: nest(_called(lambda n: batch(int(n)), [step], spec)))


def computed(
    steps: Any,
    batch: Callable[[int], Batch],
    spec: Mapping[str, Spec],
    nest: Callable[[Tensors], Any] = dict,
    threads: int | None = None,
) -> Any:
    """The batch of each step, in order, however many `threads` make them."""
    call = _of_step(batch, spec, nest)
    return steps.map(call, num_parallel_calls=threads, deterministic=True if threads else None)


def computed_on_demand(
    steps: Any,
    batch: Callable[[int], Batch],
    spec: Mapping[str, Spec],
    nest: Callable[[Tensors], Any],
) -> Any:
    """As `computed`, on the thread that asks, with nothing made ahead.

    Passing a large batch between threads costs as much as copying it, and spoils the cache.
    """
    call = _of_step(batch, spec, nest)
    try:
        # `map` has no public way to keep its function off TensorFlow's thread pool.
        from tensorflow.python.data.ops.map_op import _MapDataset

        made = _MapDataset(steps, call, use_inter_op_parallelism=False, force_synchronous=True)
    except (ImportError, TypeError):
        made = steps.map(call)
    options = tf.data.Options()
    options.experimental_optimization.inject_prefetch = False
    return made.with_options(options)


def computed_in_runs(
    steps: Any,
    batch: Callable[[int], Batch],
    spec: Mapping[str, Spec],
    nest: Callable[[Tensors], Any],
    size: int,
) -> Any:
    """As `computed`, with one call into Python for `size` steps.

    The call costs several times as much as a small batch does. Each entry's batches cross over
    end to end, with their shapes.
    """
    joined = {name: Spec(entry.dtype, ()) for name, entry in spec.items()}
    places = {f"{name}/": Spec(np.dtype(np.int64), (3 + len(spec[name].shape),)) for name in spec}

    def run(numbers: Any) -> Batch:
        batches, result = [batch(step) for step in numbers.tolist()], {}
        for name in spec:
            shapes = np.array([made[name].shape for made in batches], np.int64)
            sizes = shapes.prod(axis=1)
            result[name] = np.concatenate([made[name].reshape(-1) for made in batches])
            result[f"{name}/"] = np.column_stack([np.cumsum(sizes) - sizes, sizes, shapes])
        return result

    def apart(found: Tensors) -> Any:
        def one(where: Tensors) -> Any:
            result = {}
            for name, (start, count, shape) in where.items():
                part = tf.slice(found[name], start, count)
                result[name] = tf.reshape(part, shape) if spec[name].shape else part
                result[name].set_shape((None, *spec[name].shape))
            return nest(result)

        where = {name: tuple(tf.split(found[f"{name}/"], [1, 1, -1], 1)) for name in spec}
        return tf.data.Dataset.from_tensor_slices(where).map(plain(one))

    runs = steps.batch(size).map(plain(lambda numbers: _called(run, [numbers], joined | places)))
    return runs.prefetch(1).flat_map(plain(apart))


def converted(batches: Any, convert: Callable[[Batch], Batch], spec: Mapping[str, Spec]) -> Any:
    """Each batch through a NumPy function."""
    names = list(batches.element_spec)

    def call(*arrays: Any) -> Batch:
        return convert(dict(zip(names, arrays, strict=True)))

    return batches.map(plain(lambda batch: _called(call, [batch[name] for name in names], spec)))


def spec_of(batches: Any) -> dict[str, Spec]:
    return {
        name: Spec(np.dtype(entry.dtype.as_numpy_dtype), tuple(entry.shape.as_list()[1:]))
        for name, entry in batches.element_spec.items()
    }


@plain  # type: ignore[untyped-decorator]
def _called(function: Callable[..., Batch], inputs: list[Any], spec: Mapping[str, Spec]) -> Tensors:
    types = [tf.string if s.dtype.hasobject else tf.as_dtype(s.dtype) for s in spec.values()]

    def arrays(*values: Any) -> list[Any]:
        batch = function(*values)
        return [batch[name] for name in spec]

    batch = dict(zip(spec, tf.numpy_function(guarded(arrays), inputs, types, False), strict=True))
    for name, tensor in batch.items():
        tensor.set_shape((None, *spec[name].shape))
    return batch


@plain  # type: ignore[untyped-decorator]
def _unpadded(view: View, row: Tensors) -> Tensors:
    return {
        name: row[name][: row[length_name(name)]] if spec.shape[:1] == (None,) else row[name]
        for name, spec in view.features.items()
    }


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
