"""Runs one function over many tasks, on several cores."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any, TypeVar

from utterset.errors import ClusterError

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")

_work: Callable[[Any], Any]
"""Set in worker processes alone."""


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run_tasks(
    work: Callable[[_Task], _Result], tasks: Sequence[_Task], workers: int
) -> Generator[_Result]:
    """Yields the results in order. Once it is closed, no worker is still writing.

    Workers are forked, so `work` is never pickled, and may use classes from a notebook or a
    `usr_dir`. Where forking is unsafe or not allowed they are threads.
    """
    workers = min(workers, len(tasks))
    if workers <= 1:
        yield from map(work, tasks)
        return
    pool: Executor
    if sys.platform == "linux" and not multiprocessing.current_process().daemon:
        context = multiprocessing.get_context("fork")
        pool, work = ProcessPoolExecutor(workers, context, _start, (work, os.getpid())), _run
    else:
        pool = ThreadPoolExecutor(workers)
    try:
        yield from pool.map(work, tasks)
    except BrokenExecutor:
        raise ClusterError(
            "A worker process died, perhaps for lack of memory. Data prepared earlier is "
            "untouched. Try again with fewer --workers."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start(work: Callable[[Any], Any], parent: int) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.freeze()  # A collection would write to every inherited object, and so copy its page.
    # Once glibc has freed a block this large, it keeps freed memory for the next task (mallopt(3),
    # the dynamic threshold). Otherwise each task pays for fresh pages.
    bytes(30 << 20)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _run(task: Any) -> Any:
    return _work(task)


def _end_with(parent: int) -> None:
    """An orphan would wait for ever, and hold the store's lock that it inherited."""
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)
