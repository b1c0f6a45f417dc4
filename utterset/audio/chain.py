"""What is done to audio once, before it is stored."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from utterset.audio.clip import Clip, Waveform, conform, read_clip


@dataclass(frozen=True)
class AudioChain:
    sample_rate: int

    def load(self, audio: Clip | Waveform) -> NDArray[Any]:
        """Mono samples: int16 where that loses nothing, and otherwise float32."""
        if isinstance(audio, Waveform):
            return conform(audio.samples, audio.sample_rate, self.sample_rate)
        return read_clip(audio, self.sample_rate)

    def filters_out(self, samples: NDArray[Any]) -> str | None:
        """The name of the setting that leaves this clip out, if one does."""
        return None
