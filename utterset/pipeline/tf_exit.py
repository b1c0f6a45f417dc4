"""Lets the process exit while `tf.data` is still prefetching.

Python ends a thread that asks for its lock during shutdown, and TensorFlow then waits for that
thread for ever. So before shutdown, calls from TensorFlow are brought to rest.
"""

import atexit
import ctypes
import gc
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

_QUIET_SECONDS = 0.25
_MOST_SECONDS = 30.0

_running: set[int] = set()
_generators: set[object] = set()
_last_call = -_MOST_SECONDS
_is_exiting = False


def guarded(function: Callable[..., Any]) -> Callable[..., Any]:
    """For `tf.numpy_function`. During exit it fails at once, which soon fills any buffer."""

    def call(*arguments: Any) -> Any:
        global _last_call
        _running.add(thread := threading.get_ident())
        try:
            if _is_exiting:
                # The one exception that TensorFlow does not log.
                raise StopIteration
            return function(*arguments)
        finally:
            _last_call = time.monotonic()
            _running.discard(thread)

    return call


def guarded_items(items: Iterator[Any]) -> Iterator[Any]:
    """For `Dataset.from_generator`."""
    forget = _generators.discard
    _generators.add(token := object())
    try:
        yield from iter(guarded(items.__next__), None)
    finally:
        # Not by its global name, which may be gone by the time that a live generator ends.
        forget(token)


@atexit.register
def _come_to_rest() -> None:
    global _is_exiting
    _is_exiting = True
    if _generators:
        _keep_iterators()
    deadline = time.monotonic() + _MOST_SECONDS
    while (now := time.monotonic()) < deadline and (_running or now < _last_call + _QUIET_SECONDS):
        time.sleep(0.01)


def _keep_iterators() -> None:
    """For ever. One of `from_generator` that is deleted during shutdown logs an error."""
    import tensorflow as tf

    kinds = {tf.data.Iterator, tf.distribute.DistributedIterator}
    for found in gc.get_objects():
        if not kinds.isdisjoint(type(found).__mro__):
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(found))
