"""Lets users' code write "into data_dir", without touching it until the run has succeeded.

The code writes into a stand-in folder inside the new generation. Committing the generation
commits those files too: whoever next opens the store finishes moving them, if the writer died.
"""

import filecmp
import json
import shutil
from collections.abc import Collection
from pathlib import Path

STAGE = "stage"
_REPLACED = "replaced.json"


def make_stage(data_dir: Path, generation: Path, replaced: Collection[Path]) -> Path:
    """A folder that looks like `data_dir`, less the `replaced` files and the store."""
    stage = generation / STAGE
    stage.mkdir()
    for path in data_dir.iterdir():
        if path in replaced or path == generation.parent:
            continue
        # Code often writes its vocabulary again, and through a link that would reach the original.
        if "vocab" in path.name and path.is_file():
            shutil.copyfile(path, stage / path.name)
        else:
            (stage / path.name).symlink_to(path.absolute())
    names = [path.name for path in replaced if path.parent == data_dir]
    (generation / _REPLACED).write_text(json.dumps(names), encoding="utf-8")
    return stage


def seal_stage(data_dir: Path, generation: Path) -> None:
    """Leaves in the stage only what the code wrote or changed."""
    for path in (generation / STAGE).iterdir():
        original = data_dir / path.name
        if path.is_symlink():
            untouched = path.readlink() == original.absolute()
        else:
            copied = "vocab" in path.name and path.is_file() and original.is_file()
            untouched = copied and filecmp.cmp(path, original, shallow=False)
        if untouched:
            path.unlink()


def publish(data_dir: Path, generation: Path) -> None:
    """Moves the staged files into `data_dir`. The caller holds the store's lock."""
    stage, replaced = generation / STAGE, generation / _REPLACED
    if replaced.exists():
        for name in json.loads(replaced.read_bytes()):
            (data_dir / name).unlink(missing_ok=True)
        replaced.unlink()
    if stage.exists():
        for path in stage.iterdir():
            shutil.move(path, data_dir / path.name)
        stage.rmdir()
