"""The names of modes and of splits."""

from collections.abc import Mapping

from utterset.errors import ConfigError, suggestion
from utterset.preparing.rows import split_role


class DatasetSplit:
    """`EVAL` is the split that files and commands call `dev`."""

    TRAIN = "train"
    EVAL = "eval"
    TEST = "test"


_SPLITS = {"train": "train", "dev": "dev", "eval": "dev", "infer": "dev", "test": "test"}


def role_name(mode_or_split: str, roles: Mapping[str, str] | None = None) -> str:
    """`train`, `dev` or `test`. `roles` are those that a problem declares."""
    known = {**(roles or {}), **_SPLITS}
    if (role := split_role(mode_or_split, known)) is None:
        offer = suggestion(str(mode_or_split), known)
        raise ConfigError(f"There is no mode or split named {mode_or_split!r}. {offer}")
    return role


def split_name(mode_or_split: str, roles: Mapping[str, str] | None = None) -> str:
    """A role, or a named split."""
    role = role_name(mode_or_split, roles)
    return role if mode_or_split in _SPLITS else mode_or_split


def mode_name(mode_or_split: str, roles: Mapping[str, str] | None = None) -> str:
    """`train`, `eval` or `infer`. Naming a dev or test split means evaluating on it."""
    if role_name(mode_or_split, roles) == "train":
        return "train"
    return "infer" if mode_or_split == "infer" else "eval"
