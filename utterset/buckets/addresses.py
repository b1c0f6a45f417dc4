"""Each address in a bucket has a *stand-in*, a path in a temporary folder.

The rest of utterset, and users' hooks, therefore work with paths alone. A stand-in spells out its
address, so any process can tell where its bytes are. Messages show the address.
"""

import os
import re
from multiprocessing.util import get_temp_dir
from pathlib import Path

from utterset.errors import ConfigError, show_as

# pathlib makes one slash of the two.
_SCHEME = re.compile(r"(s3|gs|az):/")
_ADDRESS = re.compile(r"(s3|gs|az)://?([\w.-]+)(?:/([^?#\\]*))?")
_MARK = "utterset-bucket-"
_STAND_IN = re.compile(rf"{_MARK}(s3|gs|az)/(.+)")


def is_address(path: object) -> bool:
    return isinstance(path, str | os.PathLike) and bool(_SCHEME.match(os.fspath(path)))


def temporary_folder() -> Path:
    """This process's own, which its workers share. It is deleted when the process ends."""
    return Path(get_temp_dir()).resolve()


def stand_in(address: str, under: Path | None = None) -> Path:
    """It is not made. The default for `under` is the `temporary_folder`."""
    match = _ADDRESS.fullmatch(address)
    if not match or {".", ".."} & {match[2], *(match[3] or "").split("/")}:
        # It is not quoted, since it may hold a key or a signature.
        raise ConfigError(
            f"An address is written as {address[:2]}://bucket/path, with no key, query or '..' in "
            "it. Keys and the endpoint come from the cloud's usual environment variables."
        )
    root = (under or temporary_folder()) / f"{_MARK}{match[1]}"
    show_as(f"{root}{os.sep}", f"{match[1]}://")
    return root.joinpath(match[2], *(match[3] or "").split("/"))


def address_of(path: Path) -> str | None:
    """None for a path that stands in for nothing."""
    match = _STAND_IN.search(path.as_posix())
    return match and f"{match[1]}://{match[2]}"


def as_given(path: Path) -> str:
    """What to tell users, and to hand to a process on another machine."""
    return address_of(path) or str(path)
