"""Scores a model's output against a problem's own references, by the metrics that suit it."""

from collections.abc import Mapping
from typing import Any

from utterset.data.references import Split
from utterset.errors import ConfigError, suggestion
from utterset.scoring import Scores, score
from utterset.scoring.choosing import SHORTHANDS, compared_kind, find_metrics
from utterset.scoring.hypotheses import in_split_order
from utterset.scoring.references import References, metadata_columns

_OPTIONS = ("metrics", *(score.__kwdefaults__ or ()))


def score_splits(
    name: str, parts: Mapping[str, Split], hypotheses: Any, metrics: Any, **options: Any
) -> Scores:
    """`parts` are a mixture's members by label, as its batches number them. Others have no label.

    `name` has its suffixes. Without `metrics`, the parts must agree on theirs.
    """
    for option in options.keys() - _OPTIONS:
        raise ConfigError(f"score has no option {option!r}. {suggestion(option, _OPTIONS)}")
    first = next(iter(parts.values()))
    metrics = metrics or _agreed(name, "metrics", [p.default_metrics() for p in parts.values()])
    metrics = find_metrics(
        metrics, {name: options.pop(name) for name in SHORTHANDS if name in options}
    )
    kind = compared_kind(metrics)
    as_written = options.get("normalizer") is not None
    if not as_written and kind != "text":
        options["normalizer"] = "none"
    elif not as_written:
        normalizers = [part.own_normalizer() for part in parts.values()]
        _agreed(name, "normalizer", [each.name for each in normalizers])
        options["normalizer"] = normalizers[0]

    ids, values, languages, members, facts = [], [], [], [], []
    for label, part in parts.items():
        stored = part.loader.table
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
    if any(part.loader.data.origin.kind == "records" for part in parts.values()):
        notes.append("The data holds only ids, so the references are those, decoded.")
    reason = first.why_not_standard() if "" in parts else "it is a mixture"
    references = References(
        values, ids.__getitem__, name, first.name, reason, notes, members, metadata_columns(facts)
    )
    return score(references, given, metrics, **options)


def _agreed(name: str, option: str, defaults: list[Any]) -> Any:
    if any(default != defaults[0] for default in defaults):
        raise ConfigError(
            f"The members of {name} differ in their {option}: "
            f"{', '.join(dict.fromkeys(map(str, defaults)))}. Choose for all, or score each member."
        )
    return defaults[0]
