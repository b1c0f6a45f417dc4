"""Runs metrics over a corpus, and signs the results."""

import os
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from utterset.errors import ConfigError, DataError, suggestion
from utterset.scoring import error_rates, evalb, resampling, slips, text_metrics
from utterset.scoring.metric import Counts, Metric, Task
from utterset.scoring.normalizers import Normalizer, find_normalizer
from utterset.scoring.report import Scores, with_report

METRICS: dict[str, type[Metric]] = {
    "wer": error_rates.WordErrorRate,
    "cer": error_rates.CharacterErrorRate,
    "per": error_rates.PhoneErrorRate,
    "evalb": evalb.Evalb,
    "bleu": text_metrics.Bleu,
    "chrf": text_metrics.Chrf,
    "accuracy": text_metrics.Accuracy,
}
_NO_LANGUAGE = "unknown"


@dataclass(frozen=True)
class References(Sequence[str]):
    """References that know where they are from."""

    texts: Sequence[str]
    name: Callable[[int], str] = "references[{}]".format
    """Of one example, for messages."""
    problem: str | None = None
    split: str | None = None
    not_standard: str | None = "the references are not a prepared benchmark's"
    """Why this is not the standard benchmark, or None if it is."""
    notes: Sequence[str] = ()
    members: Sequence[str] = ()
    """Which member of a mixture each is from."""

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, index: Any) -> Any:
        return self.texts[index]


def score(
    references: Iterable[str],
    hypotheses: Iterable[str | None],
    metrics: str | Sequence[str],
    *,
    baseline: Iterable[str | None] | None = None,
    languages: Iterable[str | None] | str | None = None,
    normalizer: Normalizer = "none",
    fold_phones: bool | None = None,
    count_silence: bool = True,
    merge_repeats: bool = False,
    tokenizer: str = "13a",
    resamples: int = 1000,
    seed: int = 0,
) -> Scores:
    """Scores each hypothesis against the reference in its place. None is a missing hypothesis.

    `metrics` are among `wer`, `cer`, `per`, `evalb`, `bleu`, `chrf` and `accuracy`. `baseline` is
    another system's hypotheses, for a paired test. `languages` is one for each example, or one for
    all. `resamples=0` leaves out intervals and tests.
    """
    kinds = metric_classes(metrics)
    _check_options(tokenizer, resamples=resamples, seed=seed)
    if not isinstance(references, References):
        references = References(_texts("references", references))
    if not references or None in references.texts:
        raise DataError("There must be at least one reference, and none may be None.")
    given = _texts("hypotheses", hypotheses, len(references))
    other = None if baseline is None else _texts("baseline", baseline, len(references))
    if languages is None or isinstance(languages, str):
        languages = [languages] * len(references)
    languages = _texts("languages", languages, len(references))
    name, normalize = find_normalizer(normalizer)
    task = Task(
        references=references.texts,
        place=references.name,
        languages=languages,
        normalizer=name,
        normalize=normalize,
        fold_phones=fold_phones,
        count_silence=count_silence,
        merge_repeats=merge_repeats,
        tokenizer=tokenizer,
    )
    _refuse_unread(task, kinds)
    made = [kind(task) for kind in kinds]
    counts = {metric: metric.count(given) for metric in made}
    values = _totals(counts, slice(None))
    missing = given.count(None)
    for metric, rows in counts.items():
        details = values["details"][metric.key]
        if resamples:
            details["interval"] = resampling.interval(metric.value, rows, resamples, seed)
        if other is not None:
            details["baseline"] = _compare(metric, rows, metric.count(other), resamples, seed)
            details["baseline"]["missing"] = other.count(None)
        details["signature"] = _signature(metric, rows, references, missing, resamples, seed)
    for key, labels in {"by_language": languages, "by_member": references.members}.items():
        if len(groups := _groups(labels)) > 1:
            values[key] = {name: _totals(counts, rows) for name, rows in groups.items()}
    outputs = {"hypotheses": given, "baseline": other or []}
    values |= {
        "missing": missing,
        "standard": references.not_standard is None,
        "signature": values["details"][made[0].key]["signature"],
        "notes": list(_notes(references, made, outputs)),
    }
    return with_report(values, made)


def metric_classes(metrics: str | Sequence[str]) -> list[type[Metric]]:
    is_list = isinstance(metrics, Iterable) and not isinstance(metrics, str)
    names: list[Any] = list(metrics) if is_list else [metrics]
    for name in names or [""]:
        if not isinstance(name, str) or name.lower() not in METRICS:
            raise ConfigError(f"There is no metric {name!r}. {suggestion(str(name), METRICS)}")
    return list(dict.fromkeys(METRICS[name.lower()] for name in names))


