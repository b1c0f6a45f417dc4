"""A real S3 server on 127.0.0.1, and a proxy that makes it slow or faulty, for tests to use.

A client without keys would ask the cloud's metadata address, so always use `environment`.
"""

import json
import os
import re
import socket
import socketserver
import subprocess
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

WEED = Path(__file__).resolve().parents[1] / ".peers/seaweedfs/bin/weed"
BUCKET = "corpora"
KEY, READING_KEY, SECRET = "dummy", "dummyreader", "dummysecret"

_HOST = "127.0.0.1"
_IDENTITIES = {KEY: ["Admin", "Read", "Write", "List"], READING_KEY: ["Read", "List"]}
_PARTS = ("master", "volume", "filer", "s3")
_START_SECONDS = 90


def environment(port: int, key: str = KEY, secret: str = SECRET) -> dict[str, str]:
    return {
        "AWS_ENDPOINT_URL": f"http://{_HOST}:{port}",
        "AWS_ACCESS_KEY_ID": key,
        "AWS_SECRET_ACCESS_KEY": secret,
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def client(port: int) -> Any:
    """PyArrow's own, which shares no code with utterset's."""
    from pyarrow import fs

    return fs.S3FileSystem(
        access_key=KEY,
        secret_key=SECRET,
        region="us-east-1",
        scheme="http",
        endpoint_override=f"{_HOST}:{port}",
        allow_bucket_creation=True,
        background_writes=False,
        request_timeout=60,
    )


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((_HOST, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


@contextmanager
def seaweed(folder: Path) -> Iterator[int]:
    """Yields the port of a server that has the empty `BUCKET`."""
    identities = [
        {"name": key, "credentials": [{"accessKey": key, "secretKey": SECRET}], "actions": actions}
        for key, actions in _IDENTITIES.items()
    ]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    names = [f"{part}.port{kind}" for part in _PARTS for kind in ("", ".grpc")]
    ports = dict(zip(names, _free_ports(len(names)), strict=True))
    # Its default address is not loopback, and its default is to report its use.
    flags = [f"-dir={folder}", f"-ip={_HOST}", f"-ip.bind={_HOST}", "-master.telemetry=false"]
    flags += ["-master.volumeSizeLimitMB=4096", "-volume.max=64", "-s3", "-s3.port.iceberg=0"]
    flags += [f"-s3.config={folder / 's3.json'}", *(f"-{n}={port}" for n, port in ports.items())]
    with (folder / "log").open("wb") as log:
        # One volume is made at once. Further ones would hold up writes for 15 seconds.
        variables = os.environ | {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
        server = subprocess.Popen(
            [WEED, "server", *flags], cwd=folder, stdout=log, stderr=log, env=variables
        )
    try:
        _wait_for(ports["s3.port"], server, folder / "log")
        yield ports["s3.port"]
    finally:
        server.kill()
        server.wait()
        for port in ports.values():
            for left in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                left.unlink()


def _wait_for(port: int, server: subprocess.Popen[bytes], log: Path) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    end = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < end:
        with suppress(OSError):
            direct.open(f"http://{_HOST}:{port}/status", timeout=2).close()
            files = client(port)
            files.create_dir(BUCKET)
            with files.open_output_stream(f"{BUCKET}/ready") as stream:
                stream.write(bytes(4096))
            return
        time.sleep(0.2)
    raise RuntimeError(f"SeaweedFS did not start:\n{log.read_text()[-2000:]}")


class Request(NamedTuple):
    method: str
    path: str
    range_bytes: int
    """0 if it names no range."""


class Proxy(socketserver.ThreadingTCPServer):
    """`fault` may give "503", "cut" (halfway through the reply), "silent" or "lost" (the reply)."""

    daemon_threads, request_queue_size, block_on_close = True, 256, False

    def __init__(self, upstream: int, delay_seconds: float = 0) -> None:
        super().__init__((_HOST, 0), _Connection)
        self.port, self.upstream, self.delay_seconds = (
            self.server_address[1],
            upstream,
            delay_seconds,
        )
        self.requests: list[Request] = []
        self.fault: Callable[[Request], str | None] = lambda request: None
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Connection(socketserver.StreamRequestHandler):
    server: Proxy
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self._left: float = float("inf")
        with suppress(OSError), socket.create_connection((_HOST, self.server.upstream)) as upstream:
            upstream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._reply, args=(upstream,), daemon=True).start()
            while self._forward(upstream):
                pass
            upstream.shutdown(socket.SHUT_RDWR)

    def _forward(self, upstream: socket.socket) -> bool:
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            if not (line := self.rfile.readline()):
                return False
            head += line
        length = re.search(rb"(?im)^content-length: (\d+)", head)
        ends = re.search(rb"(?im)^range: bytes=(\d+)-(\d+)", head)
        body = self.rfile.read(int(length[1])) if length else b""
        method, path = head.decode().split()[:2]
        request = Request(method, path, int(ends[2]) + 1 - int(ends[1]) if ends else 0)
        self.server.requests.append(request)
        time.sleep(self.server.delay_seconds)
        fault = self.server.fault(request)
        if fault == "503":
            self.wfile.write(b"HTTP/1.1 503 Slow Down\r\nContent-Length: 0\r\n\r\n")
        elif fault != "silent":
            self._left = {"cut": 600 + request.range_bytes // 2, "lost": 0}.get(
                fault or "", self._left
            )
            upstream.sendall(head + body)
        return True

    def _reply(self, upstream: socket.socket) -> None:
        room = memoryview(bytearray(1 << 20))
        with suppress(OSError, ValueError):
            while (size := upstream.recv_into(room)) and size <= self._left:
                self._left -= size
                self.connection.sendall(room[:size])
            self.connection.sendall(room[: int(min(size, self._left))])
            self.connection.shutdown(socket.SHUT_RDWR)
