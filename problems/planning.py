"""From opened splits to a `BatchPlan`: feeds, the batch format, and what resuming checks."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

from utterset.errors import ConfigError
from utterset.pipeline import formats, resuming
from utterset.pipeline.batch_plan import BatchPlan
from utterset.pipeline.batching import BUDGETS, Batching
from utterset.pipeline.blend import Blend, Member
from utterset.pipeline.feed import Feed
from utterset.pipeline.formats_base import BatchFormat, Facts, Formatter, Tokens
from utterset.pipeline.gather import Spec
from utterset.pipeline.ranks import INDEX, Batch
from utterset.problems import settings, vocabularies
from utterset.problems.declaration import Declaration
from utterset.problems.loading import Loader
from utterset.problems.prepared import PathLike

if TYPE_CHECKING:
    from utterset.problems.problem import Problem

SampleIds = Callable[[Batch], Iterable[str]]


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
    batching, batch_format = checked(batching), formats.resolve(batch_format)
    loader = Loader.open(problem, mode, data_dir, dataset_split, hparams)
    only = member(loader, batching, problem.name)
    ids = sample_ids([loader], loader.stored.id)
    arguments = (mode, problem._prepared.data_dir, batching, dataset_split, hparams, batch_format)
    return BatchPlan(
        Blend([only]),
        batching,
        loader.mode == "train",
        bind=lambda spec: formatter(loader, spec, batch_format, ids),
        facts={"batching": batching_facts(batching), **facts(loader)},
        reopen=functools.partial(batch_plan, problem, *arguments),
        resume_from=resume_from,
    )


def checked(batching: Batching | None) -> Batching:
    if batching is not None and not isinstance(batching, Batching):
        raise ConfigError(f"Pass a Batching, such as Batching(batch_size=8), not {batching!r}.")
    return batching or Batching()


def member(loader: Loader, batching: Batching, name: str, **options: Any) -> Member:
    """The loader's split, ready to give batches. `options` go to `Feed`."""
    label, view = f"{name} ({loader.split})", loader.batch_view()
    training = loader.mode == "train"
    # A decoder continues each input, so inference needs them apart.
    packed_length = None if loader.mode == "infer" else loader.problem.packed_length
    if not loader.is_hooked:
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
            tokens[feature] = Tokens.of(way, identity)
    return formats.bind(batch_format, Facts(spec, tokens, ids, steps.prepend_to == "targets"))


def sample_ids(loaders: Sequence[Loader], id_of: Callable[[int], str]) -> SampleIds | None:
    """The corpus's own ids, where a source was told which column holds them."""
    if not all(_has_id_key(loader.origin.source_options) for loader in loaders):
        return None
    return lambda batch: ["" if index < 0 else id_of(index) for index in batch[INDEX].tolist()]


def _has_id_key(options: Any) -> bool:
    if isinstance(options, Mapping):
        return bool(options.get("id_key")) or any(map(_has_id_key, options.values()))
    return isinstance(options, list) and any(map(_has_id_key, options))


def batching_facts(batching: Batching) -> dict[str, Any]:
    """What chooses the rows of a step. Ranks, and where a run starts and ends, do not."""
    values = {name: getattr(batching, name) for name in (*BUDGETS, "seed", "fixed_shapes")}
    return {name: value for name, value in values.items() if value is not None}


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
    return {
        "problem": problem.name,
        "mode": loader.mode,
        "split": loader.split,
        "preprocessing": {f.name: v for f in fields(steps) if (v := getattr(steps, f.name))},
        "settings": {name: getattr(problem, name) for name in names},
    }
