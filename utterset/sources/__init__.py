"""Corpora as they are shipped. Importing this registers every built-in source."""

from utterset.audio.clip import Clip, Waveform
from utterset.sources import hugging_face, nemo_manifest, tfds
from utterset.sources.base import Source
from utterset.sources.sample import Fault, Note, Sample

__all__ = ["Clip", "Fault", "Note", "Sample", "Source", "Waveform"]
_REGISTERED = (hugging_face, nemo_manifest, tfds)
