"""Starts a contender's process, asks it for measurements, and watches its memory."""

import json
import os
import select
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

_OFFLINE = {
    "HF_HUB_OFFLINE": "1",
    "HF_DATASETS_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    # TensorFlow's file system would otherwise ask a cloud's metadata server for credentials.
    "NO_GCE_CHECK": "true",
    "CUDA_VISIBLE_DEVICES": "",
    "TF_CPP_MIN_LOG_LEVEL": "2",
}
_SAMPLE_SECONDS = 0.05


class ContenderError(Exception):
    pass


class Process:
    def __init__(self, python: Path, modules: tuple[str, ...], work: Path) -> None:
        self._log = work / f"{'-'.join(modules)}.log"
        self._scratch = tempfile.TemporaryDirectory()
        folders = {"TMPDIR": self._scratch.name, "HF_HOME": self._scratch.name}
        with self._log.open("w") as log:
            self._child = subprocess.Popen(
                [python, Path(__file__).with_name("worker.py"), *modules],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env=os.environ | _OFFLINE | folders,
            )

    def send(self, **request: object) -> None:
        print(json.dumps(request, default=str), file=self._child.stdin, flush=True)

    def receive(self) -> dict:
        answer = json.loads(self._child.stdout.readline() or '{"error": "The process ended."}')
        if "error" in answer:
            raise ContenderError(f"{answer['error']}\n{self._log.read_text()[-1500:]}")
        return answer

    def peak_bytes(self) -> int:
        """Waits for an answer. Sampling takes time, so this is not for a run on the clock."""
        peak, root = 0, psutil.Process(self._child.pid)
        while not select.select([self._child.stdout], [], [], _SAMPLE_SECONDS)[0]:
            peak = max(peak, sum(_own_bytes(p.pid) for p in [root, *root.children(recursive=True)]))
        return peak

    def close(self) -> None:
        with suppress(BrokenPipeError):
            self._child.stdin.close()
        self._child.send_signal(signal.SIGINT)
        self._child.wait()
        self._scratch.cleanup()


def _own_bytes(pid: int) -> int:
    """Pages that forks share count once. The page cache does not count, mapped or not."""
    try:
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    except OSError:
        return 0
    return sum(int(x.split()[1]) << 10 for x in lines if x.startswith(("Pss_Anon", "Pss_Shmem")))


def files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def evict(folder: Path) -> None:
    """Drops the folder's files from the page cache. A disk's or a host's own cache stays warm."""
    for path in files(folder):
        with path.open("rb") as file:
            # Pages that are yet to be written would stay.
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
