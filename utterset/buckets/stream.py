"""An object as a file to read from front to back."""

import io
from concurrent.futures import Future
from typing import IO, Any

from utterset.buckets.client import Reply, request

_FIRST_BYTES, _MOST_BYTES = 128 << 10, 8 << 20
_PARTS_AHEAD = 3


def open_object(address: str) -> IO[bytes]:
    return io.BufferedReader(_Parts(address))


class _Parts(io.RawIOBase):
    """Parts grow as reading goes on, so a look at an object's head costs little."""

    def __init__(self, address: str) -> None:
        self._address, self._position = address, 0
        self._size, self._e_tag, _ = request("get", address, {"head": True}).result().result
        self._parts: list[tuple[int, int, Future[Reply]]] = []
        self._next_bytes = _FIRST_BYTES

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        at = self._position
        if at >= self._size:
            return 0
        while self._parts and self._parts[0][1] <= at:
            self._parts.pop(0)
            if len(self._parts) < _PARTS_AHEAD:
                self._ask(self._parts[-1][1] if self._parts else at)
                self._ask(self._parts[-1][1] if self._parts else at)
        if not self._parts or self._parts[0][0] > at:
            self._parts, self._next_bytes = [], _FIRST_BYTES
            self._ask(at)
        start, _, future = self._parts[0]
        piece = future.result().content[at - start :][: len(buffer)]
        buffer[: len(piece)] = piece.data
        self._position += len(piece)
        return len(piece)

    def _ask(self, start: int) -> None:
        if start < (stop := min(start + self._next_bytes, self._size)):
            options = {"range": (start, stop), "if_match": self._e_tag}
            self._parts.append((start, stop, request("get", self._address, options)))
            self._next_bytes = min(2 * self._next_bytes, _MOST_BYTES)
