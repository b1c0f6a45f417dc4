"""Hands requests to this process's courier, and gives their replies as futures."""

import errno
import io
import itertools
import mmap
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import Future
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from utterset.errors import NotFoundError, StorageError, UttersetError

TIMEOUT_SECONDS = 30.0
"""For which a connection may be silent. Pauses between tries, and their total, follow from it."""

_NOTHING = np.empty(0, np.uint8)
_VARIABLES = {
    "s3": "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL",
    "gs": "GOOGLE_APPLICATION_CREDENTIALS",
    "az": "AZURE_STORAGE_ACCOUNT_NAME and AZURE_STORAGE_ACCOUNT_KEY",
}


class ChangedError(StorageError):
    """An object is not the one that a request's condition named."""


class Reply(NamedTuple):
    result: Any
    content: NDArray[np.uint8]


def request(verb: str, address: str, *arguments: Any, urgent: bool = True) -> Future[Reply]:
    """Urgent requests go before the others, and otherwise the earlier ones go first."""
    global _courier
    with _starting:
        if _courier is None or _courier.has_ended:
            _courier = _Courier()
        courier = _courier
    return courier.request(verb, address, arguments, urgent)


def follow_environment() -> None:
    """Later requests use the keys and the endpoint that are set now."""
    global _courier
    with _starting:
        if _courier and _courier.settings != _settings():
            _courier.retire()
            _courier = None


def _import_folders() -> list[str]:
    """Of all that the courier imports, besides Python's own."""
    found = (spec and spec.origin for spec in map(find_spec, ("obstore", "typing_extensions")))
    return [str(Path(file.removesuffix("__init__.py")).parent) for file in found if file]


def _settings() -> tuple[Any, ...]:
    prefixes = "AWS_", "AZURE_", "GOOGLE_", "UTTERSET_KEYS_"
    names = sorted(name for name in os.environ if name.startswith(prefixes))
    return TIMEOUT_SECONDS, *((name, os.environ[name]) for name in names)


class _Courier:
    def __init__(self) -> None:
        self.settings, self.has_ended, self._is_retired = _settings(), False, False
        program = str(Path(__file__).with_name("courier.py"))
        # In a session of its own, Ctrl-C does not reach it. It ends when its input does.
        process = subprocess.Popen(
            # Finding the installed packages anew would take as long as all else in starting it.
            [sys.executable, "-P", "-S", program, str(TIMEOUT_SECONDS)],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(_import_folders())},
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        assert process.stdin and process.stdout
        self._process, self.input, self._output = process, process.stdin, process.stdout
        self._waiting: dict[int, tuple[Future[Reply], str, str]] = {}
        self._contents: dict[int, NDArray[np.uint8]] = {}
        self._numbers, self._sending = itertools.count(), threading.Lock()
        _all.append(self)
        threading.Thread(target=self._receive, name="utterset-courier", daemon=True).start()

    def request(self, verb: str, address: str, arguments: Any, urgent: bool) -> Future[Reply]:
        scheme, _, rest = address.partition("://")
        bucket, _, key = rest.partition("/")
        future: Future[Reply] = Future()
        number = next(self._numbers)
        message = (not urgent, number, verb, f"{scheme}://{bucket}", (key, *arguments))
        left = memoryview(pickle.dumps(message))
        self._waiting[number] = future, verb, address
        if verb == "get" and "range" in arguments[0]:
            # Here, its pages are found while earlier requests are on their way.
            start, stop = arguments[0]["range"]
            self._contents[number] = _room(stop - start)
        with self._sending:
            try:
                while left:
                    left = left[self.input.write(left) :]
            except (OSError, ValueError):
                self.has_ended = True
            except BaseException:
                self.input.close()  # Half a request would garble the next.
                raise
        if self.has_ended:
            self._fail_all()
        return future

    def retire(self) -> None:
        self._is_retired = True
        if not self._waiting:
            self.input.close()

    def _receive(self) -> None:
        replies = io.BufferedReader(self._output)  # type: ignore[type-var]
        contents = self._contents
        try:
            while True:
                number, kind, value = pickle.load(replies)
                if kind != "piece":
                    self._finish(number, kind, value, contents.pop(number, _NOTHING))
                    continue
                size, start, length = value
                if len(contents.get(number, _NOTHING)) != size:
                    contents[number] = _room(size)
                if replies.readinto(contents[number][start : start + length].data) != length:
                    return
        except (EOFError, pickle.UnpicklingError):
            return
        finally:
            self.has_ended = True
            self.input.close()
            replies.close()
            self._process.wait()
            self._fail_all()
            _all.remove(self)

    def _finish(self, number: int, kind: str, value: Any, content: NDArray[np.uint8]) -> None:
        future, verb, address = self._waiting.pop(number)
        if kind == "failure":
            future.set_exception(_error(verb, address, *value))
        else:
            future.set_result(Reply(value, content))
        if self._is_retired:
            self.retire()

    def _fail_all(self) -> None:
        for number in list(self._waiting):
            if waiting := self._waiting.pop(number, None):
                text = f"The process that fetches {waiting[2]} has ended. Memory may be short."
                waiting[0].set_exception(StorageError(text))


def _room(size: int) -> NDArray[np.uint8]:
    """NumPy would ask for huge pages, which a virtual machine is often slow to find."""
    if size < 4 << 20 or sys.platform != "linux":
        return np.empty(size, np.uint8)
    return np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_POPULATE), np.uint8)


def _error(verb: str, address: str, kind: str, status: int, cause: str) -> UttersetError:
    variables = _VARIABLES[address[:2]]
    action = "read" if verb in ("get", "list", "download") else "written"
    if "NoSuchBucket" in cause or "ContainerNotFound" in cause:
        return StorageError(f"The bucket of {address} does not exist. Check its name, or make it.")
    if kind in ("NotFoundError", "FileNotFoundError") or status == 404:
        return NotFoundError(f"{address} is not there.")
    if kind in ("PreconditionError", "AlreadyExistsError") or status == 416:
        return ChangedError(f"{address} was changed while this process was using it.")
    if kind == "OSError":
        return StorageError(f"The local copy of {address} cannot be used: {cause}.")
    if status in (401, 403) or kind in ("PermissionDeniedError", "UnauthenticatedError", "Refusal"):
        error = StorageError(
            f"{address} cannot be {action}: access is denied ({cause}). Check {variables}, and "
            "what that key is allowed to do."
        )
        error.errno = errno.EACCES if action == "written" else None
        return error
    return StorageError(
        f"{address} cannot be {action}: {cause}. Check the network, and {variables}."
    )


def _after_fork() -> None:
    """A fork starts a courier of its own, and must not keep its parent's alive."""
    global _all, _courier, _starting
    for courier in _all:
        courier.input.close()
    _inherited.extend(_all)  # Their locks may be held by threads that the fork lacks.
    _all, _courier, _starting = [], None, threading.Lock()


_courier: _Courier | None = None
_all: list[_Courier] = []
_inherited: list[_Courier] = []
_starting = threading.Lock()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
