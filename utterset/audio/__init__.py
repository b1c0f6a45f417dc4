"""Audio files to arrays, augmentation, and log-mel features."""

import importlib
from typing import TYPE_CHECKING, Any

from utterset.audio.perturbations import (
    GainPerturbation,
    ImpulsePerturbation,
    NoisePerturbation,
    Perturbation,
    ShiftPerturbation,
    SpeedPerturbation,
    WhiteNoisePerturbation,
)

if TYPE_CHECKING:
    from utterset.transforms.spec_augment import SpecAugment

__all__ = [
    "GainPerturbation",
    "ImpulsePerturbation",
    "NoisePerturbation",
    "Perturbation",
    "ShiftPerturbation",
    "SpecAugment",
    "SpeedPerturbation",
    "WhiteNoisePerturbation",
]


def __getattr__(name: str) -> Any:
    # It is a transform, and those are built on this package.
    if name == "SpecAugment":
        return importlib.import_module("utterset.transforms").SpecAugment
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
