"""How Tensor2Tensor's samples and records hold a problem's features, audio above all."""

from dataclasses import asdict
from typing import Any

import numpy as np

from utterset.audio.chain import AudioChain
from utterset.errors import ConfigError, DataError
from utterset.features import Audio
from utterset.features.audio import chain_of
from utterset.features.base import Features, Misfit
from utterset.features.storing import column_of
from utterset.store.manifest import Column
from utterset.store.ragged import Ragged
from utterset.t2t.fields import ClassNumber, with_class_number

WAVEFORMS, COUNT, WIDTH = "waveforms", "audio/sample_count", "audio/sample_width"


class Layout:
    """Each feature is a field of its own name."""

    def __init__(self, features: Features) -> None:
        self._features = features

    def sample(self, fields: dict[str, Any]) -> dict[str, Any]:
        """From the keys of `generate_samples` to features."""
        has_number = isinstance(self._features.get("targets"), ClassNumber)
        return with_class_number(fields) if has_number else fields

    def fields(self) -> dict[str, Column]:
        """Those of a record."""
        return {
            name: Column("float") if isinstance(feature, Audio) else column_of(feature)
            for name, feature in self._features.items()
        }

    def columns(self, fields: dict[str, Column]) -> dict[str, Column]:
        """What a record's fields are stored as."""
        audio = {n: column_of(f) for n, f in self._features.items() if isinstance(f, Audio)}
        return {n: audio.get(n, c) if c == Column("float") else c for n, c in fields.items()}

    def data(self, fields: dict[str, Ragged]) -> dict[str, Ragged]:
        """The same for their values."""
        return fields

    def refuse_processing(self, problem: str) -> None:
        for audio in (f for f in self._features.values() if isinstance(f, Audio)):
            asked, plain = asdict(chain_of(audio)), asdict(AudioChain(audio.sample_rate))
            if changed := [name for name in asked if asked[name] != plain[name]]:
                raise ConfigError(
                    f"The TFRecords of {problem} are copied as they are, so {changed[0]} would do "
                    "nothing. Leave it unset, or prepare from the audio files."
                )

    def hook_format(self, is_from_records: bool) -> str | None:
        """The `audio_format` in which `preprocess_example` gets the inputs. None is the model's."""
        return None

    def as_record(self, example: dict[str, Any]) -> dict[str, Any]:
        """From tensors in `hook_format` to a record's fields."""
        return example

    def take_audio(self, example: dict[str, Any], audio_format: str) -> Any:
        """Undoes `as_record`: takes the audio out, in this format. None if that has been done."""
        return None


class WaveformLayout(Layout):
    """The inputs are floats, under the name `waveforms`."""

    def __init__(self, features: Features, audio: Audio) -> None:
        super().__init__(features)
        self._audio = audio

    def sample(self, fields: dict[str, Any]) -> dict[str, Any]:
        audio = fields.pop("inputs" if "inputs" in fields else WAVEFORMS, None)
        keys = ("sample_rate",) if isinstance(audio, np.ndarray) else ("offset", "duration")
        facts = {key: value for key in keys if (value := fields.pop(key, None)) is not None}
        try:
            audio = None if audio is None else self._audio.accept(audio, {"offset": 0.0} | facts)
        except Misfit as error:
            raise DataError(f"its inputs {error}") from None
        return super().sample({"inputs": audio, **fields})

    def fields(self) -> dict[str, Column]:
        return {WAVEFORMS if name == "inputs" else name: c for name, c in super().fields().items()}

    def columns(self, fields: dict[str, Column]) -> dict[str, Column]:
        if fields.get(WAVEFORMS) != Column("float"):
            return fields
        others = {name: column for name, column in fields.items() if name != WAVEFORMS}
        return {"inputs": column_of(self._audio)} | super().columns(others)

    def data(self, fields: dict[str, Ragged]) -> dict[str, Ragged]:
        return fields | {"inputs": fields[WAVEFORMS]} if WAVEFORMS in fields else fields

    def hook_format(self, is_from_records: bool) -> str | None:
        return "waveform" if is_from_records else None

    def as_record(self, example: dict[str, Any]) -> dict[str, Any]:
        example[WAVEFORMS] = example.pop("inputs")
        return example

    def take_audio(self, example: dict[str, Any], audio_format: str) -> Any:
        import tensorflow as tf

        from utterset.t2t.tf_preprocessing import from_waveform

        if WAVEFORMS not in example or "inputs" in example:
            return None
        samples, channels = example.pop(WAVEFORMS), chain_of(self._audio).channels
        if channels == 1:
            return from_waveform(samples, audio_format)
        # In a record, the channels alternate.
        flat = from_waveform(tf.reshape(samples, [-1]), audio_format)
        if audio_format == "waveform":
            return tf.reshape(flat, [-1, channels])
        return tf.transpose(tf.reshape(flat, [-1, channels, 2]), [0, 2, 1])


class PcmLayout(WaveformLayout):
    """The inputs are 16-bit samples, a byte an integer, as Tensor2Tensor wrote TIMIT."""

    def fields(self) -> dict[str, Column]:
        scalar = Column("int", ())
        others = {name: c for name, c in super().fields().items() if name != WAVEFORMS}
        return {"inputs": Column("int"), COUNT: scalar, WIDTH: scalar} | others

    def columns(self, fields: dict[str, Column]) -> dict[str, Column]:
        others = {name: column for name, column in fields.items() if name not in (COUNT, WIDTH)}
        return others | {"inputs": column_of(self._audio)}

    def data(self, fields: dict[str, Ragged]) -> dict[str, Ragged]:
        values, offsets = fields["inputs"]
        sizes = np.diff(offsets)
        counts = fields[COUNT].values if COUNT in fields else sizes // 2
        if (sizes != 2 * counts).any() or (WIDTH in fields and (fields[WIDTH].values != 2).any()):
            raise DataError(f"inputs must hold {COUNT} samples of 2 bytes each")
        if values.size and not 0 <= values.min() <= values.max() <= 255:
            raise DataError("inputs must be bytes, from 0 to 255")
        return fields | {"inputs": Ragged(values.astype(np.uint8).view("<i2"), offsets // 2)}

    def hook_format(self, is_from_records: bool) -> str:
        return "pcm_bytes"

    def as_record(self, example: dict[str, Any]) -> dict[str, Any]:
        import tensorflow as tf

        pcm = example["inputs"]
        frames, width = tf.shape(pcm, tf.int64)[0], tf.constant(2, tf.int64)
        return example | {"inputs": tf.reshape(pcm, [-1]), COUNT: frames, WIDTH: width}

    def take_audio(self, example: dict[str, Any], audio_format: str) -> Any:
        from utterset.t2t.tf_preprocessing import from_pcm_bytes

        is_counted = example.pop(COUNT, None) is not None
        example.pop(WIDTH, None)
        pcm = example.get("inputs")
        if is_counted and pcm is not None and pcm.shape.rank == 1 and pcm.dtype.is_integer:
            return from_pcm_bytes(example.pop("inputs"), audio_format)
        return None


def layout_of(features: Features, audio_in_records: str) -> Layout:
    if not isinstance(audio := features.get("inputs"), Audio):
        return Layout(features)
    return (PcmLayout if audio_in_records == "pcm_bytes" else WaveformLayout)(features, audio)
