"""Several problems, drawn from as one."""

import bisect
import functools
import itertools
import logging
import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from utterset import registry
from utterset.errors import ConfigError, MismatchError, NotFoundError
from utterset.pipeline import formats, mixing
from utterset.pipeline.batch_plan import BatchPlan
from utterset.pipeline.batching import Batching
from utterset.pipeline.blend import Blend, Member
from utterset.pipeline.examples import Example, Examples
from utterset.pipeline.permutation import derive_keys
from utterset.pipeline.preprocessing import Preprocessing
from utterset.problems import planning, settings, vocabularies
from utterset.problems.hparams import ProblemHParams, model_hparams
from utterset.problems.loading import Loader, open_store
from utterset.problems.names import mode_name, split_name
from utterset.problems.prepared import PathLike
from utterset.problems.problem import Problem
from utterset.problems.settings import one_of, setting
from utterset.registry.plugins import expanded
from utterset.sources.choose import Location

__all__ = ["Mixture"]

_log = logging.getLogger(__name__)
_OWN = ("members", "weight_by", "temperature")
_MEMBER_SEED = 6


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and value >= 0  # type: ignore[operator]


def _members(value: Any) -> str | None:
    if not isinstance(value, Mapping | list | tuple) or not all(isinstance(n, str) for n in value):
        return "a list of problems' names, or a dict from name to weight"
    if len(set(value)) != len(value):
        return "a list that names no member twice"
    if not isinstance(value, Mapping):
        return None
    for name, weight in value.items():
        if not _is_number(weight) or weight == math.inf:
            return f"a dict in which the weight of {name} is a number from 0"
    return "a dict with a weight above 0" if value and not any(value.values()) else None


def _temperature(value: Any) -> str | None:
    return None if _is_number(value) and value >= 1e-6 else "a number above 0"


