"""Lhotse's manifests of cuts, whose audio is in files or in the tars of Shar."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from utterset import registry
from utterset.audio.clip import Clip
from utterset.buckets import objects
from utterset.buckets.addresses import address_of, is_address, stand_in
from utterset.errors import DataError
from utterset.sources.audio_paths import AudioFinder
from utterset.sources.base import Wanted
from utterset.sources.columns.mapping import Keys
from utterset.sources.corpus import Corpus, counted
from utterset.sources.layouts.shards import lhotse_shar
from utterset.sources.layouts.shards.base import Records, ShardFilesSource, is_one_recording
from utterset.sources.layouts.shards.lhotse_cuts import SAVE_AUDIO, samples_of
from utterset.sources.layouts.shards.naming import gaps, splits_of
from utterset.sources.layouts.shards.reading import MANIFEST_ENDINGS, Entry, ending_in, head
from utterset.sources.sample import Fault, Note, Omission, Samples
from utterset.sources.sharded import Shard

_CUT = re.compile(rb'"type":\s*"(Mono|Multi|Mixed|Padding)?Cut"|"supervisions":\s*\[')
_FOLDERS_ABOVE = 3
"""Paths start from the recipe, whose manifests are in such folders as `data/fbank/split`."""


@registry.register_source("lhotse")
class LhotseSource(ShardFilesSource):
    """Lhotse's cuts, in manifests or in Shar. Each supervision is an example.

    A key is a field of the supervision, or one in its `custom` or in the cut's.

    Args:
        text_key: The key of transcripts. The default is `text`.
        label_key: The key of labels, such as "speaker" or "language". The default is `label`.
        id_key: A key in `custom` that holds ids. The default is the cut's id. With "", the
            manifest's name is put before that.
        lang_key: The key of languages. The default is the supervision's `language`.
        speaker_key: The key of speakers. The default is the supervision's `speaker`.
        metadata_keys: Keys to keep beside each example, as `gender` and `recording_id` always are.
    """

    precedence = 8

    def __init__(
        self,
        *,
        text_key: str | None = None,
        label_key: str | None = None,
        id_key: str | None = None,
        lang_key: str | None = None,
        speaker_key: str | None = None,
        metadata_keys: Sequence[str] | None = None,
    ) -> None:
        self._keys = Keys.among(locals())

    def looks_for(self, wanted: Wanted) -> str | None:
        return "Lhotse's cuts or Shar" if is_one_recording(wanted) else None

    def advice(self, corpus: Corpus, wanted: Wanted) -> str:
        if not any("supervisions" in path.name for path in ending_in(corpus, MANIFEST_ENDINGS)):
            return ""
        return "Join Lhotse's recordings and supervisions into cuts, with `lhotse cut simple`."

    def _has_files(self, corpus: Corpus) -> bool:
        return any(_manifests(corpus))

    def _shards(self, corpus: Corpus, wanted: Wanted) -> Iterator[Shard | Fault | Note]:
        paths = dict.fromkeys(_manifests(corpus))
        others = (path for path in ending_in(corpus, MANIFEST_ENDINGS) if path not in paths)
        if unread := [path for path in others if not lhotse_shar.is_field(path)]:
            files = counted(len(unread), "file")
            yield Omission(f"Passed over {files} without cuts: {corpus.listing(unread)}.")
        splits, notes = splits_of(corpus, list(paths))
        yield from notes
        yield from gaps(corpus, list(splits))
        with_audio = {tar.parent for path in splits if (tar := _tar(path))}
        for path, split in splits.items():
            tar = lhotse_shar.tar_of(path)
            if not path.is_file():
                yield Fault(corpus.place(path), "the cuts of this shard are missing.")
            elif tar and tar.parent in with_audio and not tar.is_file():
                yield Fault(corpus.place(tar), "the audio of this shard is missing.")
            else:
                yield Shard(split, partial(self._read, corpus, path, split, wanted))

    def _read(self, corpus: Corpus, path: Path, split: str, wanted: Wanted) -> Samples:
        records = Records(self, corpus, path, split, wanted)
        with (
            closing(AudioFinder(corpus, path, above=_FOLDERS_ABOVE)) as finder,
            closing(lhotse_shar.joined(corpus, path)) as cuts,
        ):
            for number, cut, held in cuts:
                place = corpus.place(path, number)
                if isinstance(cut, DataError):
                    yield Fault(place, str(cut))
                else:
                    yield from samples_of(cut, place, records, partial(_audio, finder, held))
            if finder.contested:
                raise DataError(
                    f"{corpus.place(path)} has two paths that could both mean "
                    f"{corpus.place(min(finder.contested))}. Correct the paths in the manifest."
                )
            yield from finder.notes()
        yield from records.notes


def _tar(cuts: Path) -> Path | None:
    tar = lhotse_shar.tar_of(cuts)
    return tar if tar and tar.is_file() else None


def _manifests(corpus: Corpus) -> Iterator[Path]:
    """A tar of Shar stands for its cuts, so that their absence is noticed."""
    for path in ending_in(corpus, (*MANIFEST_ENDINGS, ".tar")):
        if path.suffix.lower() == ".tar":
            if cuts := lhotse_shar.cuts_of(path):
                yield cuts
        elif lhotse_shar.tar_of(path) or _CUT.search(start := head(corpus, path)):
            yield path
        elif not start and "cuts" in path.name:
            yield path  # Reading will say what is wrong with it.


def _fetched(address: str) -> Clip:
    """Each of a recording's cuts holds all of its bytes, so a long one belongs in Shar."""
    found = objects.read(address)
    if found is None:
        raise DataError(f"{address}: there is no such audio file.")
    return Clip(stand_in(address), content=found[0])


def _audio(finder: AudioFinder, held: Clip | None, source: Entry) -> Clip:
    kind = source["type"]
    if kind == "file":
        path = finder.find(source["source"])
        return _fetched(address) if (address := address_of(path)) else Clip(path)
    if kind == "url" and is_address(source["source"]):
        return _fetched(source["source"])
    if kind != "shar":
        raise DataError(f"the audio's source is of type {kind}, which is not read. {SAVE_AUDIO}")
    if held is None:
        raise DataError("the audio is in Shar, but no recording.NNNNNN.tar beside the cuts has it.")
    return held
