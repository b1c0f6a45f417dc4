"""Two tiny corpora that ship with the package, so that the demo needs no download."""

from pathlib import Path

from utterset.registry import gin_names

__all__ = ["demo_speech", "demo_trees"]

_FOLDER = Path(__file__).resolve().parent


def demo_speech() -> str:
    """The path of a NeMo manifest of five LibriVox clips. In gin: `@demo_speech()`."""
    return str(_FOLDER / "speech" / "manifest.jsonl")


def demo_trees() -> str:
    """The path of a file of 40 model-labelled trees. In gin: `@demo_trees()`."""
    return str(_FOLDER / "trees" / "demo.mrg")


gin_names.expose(demo_speech, "demo_speech")
gin_names.expose(demo_trees, "demo_trees")
