"""`score`."""

import json
from typing import Any

from absl import flags

from utterset.cli.command import Command, Context, define_encoding_flag, print_json
from utterset.errors import ConfigError, DataError
from utterset.scoring import Scores, score
from utterset.scoring.choosing import SHORTHANDS, find_metrics, registered
from utterset.scoring.hypotheses import TextInEncoding, read_lines
from utterset.scoring.metrics.bleu import TOKENIZERS
from utterset.scoring.normalizers import NORMALIZERS
from utterset.scoring.references import References
from utterset.sources.corpus import counted

_EXAMPLE = "utterset score --problem=timit_phones --data_dir=data --hypotheses=dev.jsonl"
_PASSED_ON = ("normalizer", "languages", "resamples", "seed", "per_example", "worst", *SHORTHANDS)
_TEXT_KEYS, _ID_KEYS = {"text", "targets"}, {"id", "example_index", "audio_filepath"}


def _define_flags(values: flags.FlagValues) -> None:
    for name, text in {
        "hypotheses": "JSON Lines, each with a text and an id or example_index. - reads a pipe.",
        "references": "In place of a problem. Then every file has one item a line.",
        "baseline": "Another system's hypotheses, for a paired test.",
        "split": "train, dev, test or a name. Default: dev.",
        "normalizer": f"For both sides: {', '.join(NORMALIZERS)}. Default: the problem's own.",
        "tokenizer": f"BLEU's: {', '.join(TOKENIZERS)}. Default: 13a.",
        "languages": "The texts' language. With tr or az, I lowers to ı.",
    }.items():
        flags.DEFINE_string(name, None, text, values)
    define_encoding_flag(values, "those files")
    for name, text in {
        "metric": "Such as wer,cer. `utterset list metrics` shows them all.",
        "by": "A key of the metadata, such as speaker. Each of its values gets totals.",
    }.items():
        flags.DEFINE_multi_string(name, [], text, values)
    flags.DEFINE_integer(
        "worst", 0, "Show so many of the worst examples, aligned.", 0, None, values
    )
    flags.DEFINE_bool("per_example", False, "Give each example's score and errors.", values)
    for name, text in {
        "fold_phones": "Whether PER folds to 39 phones. Default: where they are TIMIT's.",
        "count_silence": "PER counts sil, unless --nocount_silence is given.",
        "merge_repeats": "PER merges equal neighbours, after folding.",
    }.items():
        flags.DEFINE_bool(name, None, text, values)
    flags.DEFINE_integer("resamples", 1000, "For intervals and tests; 0 for none.", 0, None, values)
    flags.DEFINE_integer("seed", 0, "For the resamples.", 0, None, values)


def _score(context: Context) -> None:
    given = context.flags
    if not given.hypotheses:
        raise ConfigError(f"Name your model's output with --hypotheses. Try: {_EXAMPLE}")
    if [given.hypotheses, given.baseline, given.references].count("-") > 1:
        raise ConfigError("Standard input can be read only once. Give the others as files.")
    options = context.chosen(*_PASSED_ON)
    options["by"], metrics = _names(given.by), _names(given.metric)
    if given.references is not None:
        scores = _score_files(given, metrics, options)
    else:
        scores = context.problem().score(
            TextInEncoding(given.hypotheses, given.encoding),
            given.split or "dev",
            context.need_data_dir(),
            metrics=metrics,
            baseline=given.baseline and TextInEncoding(given.baseline, given.encoding),
            **options,
        )
    if given.json:
        print_json(scores)
    else:
        print(scores)


def _names(values: list[str]) -> list[str]:
    return [name.strip() for names in values for name in names.split(",")]


def _score_files(given: Any, names: list[str], options: dict[str, Any]) -> Scores:
    if given.problem or given.split:
        raise ConfigError(
            "--references takes the place of --problem and --split. Give one or other."
        )
    if not names:
        raise ConfigError(f"With --references, name a --metric: {', '.join(registered())}.")
    metrics = find_metrics(
        names, {name: options.pop(name) for name in SHORTHANDS if name in options}
    )
    texts = read_lines(given.references, given.encoding)
    if not texts:
        raise DataError(f"{given.references} is empty. Give one reference a line.")
    # JSON may be what a model is to write, but a manifest's keys would count as right words.
    if _keys(texts[0]) & _TEXT_KEYS and _keys(texts[0]) & _ID_KEYS:
        raise _not_plain(given.references)

    paths = [path for path in (given.hypotheses, given.baseline) if path is not None]
    outputs = [read_lines(path, given.encoding) for path in paths]
    size = min(len(texts), max(map(len, outputs)))
    for path, lines in zip(paths, outputs, strict=True):
        if lines and "text" in _keys(lines[0]) - _keys(texts[0]):
            raise _not_plain(path)
        # Editors leave blank lines at a file's end.
        if len(lines) != len(texts) and "".join(texts[len(lines) :] + lines[len(texts) :]).strip():
            raise DataError(
                f"{path} has {_length(lines)}, but {given.references} has {_length(texts)}. "
                "Give a line for each reference, an empty one for no output."
            )
    sides: list[list[Any]] = [(lines + [""] * size)[:size] for lines in (texts, *outputs)]
    if any(metric.compares == "labels" for metric in metrics):
        sides = [[line.split() for line in lines] for lines in sides]
    references = References(sides[0], lambda row: f"{given.references}:{row + 1}")
    baseline = None if given.baseline is None else sides[2]
    return score(references, sides[1], metrics, baseline=baseline, **options)


def _length(lines: list[str]) -> str:
    blank = sum(not line.strip() for line in lines)
    return counted(len(lines), "line") + (f" ({blank:,} blank)" if blank else "")


def _keys(line: str) -> set[str]:
    """Those of the JSON object that the line is, if it is one."""
    try:
        return set(json.loads(line)) if line.lstrip().startswith("{") else set()
    except (ValueError, RecursionError):
        return set()


def _not_plain(path: str) -> DataError:
    return DataError(
        f"{path} is JSON Lines, but with --references each line is just a text. "
        "To match by id, give --problem and --data_dir instead."
    )


SCORE = Command(
    "score", "a model's output, by the problem's standard metrics", _EXAMPLE, _score, _define_flags
)
