"""A lock between processes, which ends with its holder and no sooner.

That is the system's own lock. A file system without one, such as Lustre mounted without `flock`,
gets a lease: a file that is touched until its holder dies. A second process, which runs this
module, does the touching. A thread would fall silent under Ctrl-Z, or in a long call that keeps
Python's lock, and the holder would be taken for dead.
"""

import errno
import select
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock

_NO_LOCKS = {errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP}
_LEASE_SECONDS = 20.0
"""filelock refuses a lease of another length than its holder's, so all releases must agree."""
_TAKEN, _BUSY = "taken", "busy"


@contextmanager
def lock(path: Path, wait: bool) -> Iterator[None]:
    """Without `wait`, raises `filelock.Timeout` if a live process holds it."""
    # filelock's own fallback cannot tell that a holder on another machine has died.
    system = filelock.FileLock(path, timeout=-1 if wait else 0, fallback_to_soft=False)
    with ExitStack() as held:
        try:
            held.enter_context(system)
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            held.enter_context(_lease(f"{path}.lease", wait))
        yield


@contextmanager
def _lease(path: str, wait: bool) -> Iterator[None]:
    # A holder is known to live only once it has been watched for longer than the lease.
    timeout = -1 if wait else 1.25 * _LEASE_SECONDS
    command = [sys.executable, "-P", __file__, path, str(_LEASE_SECONDS), str(timeout)]
    # In a session of its own, Ctrl-C and Ctrl-Z do not reach it.
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    ) as keeper:
        assert keeper.stdout
        try:
            if (answer := keeper.stdout.readline().decode().strip()) != _TAKEN:
                failure = OSError(answer or f"the process that keeps {path} has failed")
                raise filelock.Timeout(path) if answer == _BUSY else failure
            yield
        finally:
            # A fork may still have the pipe open, so closing it is not enough.
            keeper.communicate(b"\n")


def _keep(path: str, seconds: float, timeout: float) -> None:
    """Answers in one line, and holds the lease until its input has a line or ends."""

    def dismissed() -> bool:
        return bool(select.select([sys.stdin], [], [], 0)[0])

    lease = filelock.SoftFileLease(path, lease_duration=seconds, heartbeat_interval=seconds / 10)
    try:
        with lease.acquire(timeout, cancel_check=dismissed):
            print(_TAKEN, flush=True)
            sys.stdin.readline()
    except OSError as error:
        if not dismissed():
            print(_BUSY if isinstance(error, filelock.Timeout) else error.strerror)


if __name__ == "__main__":
    _keep(sys.argv[1], float(sys.argv[2]), float(sys.argv[3]))
