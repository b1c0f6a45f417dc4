"""WebDataset: tars in which the files that follow each other and share a name are one example."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from io import BytesIO
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from utterset import registry
from utterset.audio.clip import Clip
from utterset.audio.decoding import AUDIO_ENDINGS
from utterset.errors import DataError
from utterset.sources.base import Wanted
from utterset.sources.columns.mapping import Keys
from utterset.sources.corpus import Corpus, name_in
from utterset.sources.files import portable
from utterset.sources.layouts.shards.base import Records, ShardFilesSource
from utterset.sources.layouts.shards.naming import gaps, splits_of
from utterset.sources.layouts.shards.reading import TAR_ENDINGS, ending_in, members, parsed
from utterset.sources.patterns import is_pattern
from utterset.sources.sample import Fault, Note, Omission, Sample, Samples
from utterset.sources.sharded import Shard
from utterset.text_decoding import Decoded

_ABOUT_THE_SHARD = re.compile(r"__[^/]*__($|/)")
_TEXT_KINDS = ("txt", "text", "transcript", "cls", "cls2", "index", "inx", "id")
"""Those that WebDataset itself decodes as text or a number."""
_SHARDS_LOOKED_AT, _MEMBERS_LOOKED_AT = 3, 40

Member = tuple[str, bytes]


@registry.register_source("webdataset")
class WebDatasetSource(ShardFilesSource):
    """WebDataset's tars. An example's columns are its files' endings, and the keys of its `json`.

    An argument that ends in `_key` names a column, with dots for a nested one. If it is None, the
    column is found by its usual names.

    Args:
        audio_key: The ending of the audio, such as "mic1.wav", where an example has several.
        text_key: The column of transcripts or texts. The default is `txt`, if there is one.
        label_key: The column of labels. The default is `cls`, if there is one.
        inputs_key: For pairs of texts, the column of the first side.
        targets_key: For pairs of texts, the column of the second side.
        id_key: The column of ids. The default is the name that the example's files share. With "",
            the shard's name is put before that.
        lang_key: The column of languages.
        speaker_key: The column of speakers.
        metadata_keys: Further columns to keep beside each example, such as ["accent"].
    """

    precedence = 6

    def __init__(
        self,
        *,
        audio_key: str | None = None,
        text_key: str | None = None,
        label_key: str | None = None,
        inputs_key: str | None = None,
        targets_key: str | None = None,
        id_key: str | None = None,
        lang_key: str | None = None,
        speaker_key: str | None = None,
        metadata_keys: Sequence[str] | None = None,
    ) -> None:
        self._keys = Keys.among(locals())

    def looks_for(self, wanted: Wanted) -> str | None:
        return "WebDataset shards" if list(wanted.values()).count("audio") < 2 else None

    def resembles(self, corpus: Corpus, wanted: Wanted) -> bool:
        if is_pattern(corpus.source):
            return self._has_files(corpus)
        return any(len(group) > 1 for _, _, group in _first_groups(corpus))

    def _has_files(self, corpus: Corpus) -> bool:
        return bool(ending_in(corpus, TAR_ENDINGS))

    def _is_own(self, corpus: Corpus, wanted: Wanted) -> bool:
        for path, key, group in _first_groups(corpus):
            records = Records(self, corpus, path, "train", wanted)
            if isinstance(self._sample(corpus, records, key, group, "", wanted), Sample):
                return True
        return False

    def _shards(self, corpus: Corpus, wanted: Wanted) -> Iterator[Shard | Fault | Note]:
        splits, notes = splits_of(corpus, ending_in(corpus, TAR_ENDINGS))
        yield from notes
        yield from gaps(corpus, list(splits))
        for path, split in splits.items():
            yield Shard(split, partial(self._read, corpus, path, split, wanted))

    def _read(self, corpus: Corpus, path: Path, split: str, wanted: Wanted) -> Samples:
        records, place = Records(self, corpus, path, split, wanted), corpus.place(path)
        with closing(members(corpus, path)) as files:
            for key, group in _groups(files):
                if any(field for field, _ in group):
                    yield self._sample(corpus, records, key, group, f"{place}/{key}", wanted)
                else:
                    yield Omission(f"Passed over files with no ending in {name_in(corpus, path)}.")
        yield from records.notes

    def _sample(
        self,
        corpus: Corpus,
        records: Records,
        key: str,
        group: list[Member],
        place: str,
        wanted: Wanted,
    ) -> Sample | Fault:
        fields, clip = dict(group), None
        try:
            if len(fields) < len(group):
                raise DataError("two files of this example have the same ending.")
            if "audio" in wanted.values():
                field = self._audio_field(fields)
                clip = Clip(Path(f"{place}.{field}"), content=fields.pop(field))
            row = _row(fields, corpus.encoding)
        except DataError as error:
            return Fault(place, str(error), key)
        usual = {role: own for role, own in (("text", "txt"), ("label", "cls")) if own in fields}
        return records.sample(row, key, place, clip, usual | {"id": ""})

    def _audio_field(self, fields: Iterable[str]) -> str:
        named, held = self._keys.audio_key, ", ".join(fields)
        if named:
            found = [field for field in fields if field == named.lower()]
        else:
            found = [field for field in fields if f".{field}".endswith(AUDIO_ENDINGS)]
        if len(found) > 1:
            raise DataError(
                f"this example has several recordings: {', '.join(found)}. Name the one to use: "
                f"{type(self).__name__}.audio_key = {found[0]!r}."
            )
        if not found:
            raise DataError(
                f"this example has no {named or 'audio'} file, only {held}. "
                "An example's files must follow each other in the tar."
            )
        return found[0]


def _groups(files: Iterable[Member]) -> Iterator[tuple[str, list[Member]]]:
    """Yields each key, with the ending and the content of its files."""
    named = ((*_parts(name), data) for name, data in files if not _ABOUT_THE_SHARD.match(name))
    for key, group in groupby(named, lambda member: member[0]):
        yield key, [(field, content) for _, field, content in group]


def _parts(member: str) -> tuple[str, str]:
    folder, slash, name = portable(member).rpartition("/")
    key, _, field = name.partition(".")
    return folder + slash + key, field.lower()


def _first_groups(corpus: Corpus) -> Iterator[tuple[Path, str, list[Member]]]:
    for path in ending_in(corpus, TAR_ENDINGS)[:_SHARDS_LOOKED_AT]:
        with suppress(DataError), closing(members(corpus, path)) as files:
            for key, group in _groups(islice(files, _MEMBERS_LOOKED_AT)):
                yield path, key, group


def _row(fields: dict[str, bytes], encoding: str | None) -> dict[str, Any]:
    """Other kinds stay bytes. Above all, a pickle is never loaded."""
    row: dict[str, Any] = dict(fields)
    for field, content in fields.items():
        kind = field.rpartition(".")[2]
        if kind in _TEXT_KINDS:
            row[field] = "".join(Decoded(BytesIO(content), f"its {field}", encoding).sound_pieces())
        elif kind == "json":
            row[field] = parsed(content, what=f"its {field}")
            if isinstance(row[field], DataError):
                raise row[field]
    return {**row.get("json", {}), **row}
