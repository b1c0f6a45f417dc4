"""Sources that name their files one by one, as `train-{000..099}.tar` does."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from braceexpand import braceexpand

from utterset.buckets.addresses import is_address
from utterset.errors import ConfigError, NotFoundError
from utterset.registry.plugins import expanded
from utterset.sources.corpus import Corpus
from utterset.sources.files import Files

_BRACES = re.compile(r"\{.*(\.\.|,)|_OP_.*\.\..*_CL_")
_RANGE = re.compile(r"\{(\d+)\.\.(\d+)")
_LONGEST_RANGE = 10_000_000
"""braceexpand holds a whole range in memory, which a slip of the finger would fill."""


def is_pattern(source: str | os.PathLike[str]) -> bool:
    """A path that exists is never one."""
    written = os.fspath(source)
    is_readable = "://" not in written or is_address(written)
    return bool(_BRACES.search(written)) and is_readable and not expanded(written).exists()


def names_in(written: str) -> Iterator[str]:
    # NeMo's configurations spell braces so, since a shell and YAML would both take them.
    pattern = written.replace("_OP_", "{").replace("_CL_", "}")
    if any(abs(int(b) - int(a)) > _LONGEST_RANGE for a, b in _RANGE.findall(pattern)):
        raise ConfigError(f"The source {written} has a range of over {_LONGEST_RANGE:,} shards.")
    try:
        return iter(braceexpand(pattern, escape=False))
    except ValueError:
        raise ConfigError(f"The braces of the source {written} do not pair up.") from None


def open_pattern(source: str | os.PathLike[str]) -> Corpus:
    """The files in the pattern's order. Each must be there."""
    written = os.fspath(source)
    paths: dict[Path, None] = {}
    for name in names_in(written):
        path = expanded(name)
        if not path.is_file():
            raise NotFoundError(
                f"The source {written} names {name}, which is "
                f"{'a folder' if path.is_dir() else 'not there'}. Each name must be a shard's "
                "file: fetch it, or correct the pattern."
            )
        if (path := path.parent.resolve() / path.name) in paths:
            raise ConfigError(f"The source {written} names {name} twice. Name each shard once.")
        paths[path] = None
    root = Path(os.path.commonpath([path.parent for path in paths]))
    return Corpus(Path(source), root, Files(root, (p.relative_to(root).as_posix() for p in paths)))


def left_packed(source: str | os.PathLike[str]) -> Corpus:
    """The corpus of this one file, even if it is an archive."""
    path = expanded(Path(source))
    root = path.parent.resolve()
    return Corpus(Path(source), root, Files(root, [path.name]), is_one_file=True)
