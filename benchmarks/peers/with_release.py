"""The last release of utterset, on the same code as the checkout. `make bench` unpacks it."""

import importlib
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[2] / ".peers/release"

sys.path.insert(0, str(FOLDER))
_jobs = importlib.import_module("with_utterset")
if not Path(sys.modules["utterset"].__file__).is_relative_to(FOLDER):
    raise ImportError(f"{FOLDER} holds no release. Run `make .peers/release`.")


def __getattr__(name: str):
    return getattr(_jobs, name)
