"""Hugging Face sets in local files, a loopback server for them, and a guard on connections."""

import io
import re
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import soundfile

_AUDIO_FEATURE = b'{"info": {"features": {"audio": {"_type": "Audio"}}}}'


def keep_local(monkeypatch, cache):
    """Refuses every host but 127.0.0.1. Gives the list of those that were asked for."""
    import datasets

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", cache)
    monkeypatch.setattr(datasets.config, "STREAMING_READ_MAX_RETRIES", 1)
    monkeypatch.setattr(datasets.config, "STREAMING_READ_RETRY_INTERVAL", 0)
    monkeypatch.setattr(datasets.config, "STREAMING_OPEN_MAX_RETRIES", 1)
    monkeypatch.setattr(datasets.config, "STREAMING_OPEN_RETRY_INTERVAL", 0)
    for name in ("http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    asked, look_up = [], socket.getaddrinfo

    def guarded(host, *args, **kwargs):
        if host != "127.0.0.1":
            asked.append(host)
            raise OSError(f"{host} is not this machine")
        return look_up(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    return asked


def clip(number):
    random = np.random.default_rng(number)
    return random.integers(-3000, 3000, 800 + 37 * (number * 7 % 23), dtype=np.int16)


def flac(samples, rate=16000):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, format="FLAC")
    return file.getvalue()


def speech_row(number):
    audio = {"bytes": flac(clip(number)), "path": f"{number}.flac"}
    return {"id": f"u{number}", "audio": audio, "text": f"clip {number}"}


def write_rows(path, rows, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows), path, **options)
    return str(path)


def write_speech(folder, **shards):
    """A set as the Hub lays it out. `train=[5, 2]` gives two shards; rows are numbered through."""
    number = 0
    for split, counts in shards.items():
        for shard, count in enumerate(counts):
            table = pa.Table.from_pylist([speech_row(number + i) for i in range(count)])
            path = folder / "data" / f"{split}-{shard:05d}-of-{len(counts):05d}.parquet"
            path.parent.mkdir(parents=True, exist_ok=True)
            pq.write_table(table.replace_schema_metadata({"huggingface": _AUDIO_FEATURE}), path)
            number += count
    return folder


@contextmanager
def serving(folder):
    """Yields the server. It sends half of a file that is in its `cut`, and 500 for its `down`."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.do_GET(body=False)

        def do_GET(self, body=True):
            path = folder / self.path.partition("?")[0].lstrip("/")
            server.keys.add((path.name, self.headers.get("Key")))
            if not path.is_file() or path.name in server.down:
                return self.send_error(500 if path.is_file() else 404)
            content = whole = path.read_bytes()
            span = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
            self.send_response(206 if span else 200)
            if span:
                start = int(span[1])
                content = whole[start : int(span[2] or len(whole)) + 1]
                stated = f"bytes {start}-{start + len(content) - 1}/{len(whole)}"
                self.send_header("Content-Range", stated)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            if body:
                self.wfile.write(content[: len(content) // 2 if path.name in server.cut else None])

        def log_message(self, *args):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.cut, server.down, server.keys = set(), set(), set()
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
