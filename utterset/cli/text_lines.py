"""Reads UTF-8 text by the line, whichever system saved it."""

import codecs
import io
from collections.abc import Iterator

from utterset.errors import DataError


def line_batches(stream: io.BufferedIOBase, name: str) -> Iterator[list[tuple[int, str]]]:
    """Yields numbered lines, without their ends, as soon as they have arrived."""
    number, pending = 0, bytearray()
    while True:
        chunk = stream.read1(1 << 16)
        pending += chunk
        if chunk and b"\n" not in chunk:
            continue
        lines = bytes(pending).split(b"\n")
        pending = bytearray(lines.pop() if chunk or not lines[-1] else b"")
        batch: list[tuple[int, str]] = []
        for line in lines:
            number += 1
            try:
                text = (line.removeprefix(codecs.BOM_UTF8) if number == 1 else line).decode()
            except UnicodeDecodeError as error:
                yield batch
                raise DataError(
                    f"{name}:{number}: byte 0x{error.object[error.start]:02x} is not UTF-8. "
                    "Convert the text to UTF-8."
                ) from None
            batch.append((number, text.removesuffix("\r")))
        yield batch
        if not chunk:
            return
