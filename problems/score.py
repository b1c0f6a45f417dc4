"""Scores a model's output against a problem's own references, by the metrics that suit it."""

from typing import TYPE_CHECKING, Any

from utterset.errors import ConfigError, suggestion
from utterset.problems import loading
from utterset.problems.prepared import PathLike
from utterset.problems.references import Split
from utterset.scoring import Scores, score
from utterset.scoring.choosing import SHORTHANDS, compared_kind, find_metrics
from utterset.scoring.hypotheses import in_split_order
from utterset.scoring.references import References, metadata_columns

if TYPE_CHECKING:
    from utterset.problems.problem import Problem

_OPTIONS = ("metrics", *(score.__kwdefaults__ or ()))


def score_problem(
    problem: "Problem",
    hypotheses: Any,
    dataset_split: str,
    data_dir: PathLike | None,
    **options: Any,
) -> Scores:
    for name in options.keys() - _OPTIONS:
        raise ConfigError(f"score has no option {name!r}. {suggestion(name, _OPTIONS)}")
    parts = _parts(problem, dataset_split, data_dir)
    first = next(iter(parts.values()))
    metrics = options.pop("metrics", None) or (problem.score_metrics if "" not in parts else None)
    metrics = metrics or _agreed(problem, "metrics", [p.default_metrics() for p in parts.values()])
    metrics = find_metrics(
        metrics, {name: options.pop(name) for name in SHORTHANDS if name in options}
    )
    kind = compared_kind(metrics)
    as_written = options.get("normalizer") is not None
    if not as_written and kind != "text":
        options["normalizer"] = "none"
    elif not as_written:
        normalizers = [part.own_normalizer() for part in parts.values()]
        _agreed(problem, "normalizer", [each.name for each in normalizers])
        options["normalizer"] = normalizers[0]

    ids, values, languages, members, facts = [], [], [], [], []
    for label, part in parts.items():
        stored = part.loader.stored
        extras = [stored.extras(row) for row in range(len(stored))]
        ids += [f"{label}/" * bool(label) + stored.id(row) for row in range(len(stored))]
        values += part.references(kind, extras, as_written)
        facts += part.metadata(extras)
        languages += part.languages(extras)
        members += [label] * len(stored)
    options.setdefault("languages", languages)
    given = in_split_order(hypotheses, "hypotheses", ids, first.name, first.elsewhere, kind)
    if (baseline := options.get("baseline")) is not None:
        options["baseline"] = in_split_order(
            baseline, "baseline", ids, first.name, first.elsewhere, kind
        )

    notes = []
    if any(part.loader.store.manifest.origin.kind == "records" for part in parts.values()):
        notes.append("The data holds only ids, so the references are those, decoded.")
    reason = first.why_not_standard() if "" in parts else "it is a mixture"
    name = problem.name + "_rev" * problem._was_reversed + "_copy" * problem._was_copy
    references = References(
        values, ids.__getitem__, name, first.name, reason, notes, members, metadata_columns(facts)
    )
    return score(references, given, metrics, **options)


def _parts(problem: "Problem", split: str, data_dir: PathLike | None) -> dict[str, Split]:
    """A mixture's members by label, as its batches number them. A plain problem has no label."""
    if of_members := getattr(problem, "_loaders", None):
        loaders = of_members("eval", data_dir, split, None)
    else:
        loaders = {"": loading.Loader.open(problem, "eval", data_dir, split)}
    return {label: Split.of(loader) for label, loader in loaders.items()}


def _agreed(problem: "Problem", option: str, defaults: list[Any]) -> Any:
    if any(default != defaults[0] for default in defaults):
        raise ConfigError(
            f"The members of {problem.name} differ in their {option}: "
            f"{', '.join(dict.fromkeys(map(str, defaults)))}. Choose for all, or score each member."
        )
    return defaults[0]
