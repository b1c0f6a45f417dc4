"""Audio files to arrays, augmentation, and log-mel features."""

from utterset.audio.perturbations import (
    GainPerturbation,
    ImpulsePerturbation,
    NoisePerturbation,
    Perturbation,
    ShiftPerturbation,
    SpeedPerturbation,
    WhiteNoisePerturbation,
)
from utterset.audio.spec_augment import SpecAugment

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
