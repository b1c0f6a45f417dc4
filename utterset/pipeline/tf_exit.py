"""Lets the process exit while `tf.data` is still prefetching.

Python ends a thread that asks for its lock during shutdown, and TensorFlow then waits for that
thread for ever. So before shutdown, calls from TensorFlow are brought to rest.
"""

import atexit
import threading
import time
from collections.abc import Callable
from typing import Any

_QUIET_SECONDS = 0.25
_MOST_SECONDS = 30.0

_running: set[int] = set()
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


@atexit.register
def _come_to_rest() -> None:
    global _is_exiting
    _is_exiting = True
    deadline = time.monotonic() + _MOST_SECONDS
    while (now := time.monotonic()) < deadline and (_running or now < _last_call + _QUIET_SECONDS):
        time.sleep(0.01)
