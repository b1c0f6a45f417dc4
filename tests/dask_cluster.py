"""A Dask cluster on this machine."""

import json
import subprocess
import sys
from contextlib import contextmanager

import distributed

# The `dask` program, unable to listen or connect anywhere but on the loopback interface.
DASK = """if True:
    import sys

    def loopback_only(event, arguments):
        if event in ("socket.bind", "socket.connect") and arguments[1][0] != "127.0.0.1":
            raise PermissionError(f"{event} to {arguments[1]}")

    sys.addaudithook(loopback_only)
    from dask.__main__ import main
    main()
"""


@contextmanager
def dask_workers(tmp_path):
    """The address of a scheduler with two workers, which stay dead when killed."""
    file, processes = tmp_path / "scheduler.json", []
    local = "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"
    scheduler = "scheduler", "--port=0"
    worker = "worker", "--no-nanny", "--nthreads=1", f"--local-directory={tmp_path}"
    try:
        for role in (scheduler, worker, worker):
            line = [sys.executable, "-c", DASK, *role, *local, f"--scheduler-file={file}"]
            processes.append(subprocess.Popen(line, cwd=tmp_path))
        with distributed.Client(scheduler_file=file, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield json.loads(file.read_text())["address"]
    finally:
        for process in processes:
            process.kill()
            process.wait()
