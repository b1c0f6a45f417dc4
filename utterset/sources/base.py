"""The interface of a source: one layout of files, or one kind of data set."""

import copy
import json
import os
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from utterset.errors import ConfigError
from utterset.registry import gin_names
from utterset.sources.corpus import Corpus
from utterset.sources.sample import Samples

Wanted = Mapping[str, Literal["audio", "text", "label"]]
"""What a problem needs of each sample, by feature. A label is a string."""

SPEECH: Wanted = {"inputs": "audio", "targets": "text"}


class Source:
    """Yields samples, and knows nothing of encoders. A `corpus` has the paths `files` under
    `root`, and `place(path, line=None)`, which names one for messages.

    A subclass takes its options as keyword arguments that JSON can hold. They are its gin names,
    and are kept with the data.
    """

    name: ClassVar[str]
    """The registered name, as `--source_format` takes it."""
    precedence: ClassVar[int] = 100
    """Of the sources that recognise a corpus, the highest reads it. Built-in ones are below 100."""
    _registry_kind: ClassVar[str] = "source"
    _id_setting: ClassVar[str] = ""
    """The gin name that chooses its column of ids, if it has one."""
    _options: dict[str, Any]
    _encoding: str | None = None

    def __new__(cls, *args: Any, **options: Any) -> Self:
        if args:
            raise ConfigError(f"{cls.__name__} takes its options by keyword.")
        self = super().__new__(cls)
        self._options = options
        return self

    def __init__(self) -> None:
        """Beside a `__new__`, that of `object` would take any option, and do nothing with it."""

    @classmethod
    def _registered_as(cls, name: str) -> None:
        cls.name = name
        if not gin_names.is_exposed(cls):
            gin_names.expose(cls, cls.__name__)

    def _in_encoding(self, encoding: str) -> Self:
        """A copy that reads in the problem's encoding. Its `options` stay as they were given."""
        source = copy.copy(self)
        source._encoding = encoding
        return source

    def looks_for(self, wanted: Wanted) -> str | None:
        """A few words on its layout, for messages. None if it cannot give what is `wanted`."""
        return self.name

    def recognises(self, corpus: Corpus, wanted: Wanted) -> bool:
        """Whether the files are in its layout. A look at a few must be enough."""
        return False

    def _resembles(self, corpus: Corpus) -> bool:
        """Whether, if no source recognises the files, reading them says best what is wrong."""
        return False

    def _advice(self, corpus: Corpus, wanted: Wanted) -> str:
        """What to do about files that no source takes, if they are nearly in its layout."""
        return ""

    def read(self, corpus: Corpus, wanted: Wanted) -> Samples:
        """Yields a `Sample` or a `Fault` for each example, always in the same order."""
        raise ConfigError(f"{type(self).__name__} does not read files.")

    def read_named(self, name: str | None, wanted: Wanted) -> Samples:
        """As `read`, for `--source=<its name>:NAME`. With None, its options name the data."""
        raise ConfigError(f"{type(self).__name__} reads files: give their path as the source.")

    def options(self) -> dict[str, Any]:
        """The arguments that it was given, as JSON values."""
        options: dict[str, Any] = json.loads(json.dumps(self._options, default=_plain))
        return options


def check_options(kind: Any, words: str, **options: Any) -> None:
    """Refuses an option that is given, and is not of this type."""
    for name, value in options.items():
        if value is not None and not isinstance(value, kind):
            raise ConfigError(f"{name} is {words}, not {value!r}.")


def _plain(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else type(value).__name__
