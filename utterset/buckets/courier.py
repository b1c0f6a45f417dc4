"""The program that makes a process's requests to buckets. `client.py` starts it, and talks to it.

It is a process of its own because obstore hangs in a fork of a process that has used it, and
PyTorch's workers are forks. It imports nothing of utterset, so that it starts quickly.

Requests and replies are pickles. Each piece of what is read follows its own pickle as it is.
"""

import functools
import os
import pickle
import queue
import re
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

MOST_AT_ONCE = 64
KEYS_ONLY_VARIABLE = "UTTERSET_KEYS_ONLY"

_PIECE_BYTES = 1 << 20
_CUT, _CUT_TRIES = "the reply was cut off", 4
_KEYS = {
    "s3": r"AWS_(ACCESS_KEY_ID|WEB_IDENTITY_TOKEN_FILE|CONTAINER_CREDENTIALS_\w+|SKIP_SIGNATURE)",
    "gs": r"GOOGLE_(APPLICATION_CREDENTIALS|SERVICE_ACCOUNT\w*|SKIP_SIGNATURE)",
    "az": r"AZURE_(STORAGE_\w*(KEY|TOKEN)|CLIENT_SECRET|FEDERATED_TOKEN_FILE|SKIP_SIGNATURE)",
}
_ENDPOINT = re.compile(r"(AWS|AZURE|GOOGLE)_\w*(ENDPOINT|BASE_URL)\w*")
_STATUS = re.compile(r"status code: (\d{3})")
_CODE = re.compile(r"<Code>(\w+)</Code>")
_TROUBLE = re.compile(r"timed? ?out|connection refused|dns error|certificate|body", re.IGNORECASE)

_serving, _writing = threading.local(), threading.Lock()


class Refusal(Exception):
    """Its text holds nothing that a server or a variable said."""


def client_options(bucket: str, variables: Mapping[str, str], timeout: float) -> dict[str, Any]:
    # With no keys, obstore asks the cloud's metadata address, whatever Amazon's variable says.
    switches = [KEYS_ONLY_VARIABLE, *["AWS_EC2_METADATA_DISABLED"] * bucket.startswith("s3:")]
    given = (name for name, value in variables.items() if value.lower() not in ("", "false"))
    if not any(re.fullmatch(_KEYS[bucket[:2]], name) for name in given):
        for name in (name for name in switches if variables.get(name, "").lower() == "true"):
            raise Refusal(f"no keys are set, and {name} forbids asking the machine for some")
    endpoints = (value for name, value in variables.items() if _ENDPOINT.fullmatch(name))
    return {
        "allow_http": any(endpoint.startswith("http://") for endpoint in endpoints),
        "read_timeout": timedelta(seconds=timeout),
        "timeout": timedelta(seconds=20 * timeout),
    }


@functools.cache
def _bucket(bucket: str) -> Any:
    from obstore.store import from_url

    timeout = float(sys.argv[1])
    pauses = {
        "init_backoff": timedelta(seconds=timeout / 300),
        "max_backoff": timedelta(seconds=timeout / 4),
    }
    retries = {
        "max_retries": 10,
        "retry_timeout": timedelta(seconds=6 * timeout),
        "backoff": pauses,
    }
    options: Any = {
        "client_options": client_options(bucket, os.environ, timeout),
        "retry_config": retries,
    }
    return from_url(bucket, **options)


def _get(bucket: Any, key: str, options: dict[str, Any]) -> Any:
    """The bytes are passed on as they come, since memory for all of them would cost fresh pages."""
    found = bucket.get(key, options=options)
    facts, (start, stop), done = _facts(found.meta), found.range, 0
    for piece in found.stream(_PIECE_BYTES):
        _reply("piece", (stop - start, done, len(piece)), piece)
        done += len(piece)
    if done != stop - start and not options.get("head"):
        raise EOFError("The body ended early.")
    return facts


def _download(bucket: Any, key: str, path: str) -> None:
    with Path(path).open("wb") as file:
        file.writelines(bucket.get(key).stream(_PIECE_BYTES))


def _put(bucket: Any, key: str, content: bytes | Path, mode: Any) -> None:
    bucket.put(key, content, mode=mode, max_concurrency=4)


def _copy(bucket: Any, key: str, source: str) -> None:
    bucket.copy(source, key)


def _list(bucket: Any, key: str, is_deep: bool) -> Any:
    found = bucket.list(key).collect() if is_deep else bucket.list_with_delimiter(key)["objects"]
    return {each["path"][len(key) :].lstrip("/"): _facts(each) for each in found}


def _delete(bucket: Any, key: str, names: list[str]) -> None:
    bucket.delete([f"{key}/{name}" for name in names])


def _facts(meta: Any) -> tuple[Any, ...]:
    return meta["size"], meta["e_tag"], meta["version"]


_VERBS: dict[str, Any] = {
    verb.__name__[1:]: verb for verb in (_get, _download, _put, _copy, _list, _delete)
}


def _failure(error: BaseException) -> tuple[str, int, str]:
    """The kind, the HTTP status and the cause. A reply may quote keys, so it is left out."""
    text, kind = str(error), type(error).__name__
    status, code = _STATUS.search(text), _CODE.search(text)
    if isinstance(error, Refusal):
        cause = text
    elif isinstance(error, OSError) and error.strerror:
        kind, cause = "OSError", error.strerror
    elif status:
        cause = f"HTTP {status[1]}" + (f", {code[1]}" if code else "")
    elif trouble := _TROUBLE.search(text):
        cause = _CUT if trouble[0].lower() == "body" else trouble[0].lower()
    else:
        cause = "no answer" if "request" in text else f"{kind}, which its settings may cause"
    return kind, int(status[1]) if status else 0, cause


def _done(verb: str, bucket: str, arguments: Any) -> Any:
    """obstore tries again by itself, but not when a listing's or a copy's reply is cut off."""
    for _ in range(_CUT_TRIES):
        try:
            return _VERBS[verb](_bucket(bucket), *arguments)
        except Exception as error:
            if _failure(error)[2] != _CUT:
                raise
    return _VERBS[verb](_bucket(bucket), *arguments)


def _serve(waiting: "queue.PriorityQueue[Any]") -> None:
    while True:
        _, _serving.number, verb, bucket, arguments = waiting.get()
        try:
            _reply("result", _done(verb, bucket, arguments))
        except BaseException as error:  # A panic in Rust is no Exception.
            _reply("failure", _failure(error))


def _reply(kind: str, value: Any, content: Any = b"") -> None:
    """To the request that this thread is serving."""
    with _writing:
        try:
            pickle.dump((_serving.number, kind, value), sys.stdout.buffer)
            sys.stdout.buffer.write(content)
            sys.stdout.buffer.flush()
        except BrokenPipeError:
            os._exit(0)


def _main() -> None:
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # A wide pipe is only faster, and a user may have only so many.
            fcntl.fcntl(1, fcntl.F_SETPIPE_SZ, 1 << 20)
    # Once glibc has freed a block this large, it keeps freed memory, which spares fresh pages.
    bytes(30 << 20)
    waiting: queue.PriorityQueue[Any] = queue.PriorityQueue()
    threads = 0
    try:
        while True:
            waiting.put(pickle.load(sys.stdin.buffer))
            if (threads := threads + 1) <= MOST_AT_ONCE:
                threading.Thread(target=_serve, args=(waiting,), daemon=True).start()
    finally:
        os._exit(0)  # Whoever asked has ended, so nothing is worth finishing.


if __name__ == "__main__":
    _main()
