"""Runs tasks on a Dask cluster whose workers see the same files as this process."""

import functools
import pickle
import sys
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any, TypeVar

from utterset.errors import ClusterError, need_extra
from utterset.registry import plugins

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")

CONNECT_SECONDS = 10.0
NO_WORKER_SECONDS = 20.0
"""How long a cluster may be without workers. Dask restarts one that died within a few seconds."""

_KEPT = "Data prepared earlier is untouched, and the next prepare goes on from the finished shards."


def run_on_cluster(
    work: Callable[[_Task], _Result], tasks: Sequence[_Task], address: str, shared: Sequence[Path]
) -> Generator[_Result]:
    """Yields the results in order. Dask runs a lost worker's tasks again on the others."""
    distributed = need_extra("distributed", "cluster", "--scheduler")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`."
        ) from None
    with client:
        # As a task's result, and not scattered, it survives the worker that holds it.
        payload = client.submit(bytes, _pickled(work), pure=False)
        futures = [client.submit(_run, payload, task, shared, pure=False) for task in tasks]
        for future in futures:
            try:
                result = _result(client, future, address)
            except distributed.KilledWorker:
                raise ClusterError(
                    f"One task has killed several workers, perhaps for lack of memory. {_KEPT}"
                ) from None
            except (CancelledError, distributed.comm.CommClosedError):
                raise ClusterError(f"The scheduler at {address} was lost. {_KEPT}") from None
            future.release()  # Or Dask would make it again when its worker is lost.
            yield result


def _result(client: Any, future: Any, address: str) -> Any:
    """Fetching is timed too: a finished task's result is lost with the worker that holds it."""
    last_seen = time.monotonic()
    while True:
        try:
            return future.result(timeout=NO_WORKER_SECONDS / 4)
        except TimeoutError:
            if future.status == "error":
                raise future.exception() from None  # The task's own.
            if client.status != "running":
                raise CancelledError from None
            if client.nthreads():
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > NO_WORKER_SECONDS:
                raise ClusterError(
                    f"The scheduler at {address} has had no worker for {NO_WORKER_SECONDS:g} s. "
                    f"Start some with `dask worker {address}`. {_KEPT}"
                ) from None


def _pickled(work: Any) -> bytes:
    """Workers cannot import what came from a `usr_dir`, so its classes travel whole."""
    cloudpickle = need_extra("cloudpickle", "cluster", "--scheduler")
    folders = tuple(map(str, plugins.usr_dirs()))
    modules = [
        module
        for module in list(sys.modules.values())
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(folders)
        and not module.__name__.startswith("utterset")
        and "site-packages" not in module.__file__  # type: ignore[operator]
    ]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(work))
    finally:
        for module in set(modules):
            cloudpickle.unregister_pickle_by_value(module)


_unpickled = functools.lru_cache(maxsize=1)(pickle.loads)


def _run(payload: bytes, task: Any, shared: Sequence[Path]) -> Any:
    for path in shared:
        if not path.exists():
            raise ClusterError(
                f"A worker cannot see {path}. Every worker needs the corpus and data_dir at the "
                "same paths as this process. If data_dir is a bucket's, give a tmp_dir that they "
                "share."
            )
    return _unpickled(payload)(task)
