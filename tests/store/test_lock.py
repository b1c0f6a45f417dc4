import contextlib
import errno
import fcntl
import os
import signal
import subprocess
import sys

import filelock
import psutil
import pytest

from utterset import StorageError
from utterset.exporting.destination import destination
from utterset.store import lock
from utterset.store.transaction import locked

SECONDS = 1.0
HOLDER = f"""
import errno, fcntl, sys
from pathlib import Path
from utterset.store import lock

def flock(*arguments):
    raise OSError(errno.ENOSYS, "Function not implemented")

fcntl.flock, lock._LEASE_SECONDS = flock, {SECONDS}
with lock.lock(Path(sys.argv[1]), wait=True):
    print("held", flush=True)
    input()
"""


@pytest.fixture
def no_flock(monkeypatch, request):
    def flock(*arguments):
        number = getattr(request, "param", errno.ENOSYS)
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(lock, "_LEASE_SECONDS", SECONDS)


@pytest.fixture
def other_machine(tmp_path_factory):
    """Starts a holder whose process id says nothing here, since its host has another name."""
    site = tmp_path_factory.mktemp("site")
    (site / "sitecustomize.py").write_text("import socket; socket.gethostname = lambda: 'other'")
    environment = os.environ | {"PYTHONPATH": str(site)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with contextlib.ExitStack() as stack:

        def start(path):
            command = [sys.executable, "-c", HOLDER, path]
            holder = stack.enter_context(subprocess.Popen(command, env=environment, **pipes))
            stack.callback(holder.kill)
            assert holder.stdout.readline() == b"held\n"
            assert "other" in path.with_name(f"{path.name}.lease").read_text()
            return holder

        yield start


def cut_the_power(holder):
    for process in [*psutil.Process(holder.pid).children(), holder]:
        process.kill()


@pytest.mark.parametrize("end", [cut_the_power, subprocess.Popen.kill])
def test_a_dead_holder_on_another_machine_is_not_waited_for(no_flock, other_machine, tmp_path, end):
    end(other_machine(tmp_path / "lock"))
    with locked(tmp_path):
        assert "other" not in (tmp_path / "lock.lease").read_text()
    assert not (tmp_path / "lock.lease").exists()


def test_a_dead_export_does_not_block_the_next(no_flock, other_machine, tmp_path):
    cut_the_power(other_machine(tmp_path / ".a.lock"))
    with destination(tmp_path, "a", list, False) as made:
        (made.draft / "a").write_text("new")
        made.publish("a")
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


def test_a_live_holder_keeps_it_even_while_it_runs_no_python(no_flock, other_machine, tmp_path):
    holder = other_machine(tmp_path / "lock")
    holder.send_signal(signal.SIGSTOP)
    # This watches for longer than the lease.
    with pytest.raises(filelock.Timeout), lock.lock(tmp_path / "lock", wait=False):
        pass
    holder.send_signal(signal.SIGCONT)
    holder.communicate(b"\n")
    assert holder.returncode == 0 and not (tmp_path / "lock.lease").exists()


def test_prepare_says_that_it_waits_and_then_goes_on(
    no_flock, other_machine, tmp_path, monkeypatch
):
    holder, warnings = other_machine(tmp_path / "lock"), []

    def warn(message, *arguments):
        warnings.append(message)
        holder.stdin.write(b"\n")
        holder.stdin.flush()

    monkeypatch.setattr("utterset.store.transaction._log.warning", warn)
    with locked(tmp_path):
        assert warnings == ["Another prepare is writing %s. Waiting for it."]
    assert holder.wait() == 0


@pytest.mark.parametrize("no_flock", [errno.ENOLCK, errno.EOPNOTSUPP], indirect=True)
def test_other_ways_to_lack_locks(no_flock, tmp_path):
    with locked(tmp_path):
        assert (tmp_path / "lock.lease").exists()


@pytest.mark.parametrize("no_flock", [errno.EIO], indirect=True)
def test_a_failing_disk_is_not_taken_for_one_without_locks(no_flock, tmp_path):
    with pytest.raises(StorageError, match="Input/output error"), locked(tmp_path):
        pass


def test_the_systems_lock_needs_no_lease(tmp_path):
    with locked(tmp_path), (tmp_path / "lock").open() as file:
        assert [path.name for path in tmp_path.iterdir()] == ["lock"]
        with pytest.raises(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
