import json
import socket
import subprocess
import sys
import textwrap
from types import SimpleNamespace

import distributed
import pytest
from spoken import read_back, same, write_clips

from utterset import ClusterError, registry
from utterset.preparing import cluster, scan

# It stands for a machine that goes down: the worker that meets the chosen text dies at once.
DEADLY = """
    import os
    import signal
    import sys
    from pathlib import Path

    from utterset import registry
    from utterset.encoders import ByteTextEncoder

    @registry.register_encoder
    class Deadly(ByteTextEncoder):
        def encode_arrays(self, texts):
            order = Path(__file__).with_name("kill")
            is_worker = "_pytest" not in sys.modules
            if is_worker and order.exists() and any(text.endswith(" 13") for text in texts):
                if order.read_text() == "once":
                    order.unlink()
                os.kill(os.getpid(), signal.SIGKILL)
            return super().encode_arrays(texts)
"""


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


@pytest.fixture
def workers(tmp_path):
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


@pytest.fixture
def job(tmp_path, monkeypatch, own_registry):
    monkeypatch.setattr(scan, "_TASK_BYTES", 3 * scan._CLIP_WEIGHT)
    monkeypatch.setattr(cluster, "NO_WORKER_SECONDS", 1)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/deadly.py").write_text(textwrap.dedent(DEADLY))
    registry.import_usr_dir(tmp_path / "mine")
    manifest, clips = write_clips(tmp_path / "corpus", 30)
    return registry.problem("speech_to_text", source=manifest, targets_encoder="deadly"), clips


def shards(data_dir):
    (manifest,) = data_dir.rglob("manifest.json")
    return json.loads(manifest.read_text())["splits"]


def test_workers_are_lost_one_and_then_all(tmp_path, job, workers):
    problem, clips = job
    problem.prepare(tmp_path / "local", workers=1)
    (tmp_path / "mine/kill").write_text("once")
    problem.prepare(tmp_path / "dask-made", scheduler=workers)
    assert not (tmp_path / "mine/kill").exists()
    assert shards(tmp_path / "dask-made") == shards(tmp_path / "local")

    (tmp_path / "mine/kill").write_text("always")
    with pytest.raises(ClusterError, match="has had no worker"):
        problem.prepare(tmp_path / "local", scheduler=workers, overwrite=True)
    assert same(read_back(problem, tmp_path / "local"), clips)
    (tmp_path / "mine/kill").unlink()
    problem.prepare(tmp_path / "local", workers=1, overwrite=True)
    assert shards(tmp_path / "dask-made") == shards(tmp_path / "local")


def test_no_scheduler_is_one_message(tmp_path, job, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(ClusterError, match="No Dask scheduler answers"):
            job[0].prepare(tmp_path / "data", scheduler=address)


def test_a_result_that_is_lost_with_the_last_worker_is_not_waited_for(monkeypatch):
    def result(timeout=None):
        assert timeout, "this would wait for ever"
        raise TimeoutError

    monkeypatch.setattr(cluster, "NO_WORKER_SECONDS", 0.01)
    client = SimpleNamespace(status="running", nthreads=dict)
    with pytest.raises(ClusterError, match="has had no worker"):
        cluster._result(client, SimpleNamespace(status="finished", result=result), "there")
