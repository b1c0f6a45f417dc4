"""A large split's plan is made once on each machine, and its ranks map the same files.

A file is named for the values that it was made from, or for its own. So no setting has to be
listed here, and a plan that changed code would make otherwise is never taken for this one.
"""

import json
import logging
import os
import stat
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from utterset.errors import DataError
from utterset.store.lock import lock
from utterset.store.manifest import File
from utterset.store.packs import Pack, PackWriter

LEAST_ROWS = 1 << 22
"""A smaller split's plan takes some 50 MB at most, and each process makes its own."""
FOLDER_VARIABLE = "UTTERSET_PLAN_CACHE"

Arrays = dict[str, NDArray[Any]]

_PIECE_ROWS = 1 << 16
_KEPT_SECONDS, _KEPT_BYTES = 24 * 3600, 20 << 30
_log = logging.getLogger(__name__)


def by_row(
    function: Callable[[dict[str, Any]], Mapping[str, Any]], given: Mapping[str, Any]
) -> Arrays:
    """`function(given)`, where each row of the results follows from that row of the arrays."""
    count = len(next(iter(given.values())))
    if count < LEAST_ROWS:
        return dict(function(dict(given)))

    def pieces() -> Iterator[Mapping[str, Any]]:
        for start in range(0, count, _PIECE_ROWS):
            yield function({name: each[start:][:_PIECE_ROWS] for name, each in given.items()})

    first = {name: each[:_PIECE_ROWS] for name, each in given.items()}
    origins = {id(piece): given[name] for name, piece in first.items()}
    result = {name: origins.get(id(piece)) for name, piece in function(dict(first)).items()}
    if new := [name for name, passed_on in result.items() if passed_on is None]:
        key = _digest(chain([new], (piece[name] for piece in pieces() for name in new)))
        result |= _shared(key, lambda: {name: _picked(pieces(), name) for name in new})
    return result  # type: ignore[return-value]


def one_by_row(function: Callable[..., NDArray[Any]], *given: NDArray[Any]) -> NDArray[Any]:
    """As `by_row`, for a function that takes arrays in turn and gives one."""
    named = {str(place): each for place, each in enumerate(given)}
    return by_row(lambda pieces: {"values": function(*pieces.values())}, named)["values"]


def once(rows: int, make: Callable[[], Arrays], *facts: Any) -> Arrays:
    """What `make` gives, which must follow from the `facts`: flat arrays and plain values."""
    if rows < LEAST_ROWS:
        return make()
    # The code stands for the release, and for a checkout that has changed.
    code = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    key = _digest([*map(xxhash.xxh3_64_intdigest, code), *facts])
    return _shared(key, lambda: {name: [values] for name, values in make().items()})


def _picked(pieces: Iterable[Mapping[str, Any]], name: str) -> Iterator[NDArray[Any]]:
    return (piece[name] for piece in pieces)


def _digest(facts: Iterable[Any]) -> str:
    digest = xxhash.xxh3_128()
    for fact in facts:
        is_array = isinstance(fact, np.ndarray)
        digest.update(ascii((fact.dtype.str, len(fact)) if is_array else fact).encode())
        for start in range(0, len(fact) if is_array else 0, 16 * _PIECE_ROWS):
            digest.update(np.ascontiguousarray(fact[start:][: 16 * _PIECE_ROWS]).data)
    return digest.hexdigest()


def _shared(key: str, make: Callable[[], Mapping[str, Iterable[NDArray[Any]]]]) -> Arrays:
    """The first process to ask makes the file, and the others wait for it."""
    try:
        path = _folder() / f"{key}.plan"
        if found := _read(path):
            return found
        with lock(path.with_name("lock"), wait=True):
            if found := _read(path):
                return found
            _sweep(path.parent)
            _write(path, make())
            if found := _read(path):
                return found
    except OSError as error:
        _log.warning(
            "The plan cannot be shared between ranks (%s), so each keeps its own in memory. Point "
            "%s at a folder with room.",
            error,
            FOLDER_VARIABLE,
        )
    return {name: np.concatenate(list(pieces)) for name, pieces in make().items()}


def _folder() -> Path:
    user = "" if sys.platform == "win32" else os.getuid()
    parent = Path(os.environ.get(FOLDER_VARIABLE) or tempfile.gettempdir()).expanduser()
    folder = parent / f"utterset-plans-{user}"
    folder.mkdir(0o700, parents=True, exist_ok=True)
    status = folder.lstat()
    if sys.platform != "win32" and (status.st_uid != user or not stat.S_ISDIR(status.st_mode)):
        raise PermissionError(f"{folder} is another user's")
    return folder


def _read(path: Path) -> Arrays | None:
    """None if it is not there, or is damaged."""
    with suppress(FileNotFoundError, DataError, ValueError, TypeError, KeyError):
        pack = Pack(path.parent, File(**json.loads(path.with_suffix(".json").read_bytes())))
        os.utime(path)
        return {name: pack.array(name) for name in pack.notes["names"]}
    return None


def _write(path: Path, arrays: Mapping[str, Iterable[NDArray[Any]]]) -> None:
    path.unlink(missing_ok=True)  # Writing over a file would change it for those that map it.
    try:
        with PackWriter(path) as writer:
            for name, pieces in arrays.items():
                first = next(rest := iter(pieces))
                writer.add(name, first.dtype, chain([first], rest))
            file = writer.finish(0, {}, {"names": list(arrays)})
        path.with_suffix(".json").write_text(json.dumps(asdict(file)), encoding="utf-8")
    except BaseException:
        path.unlink(missing_ok=True)
        raise


def _sweep(folder: Path) -> None:
    """Deletes the plans that were used longest ago. A process that maps one keeps it."""
    found, size = {path: path.stat() for path in folder.glob("*.plan")}, 0
    for path, status in sorted(found.items(), key=lambda pair: -pair[1].st_mtime):
        size += status.st_size
        if size > _KEPT_BYTES or time.time() - status.st_mtime > _KEPT_SECONDS:
            with suppress(OSError):
                path.unlink()
                path.with_suffix(".json").unlink()
