"""What every problem can set, and what the built-in bases tell the engine."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from utterset.audio.chain import AudioChain
from utterset.pipeline.gather import Reading
from utterset.problems.reading_settings import ReadingSettings
from utterset.problems.settings import Check, count, later_setting, of_type, setting
from utterset.sources.base import Source, Wanted
from utterset.sources.choose import Location
from utterset.sources.corpus import Corpus
from utterset.sources.sample import Samples
from utterset.store.manifest import Column, Origin
from utterset.store.shards import Ragged
from utterset.text_decoding import is_encoding


def _source(value: Any) -> str | None:
    # An unset shell variable gives "", which would read the working directory.
    fits = isinstance(value, str | os.PathLike | Source | None) and value != ""
    return None if fits else "a path or a Source"


def _encoding(value: Any) -> str | None:
    fits = value is None or is_encoding(value)
    return None if fits else "the name of a codec, such as 'cp1252' or 'shift_jis'"


def _switch(value: Any) -> str | None:
    # Some of Tensor2Tensor's problems forgot `@property`, and their method counted as true.
    return None if isinstance(value, bool) or callable(value) else "True or False"


def _encoder(value: Any) -> str | None:
    is_object = hasattr(value, "encode") and not isinstance(value, type)
    fits = value is None or is_object
    return None if fits else "a registered name, or an encoder such as @CharTokenizer()"


def _encoders(value: Any) -> str | None:
    fits = value is None or (isinstance(value, Mapping) and not any(map(_encoder, value.values())))
    return None if fits else "a dict from feature to encoder"


def _by_feature(kind: Any, words: str) -> Check:
    def check(value: Any) -> str | None:
        values = value.values() if isinstance(value, Mapping) else [value]
        return None if all(isinstance(v, kind) for v in values) else f"{words}, or a dict of them"

    return check


class Declaration(ReadingSettings):
    """The settings of `Problem`. Each is a gin name, and a subclass may override its default."""

    source: Location | None = setting(None, _source, shapes_data=False)
    """A folder, a file or an archive; a data set's name, such as `tfds:NAME`; or a `Source`."""
    source_format: str | Source | None = setting(
        None, of_type(str | Source | None, "a source's name or a Source"), shapes_data=False
    )
    """What reads the files, where that is not to be recognised."""
    encoding: str | None = later_setting(_encoding)
    """Of the source's text files, where that is not UTF-8: one of Python's codecs."""

    # The manifest keeps these four as vocabularies, by fingerprint.
    inputs_encoder: Any = setting(None, _encoder, shapes_data=False)
    """An encoder, or its registered name, in place of the class's own for the inputs."""
    targets_encoder: Any = setting(None, _encoder, shapes_data=False)
    """The same for the targets."""
    shared_encoder: Any = setting(None, _encoder, shapes_data=False)
    """One encoder for every text feature that is given no other."""
    other_encoders: Mapping[str, Any] | None = setting(None, _encoders, shapes_data=False)
    """For text features with other names."""
    max_samples_for_vocab: int | None = setting(None, count(or_none=True))
    """Learns vocabularies from only the first training examples, this many."""

    normalize_text: Any = setting(False, _by_feature(bool, "True or False"))
    """Lower-cases, and keeps letters, marks, digits and white space. May be a dict by feature."""
    symbols_to_keep: Any = setting("", _by_feature(str | list | tuple | None, "a string"))
    """What `normalize_text` keeps as well. May be a dict by feature."""
    lang: Any = setting(None, _by_feature(str | None, "a string"))
    """The language of text that names none, for an `AggregateEncoder` and for lower-casing
    Turkish. May be a dict by feature.
    """
    use_start_end_token: Any = setting(None, _by_feature(bool | None, "True, False or None"))
    """True adds BOS and EOS, None only EOS, False neither. May be a dict by feature."""

    dataset_splits: list[dict[str, Any]] = setting(
        [{"split": "train", "shards": 100}, {"split": "eval", "shards": 1}]
    )
    """The splits of `generate_samples`. One stream is dealt out in the ratio of the shards."""
    is_generate_per_split: bool = setting(False, _switch)
    """Whether `generate_samples` is called for each split, and not just once."""

    score_metrics: Sequence[str] | None = setting(
        None, of_type(list | tuple | None, "a list of metric names"), shapes_data=False
    )
    """What `score` reports. None chooses by the modalities."""

    _reads_corpus: ClassVar[bool] = False

    _wanted: ClassVar[Wanted | None] = None
    """Set where any source will do. A problem of one corpus has `_read_corpus` instead."""

    def _read_corpus(self, corpus: Corpus) -> Samples:
        raise NotImplementedError

    def _audio_chain(self) -> AudioChain | None:
        return None

    def _file_digests(self, training: bool) -> dict[str, str]:
        return {}

    def _columns(self) -> dict[str, Column]:
        """The stored features that are not text."""
        return {}

    def _readings(self) -> dict[str, Reading]:
        """How those are handed out."""
        return {}

    def _sample_fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        """From the keys of `generate_samples` to stored features."""
        return fields

    # A TFRecord's fields can differ from the stored features, as audio's do. `preprocess_example`
    # sees the fields.

    def _record_fields(self) -> dict[str, Column]:
        return {"inputs": Column("int"), "targets": Column("int")} | self._columns()

    def _record_columns(self, fields: dict[str, Column]) -> dict[str, Column]:
        return fields

    def _record_data(self, fields: dict[str, Ragged]) -> dict[str, Ragged]:
        return fields

    def _record_readings(self, origin: Origin) -> dict[str, Reading]:
        return {}

    def _as_record(self, example: dict[str, Any], origin: Origin) -> dict[str, Any]:
        return example

    def _model_audio(self, example: dict[str, Any]) -> dict[str, Any]:
        """Undoes `_as_record`, and leaves alone an example that has been converted."""
        return example
