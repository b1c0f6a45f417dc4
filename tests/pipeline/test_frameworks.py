"""Runs the scripts under examples/."""

import contextlib
import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from utterset import Batching, registry

EXAMPLES = Path(__file__).parents[2] / "examples"
LOCAL = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "JAX_PLATFORMS": "cpu"}


@contextlib.contextmanager
def started(script, *arguments):
    command = [sys.executable, str(EXAMPLES / script), *map(str, arguments)]
    environment = os.environ | LOCAL | {"OMP_NUM_THREADS": "1"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield process
        finally:
            process.kill()


def finished(script, *arguments):
    with started(script, *arguments) as process:
        lines = [json.loads(line) for line in process.stdout]
        assert process.wait() == 0
    return lines


def unbroken(folder, steps):
    problem = registry.problem("parsing_english_ptb8k")
    batches = problem.numpy_batches("train", folder / "data", Batching(batch_size=5))
    return [batch["example_index"].tolist() for batch in itertools.islice(batches, steps)]


def test_two_ranks_train_one_is_killed_and_one_process_goes_on(tmp_path):
    pytest.importorskip("torch")
    psutil = pytest.importorskip("psutil")
    flags = (tmp_path, "--world_size=2", "--workers=0", "--steps=1000000")
    with (
        started("torch_ranks.py", *flags, "--rank=0") as zero,
        started("torch_ranks.py", *flags, "--rank=1") as one,
    ):
        logs = [[rank.stdout.readline() for _ in range(8)] for rank in (zero, one)]
        sockets = [s for rank in (zero, one) for s in psutil.Process(rank.pid).net_connections()]
        assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
        one.kill()
        for log, rank in zip(logs, (zero, one), strict=True):
            log += rank.stdout.readlines()
        assert zero.wait() != 0
    pairs = [(json.loads(a), json.loads(b)) for a, b in zip(*logs, strict=False)]
    steps = len(logs[0]) + 20
    wanted = unbroken(tmp_path, steps)
    assert [a["examples"] + b["examples"] for a, b in pairs] == wanted[: len(pairs)]

    # This run has a DataLoader with two workers.
    resumed = finished("torch_ranks.py", tmp_path, f"--steps={steps}")
    start = resumed[0]["step"]
    assert 5 <= start <= len(logs[0])
    assert [line["examples"] for line in resumed] == wanted[start:]
    for before, after in zip(logs[0][start:], resumed, strict=False):
        assert json.loads(before)["loss"] == pytest.approx(after["loss"], rel=1e-3)
    assert resumed[-1]["loss"] < pairs[0][0]["loss"]


def test_tf_distribute(tmp_path):
    lines = finished("tf_distribute.py", tmp_path)
    assert [line["examples"] for line in lines] == unbroken(tmp_path, 12)
    assert lines[-1]["loss"] < lines[0]["loss"]


def test_jax(tmp_path):
    pytest.importorskip("jax")
    lines = finished("jax_fixed_shapes.py", tmp_path)
    assert len({tuple(line["shape"]) for line in lines}) <= 2
    assert lines[-1]["loss"] < lines[0]["loss"]
