"""The manifest: the one file that says which prepared data is current, and what shaped it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from utterset.buckets import objects
from utterset.buckets.addresses import address_of
from utterset.errors import DataError, StorageError

FORMAT_VERSION = 2
MANIFEST_FILE = "manifest.json"
REBUILD = "Run prepare again with --overwrite."
_FIRST_KEYS = ("file", "rows", "size_bytes", "crc32")
_SUMMARY_KEYS = {"splits", "vocabularies", "size_bytes", "skipped", "notes"}


class NewerFormatError(DataError):
    """Data that a later release wrote. It is neither read nor replaced."""


@dataclass(frozen=True)
class Column:
    """What a stored feature holds."""

    kind: Literal["int", "float", "audio", "bytes"]
    shape: tuple[int | None, ...] = (None,)
    """Of one example. Only the first axis can be None, for any length."""
    sample_rate: int | None = None

    @property
    def is_ragged(self) -> bool:
        return self.shape[:1] == (None,)


@dataclass(frozen=True)
class File:
    file: str
    rows: int
    size_bytes: int
    crc32: int
    """Of its tail, which holds the checksums of the rest. With no tail, of the whole file."""
    # A TFDS export is recognised by a digest of the shards' repr, as version 1 had it.
    tail_bytes: int = field(default=0, repr=False)


@dataclass(frozen=True)
class Shard(File):
    """Neighbouring examples of one split. Its own file holds all but their audio."""

    split: str = field(default="", repr=False)
    """The name of its split, where that is not its role."""
    absent: tuple[str, ...] = field(default=(), repr=False)
    """The features that it lacks."""
    wide: tuple[str, ...] = field(default=(), repr=False)
    """The features whose integers go beyond 32 bits."""
    audio: dict[str, list[File]] = field(default_factory=dict, repr=False)
    """By feature, the files that hold its examples' audio, in their order."""

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        lists = {name: tuple(fields.get(name, ())) for name in ("absent", "wide")}
        audio = {n: [File(**each) for each in fs] for n, fs in fields.get("audio", {}).items()}
        return cls(**{**fields, **lists, "audio": audio})

    @property
    def files(self) -> list[File]:
        return [self, *(file for files in self.audio.values() for file in files)]

    @property
    def total_bytes(self) -> int:
        return sum(file.size_bytes for file in self.files)


@dataclass(frozen=True)
class Vocabulary:
    """The encoder that a feature's ids were made with."""

    encoder: str
    fingerprint: str
    folder: str | None
    """Where its copy is. An encoder that is not registered has none."""
    recipe: dict[str, Any] | None
    """The untrained encoder's class and options, if `prepare` trained it."""
    from_setting: bool
    """Whether a setting chose it, and not the problem's class."""


@dataclass(frozen=True)
class Origin:
    """What the examples were read from."""

    kind: Literal["samples", "records"]
    source: str | None = None
    """As it was given."""
    path: str | None = None
    """The source's absolute path."""
    source_format: str | None = None
    source_options: dict[str, Any] | None = None
    content: str = ""
    """A digest of the samples' ids and text and their audio files' sizes, or of the records."""
    stamp: str = ""
    """A digest of the files' modification times."""
    records: dict[str, dict[str, int]] | None = None
    """For TFRecords: the number of examples, by split and file."""
    reading_spec: str | None = None
    """For TFRecords: a digest of the spec that parsed them, if that is a user's own."""
    is_part: bool = False
    """Whether it was read as one of several sources."""


@dataclass(frozen=True)
class Manifest:
    problem: str
    generation: str
    """The folder, beside the manifest, that holds the files."""
    columns: dict[str, Column]
    splits: dict[str, list[Shard]]
    """By role. The shards of one named split are neighbours."""
    settings: dict[str, Any]
    """Every setting that shaped the data."""
    given: list[str]
    """Those that were set, not left at their defaults. A later reader takes them over."""
    vocabularies: dict[str, Vocabulary]
    origin: Origin
    summary: dict[str, Any]
    features: dict[str, dict[str, Any]] | None = None
    """Each feature's kind and options. None in version 1, which has no named splits either."""
    index: File | None = None
    """Holds every example's lengths."""
    joined: list[Origin] = field(default_factory=list)
    """The other sources that were given together with `origin`."""
    appended: list[Origin] = field(default_factory=list)
    """Those that were added later."""

    @property
    def origins(self) -> list[Origin]:
        return [self.origin, *self.joined, *self.appended]

    @property
    def files(self) -> list[File]:
        shards = (shard for shards in self.splits.values() for shard in shards)
        return [*filter(None, [self.index]), *(file for shard in shards for file in shard.files)]

    def roles(self) -> dict[str, str]:
        """By every name that can be asked for: the roles themselves, then the named splits."""
        named = {s.split: role for role, shards in self.splits.items() for s in shards if s.split}
        return {role: role for role in self.splits} | named

    def shards(self, split: str) -> list[Shard]:
        """Those of a role, or of a named split."""
        shards = self.splits[self.roles()[split]]
        return shards if split in self.splits else [s for s in shards if s.split == split]

    def to_json(self) -> str:
        version, fields = FORMAT_VERSION, asdict(self)
        if self.features is None:
            # Data of version 1 stays that, so that the release that made it can read it.
            version = 1
            del fields["features"], fields["index"], fields["joined"], fields["appended"]
            del fields["origin"]["is_part"]
            for shards in fields["splits"].values():
                shards[:] = [{key: shard[key] for key in _FIRST_KEYS} for shard in shards]
        return json.dumps({"format_version": version, **fields}, indent=1) + "\n"

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """The manifest in `folder`, or None if nothing is prepared there."""
        path = folder / MANIFEST_FILE
        if (content := _content(path)) is None:
            return None
        try:
            fields = json.loads(content)
            version = fields.pop("format_version")
            if version in (1, FORMAT_VERSION):
                return cls._from_fields(fields)
            if not version > FORMAT_VERSION:
                raise ValueError(f"there is no format version {version}")
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise DataError(f"{path} is damaged ({error}). {REBUILD}") from None
        raise NewerFormatError(
            f"{path} has format version {version}, which is newer than this utterset reads "
            f"({FORMAT_VERSION}). Upgrade utterset."
        )

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        nested = {
            "columns": {
                name: Column(**{**column, "shape": tuple(column["shape"])})
                for name, column in fields["columns"].items()
            },
            "splits": {
                name: [Shard.from_json(shard) for shard in shards]
                for name, shards in fields["splits"].items()
            },
            "vocabularies": {n: Vocabulary(**v) for n, v in fields["vocabularies"].items()},
            "origin": Origin(**fields["origin"]),
            **{key: [Origin(**o) for o in fields.get(key, ())] for key in ("joined", "appended")},
            "index": File(**fields["index"]) if fields.get("index") else None,
        }
        if not isinstance(fields["generation"], str) or not all(fields["splits"].values()):
            raise ValueError("it names no files")
        # An export's description has no files of its own, and no summary.
        missing = _SUMMARY_KEYS - fields["summary"].keys()
        if missing and fields["generation"] != ".":
            raise ValueError(f"its summary lacks {min(missing)}")
        return cls(**{**fields, **nested})


def _content(path: Path) -> bytes | None:
    if address := address_of(path):
        found = objects.read(address)
        return found[0] if found else None
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise StorageError(f"{path} cannot be read: {error.strerror}.") from None
