"""Finds the columns that a problem needs, in any table or data set, and makes samples of rows."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

from utterset.audio.clip import Clip
from utterset.errors import ConfigError, DataError
from utterset.sources import cells
from utterset.sources.base import Wanted
from utterset.sources.sample import Fault, Note, Omission, Sample

Row = Mapping[str, Any]
KeyPath = tuple[str, ...]

USUAL_NAMES = {
    role: tuple(names.split())
    for role, names in {
        "audio": "audio audio_filepath audio_path audio_file audio_filename wav wav_filename "
        "wav_path wav_file speech path file_path file_name file recording clip",
        "text": "text sentence transcript transcription txt normalized_text raw_text "
        "raw_transcription wrd words content review comment tweet message document utterance",
        "label": "label class category class_name label_name intent sentiment emotion labels "
        "target",
        "inputs": "inputs input source src source_text input_text src_text question prompt "
        "article document text sentence",
        "targets": "targets target tgt trg target_text output_text tgt_text output translation "
        "answer response completion summary highlights",
        "id": "id utt_id utterance_id uid key",
        "lang": "lang language locale",
        "speaker": "speaker speaker_id client_id spk_id spk",
        "sample_rate": "sampling_rate sample_rate",
        "split": "split subset partition set",
        "offset": "onset offset start start_time begin begin_time",
        "duration": "duration dur length",
        "end": "end end_time stop stop_time offset",
    }.items()
}
"""By role, best first. Case, spaces and punctuation do not count."""

LANGUAGE = re.compile(
    r"(ar|bg|bn|ca|cs|cy|da|de|el|en|es|et|fa|fi|fr|he|hi|hr|hu|is|it|ja|ko|lt|lv|nl|pl|pt|ro|ru"
    r"|sk|sl|sv|sw|ta|th|tr|uk|ur|vi|zh)([-_][a-z]{2,4})?|arabic|chinese|dutch|english|french"
    r"|german|hindi|italian|japanese|korean|portuguese|russian|spanish",
    re.IGNORECASE,
)
_SEGMENT = ("offset", "duration", "end")
_SECONDS = ("", "s", "sec", "secs", "second", "seconds", "in seconds")
_OTHER_START = re.compile(
    r"(start|begin|onset|offset)(time)?(in)?(ms|msec|milliseconds?|samples?|frames?|min|minutes?)"
)
_NO_TRANSCRIPTS = ("review", "comment")
"""Beside a recording, these are about it."""


@dataclass(frozen=True)
class Keys:
    """The columns that a user named, as dotted paths. None finds one; "" uses none."""

    audio_key: str | None = None
    text_key: str | None = None
    """A transcript, the text to classify, or a language model's text."""
    label_key: str | None = None
    inputs_key: str | None = None
    targets_key: str | None = None
    """With `inputs_key`, the two sides of a pair of texts."""
    id_key: str | None = None
    lang_key: str | None = None
    speaker_key: str | None = None
    sample_rate_key: str | None = None
    split_key: str | None = None
    offset_key: str | None = None
    duration_key: str | None = None
    end_key: str | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            if not isinstance(value := getattr(self, field.name), str | None):
                raise ConfigError(f"{field.name} is the name of a column, not {value!r}.")

    @classmethod
    def among(cls, arguments: Mapping[str, Any], **more: str) -> Self:
        """From a source's `locals()`. Each source spells its keys out, as gin reads signatures."""
        return cls(**{name: v for name, v in arguments.items() if name.endswith("_key")}, **more)

    def with_audio(self, typed: Sequence[str], wanted: Wanted) -> Self:
        """A set's only column that is `typed` as audio is the audio, whatever its name."""
        is_plain = self.audio_key is None and len(typed) == 1 and "audio" in wanted.values()
        return replace(self, audio_key=typed[0]) if is_plain else self

    def of(self, role: str) -> str | None:
        return getattr(self, f"{role}_key", None)


class MissingColumnError(ConfigError):
    """A column that is needed, or was named, and is not there."""


def roles(wanted: Wanted) -> dict[str, str]:
    """The role of each feature's column. Of two features of one kind, each goes by its name."""
    kinds = list(wanted.values())
    return {name: kind if kinds.count(kind) == 1 else name for name, kind in wanted.items()}


