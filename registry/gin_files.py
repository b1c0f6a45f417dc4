"""The gin files that are found by name: those that utterset ships, and those of plug-ins."""

import logging
from pathlib import Path

from utterset.errors import ConfigError
from utterset.registry import first_release, plugins

SHIPPED = Path(__file__).parents[1] / "gin"

_log = logging.getLogger(__name__)


def names() -> list[str]:
    return sorted({file.name for file in (*SHIPPED.glob("*.gin"), *plugins.gin_files())})


def find(name: str, including: Path | None = None) -> Path | None:
    """The file of this name. It is never `including`, which may build on another of its name."""
    shipped = SHIPPED / name if (SHIPPED / name).is_file() else None
    theirs = {file.resolve() for file in plugins.gin_files() if file.name == name}
    if including:
        theirs.discard(including.resolve())
        shipped = None if shipped and shipped.samefile(including) else shipped
    if shipped:
        theirs.discard(shipped.resolve())
    if not theirs:
        return shipped
    first, *others = sorted(theirs)
    # Release 1.0.0 read its own file, whatever a usr_dir held.
    if shipped and first_release.had("gin file", name):
        _log.warning("%s means utterset's own gin file. To read %s, give its path.", name, first)
        return shipped
    if others:
        raise ConfigError(
            f"Two plug-ins have a gin file named {name}: {first} and {others[0]}. Give the path "
            "of the one that you mean, or rename one."
        )
    if shipped:
        _log.warning("%s means your %s, and not the newer one that utterset has.", name, first)
    return first
