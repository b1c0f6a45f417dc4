"""Finds the command, parses its flags, and turns a user's error into one message."""

import importlib.metadata
import io
import logging
import os
import pkgutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from absl import flags

from utterset.cli.command import Command, Context, define_common_flags, print_table
from utterset.errors import ConfigError, UttersetError, harmless, suggestion
from utterset.preparing.summary import IN_SUMMARY
from utterset.problems import Problem, SpeechRecognitionProblem, Text2TextProblem
from utterset.problems.settings.declaring import declared

_MODULES = (
    importlib.import_module(f"{__package__}.{module.name}")
    for module in pkgutil.iter_modules([str(Path(__file__).parent)])
    if module.name != "main"
)
_FOUND = (value for m in _MODULES for value in vars(m).values() if isinstance(value, Command))
COMMANDS = {command.name: command for command in sorted(_FOUND, key=lambda c: c.name)}
_HELP = {"-h", "-help", "--help", "--helpfull"}


def main(argv: Sequence[str] | None = None) -> int:
    """Runs `utterset` with these arguments, and gives its exit status."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    if argv is None:
        # oneDNN announces itself at any log level. A caller in Python may go on to train with it.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with _warnings_to_stderr():
            status = _run(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except UttersetError as error:
        # gin appends the call that it was making, which is no place in the user's files.
        print(f"error: {str(error).partition(chr(10) + '  In call to')[0]}", file=sys.stderr)
        return 1
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    return status


def _run(argv: list[str]) -> int:
    if argv == ["--version"]:
        print("utterset", importlib.metadata.version("utterset"))
        return 0
    # In `--data_dir vocab show`, the first command's name is a flag's value.
    places = [i for i, word in enumerate(argv) if word in COMMANDS]
    place = min(places, key=lambda i: i > 0 and _is_bare_flag(argv[i - 1]), default=None)
    if argv and not argv[0].startswith("-") and argv[0] not in (*COMMANDS, "help"):
        raise ConfigError(f"There is no command {argv[0]!r}. {suggestion(argv[0], COMMANDS)}")
    wants_help = argv[:1] == ["help"] or not _HELP.isdisjoint(argv)
    if place is None:
        print("usage: utterset COMMAND [flags]\n")
        print_table([(c.name, c.summary) for c in COMMANDS.values()], "  ")
        print("\n`utterset COMMAND --help` gives a command's flags, and `--version` the release.")
        return 0 if wants_help else 2
    name = argv.pop(place)
    command, values = COMMANDS[name], flags.FlagValues()  # type: ignore[no-untyped-call]
    command.define_flags(values)
    define_common_flags(values)
    if wants_help:
        _print_help(command, values)
        return 0
    try:
        arguments = values([name, *argv])[1:]
    except flags.UnrecognizedFlagError as error:
        offer = _as_setting(error.flagname) or suggestion(
            f"--{error.flagname}", (f"--{known}" for known in values)
        )
        raise ConfigError(f"{name} has no flag --{error.flagname}. {offer}") from None
    except flags.Error as error:
        raise ConfigError(f"{error}.") from None
    if arguments and not command.takes_arguments:
        raise ConfigError(f"{name} takes only flags, not {arguments[0]!r}. Try: {command.example}")
    # Code ported from Tensor2Tensor defines global flags, and reads their defaults.
    flags.FLAGS.mark_as_parsed()
    return command.run(Context(values, arguments)) or 0


def _as_setting(name: str) -> str | None:
    """How to give a problem's setting that was written as a flag."""
    for base in Problem, SpeechRecognitionProblem, Text2TextProblem:
        if name in declared(base):
            binding = f"{base.__name__}.{name} = VALUE"
            return f'It is a setting: pass --gin_param="{binding}", with quotes round a string.'
    return None


def _is_bare_flag(word: str) -> bool:
    return word.startswith("-") and "=" not in word and word not in (*_HELP, "--json")


def _print_help(command: Command, values: flags.FlagValues) -> None:
    print(f"utterset {command.name}: {command.summary}\n\n  {command.example}\n")
    print_table([(f"--{name}", flag_help(values[name])) for name in values], "  ")


def flag_help(flag: flags.Flag[Any]) -> str:
    text = (flag.help or "").partition(";\n    repeat this option")[0]
    text += " Repeatable." if isinstance(flag, flags.MultiFlag) else ""
    return text + (f" Default: {flag.default}." if flag.default else "")


class _Warning(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"warning: {harmless(record.getMessage())}"


@contextmanager
def _warnings_to_stderr() -> Iterator[None]:
    logger, handler = logging.getLogger("utterset"), logging.StreamHandler()
    handler.setFormatter(_Warning())
    handler.addFilter(lambda record: not hasattr(record, IN_SUMMARY))
    logger.addHandler(handler)
    logger.propagate, before = False, logger.propagate
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.propagate = before
