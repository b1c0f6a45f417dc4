"""Tensor2Tensor's TFRecords of ids, with the vocabulary beside them. Reading needs TensorFlow."""

import importlib
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from utterset import registry
from utterset.errors import ConfigError, DataError, NotFoundError
from utterset.sources.base import Source, Wanted, check_options
from utterset.sources.corpus import Corpus
from utterset.sources.sample import Fault, Note, Sample, Samples, UnprovenVocabulary
from utterset.sources.splits import shard_faults, splits_note

_NAME = re.compile(r"(.+?)(-unshuffled)?-(train|dev|test)-\d{5}-of-\d{5}")
_BATCH = 256
_RECORDS_CHECKED = 50
_OTHER_VOCABULARY = (
    "Put the one that was written with them beside them, or name it with "
    "T2tRecordsSource.vocabulary."
)


@registry.register_source("t2t")
class T2tRecordsSource(Source):
    """Tensor2Tensor's TFRecords of ids, with their vocabulary beside them.

    Args:
        problem: Whose records to read, if the folder holds those of several problems.
        vocabulary: The vocabulary's file, as a path from the records' folder, or a dict with a
            file for each feature. None looks for a file with `vocab` in its name.
    """

    precedence = 70

    def __init__(
        self,
        *,
        problem: str | None = None,
        vocabulary: str | os.PathLike[str] | dict[str, str] | None = None,
    ) -> None:
        check_options(str, "a name", problem=problem)
        for each in vocabulary.values() if isinstance(vocabulary, dict) else [vocabulary]:
            check_options(str | os.PathLike, "a path, or a dict of paths", vocabulary=each)
        self._problem, self._vocabulary = problem, vocabulary

    def looks_for(self, wanted: Wanted) -> str | None:
        return "Tensor2Tensor's TFRecords" if set(wanted.values()) == {"text"} else None

    def recognises(self, corpus: Corpus, wanted: Wanted) -> bool:
        return any(_NAME.fullmatch(name) for name in corpus.files.names())

    def read(self, corpus: Corpus, wanted: Wanted) -> Samples:
        problem, splits = self._files(corpus)
        paths = list(splits)
        yield from shard_faults(corpus, paths)
        yield splits_note(splits, "The corpus's own splits", corpus.listing)
        for feature in wanted:
            vocabulary = self._vocabulary_of(corpus, problem, feature, paths[0].parent)
            first = islice(_records(corpus, paths[0], "", wanted), _RECORDS_CHECKED)
            ids = [each.fields[feature].tolist() for each in first if isinstance(each, Sample)]
            # T2T gave vocabularies of different runs the same name, and each decodes any ids.
            yield UnprovenVocabulary(feature, vocabulary, ids, _OTHER_VOCABULARY)
        for path, split in splits.items():
            yield from _records(corpus, path, split, wanted)

    def _files(self, corpus: Corpus) -> tuple[str, dict[Path, str]]:
        named = {path: match for path in corpus.files if (match := _NAME.fullmatch(path.name))}
        problems = sorted({match[1] for match in named.values()})
        if not problems:
            raise corpus.nothing_found("TFRecords", "files named like NAME-train-00000-of-00100")
        if self._problem not in problems and (self._problem or len(problems) > 1):
            raise ConfigError(
                f"{corpus.source} holds the records of {', '.join(problems)}. "
                "Choose one with T2tRecordsSource.problem."
            )
        problem = self._problem or problems[0]
        named = {path: match for path, match in named.items() if match[1] == problem}
        if len(runs := {(path.parent, match[2]): path for path, match in named.items()}) > 1:
            raise DataError(
                f"{corpus.listing(list(runs.values()))} in {corpus.source} are of different runs, "
                "so examples would be repeated. Give a folder that holds one finished run."
            )
        return problem, {path: match[3] for path, match in named.items()}

    def _vocabulary_of(self, corpus: Corpus, problem: str, feature: str, folder: Path) -> Path:
        given = self._vocabulary
        if name := given.get(feature) if isinstance(given, dict) else given:
            if not (folder / name).is_file():
                raise NotFoundError(f"There is no vocabulary {corpus.place(folder / name)}.")
            return folder / name
        found = sorted(path for path in folder.glob("*vocab*") if path.is_file())
        found = [path for path in found if not path.name.startswith(".")]
        for part in (f".{problem}.", feature, {"inputs": "source"}.get(feature, "target")):
            found = [path for path in found if part in path.name] or found
        if len(found) != 1:
            held = f"could each be it: {corpus.listing(found)}" if found else "are none"
            raise NotFoundError(
                f"The {feature} of {problem} are ids, and need their vocabulary. The vocab files "
                f"in {corpus.place(folder)} {held}. Name it with T2tRecordsSource.vocabulary."
            )
        return found[0]


def _records(
    corpus: Corpus, path: Path, split: str, wanted: Wanted
) -> Iterator[Sample | Fault | Note]:
    import tensorflow as tf

    file, number = corpus.place(path), 0
    try:
        for batch in tf.data.TFRecordDataset(os.fsencode(path)).batch(_BATCH):
            for record in batch.numpy():
                number += 1
                name, place = f"{path.name}:{number}", f"{file}, record {number}"
                features = _features(tf, record)
                ids = {f: features[f].int64_list.value if f in features else () for f in wanted}
                if missing := [feature for feature in wanted if not ids[feature]]:
                    held = ", ".join(sorted(features)) or "nothing that can be read"
                    yield Fault(place, f"it has no ids as {missing[0]}; it holds {held}.", name)
                else:
                    yield Sample(name, split, {f: np.array(ids[f], np.int64) for f in ids}, place)
    except tf.errors.OpError:
        raise DataError(
            f"{file} is cut off, damaged or not an uncompressed TFRecord file: reading fails "
            f"after record {number}. Copy or write it again."
        ) from None


def _features(tf: Any, record: bytes) -> Any:
    try:
        return tf.train.Example.FromString(record).features.feature
    except importlib.import_module("google.protobuf.message").DecodeError:
        return {}
