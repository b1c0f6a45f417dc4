"""The small files at the top of a bucket's `data_dir`, which a problem's code expects to find."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from utterset.buckets import objects
from utterset.buckets.addresses import address_of

_MOST_FILES, _MOST_BYTES = 100, 64 << 20
_RECORDS = re.compile(r"-(train|dev|test)|-\d+-of-\d+")
"""A part of a set of TFRecords would pass for all of it."""
_fetched: dict[Path, dict[str, objects.Facts]] = {}


@contextmanager
def fetching_loose_files(data_dir: Path | None) -> Iterator[None]:
    """Makes its stand-in hold them as they are now. The bucket is listed while the body runs."""
    address = data_dir and address_of(data_dir)
    listing = objects.listing(address, deep=False) if address else None
    try:
        yield
    finally:
        if data_dir and address and listing:
            _fetch(data_dir, address, listing())


def _fetch(data_dir: Path, address: str, listed: dict[str, objects.Facts]) -> None:
    small = (name for name, facts in listed.items() if facts.size <= _MOST_BYTES)
    names = sorted(small, key=lambda name: "vocab" not in name)
    names = [name for name in names if "vocab" in name or not _RECORDS.search(name)]
    now, before = {n: listed[n] for n in names[:_MOST_FILES]}, _fetched.get(data_dir, {})
    objects.download({data_dir / n: f"{address}/{n}" for n in now if now[n] != before.get(n)})
    for name in before.keys() - now.keys():
        (data_dir / name).unlink(missing_ok=True)
    data_dir.mkdir(parents=True, exist_ok=True)
    _fetched[data_dir] = now
