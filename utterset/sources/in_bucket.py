"""A source in a bucket, as a corpus of empty files. Shards' readers fetch the bytes themselves."""

import posixpath
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from utterset.buckets import objects
from utterset.buckets.addresses import stand_in
from utterset.buckets.client import follow_environment
from utterset.errors import NotFoundError
from utterset.sources.corpus import Corpus
from utterset.sources.files import files_under
from utterset.sources.patterns import is_pattern, left_packed, names_in, open_pattern

_UNFIT = re.compile(r"(^|/)\.{0,2}(/|$)|\\")
"""A key that, as a path, would lie somewhere else."""


def open_in_bucket(address: str, scratch: Path) -> Corpus:
    """`address` names a folder, one shard, or several in braces."""
    follow_environment()
    scratch.mkdir(parents=True, exist_ok=True)
    under = Path(tempfile.mkdtemp(prefix="bucket-", dir=scratch)).resolve()
    address = address.rstrip("/")
    if not is_pattern(address) and _mirror([address], under):
        path = stand_in(address, under)
        return Corpus(path, path, files_under(path))
    # A shard's companions, such as its manifest, lie beside it or in a folder there.
    _mirror({posixpath.dirname(name) for name in names_in(address) if name.count("/") > 2}, under)
    if is_pattern(address):
        return open_pattern(stand_in(address, under))
    if not stand_in(address, under).is_file():
        raise NotFoundError(f"The source {address} is not there. Check the address.")
    return left_packed(stand_in(address, under))


def _mirror(folders: Iterable[str], under: Path) -> bool:
    """Whether they hold anything."""
    listed = ((stand_in(folder, under), objects.listed(folder)) for folder in folders)
    paths = [root / name for root, names in listed for name in names if not _UNFIT.search(name)]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    return bool(paths)