@functools.lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    """What is left of a column's name without case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name).casefold()


@dataclass(frozen=True)
class Columns:
    """Where each role is in a row."""

    wanted: Wanted
    roles: Mapping[str, str]
    paths: Mapping[str, KeyPath]
    label_names: Sequence[str] | None = None
    """What a label that is a number stands for."""
    named: frozenset[str] = frozenset()
    """The roles whose columns the user named."""
    idle: tuple[str, ...] = ()
    """Keys that were given for a role that the problem does not have."""
    unread: tuple[tuple[str, str], ...] = ()
    """Columns that may mean only a part of the audio, each with what to know."""

    @property
    def names(self) -> list[str]:
        """The top-level columns that `sample` looks at."""
        return list(dict.fromkeys(path[0] for path in self.paths.values()))

    def note(self) -> Note:
        used = (f"{role} is {'.'.join(path)!r}" for role, path in self.paths.items())
        text, omitted = f"Columns: {', '.join(used)}.", ""
        if self.idle:
            keys = " and ".join(f"{role}_key" for role in self.roles.values())
            omitted += f" This problem reads {keys}, and not {' or '.join(self.idle)}."
        omitted += "".join(f" The column {name!r} is not read: {why}." for name, why in self.unread)
        return Omission(text + omitted) if omitted else Note(text)

    def value(self, row: Row, role: str) -> Any:
        """None where the role has no column, or the row no value."""
        if role not in self.paths:
            return None
        value: Any = row
        for key in self.paths[role]:
            value = value.get(key) if hasattr(value, "get") else None
        return value

    def sample(
        self,
        row: Row,
        default_id: str,
        split: str,
        place: str,
        *,
        lang: str | None = None,
        locate: Callable[[str], Path] = Path,
    ) -> Sample | Fault:
        """`default_id` and `lang` are for a row that has none. `locate` finds an audio file."""
        name = None
        try:
            name = cells.name(self.value(row, "id"), "id")
            values: dict[str, Any] = {}
            for feature, role in self.roles.items():
                value, column = self.value(row, role), ".".join(self.paths[role])
                if self.wanted[feature] == "audio":
                    rate = self.value(row, "sample_rate")
                    audio = cells.audio(value, column, rate, name or default_id, locate)
                    values[feature] = self._segment(audio, row)
                elif self.wanted[feature] == "label":
                    values[feature] = cells.label(value, column, self.label_names)
                else:
                    values[feature] = cells.text(value, column)
            lang = cells.name(self.value(row, "lang"), "lang") or lang
            speaker = cells.name(self.value(row, "speaker"), "speaker")
        except DataError as error:
            return Fault(place, str(error), name)
        extras = {"speaker": speaker} if speaker else None
        return Sample(name or default_id, split, values, place, lang, extras)

    def _segment(self, audio: Any, row: Row) -> Any:
        if not any(role in self.paths for role in _SEGMENT):
            return audio
        if not isinstance(audio, Clip):
            raise DataError("an offset, duration or end needs an audio file, not an array.")
        offset, duration, end = (cells.seconds(self.value(row, role), role) for role in _SEGMENT)
        if duration is None and end is not None:
            duration = round(end - (offset or 0.0), 9)
        if duration is not None and duration <= 0:
            if end is None:
                raise cells.wrong("duration", "above 0, or left out", duration)
            raise DataError(f"the clip ends at {end:g} s, which is not after its start.")
        return replace(audio, offset_seconds=offset or 0.0, duration_seconds=duration)


def find_columns(row: Row, wanted: Wanted, keys: Keys, where: str, owner: str = "") -> Columns:
    """Looks only at the keys of `row`, and of the mappings in it: any other value may be None.

    `where` names the data in errors, and `owner` the class whose gin names the keys are.
    """
    needed = roles(wanted)
    has_audio = "audio" in wanted.values()
    optional = [
        "id",
        "lang",
        "speaker",
        "split",
        *(("sample_rate", *_SEGMENT) if has_audio else ()),
    ]
    prefix = f"{owner}." if owner else ""
    paths: dict[str, KeyPath] = {}
    for role in [*needed.values(), *optional]:
        if key := keys.of(role):
            paths[role] = _named(row, key, f"{where}: {prefix}{role}_key")
    for role in [*needed.values(), *optional]:
        if keys.of(role) is None and _is_sought(role, row, paths):
            found = _usual(_free(row, paths), role, where)
            paths |= {role: (found,)} if found else {}
    if set(needed.values()) == {"inputs", "targets"}:
        paths |= _language_pair(row, paths, keys)
    for feature, role in needed.items():
        is_nested = len(paths.get(role, ())) == 1 and isinstance(row[paths[role][0]], Mapping)
        if role not in paths or (is_nested and wanted[feature] != "audio"):
            usual = ", ".join(USUAL_NAMES.get(role, (role,))[:4])
            raise MissingColumnError(
                f"{where} has no column for the {role}, such as {usual}. It has {_listed(row)}. "
                f"Name the one to use: {prefix}{role}_key = 'NAME'."
            )
    if keys.offset_key is None and "offset" not in paths and _is_sought("offset", row, paths):
        _refuse_other_times(row, where)
    ordered = {role: paths[role] for role in [*needed.values(), *optional] if role in paths}
    idle = tuple(f"{role}_key" for role in USUAL_NAMES if keys.of(role) and role not in ordered)
    named, unread = frozenset(filter(keys.of, ordered)), _unread(row, paths, keys)
    return Columns(wanted, needed, ordered, named=named, idle=idle, unread=unread)


def _unread(row: Row, paths: Mapping[str, KeyPath], keys: Keys) -> tuple[tuple[str, str], ...]:
    if "audio" not in paths:
        return ()
    reasons = {"channel": "channel_selector chooses the same channels of every file"}
    if keys.end_key is None and "offset" not in paths and _is_sought("offset", row, paths):
        reasons |= dict.fromkeys(("end", "endtime"), "with no start, only end_key cuts a clip")
    names = ((name, plain_name(str(name))) for name in _free(row, paths))
    return tuple((name, reasons[plain]) for name, plain in names if plain in reasons)


def _free(row: Row, paths: Mapping[str, KeyPath]) -> list[str]:
    """The columns that may still take a role."""
    barred: tuple[str, ...] = _NO_TRANSCRIPTS if "audio" in paths else ()
    # An offset is an end only beside an onset.
    if "offset" in paths and not plain_name(paths["offset"][-1]).startswith("onset"):
        barred += tuple(plain_name(f"offset{unit}") for unit in _SECONDS)
    unused = (name for name in row if (name,) not in paths.values())
    return [name for name in unused if plain_name(str(name)) not in barred]


def _language_pair(row: Row, paths: Mapping[str, KeyPath], keys: Keys) -> dict[str, KeyPath]:
    """Two columns named for languages, or two such keys of a `translation`, as on the Hub."""
    above = paths.get("targets", ())
    level = row[above[0]] if above else row
    if "inputs" in paths or keys.targets_key is not None or not isinstance(level, Mapping):
        return {}
    found = [(*above, name) for name in level if LANGUAGE.fullmatch(str(name).strip())]
    return {"inputs": found[0], "targets": found[1]} if len(found) == 2 else {}


def _refuse_other_times(row: Row, where: str) -> None:
    """To pass over such a column would pair a part's text with the whole recording."""
    for name in row:
        if _OTHER_START.fullmatch(plain_name(str(name))):
            raise DataError(
                f"{where} has the column {name!r}, but a clip's times must be in seconds. Give "
                "them so, as start and end; or set offset_key = '' if each file is one clip."
            )