class Mixture(Problem):
    """Each training batch is one member's next. Evaluation takes the members in turn.

    Any other setting that a mixture has, such as an encoder, is passed on to its members.
    """

    members: Sequence[str] | Mapping[str, float] = setting((), _members, shapes_data=False)
    """Problems' names, or a dict from name to weight. `name:folder` has a `data_dir` of its own."""
    weight_by: str = setting("examples", one_of("examples", "tokens", "hours"), shapes_data=False)
    """What shares are shares of. Without weights, a member's weight is its size in this unit."""
    temperature: float = setting(1.0, _temperature, shapes_data=False)
    """Shares go as `weight ** (1 / temperature)`, so a higher one evens them out."""

    _made: tuple[Any, dict[str, Problem]] | None = None

    def _open_members(self, data_dir: PathLike | None) -> list[tuple[str, Problem, Path | None]]:
        if not self.members:
            raise ConfigError(f"{type(self).__name__}.members is empty. Name some problems there.")
        self._prepared.use(data_dir)
        # What gin binds for every problem reaches the members by itself, under their own bindings.
        base = Problem()
        values = {name: getattr(self, name) for name in settings.declared(Problem)}
        passed = {name: value for name, value in values.items() if value != getattr(base, name)}
        key = (list(self.members), passed)
        if self._made is None or self._made[0] != key:
            self._made = key, {label: self._make(label, passed) for label in self.members}
        root = self._prepared.data_dir
        return [
            (label, problem, root and root / expanded(label.partition(":")[2]))
            for label, problem in self._made[1].items()
        ]

    def _make(self, label: str, passed: Mapping[str, Any]) -> Problem:
        problem = registry.problem(label.partition(":")[0], **passed)
        if isinstance(problem, Mixture):
            raise ConfigError(f"{self.name} has the mixture {label} as a member. List its members.")
        if self._was_reversed and problem._was_copy:
            return problem
        problem._was_reversed ^= self._was_reversed
        problem._was_copy |= self._was_copy
        return problem

    def _first(self, data_dir: PathLike | None) -> Problem:
        """The first member, once all are known to give their ids the same meaning."""
        opened = self._open_members(data_dir)
        (first_label, first, _), expected = opened[0], None
        for label, problem, folder in opened:
            problem.get_feature_encoders(folder)
            found = _meanings(problem)
            expected = found if expected is None else expected
            for feature in {**expected, **found}:
                if found.get(feature) != expected.get(feature):
                    raise MismatchError(
                        f"{self.name} cannot mix {first_label} and {label}: their {feature} have "
                        "different vocabularies, reserved ids or sample rates. Train a vocabulary "
                        "with `utterset vocab`, make it the mixture's shared_encoder or "
                        "targets_encoder, and run prepare with --overwrite."
                    )
        return first

    def prepare(
        self, data_dir: PathLike, source: Location | None = None, **options: Any
    ) -> dict[str, Any]:
        """Prepares each member. The summary has theirs under `members`."""
        if source is not None:
            self.source = source
        summaries = []
        by_folder: dict[Path, dict[str, Any]] = {}
        for _, problem, folder in self._open_members(data_dir):
            problem._prepared.use(folder)
            # A problem and its `_rev` share their data, which `overwrite` must not make twice.
            if (place := problem._prepared.folder) not in by_folder:
                by_folder[place] = problem.prepare(folder or data_dir, **options)
                summaries.append(by_folder[place])
        self._first(data_dir)
        return {"problem": self.name, "members": summaries}

    def generate_data(self, data_dir: str, tmp_dir: str, task_id: int = -1) -> None:
        self.prepare(data_dir, tmp_dir=tmp_dir)

    def get_feature_encoders(self, data_dir: PathLike | None = None) -> dict[str, Any]:
        """By the features that the model sees, which all members share."""
        return dict(self.get_hparams(data_dir=data_dir).vocabulary)

    def get_hparams(
        self, model_hparams: Any = None, data_dir: PathLike | None = None
    ) -> ProblemHParams:
        """The first member's."""
        return self._first(_folder(data_dir, model_hparams)).get_hparams(model_hparams)

    def eval_metrics(self) -> list[str]:
        return self._open_members(None)[0][1].eval_metrics()

    def _loaders(
        self, mode: str, data_dir: PathLike | None, dataset_split: str | None, hparams: Any
    ) -> dict[str, Loader]:
        split, opened = split_name(dataset_split or mode), {}
        for label, problem, folder in self._open_members(_folder(data_dir, hparams)):
            if split in open_store(problem, folder).manifest.splits or mode_name(mode) == "train":
                opened[label] = Loader.open(problem, mode, folder, split, hparams)
            else:
                _log.warning("%s: its member %s has no %s split.", self.name, label, split)
        if not opened:
            raise NotFoundError(f"No member of {self.name} has a {split} split.")
        self._first(None)
        return opened

    def batch_plan(
        self,
        mode: str,
        data_dir: PathLike | None = None,
        batching: Batching | None = None,
        *,
        dataset_split: str | None = None,
        hparams: Any = None,
        batch_format: str | formats.BatchFormat | None = None,
        resume_from: Mapping[str, Any] | None = None,
    ) -> BatchPlan:
        """Batches add `member_index`, and `example_index` counts as `examples` does."""
        batching, batch_format = planning.checked(batching), formats.resolve(batch_format)
        loaders = self._loaders(mode, data_dir, dataset_split, hparams)
        labels, members, first_index = list(self.members), [], 0
        for label, loader in loaders.items():
            number = labels.index(label)
            # Members that share their data, as a problem and its `_rev` do, get unrelated orders.
            seed = int(derive_keys(batching.seed, _MEMBER_SEED, number)[0]) >> 1
            member = planning.member(loader, replace(batching, seed=seed), label)
            members.append(replace(member, number=number, first_index=first_index))
            first_index += len(loader.stored)
        training, first = mode_name(mode) == "train", next(iter(loaders.values()))
        ids = planning.sample_ids(list(loaders.values()), _Joined(loaders).id)
        return BatchPlan(
            Blend(members, self._passes(members) if training else None, batching.seed),
            batching,
            training,
            bind=lambda spec: planning.formatter(first, spec, batch_format, ids),
            facts=lambda: {
                "problem": self.name,
                "batching": planning.batching_facts(batching),
                "mixture": {"order": labels, **{name: getattr(self, name) for name in _OWN}},
                "members": {label: planning.facts(loader) for label, loader in loaders.items()},
            },
            reopen=functools.partial(
                self.batch_plan,
                *(mode, self._prepared.data_dir, batching),
                dataset_split=dataset_split,
                hparams=hparams,
                batch_format=batch_format,
            ),
            resume_from=resume_from,
        )

    def _passes(self, members: Sequence[Member]) -> list[Fraction]:
        sizes = [m.feed.amounts(0, m.feed.steps_per_epoch)[self.weight_by] for m in members]
        for member, size in zip(members, sizes, strict=True):
            if not size:
                raise ConfigError(
                    f"{self.name} is weighted by {self.weight_by}, but {member.name} has none. "
                    "Set weight_by to examples."
                )
        weights = list(self.members.values()) if isinstance(self.members, Mapping) else sizes
        return mixing.passes(sizes, weights, self.temperature)

    def stream(self, *arguments: Any, **options: Any) -> Any:
        raise ConfigError(
            f"{self.name} is a mixture, whose shares need its members' sizes. Prepare it, or "
            f"stream one of its members: {', '.join(self.members)}."
        )

    def examples(self, dataset_split: str, data_dir: PathLike | None = None) -> Examples:
        """The members' splits end to end. An id begins with its member's name and a slash."""
        return _Joined(self._loaders(dataset_split, data_dir, None, None))

    def dataset(
        self,
        mode: str,
        data_dir: PathLike | None = None,
        num_threads: int | None = None,
        output_buffer_size: int | None = None,
        shuffle_files: bool | None = None,
        hparams: Any = None,
        preprocess: bool = True,
        dataset_split: str | None = None,
        shard: int | None = None,
    ) -> Any:
        """One pass over every member, so weights play no part. Examples add `member_index`."""
        from utterset.pipeline import tf_batches

        loaders, labels = self._loaders(mode, data_dir, dataset_split, hparams), list(self.members)
        parts = {
            labels.index(label): loader.dataset(shuffle_files, preprocess, shard)
            for label, loader in loaders.items()
        }
        shuffles = mode_name(mode) == "train" if shuffle_files is None else shuffle_files
        sizes = [len(loader.stored) for loader in loaders.values()] if shuffles else None
        return tf_batches.mixed_examples(parts, sizes, Batching().seed)


