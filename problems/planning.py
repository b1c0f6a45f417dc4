"""From opened splits to a `BatchPlan`: feeds, the batch format, and what resuming checks."""

import functools
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, TypeVar

from utterset.errors import ConfigError
from utterset.formats import BatchFormat, BatchInfo, choosing, fitting
from utterset.formats.info import tokens_of
from utterset.formats.weights import WEIGHTS, check_weights
from utterset.pipeline import resuming
from utterset.pipeline.batch_plan import BatchPlan
from utterset.pipeline.batching import BUDGETS, Batching
from utterset.pipeline.blend import Blend, Member
from utterset.pipeline.budget import default_budget
from utterset.pipeline.feed import Feed
from utterset.pipeline.formatter import Formatter
from utterset.pipeline.gather import Spec
from utterset.pipeline.packing import SUFFIXES
from utterset.pipeline.ranks import INDEX, MEMBER, Batch
from utterset.pipeline.view import length_name
from utterset.problems import settings, vocabularies
from utterset.problems.declaration import Declaration
from utterset.problems.loading import Loader
from utterset.problems.names import mode_name
from utterset.problems.prepared import PathLike
from utterset.problems.run_settings import gin_writer
from utterset.registry import gin_names

if TYPE_CHECKING:
    from utterset.problems.problem import Problem

SampleIds = Callable[[Batch], Iterable[str]]

_Loader = TypeVar("_Loader", bound=Loader)
_log = logging.getLogger(__name__)


def batch_plan(
    problem: "Problem",
    mode: str,
    data_dir: PathLike | None,
    batching: Batching | None,
    dataset_split: str | None = None,
    hparams: Any = None,
    batch_format: str | BatchFormat | None = None,
    resume_from: Mapping[str, Any] | None = None,
) -> BatchPlan:
    batching, batch_format = for_mode(mode, batching, batch_format)
    loader = Loader.open(problem, mode, data_dir, dataset_split, hparams)
    (loader,) = for_format([loader], batching, batch_format, resume_from)
    only = member(loader, batching, batch_format, problem.name)
    ids = sample_ids([loader], loader.stored.id)
    arguments = (mode, problem._prepared.data_dir, batching, dataset_split, hparams, batch_format)
    call = {"dataset_split": dataset_split, "hparams": hparams, "resume_from": resume_from}
    return BatchPlan(
        Blend([only]),
        batching,
        loader.mode == "train",
        bind=lambda spec: formatter(loader, spec, batch_format, ids),
        facts={"batching": batching_facts(batching, only), **facts(loader)},
        reopen=functools.partial(batch_plan, problem, *arguments),
        gin_config=gin_writer(loader.problem, mode, batching, batch_format, [], call),
        resume_from=respelt(resume_from, batching, only),
    )


def for_mode(
    mode: str, batching: Batching | None, batch_format: str | BatchFormat | None
) -> tuple[Batching, BatchFormat]:
    """A call's arguments, with what they leave to gin."""
    if batching is not None and not isinstance(batching, Batching):
        raise ConfigError(f"Pass a Batching, such as Batching(batch_size=8), not {batching!r}.")
    batching = (batching or Batching())._in_mode(mode_name(mode))
    with gin_names.in_mode(mode_name(mode)):
        return batching, choosing.resolve(batch_format)


def for_format(
    loaders: Sequence[_Loader], batching: Batching, batch_format: BatchFormat, state: Any
) -> list[_Loader]:
    """The loaders of one run, told what its format does to lengths if the run limits those.

    A run that resumes from a `state` keeps the plan that it began with.
    """
    for loader in loaders:
        _warn_of_lost_features(loader, batch_format)
    if batching.batch_size and not any(isinstance(x.packed_length, int) for x in loaders):
        return list(loaders)
    is_inference = loaders[0].mode == "infer"
    join = functools.partial(batch_format.joined_length, is_inference=is_inference)
    joins = join(dict.fromkeys(loaders[0].stored.features, 0)) is not None
    if joins and (saved := _saved_batching(state)) is not None and "rows" not in saved:
        _log.warning(
            "The resumed run counts inputs and targets apart, as it did before, so a joined row "
            "can take twice max_tokens or packed_length. To keep within those, with other "
            "batches, go on by Batching(start_step=...)."
        )
        return list(loaders)
    return [replace(loader, join=join) for loader in loaders]


def _saved_batching(state: Any) -> Mapping[str, Any] | None:
    saved = state.get("batching") if isinstance(state, Mapping) else None
    return saved if isinstance(saved, Mapping) else None


def _warn_of_lost_features(loader: Loader, batch_format: BatchFormat) -> None:
    stored, steps, name = loader.stored.features, loader.steps, loader.problem.name
    made = [INDEX, MEMBER, steps.prepend_to if loader.mode == "infer" else None]
    made += map(length_name, stored)
    if loader.packed_length:
        made += [feature + suffix for feature in stored for suffix in SUFFIXES[1:]]
    for feature in filter(made.__contains__, stored):
        _log.warning(
            "%s: batches make their own %s, in place of the feature of that name. Rename it.",
            name,
            feature,
        )
    if WEIGHTS not in stored:
        return
    is_unused = stored[WEIGHTS].column.shape not in ((), (1,)) and not steps.keeps_targets
    if steps.split_to_length:
        _log.warning("%s: split_to_length keeps the inputs and targets, but no loss_weights.", name)
    elif is_unused and batch_format.name != "plain":
        _log.warning(
            "%s: loss_weights belong to the stored targets, so _rev and _copy do not use them.",
            name,
        )


