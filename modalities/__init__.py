"""What a feature means to a model."""

from utterset.modalities.names import ModalityType

__all__ = ["ModalityType"]
