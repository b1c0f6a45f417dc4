"""Hugging Face sets in local files, loopback servers for them, and a guard on connections."""

import io
import json
import re
import socket
import tarfile
import threading
import zipfile
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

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


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def tarred(members):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for name, content in members:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


@contextmanager
def _running(handler):
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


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

    with _running(Handler) as server:
        server.cut, server.down, server.keys = set(), set(), set()
        yield server


@contextmanager
def hub(folder, monkeypatch):
    """Stands in for the Hub, which then has the files of `folder` as the set that is yielded."""
    import datasets
    from huggingface_hub import constants, file_download

    # The libraries remember a set's files by its name and commit.
    name, commit = f"me/set{zlib.crc32(bytes(folder))}", "a" * 40

    def entry(path):
        kind = "file" if path.is_file() else "directory"
        within, size = path.relative_to(folder).as_posix(), path.stat().st_size
        return {"type": kind, "path": within, "size": size, "oid": _oid(within)}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            address = urlsplit(self.path)
            found = re.search(r"/(resolve|tree)/[^/]+/?(.*)", unquote(address.path))
            if not found:
                return self.answer({"id": name, "sha": commit, "siblings": []})
            path = folder / found[2]
            if found[1] == "tree" and path.is_dir():
                pattern = "**/*" if "recursive=true" in address.query.lower() else "*"
                return self.answer([entry(each) for each in sorted(path.glob(pattern))])
            if found[1] == "tree" or not path.is_file():
                return self.answer(b"", 404, {"X-Error-Code": "EntryNotFound"})
            content, headers = path.read_bytes(), {"ETag": f'"{_oid(found[2])}"'}
            if span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
                return self.answer(content[int(span[1]) : int(span[2] or len(content)) + 1], 206)
            return self.answer(content, 200, headers)

        do_HEAD = do_GET

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            paths = (json.loads(body) if body.startswith("{") else parse_qs(body))["paths"]
            self.answer([entry(folder / path) for path in paths if (folder / path).exists()])

        def answer(self, content, status=200, headers=()):
            content = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response(status)
            usual = {"Content-Length": str(len(content)), "X-Repo-Commit": commit}
            for header in (usual | dict(headers)).items():
                self.send_header(*header)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(content)

        def log_message(self, *args):
            pass

    with _running(Handler) as server:
        for module, settings in {
            datasets.config: {
                "HF_ENDPOINT": server.url,
                "HF_HUB_OFFLINE": False,
                "USE_PARQUET_EXPORT": False,
            },
            constants: {
                "ENDPOINT": server.url,
                "HUGGINGFACE_CO_URL_TEMPLATE": server.url
                + "/{repo_id}/resolve/{revision}/{filename}",
                "HF_HUB_CACHE": str(folder.parent / "hub-cache"),
                "HF_HUB_OFFLINE": False,
                "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
                "HF_HUB_DISABLE_TELEMETRY": True,
                "HF_HUB_DISABLE_XET": True,
            },
        }.items():
            for setting, value in settings.items():
                monkeypatch.setattr(module, setting, value)
        # Older releases of huggingface-hub keep a copy of it.
        template = "HUGGINGFACE_CO_URL_TEMPLATE"
        monkeypatch.setattr(file_download, template, getattr(constants, template), raising=False)
        yield name


def _oid(path):
    return f"{zlib.crc32(path.encode()):040x}"