def member(
    loader: Loader, batching: Batching, batch_format: BatchFormat, name: str, **options: Any
) -> Member:
    """The loader's split, ready to give batches. `options` go to `Feed`."""
    label, view = f"{name} ({loader.split})", loader.batch_view()
    training, packed_length = loader.mode == "train", loader.packed_length
    if not loader.is_hooked:
        if batch_format.name != "plain" and loader.steps.keeps_targets:
            check_weights(loader.stored)
        return Member(name, Feed(view, batching, training, label, packed_length, **options))
    if packed_length or batching.fixed_shapes:
        raise ConfigError(
            f"{'packed_length' if packed_length else 'fixed_shapes'} needs every length in "
            f"advance, but {type(loader.problem).__name__} has a preprocess_example of its own, "
            "which may change them. Do that work in generate_samples."
        )
    feed = Feed(view, replace(batching, rank=0, world_size=1), training, label, **options)
    return Member(name, feed, functools.partial(loader.hooked, view), loader.pad_id)


def formatter(
    loader: Loader,
    spec: Mapping[str, Spec],
    batch_format: str | BatchFormat | None,
    ids: SampleIds | None = None,
) -> Formatter:
    problem, steps = loader.problem, loader.steps
    encoders, not_text = problem._prepared.encoders(), problem._columns()
    stored = loader._store.manifest.vocabularies if loader._store else {}
    tokens = {}
    for feature in spec:
        name = steps.stored_name(feature)
        column = not_text.get(name)
        if name in encoders and (column is None or column.kind == "int"):
            way = vocabularies.transcript(problem, name, encoders[name])
            known = stored.get(name)
            identity = known.fingerprint if known else vocabularies.identity(encoders[name])
            tokens[feature] = tokens_of(way, identity)
    told = BatchInfo(
        spec,
        tokens,
        ids,
        is_prepended=steps.prepend_to == "targets",
        max_target_length=steps.max_target_seq_length,
        has_stored_targets=steps.keeps_targets,
        is_inference=loader.mode == "infer",
    )
    return fitting.bind(batch_format, told)


def sample_ids(loaders: Sequence[Loader], id_of: Callable[[int], str]) -> SampleIds | None:
    """The corpus's own ids, where a source was told which column holds them."""
    if not all(_has_id_key(loader.origin.source_options) for loader in loaders):
        return None
    return lambda batch: ["" if index < 0 else id_of(index) for index in batch[INDEX].tolist()]


def _has_id_key(options: Any) -> bool:
    if isinstance(options, Mapping):
        return bool(options.get("id_key")) or any(map(_has_id_key, options.values()))
    return isinstance(options, list) and any(map(_has_id_key, options))


def batching_facts(batching: Batching, first: Member) -> dict[str, Any]:
    """What chooses the rows of a step. Ranks, and where a run starts and ends, do not."""
    values = {name: getattr(batching, name) for name in (*BUDGETS, "seed", "fixed_shapes")}
    values["rows"] = "joined by the batch format" if first.feed.view.join else None
    return {name: value for name, value in values.items() if value is not None}


def respelt(state: Any, batching: Batching, first: Member) -> Any:
    """The state, with `batching`'s budget if one of the two only spells out the other's default."""
    if (saved := _saved_batching(state)) is None:
        return state
    old = {name: resuming.plain(saved[name]) for name in BUDGETS if name in saved}
    new = {name: value for name in BUDGETS if (value := getattr(batching, name))}
    usual = default_budget(first.feed.view)
    if (old or usual) != (new or usual):
        return state
    return {**state, "batching": {n: v for n, v in saved.items() if n not in BUDGETS} | new}


def facts(loader: Loader) -> dict[str, Any]:
    """All else that a step's batch depends on."""
    manifest = loader.store.manifest
    shards = [(shard.rows, shard.crc32) for shard in manifest.splits[loader.split]]
    return {
        **reading_facts(loader),
        "data": {"examples": len(loader.stored), "content": resuming.digest(shards)},
        "vocabulary": {name: v.fingerprint[:16] for name, v in manifest.vocabularies.items()},
    }


def reading_facts(loader: Loader) -> dict[str, Any]:
    """The part of `facts` that needs no store."""
    problem, steps = loader.problem, loader.steps
    # The source and the encoders show in the data and the vocabularies, and may have moved.
    names = [
        name
        for name, setting in settings.declared(type(problem)).items()
        if not setting.shapes_data and name not in vars(Declaration)
    ]
    files = problem._file_digests(loader.mode == "train")
    return {
        **({resuming.FILES: files} if files else {}),
        "problem": problem.name,
        "mode": loader.mode,
        "split": loader.split,
        "preprocessing": {f.name: v for f in fields(steps) if (v := getattr(steps, f.name))},
        "settings": {name: getattr(problem, name) for name in names},
    }
