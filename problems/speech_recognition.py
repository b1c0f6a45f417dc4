"""The base for problems that go from audio to text."""

import os
import reprlib
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from utterset.audio.chain import AudioChain
from utterset.audio.clip import Clip, Waveform
from utterset.audio.features import Statistics
from utterset.audio.transform import AudioTransform
from utterset.encoders.text_encoder import ByteTextEncoder, TextEncoder
from utterset.errors import ConfigError, DataError
from utterset.modalities import ModalityType
from utterset.pipeline.gather import Reading
from utterset.problems import settings
from utterset.problems.audio_settings import AudioSettings
from utterset.problems.audio_tensors import features_tensor, masked_tensor
from utterset.problems.hparams import ProblemHParams
from utterset.problems.loading import open_store
from utterset.problems.prepared import PathLike
from utterset.problems.problem import Problem
from utterset.store.manifest import Column, Origin
from utterset.store.shards import Ragged

__all__ = ["SpeechRecognitionProblem"]

_WAVEFORMS = "waveforms"
_USUAL_RATE = 16_000


class SpeechRecognitionProblem(AudioSettings, Problem):
    """Audio as `inputs`, and its transcript as `targets`: bytes, unless set.

    In `generate_samples`, `inputs` is an audio file's path, with optional `offset` and `duration`
    in seconds, or an array, with its `sample_rate` if that is not the problem's.
    """

    def feature_encoders(self, data_dir: str) -> dict[str, Any]:
        return {"inputs": TextEncoder(), "targets": ByteTextEncoder()}

    def hparams(self, defaults: ProblemHParams, model_hparams: Any) -> None:
        super().hparams(defaults, model_hparams)
        is_bytes = self.audio_format == "pcm_bytes"
        modality = ModalityType.AUDIO if is_bytes else ModalityType.SPEECH_RECOGNITION
        defaults.input_modality["inputs"] = (modality, None)
        # Only what differs from Tensor2Tensor's audio is added, so that its hparams stay its own.
        facts: dict[str, Any] = {}
        if self.audio_format == "log_mel":
            log_mel = self._log_mel()
            facts["audio_format"], facts["num_mel_bins"] = self.audio_format, self.num_mel_bins
            facts["audio_feature_shape"] = (log_mel.feature_size,)
            facts["frames_per_second"] = self.sample_rate / log_mel.hop
        elif shape := self._audio_chain().shape[1:]:
            facts["audio_feature_shape"] = shape
        if self.audio_format == "log_mel" or self.sample_rate != _USUAL_RATE:
            facts["sample_rate"] = self.sample_rate
        for name, value in facts.items():
            defaults.add_hparam(name, value)

    def eval_metrics(self) -> list[str]:
        return [*super().eval_metrics(), "edit_distance", "word_error_rate"]

    def log_mel_statistics(self, data_dir: PathLike | None = None) -> Statistics:
        """The `mean` and `std` of each feature in training, which `mel_normalize="global"` uses."""
        open_store(self, data_dir)
        return Statistics(*map(np.copy, self._statistics()))

    def _columns(self) -> dict[str, Column]:
        return {"inputs": Column("audio", self._audio_chain().shape, self.sample_rate)}

    def _readings(self) -> dict[str, Reading]:
        self._check_stored_audio()
        augmentor, features = self._augmentor(), self._features()
        transform = AudioTransform(augmentor, features) if augmentor or features else None
        return {"inputs": Reading(audio_format=self.audio_format, transform=transform)}

    def _check_stored_audio(self) -> None:
        store = self._prepared.store
        column = store and store.manifest.columns.get("inputs")
        wanted = self.augmentor or self.audio_format == "log_mel"
        if store and wanted and not (column and column.kind == "audio"):
            raise ConfigError(
                f"augmentor and log_mel need audio, but the TFRecords of {self.name} are not read "
                f"with {_WAVEFORMS} as a variable number of floats. Change example_reading_spec."
            )

    def _sample_fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        audio = fields.pop("inputs" if "inputs" in fields else _WAVEFORMS, None)
        if isinstance(audio, str | os.PathLike):
            offset, duration = _number(fields, "offset"), _number(fields, "duration")
            path = audio if isinstance(audio, Path) else Path(audio)
            audio = Clip(path.absolute(), offset or 0.0, duration)
        elif isinstance(audio, np.ndarray):
            rate = _number(fields, "sample_rate")
            audio = Waveform(audio, self.sample_rate if rate is None else int(rate))
        elif audio is not None:
            raise DataError(f"its inputs must be a path or an array, not {reprlib.repr(audio)}.")
        return {"inputs": audio, **fields}

    def _record_fields(self) -> dict[str, Column]:
        return {_WAVEFORMS: Column("float"), "targets": Column("int")}

    def _record_columns(self, fields: dict[str, Column]) -> dict[str, Column]:
        if fields.get(_WAVEFORMS) != Column("float"):
            return fields
        return self._columns() | {n: c for n, c in fields.items() if n != _WAVEFORMS}

    def _record_data(self, fields: dict[str, Ragged]) -> dict[str, Ragged]:
        self._refuse_chain()
        return fields | {"inputs": fields[_WAVEFORMS]} if _WAVEFORMS in fields else fields

    def _refuse_chain(self) -> None:
        if self._prepared.exported:
            return  # An export's samples went through the chain when they were prepared.
        asked, plain = asdict(self._audio_chain()), asdict(AudioChain(self.sample_rate))
        if changed := [name for name in asked if asked[name] != plain[name]]:
            raise ConfigError(
                f"The TFRecords of {self.name} are copied as they are, so {changed[0]} would do "
                "nothing. Leave it unset, or prepare from the audio files."
            )

    def _record_readings(self, origin: Origin) -> dict[str, Reading]:
        return self._unconverted("waveform") if origin.kind == "records" else self._readings()

    def _unconverted(self, audio_format: str) -> dict[str, Reading]:
        """Audio as a record holds it, though augmented. `_model_audio` converts it afterwards."""
        augmentor, features = self._augmentor(), self._features()
        mask = partial(masked_tensor, features) if features and features.spec_augment else None
        transform = AudioTransform(augmentor, after_hook=mask) if augmentor or mask else None
        return {"inputs": Reading(audio_format=audio_format, transform=transform)}

    def _as_record(self, example: dict[str, Any], origin: Origin) -> dict[str, Any]:
        store = self._prepared.store
        is_audio = store and store.manifest.columns.get("inputs") == self._columns()["inputs"]
        if origin.kind == "records" and is_audio:
            example[_WAVEFORMS] = example.pop("inputs")
        return example

    def _model_audio(self, example: dict[str, Any]) -> dict[str, Any]:
        if _WAVEFORMS in example and "inputs" not in example:
            example["inputs"] = self._converted(example.pop(_WAVEFORMS))
        return example

    def _converted(self, samples: Any) -> Any:
        import tensorflow as tf

        from utterset.pipeline.tf_preprocessing import from_waveform

        if features := self._features():
            return features_tensor(features, samples)
        channels = self._audio_chain().channels
        if channels == 1:
            return from_waveform(samples, self.audio_format)
        # In a record, the channels alternate.
        flat = from_waveform(tf.reshape(samples, [-1]), self.audio_format)
        if self.audio_format == "waveform":
            return tf.reshape(flat, [-1, channels])
        return tf.transpose(tf.reshape(flat, [-1, channels, 2]), [0, 2, 1])


def _number(fields: dict[str, Any], name: str) -> float | None:
    value = fields.pop(name, None)
    try:
        return None if value is None else float(value)
    except (TypeError, ValueError):
        raise DataError(f"its {name} must be a number, not {value!r}.") from None


settings.expose_to_gin(SpeechRecognitionProblem)
