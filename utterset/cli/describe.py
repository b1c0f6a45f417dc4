"""`list` and `hparams`."""

import inspect
import sys

from utterset import registry
from utterset.cli.command import Command, Context, print_json, print_table
from utterset.errors import ConfigError
from utterset.modalities.hparams import to_json
from utterset.registry import gin_files


def _list(context: Context) -> int:
    kind, *more = context.arguments or ["problems"]
    if more:
        raise ConfigError(f"list takes one kind, such as encoders, but got {more[0]!r} too.")
    rows, conflicts = [], []
    for name in registry.list_names(kind):
        try:
            rows.append((name, _summary(kind, name)))
        except ConfigError as conflict:
            conflicts.append(conflict)
    if context.flags.json:
        for name, summary in rows:
            print_json({"name": name, "summary": summary})
    else:
        print_table(rows)
    for message in conflicts:
        print(f"error: {message}", file=sys.stderr)
    return 1 if conflicts else 0


def _summary(kind: str, name: str) -> str:
    """The first line of a class's docstring, or where a gin file is."""
    if kind == registry.GIN_FILES:
        return str(gin_files.find(name))
    return inspect.cleandoc(registry.TABLES[kind].get(name).__doc__ or "").partition("\n")[0]


def _hparams(context: Context) -> None:
    fields = to_json(context.problem().get_hparams(data_dir=context.data_dir))
    if context.flags.json:
        print_json(fields)
        return
    for feature, facts in fields.pop("vocabulary").items():
        details = (
            f"{name} {value}" for name, value in facts.items() if name != "encoder" and value
        )
        fields[f"vocabulary[{feature}]"] = ", ".join([facts["encoder"], *details])
    print_table([(name, str(value)) for name, value in sorted(fields.items())])


LIST = Command(
    "list",
    "the registered problems, or the things of another kind, a line each",
    f"utterset list [{' | '.join([*registry.TABLES, registry.GIN_FILES])}]",
    _list,
    takes_arguments=True,
)
HPARAMS = Command(
    "hparams",
    "a problem's hparams, for which its vocabularies are enough",
    "utterset hparams --problem=parsing_english_ptb8k --data_dir=data",
    _hparams,
)