def _check_options(tokenizer: str, **numbers: int) -> None:
    if tokenizer not in text_metrics.TOKENIZERS:
        choices = ", ".join(text_metrics.TOKENIZERS)
        raise ConfigError(f"BLEU's tokenizer is one of {choices}, not {tokenizer!r}.")
    for name, number in numbers.items():
        if not isinstance(number, int | np.integer) or number < 0:
            raise ConfigError(f"{name} must be a whole number from 0, not {number!r}.")


def _refuse_unread(task: Task, kinds: list[type[Metric]]) -> None:
    """Whoever sets an option would take the score to have been made with it."""
    for option, default in (score.__kwdefaults__ or {}).items():
        readers = {name: kind for name, kind in METRICS.items() if option in kind.options}
        if readers and getattr(task, option) != default and {*readers.values()}.isdisjoint(kinds):
            raise ConfigError(
                f"{option} changes nothing here: it is for {', '.join(readers)}. "
                "Leave it out, or ask for such a metric."
            )


def _texts(name: str, values: Any, size: int | None = None) -> list[Any]:
    is_single = isinstance(values, str | bytes | os.PathLike | Mapping | set)
    if is_single or not isinstance(values, Iterable):
        raise ConfigError(f"{name} is a list of strings, not {reprlib.repr(values)}.")
    texts = list(values)
    for i, text in enumerate(texts):
        if not isinstance(text, str | None):
            raise DataError(f"{name}[{i}] is {reprlib.repr(text)}. Decode it to a string.")
    if size is not None and len(texts) != size:
        raise DataError(
            f"The length of {name} is {len(texts):,}, and that of references {size:,}. "
            "Give one for each."
        )
    return texts


def _groups(labels: Iterable[str | None]) -> dict[str, list[int]]:
    groups: dict[str, list[int]] = {}
    for row, label in enumerate(labels):
        groups.setdefault(label or _NO_LANGUAGE, []).append(row)
    return dict(sorted(groups.items()))


def _totals(counts: dict[Metric, Counts], rows: slice | list[int]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    details = {}
    for metric, table in counts.items():
        chosen = table[rows]
        totals = chosen.sum(0)
        values[metric.key], details[metric.key] = metric.value(totals), metric.details(totals)
        values |= {name: details[metric.key][name] for name in metric.also}
    return values | {"examples": len(chosen), "details": details}


def _compare(
    metric: Metric, counts: Counts, baseline: Counts, resamples: int, seed: int
) -> dict[str, Any]:
    value = metric.value(baseline.sum(0))
    result = {metric.key: value, "difference": metric.value(counts.sum(0)) - value}
    if resamples:
        result |= resampling.paired_test(metric.value, counts, baseline, resamples, seed)
    return result


def _signature(
    metric: Metric, counts: Counts, references: References, missing: int, resamples: int, seed: int
) -> str:
    reason = references.not_standard
    fields = {
        "problem": references.problem,
        "split": references.split,
        "examples": len(references),
        "missing": missing,
        **metric.signature(counts.sum(0)),
        "resamples": resamples or None,
        "seed": seed if resamples else None,
        "standard": f"no ({reason})" if reason else "yes",
    }
    return "|".join([metric.key, *(f"{k}:{v}" for k, v in fields.items() if v is not None)])


def _notes(
    references: References, metrics: list[Metric], outputs: Mapping[str, list[str | None]]
) -> Iterator[str]:
    yield from references.notes
    for system, texts in outputs.items():
        if names := [references.name(row) for row, text in enumerate(texts) if text is None]:
            yield f"Missing from the {system}, and scored as empty: {slips.some_of(names)}."
    wanted, given = references.texts, [text or "" for text in outputs["hypotheses"]]
    yield from slips.reserved_tokens(wanted, given)
    if all(isinstance(metric, evalb.Evalb) for metric in metrics):
        return
    task = metrics[0].task
    normal_wanted, normal_given = task.normalized(wanted), task.normalized(given)
    for metric in metrics:
        yield from metric.notes(normal_given)
    if task.normalizer == "none":
        yield from slips.capitals(wanted, given)
    else:
        yield from slips.lost_letters(wanted, normal_wanted, task.normalizer)
    yield from slips.capital_i(task, given)
    yield from slips.unicode_forms(normal_wanted, normal_given)
    yield from slips.ids_as_words(wanted, given)
    if empty := [row for row, text in enumerate(normal_wanted) if not text.strip()]:
        yield (
            "Empty as references, so an empty hypothesis counts as right: "
            f"{slips.some_of([references.name(row) for row in empty])}."
        )
