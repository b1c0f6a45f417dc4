"""`export`."""

from absl import flags

from utterset.cli.command import Command, Context, print_json, print_table
from utterset.errors import ConfigError
from utterset.exporting.export import FORMATS
from utterset.sources.corpus import counted


def _define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_enum("format", "tfrecord", FORMATS, "What to write.", values)
    flags.DEFINE_string("output_dir", None, "Where to write it.", values)
    flags.DEFINE_integer("num_shards", None, "Files for the training split.", flag_values=values)
    flags.DEFINE_bool("shuffle", False, "Shuffle the training split, the same way always.", values)
    flags.DEFINE_bool("overwrite", False, "Replace an earlier export.", values)


def _export(context: Context) -> None:
    given = context.flags
    if not given.output_dir:
        raise ConfigError("Name a folder for the export with --output_dir.")
    summary = context.problem().export(
        given.output_dir,
        context.need_data_dir(),
        format=given.format,
        num_shards=given.num_shards,
        shuffle=given.shuffle,
        overwrite=given.overwrite,
    )
    if given.json:
        print_json(summary)
        return
    print(f"{summary['problem']} is exported as {summary['format']} in {summary['folder']}")
    rows = []
    for split, facts in summary["splits"].items():
        count, (first, *others) = facts["examples"], facts["files"]
        more = f" and {len(others):,} more" if others else ""
        rows.append((split, f"{counted(count, 'example')} in {first}{more}"))
    rows += [(f"{name} vocabulary", path) for name, path in summary["vocabularies"].items()]
    print_table(rows, "  ")


EXPORT = Command(
    "export",
    "writes prepared data as TFRecords with Tensor2Tensor's names, or as a TFDS data set",
    "utterset export --problem=speech_to_text --data_dir=data --format=tfrecord --output_dir=out",
    _export,
    _define_flags,
)
