"""`list` and `hparams`."""

import inspect
import sys

from utterset import registry
from utterset.cli.command import Command, Context, print_json, print_table
from utterset.problems.hparams import to_json


def _list(context: Context) -> int:
    conflicts, rows = registry.PROBLEMS.conflicts, []
    for name in registry.list_problems():
        if name not in conflicts:
            docstring = inspect.cleandoc(registry.PROBLEMS.get(name).__doc__ or "")
            rows.append((name, docstring.partition("\n")[0]))
    if context.flags.json:
        for name, summary in rows:
            print_json({"name": name, "summary": summary})
    else:
        print_table(rows)
    for message in conflicts.values():
        print(f"error: {message}", file=sys.stderr)
    return 1 if conflicts else 0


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


LIST = Command("list", "the registered problems, a line each", "utterset list", _list)
HPARAMS = Command(
    "hparams",
    "a problem's hparams, for which its vocabularies are enough",
    "utterset hparams --problem=parsing_english_ptb8k --data_dir=data",
    _hparams,
)
