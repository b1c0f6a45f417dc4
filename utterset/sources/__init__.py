"""Corpora as they are shipped. Importing this registers every built-in source."""

from utterset.audio.clip import Clip, Waveform
from utterset.sources.audio_folders import SidecarSource
from utterset.sources.base import Source
from utterset.sources.common_voice import CommonVoiceSource
from utterset.sources.hugging_face import HuggingFaceSource
from utterset.sources.json_lines import JsonLinesSource
from utterset.sources.kaldi import KaldiSource
from utterset.sources.labelled_files import LabelledFilesSource
from utterset.sources.librispeech import LibriSpeechSource
from utterset.sources.lj_speech import LjSpeechSource
from utterset.sources.nemo_manifest import NemoManifestSource
from utterset.sources.parquet import ParquetSource
from utterset.sources.sample import Fault, Note, Sample
from utterset.sources.t2t_records import T2tRecordsSource
from utterset.sources.tables import CsvSource, TsvSource
from utterset.sources.text_files import ParallelTextSource, PlainTextSource
from utterset.sources.tfds import TfdsSource

__all__ = [
    "Clip",
    "CommonVoiceSource",
    "CsvSource",
    "Fault",
    "HuggingFaceSource",
    "JsonLinesSource",
    "KaldiSource",
    "LabelledFilesSource",
    "LibriSpeechSource",
    "LjSpeechSource",
    "NemoManifestSource",
    "Note",
    "ParallelTextSource",
    "ParquetSource",
    "PlainTextSource",
    "Sample",
    "SidecarSource",
    "Source",
    "T2tRecordsSource",
    "TfdsSource",
    "TsvSource",
    "Waveform",
]
