"""Hands batches to `tf.data`. Importing this module imports TensorFlow."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from utterset.pipeline.batching import Batching
from utterset.pipeline.gather import Spec
from utterset.pipeline.ranks import Batch, part
from utterset.pipeline.tf_exit import guarded

Tensors = dict[str, Any]
PREFETCH = 2
# AutoGraph is for users' code. On ours it would only cost time.
plain = tf.autograph.experimental.do_not_convert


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
    return _unprefetched(_mapped_in_place(steps, _of_step(batch, spec, nest)))


def _mapped_in_place(dataset: Any, function: Any) -> Any:
    """`map`, which has no public way to keep its function off TensorFlow's thread pool."""
    try:
        from tensorflow.python.data.ops.map_op import _MapDataset

        return _MapDataset(
            dataset, function, use_inter_op_parallelism=False, force_synchronous=True
        )
    except (ImportError, TypeError):
        return dataset.map(function)


def _unprefetched(dataset: Any) -> Any:
    options = tf.data.Options()
    options.experimental_optimization.inject_prefetch = False
    return dataset.with_options(options)


def computed_in_runs(
    steps: Any,
    batch: Callable[[int], Batch],
    spec: Mapping[str, Spec],
    nest: Callable[[Tensors], Any],
    size: int,
) -> Any:
    """As `computed_on_demand`, with one call into Python for `size` steps.

    The call costs several times as much as a small batch does. Each entry's batches cross over
    end to end, with their shapes. A thread that ran ahead would only fight for Python's lock.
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
                flat = tf.slice(found[name], start, count)
                result[name] = tf.reshape(flat, shape) if spec[name].shape else flat
                result[name].set_shape((None, *spec[name].shape))
            return nest(result)

        where = {name: tuple(tf.split(found[f"{name}/"], [1, 1, -1], 1)) for name in spec}
        return _mapped_in_place(tf.data.Dataset.from_tensor_slices(where), plain(one))

    call = plain(lambda numbers: _called(run, [numbers], joined | places))
    return _unprefetched(_mapped_in_place(steps.batch(size), call).flat_map(plain(apart)))


def converted(batches: Any, convert: Callable[[Batch], Batch], spec: Mapping[str, Spec]) -> Any:
    """Each batch through a NumPy function."""
    names = list(batches.element_spec)

    def call(*arrays: Any) -> Batch:
        return convert(dict(zip(names, arrays, strict=True)))

    return batches.map(plain(lambda batch: _called(call, [batch[name] for name in names], spec)))


def rank_part(batches: Any, batching: Batching, pad_id: Callable[[str], int]) -> Any:
    """Only a whole batch, once it has been through a hook, tells the shape that ranks share."""
    rank, world_size = batching.rank, batching.world_size
    if world_size == 1:
        return batches
    return converted(batches, lambda batch: part(batch, rank, world_size, pad_id), spec_of(batches))


def unsharded(batches: Any, batching: Batching) -> Any:
    """Ranks are dealt here, so `tf.distribute` must not shard a rank's batches again."""
    if batching.world_size == 1:
        return batches
    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    return batches.with_options(options)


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
