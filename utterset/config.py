"""Reads gin files and parameters, in layers."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any

import gin

from utterset import demo  # noqa: F401  It has gin names.
from utterset.errors import ConfigError, NotFoundError, UttersetError, suggestion
from utterset.pipeline.batching import BUDGETS, Batching
from utterset.problems.settings import scopes
from utterset.registry import gin_files, gin_names, plugins
from utterset.text_decoding import SAVE_AS_UTF8, open_text

_INCLUDE = re.compile(r"""include\s+(["'])(.+)\1\s*(#.*)?""")
_UNKNOWN_NAME = re.compile(r"No configurable matching (?:reference )?'@?(?:.*/)?([\w.]+)")
_UNKNOWN_ARGUMENT = re.compile(r"Configurable '(.+?)' doesn't \D+? (?:named|kwarg) '(\w+)'")
_WHERE = re.compile(r"""In (?:file "(.*?)",|bindings string) line (\d+)""")
_MACRO = re.compile(r"'([^']+)/gin.macro'")
_UNTOUCHED = object()


@dataclass(frozen=True)
class Run:
    """What a gin file says to run: `Run.problem` and `Run.data_dir`."""

    problem: str | None = None
    data_dir: str | None = None


gin_names.expose(Run, "Run")


def read_gin(
    files: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] = (),
    params: Iterable[str] = (),
) -> Run:
    """Binds the files in order, then `params`, as `--gin_file` and `--gin_param` do.

    A later budget for `Batching` replaces an earlier one of any kind in the same scope. A scoped
    binding that cannot apply gets a warning.

    Args:
        files: Paths, or the names of files that utterset or a plug-in ships. A file is looked for
            beside the one that includes it, then in the working directory, then by name.
        params: Bindings, such as `"Batching.seed = 1"`.

    Returns:
        What is bound on `Run`, as `problem` and `data_dir`.
    """
    plugins.load_entry_points()
    for file in [files] if isinstance(files, str | os.PathLike) else files:
        _read_file(_find(os.fspath(file), None), ())
    for param in [params] if isinstance(params, str) else params:
        _read_text(param, None, ())
    try:
        gin.config.validate_macros_hook(gin.config._CONFIG)
    except ValueError as error:
        macro = found[1] if (found := _MACRO.search(str(error))) else "NAME"
        raise ConfigError(f"The gin macro %{macro} has no value. Bind {macro} = ...") from None
    scopes.warn_of_idle_bindings()
    run = Run(**gin_names.bindings(Run))
    for name, value in vars(run).items():
        if not isinstance(value, str | None):
            raise ConfigError(f"Run.{name} must be a string, not {value!r}.")
    return run


def _find(name: str, including: Path | None) -> Path:
    folders = [*([including.parent] if including else []), Path()]
    for folder in folders:
        path = folder / plugins.expanded(name)
        # A file may include the shipped one of its own name.
        if path.is_file() and not (including and path.samefile(including)):
            return path
    if found := gin_files.find(name, including):
        return found
    offer = suggestion(Path(name).name, gin_files.names())
    where = f", which {including} includes" if including else ""
    raise NotFoundError(
        f"There is no gin file {name}{where}, here, in utterset or in a plug-in. {offer}{_failed()}"
    )


def _failed() -> str:
    return "".join(f"\nThe plug-in {name} failed to load." for name in plugins.failures)


def _read_file(path: Path, including: tuple[Path, ...]) -> None:
    if path.resolve() in including:
        raise ConfigError(f"{path} includes itself, through {including[-1]}.")
    try:
        with open_text(path, advice=SAVE_AS_UTF8) as file:
            text = "".join(file.sound_pieces(any_end=True))
    except UttersetError as error:
        raise ConfigError(str(error)) from None
    _read_text(text, path, (*including, path.resolve()))


def _read_text(text: str, path: Path | None, including: tuple[Path, ...]) -> None:
    lines, start = text.split("\n"), 0
    # gin's own `include` knows neither the including file's folder nor an installed package's.
    for number, line in enumerate(lines):
        if included := _INCLUDE.fullmatch(line.strip()):
            _bind("\n" * start + "\n".join(lines[start:number]), path)
            _read_file(_find(included[2], path), including)
            start = number + 1
    _bind("\n" * start + "\n".join(lines[start:]), path)


def _bind(text: str, path: Path | None) -> None:
    stream = io.StringIO(text + "\n")
    stream.name = str(path or "")
    try:
        with _replacing_budget():
            gin.parse_config(stream)
    except (SyntaxError, TokenError) as error:
        line = getattr(error, "lineno", None) or error.args[1][0]
        cause = str(error.args[0]).splitlines()[0].rstrip(".")
        if cause.startswith("malformed node"):
            cause = "the value is not a Python literal"
        raise ConfigError(
            f"{f'{path}:{line}' if path else f'The gin parameter {text!r}'}: {cause}. "
            "A binding is Name.argument = value, and a string needs quotes."
        ) from None
    except (ValueError, ImportError, OSError) as error:
        place = f"The gin parameter {text!r}"
        if path:
            place = f"{path}:{found[2]}" if (found := _WHERE.search(str(error))) else str(path)
        raise ConfigError(f"{place}: {_explained(str(error))}") from None


def _explained(message: str) -> str:
    if unknown := _UNKNOWN_NAME.search(message):
        offer = suggestion(unknown[1], gin_names.known_names())
        return f"gin knows nothing named {unknown[1]}. {offer}{_failed()}"
    if unknown := _UNKNOWN_ARGUMENT.search(message):
        name, argument = unknown.groups()
        return (
            f"{name} has no setting {argument}. {suggestion(argument, gin_names.arguments(name))}"
        )
    return message.splitlines()[0]


@contextmanager
def _replacing_budget() -> Iterator[None]:
    def bound() -> dict[tuple[str, str], Any]:
        return {
            ("/".join(binding.scope), binding.name): binding.value
            for binding in gin_names.all_bindings()
            if binding.target.wrapped is Batching and binding.name in BUDGETS
            if binding.value is not None
        }

    earlier = bound()
    for scope, name in earlier:
        gin.bind_parameter((scope, "utterset.Batching", name), _UNTOUCHED)
    try:
        yield
    finally:
        now = bound()
        replaced = {scope for (scope, _), value in now.items() if value is not _UNTOUCHED}
        for (scope, name), value in earlier.items():
            if now.get((scope, name)) is _UNTOUCHED:
                kept = None if scope in replaced else value
                gin.bind_parameter((scope, "utterset.Batching", name), kept)