class _Joined(Examples):
    def __init__(self, loaders: Mapping[str, Loader]) -> None:
        self._loaders = list(loaders.items())
        self._firsts = [0, *itertools.accumulate(len(x.stored) for x in loaders.values())]

    @functools.cached_property
    def _parts(self) -> list[Examples]:
        return [Examples(loader.view()) for _, loader in self._loaders]

    def __len__(self) -> int:
        return self._firsts[-1]

    def _locate(self, index: int) -> tuple[int, int]:
        row = self._row(index)
        member = bisect.bisect_right(self._firsts, row) - 1
        return member, row - self._firsts[member]

    def _example(self, index: int) -> Example:
        member, row = self._locate(index)
        return self._parts[member][row]

    def id(self, index: int) -> str:
        member, row = self._locate(index)
        label, loader = self._loaders[member]
        return f"{label}/{loader.stored.id(row)}"

    def extras(self, index: int) -> dict[str, Any]:
        member, row = self._locate(index)
        return self._parts[member].extras(row)


def _folder(data_dir: PathLike | None, hparams: Any) -> PathLike | None:
    return data_dir or getattr(model_hparams(hparams, None), "data_dir", None)


def _meanings(problem: Problem) -> dict[str, Any]:
    """What the values of each feature mean, by the names that the model sees."""
    steps = Preprocessing(problem._was_reversed, problem._was_copy)
    store, columns = problem._prepared.store, problem._columns()
    stored = store.manifest.vocabularies if store else {}
    meanings: dict[str, Any] = {}
    for name, encoder in problem.get_feature_encoders().items():
        if name in columns and columns[name].kind == "audio":
            meanings[name] = columns[name].sample_rate
        else:
            way = vocabularies.transcript(problem, name, encoder)
            known = stored[name].fingerprint if name in stored else vocabularies.identity(encoder)
            meanings[name] = (known, way.pad_id, way.bos_id, way.eos_id)
    seen = {*meanings, *(["inputs", "targets"] if steps.reverse or steps.copy else [])}
    return {feature: meanings.get(steps.stored_name(feature)) for feature in sorted(seen)}


settings.expose_to_gin(Mixture)
