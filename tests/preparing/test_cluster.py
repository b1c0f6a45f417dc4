import json
import socket
import textwrap
from types import SimpleNamespace

import pytest
from dask_cluster import dask_workers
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


@pytest.fixture
def workers(tmp_path):
    with dask_workers(tmp_path) as address:
        yield address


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
