"""Whole objects: listing, reading, writing and deleting them. Many are done at once."""

import secrets
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple

from utterset.buckets.client import ChangedError, Reply, request
from utterset.errors import NotFoundError

_MOST_UPLOADS = 16
"""Each holds a few parts of 5 MB in memory."""


class Facts(NamedTuple):
    size: int
    e_tag: str | None
    version: str | None


def listed(folder: str) -> dict[str, Facts]:
    """By their paths from `folder`. Tools that copy folders may leave empty objects for them."""
    return listing(folder, deep=True)()


def listing(folder: str, deep: bool) -> Callable[[], dict[str, Facts]]:
    """Starts on `listed`, and gives what waits for it."""
    future = request("list", folder, deep)

    def result() -> dict[str, Facts]:
        found = future.result().result
        folders = {"", *(name.rpartition("/")[0] for name in found)}
        return {name: Facts(*found[name]) for name in sorted(found.keys() - folders)}

    return result


def read(address: str) -> tuple[bytes, Facts] | None:
    """None if it is not there."""
    try:
        facts, content = request("get", address, {}).result()
    except NotFoundError:
        return None
    return content.tobytes(), Facts(*facts)


def replace(address: str, content: bytes, earlier: Facts | None) -> bool:
    """Writes it, unless someone else has done so since it was as `earlier` says."""
    known = {"e_tag": earlier.e_tag, "version": earlier.version} if earlier else {}
    mode: Any = {key: value for key, value in known.items() if value} or "create"
    try:
        request("put", address, content, mode).result()
    except (ChangedError, NotFoundError):
        # Our own first try may have arrived, and its reply been lost.
        return (now := read(address)) is not None and now[0] == content
    return True


def download(sources: Mapping[Path, str]) -> None:
    """Each file appears whole, or not at all."""
    drafts = {path: path.with_name(f".{secrets.token_hex(6)}") for path in sources}
    for path in drafts:
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        futures = {path: request("download", sources[path], str(drafts[path])) for path in drafts}
        for path, future in futures.items():
            if not future.exception():
                drafts[path].replace(path)
        _finish(futures.values())
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def upload(sources: Mapping[str, Path | str]) -> None:
    """By address, a file to send there. An address in the same bucket is copied by the server."""
    waiting: list[Future[Reply]] = []
    for address, source in sources.items():
        if isinstance(source, Path):
            waiting.append(request("put", address, source, None))
        else:
            waiting.append(request("copy", address, source.split("/", 3)[3]))
        if len(waiting) >= _MOST_UPLOADS:
            waiting.pop(0).result()
    _finish(waiting)


def delete(folder: str, names: Collection[str]) -> None:
    if names:
        request("delete", folder, list(names)).result()


def _finish(futures: Iterable[Future[Reply]]) -> None:
    errors = [error for future in futures if (error := future.exception())]
    if errors:
        raise errors[0]