def _is_sought(role: str, row: Row, paths: Mapping[str, KeyPath]) -> bool:
    if role == "offset":
        # Beside audio that is embedded, times say where it was cut from.
        audio = paths.get("audio", ())
        return len(audio) == 1 and isinstance(row[audio[0]], str)
    # Alone, a duration only describes the file, and in no fixed unit.
    if role == "duration":
        has_end = "end" in paths or _usual(_free(row, paths), "end", "A row")
        return "offset" in paths and not has_end
    return role != "end" or ("offset" in paths and "duration" not in paths)


def _usual(names: Sequence[str], role: str, where: str) -> str | None:
    units = _SECONDS if role in _SEGMENT else ("",)
    for usual in (plain_name(n + unit) for n in USUAL_NAMES.get(role, (role,)) for unit in units):
        found = [name for name in names if plain_name(str(name)) == usual]
        if len(found) > 1:
            raise DataError(
                f"{where} has {len(found)} columns that could be the {role}: "
                f"{', '.join(map(repr, found))}. Rename one, or set {role}_key."
            )
        if found:
            return found[0]
    return None


def _named(row: Row, key: str, setting: str) -> KeyPath:
    path: list[str] = []
    level: Any = row
    parts = key.split(".")
    while parts and isinstance(level, Mapping):
        # Audio that is not decoded has neither of the last two, but its bytes hold both.
        if path and "bytes" in level and parts in (["path"], ["array"], ["sampling_rate"]):
            return (*path, *parts) if parts == ["sampling_rate"] else tuple(path)
        for count in range(len(parts), 0, -1):  # A column's own name may hold dots.
            name = ".".join(parts[:count])
            alike = [each for each in level if plain_name(str(each)) == plain_name(name)]
            if name in level or len(alike) == 1:
                path.append(name if name in level else alike[0])
                level, parts = level[path[-1]], parts[count:]
                break
        else:
            break
    if parts and (level is not None or not path):
        raise MissingColumnError(f"{setting} is {key!r}, but the keys are {_listed(row)}.")
    return (*path, *parts)


def _listed(row: Row) -> str:
    names: list[str] = []
    for name, value in row.items():
        names += [f"{name}.{key}" for key in value] if isinstance(value, Mapping) else [str(name)]
    shown = ", ".join(repr(name[:40]) for name in names[:30])
    return shown + (f" and {len(names) - 30:,} more" if len(names) > 30 else "") or "none"
