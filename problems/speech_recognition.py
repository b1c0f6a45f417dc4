"""The base for problems that go from audio to text."""

import os
import reprlib
from pathlib import Path
from typing import Any

import numpy as np

from utterset.audio.chain import AudioChain
from utterset.audio.clip import Clip, Waveform
from utterset.encoders.text_encoder import ByteTextEncoder, TextEncoder
from utterset.errors import DataError
from utterset.modalities import ModalityType
from utterset.pipeline.gather import AUDIO_FORMATS, Reading
from utterset.problems import settings
from utterset.problems.hparams import ProblemHParams
from utterset.problems.problem import Problem
from utterset.problems.settings import count, one_of, setting
from utterset.store.manifest import Column, Origin
from utterset.store.shards import Ragged

__all__ = ["SpeechRecognitionProblem"]

_WAVEFORMS = "waveforms"


class SpeechRecognitionProblem(Problem):
    """Mono audio as `inputs`, and its transcript as `targets`: bytes, unless set.

    In `generate_samples`, `inputs` is an audio file's path, with optional `offset` and `duration`
    in seconds, or an array, with its `sample_rate` if that is not the problem's.
    """

    sample_rate: int = setting(16_000, count())
    """Audio at another rate is resampled by `prepare`."""
    audio_format: str = setting("waveform", one_of(*AUDIO_FORMATS), shapes_data=False)
    """`waveform` is float32 `[frames]`; `pcm_bytes` is `[frames, 2, 1]`, low byte first."""

    def feature_encoders(self, data_dir: str) -> dict[str, Any]:
        return {"inputs": TextEncoder(), "targets": ByteTextEncoder()}

    def hparams(self, defaults: ProblemHParams, model_hparams: Any) -> None:
        super().hparams(defaults, model_hparams)
        is_bytes = self.audio_format == "pcm_bytes"
        modality = ModalityType.AUDIO if is_bytes else ModalityType.SPEECH_RECOGNITION
        defaults.input_modality["inputs"] = (modality, None)

    def eval_metrics(self) -> list[str]:
        return [*super().eval_metrics(), "edit_distance", "word_error_rate"]

    def _columns(self) -> dict[str, Column]:
        return {"inputs": Column("audio", sample_rate=self.sample_rate)}

    def _audio_chain(self) -> AudioChain:
        return AudioChain(self.sample_rate)

    def _readings(self) -> dict[str, Reading]:
        return {"inputs": Reading(audio_format=self.audio_format)}

    def _sample_fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        audio = fields.pop("inputs" if "inputs" in fields else _WAVEFORMS, None)
        if isinstance(audio, str | os.PathLike):
            offset, duration = _number(fields, "offset"), _number(fields, "duration")
            audio = Clip(Path(audio).absolute(), offset or 0.0, duration)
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
        return fields | {"inputs": fields[_WAVEFORMS]} if _WAVEFORMS in fields else fields

    def _record_readings(self, origin: Origin) -> dict[str, Reading]:
        return {"inputs": Reading()} if origin.kind == "records" else self._readings()

    def _as_record(self, example: dict[str, Any], origin: Origin) -> dict[str, Any]:
        store = self._prepared.store
        is_audio = store and store.manifest.columns.get("inputs") == self._columns()["inputs"]
        if origin.kind == "records" and is_audio:
            example[_WAVEFORMS] = example.pop("inputs")
        return example

    def _model_audio(self, example: dict[str, Any]) -> dict[str, Any]:
        from utterset.pipeline.tf_preprocessing import from_waveform

        if _WAVEFORMS in example and "inputs" not in example:
            example["inputs"] = from_waveform(example.pop(_WAVEFORMS), self.audio_format)
        return example


def _number(fields: dict[str, Any], name: str) -> float | None:
    value = fields.pop(name, None)
    try:
        return None if value is None else float(value)
    except (TypeError, ValueError):
        raise DataError(f"its {name} must be a number, not {value!r}.") from None


settings.expose_to_gin(SpeechRecognitionProblem)
