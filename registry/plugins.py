"""Loads users' registrations, from folders and from installed packages' entry points."""

import functools
import hashlib
import importlib
import importlib.machinery
import importlib.metadata
import importlib.util
import logging
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from utterset.errors import NotFoundError
from utterset.registry import built_ins
from utterset.registry.table import Table

ENTRY_POINT_GROUP = "utterset.plugins"

failures: dict[str, str] = {}
"""What went wrong, by plug-in."""

_log = logging.getLogger(__name__)
_folders: dict[Path, str] = {}
_installed: list[Path] = []


@functools.cache
def load_entry_points() -> None:
    """Imports every installed plug-in, once."""
    for point in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP):
        _attempt(f"{point.name} ({point.value})", functools.partial(_load, point))


def _load(point: importlib.metadata.EntryPoint) -> None:
    point.load()
    # A module outside any package has no folder of its own: it lies among all that is installed.
    module = sys.modules[point.module]
    package = module if hasattr(module, "__path__") else sys.modules.get(module.__package__ or "")
    _installed.extend(map(Path, getattr(package, "__path__", ())))


def gin_files() -> list[Path]:
    """Those in the folder of each plug-in that has been loaded, and in its `gin/`."""
    return [file for folder in (*_installed, *_folders) for file in _gin_files(folder)]


def _gin_files(folder: Path) -> list[Path]:
    found = (*folder.glob("*.gin"), *folder.glob("gin/*.gin"))
    return sorted(file for file in found if file.is_file() and not file.name.startswith("."))


def import_usr_dir(usr_dir: str | os.PathLike[str]) -> None:
    """Runs the registrations in a folder, as `--usr_dir` does.

    A folder with code in its `__init__.py` is imported as a package. In any other, each `.py`
    file is imported on its own. A file that fails is reported, and the rest still load.
    The gin files in the folder, and in its `gin/`, are then found by their names.
    """
    folder = expanded(usr_dir).resolve()
    if not folder.is_dir():
        raise NotFoundError(f"The usr_dir {os.fspath(usr_dir)} is not a folder.")
    if folder in _folders:
        return
    files = sorted(f for f in folder.glob("*.py") if not f.name.startswith("."))
    if not files and not _gin_files(folder):
        raise NotFoundError(f"The usr_dir {folder} holds no .py file.")
    init = folder / "__init__.py"
    package = _new_package(folder)
    with _own_imports(folder, package):
        if init.is_file() and init.read_bytes().strip():
            loader = importlib.machinery.SourceFileLoader(package.__name__, str(init))
            package.__file__ = str(init)
            _attempt(str(init), lambda: loader.exec_module(package))
            return
        for file in files:
            # A file that a sibling has imported under its bare name has run already.
            if file != init and not _is_from(sys.modules.get(file.stem), folder):
                _attempt(str(file), functools.partial(_import_file, package, file))


def expanded(path: str | os.PathLike[str]) -> Path:
    """With `~` replaced. As in a shell, and unlike in pathlib, an unknown user's name stays."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def usr_dirs() -> list[Path]:
    """The folders imported so far."""
    return list(_folders)


def is_usr_package(name: str) -> bool:
    """Whether a `usr_dir` was imported under this name, which no other process can import."""
    return name in _folders.values()


def _new_package(folder: Path) -> ModuleType:
    name = folder.name
    if not name.isidentifier() or name in sys.modules or importlib.util.find_spec(name):
        name = "usr_dir_" + hashlib.sha256(os.fsencode(folder)).hexdigest()[:8]
    spec = importlib.machinery.ModuleSpec(name, None, is_package=True)
    spec.submodule_search_locations = [str(folder)]
    sys.modules[name] = package = importlib.util.module_from_spec(spec)
    _folders[folder] = name
    return package


def _import_file(package: ModuleType, file: Path) -> None:
    importlib.import_module(f"{package.__name__}.{file.stem}")


def _is_from(module: ModuleType | None, folder: Path) -> bool:
    file = getattr(module, "__file__", None)
    return file is not None and Path(file).parent == folder


@contextmanager
def _own_imports(folder: Path, package: ModuleType) -> Iterator[None]:
    """Lets `import sibling` and `import <folder>.sibling` find this folder's files alone."""
    base, hidden = folder.name, {}
    shadowing = package.__name__ != base and base in _folders.values()
    if shadowing:
        hidden = _take_modules(base)
        sys.modules[base] = package
    before = set(sys.modules)
    sys.path.append(str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        for name in set(sys.modules) - before:
            if "." not in name and _is_from(sys.modules[name], folder):
                del sys.modules[name]
        if shadowing:
            _take_modules(base)
            sys.modules.update(hidden)


def _take_modules(package: str) -> dict[str, ModuleType]:
    names = [name for name in sys.modules if name.partition(".")[0] == package]
    return {name: sys.modules.pop(name) for name in names}


def _attempt(plugin: str, load: Callable[[], object]) -> None:
    try:
        with Table.deferring_conflicts(), built_ins.registering(ours=False):
            load()
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        at_import = [frame for frame in frames if frame.name == "<module>"]
        place = f" ({at_import[-1].filename}:{at_import[-1].lineno})" if at_import else ""
        failures[plugin] = f"{type(error).__name__}: {error}{place}"
        _log.warning("The plug-in %s failed to load: %s", plugin, failures[plugin])
