"""What a mixture's members must have in common, and their examples as one sequence."""

import bisect
import functools
import itertools
from collections.abc import Mapping
from typing import Any

from utterset.errors import MismatchError
from utterset.pipeline.examples import Example, Examples
from utterset.pipeline.preprocessing import Preprocessing
from utterset.problems import vocabularies
from utterset.problems.audio_settings import LOG_MEL_SETTINGS
from utterset.problems.loading import Loader
from utterset.problems.problem import Problem

_VOCABULARY = "vocabulary"


def need_alike(mixture: str, members: Mapping[str, Problem]) -> None:
    """Refuses members, by label, whose values would mean different things to one model."""
    (first, expected), *others = ((label, _meanings(p)) for label, p in members.items())
    for label, found in others:
        head = f"{mixture} cannot mix {first} and {label}"
        if lone := sorted(expected.keys() ^ found.keys()):
            owner = first if lone[0] in expected else label
            raise MismatchError(f"{head}: only {owner} has {lone[0]}.")
        for feature, one in expected.items():
            if difference := _difference(one, found[feature]):
                raise MismatchError(f"{head}: their {feature} {difference}")


def _difference(one: Mapping[str, Any], other: Mapping[str, Any]) -> str | None:
    if (_VOCABULARY in one) != (_VOCABULARY in other):
        return "are ids in one, and audio in the other."
    for name, value in one.items():
        if value == other.get(name):
            continue
        if name == _VOCABULARY:
            return (
                "have different vocabularies. Train one with `utterset vocab`, make it the "
                "mixture's shared_encoder or targets_encoder, and run prepare with --overwrite."
            )
        return f"differ in {name}: {value!r} and {other.get(name)!r}. Set it alike for both."
    return None


def _meanings(problem: Problem) -> dict[str, dict[str, Any]]:
    """What the values of each feature mean, by the names that the model sees."""
    store, columns = problem._prepared.store, problem._columns()
    stored = store.manifest.vocabularies if store else {}
    meanings: dict[str, dict[str, Any]] = {}
    for name, encoder in problem.get_feature_encoders().items():
        if name in columns and columns[name].kind == "audio":
            is_log_mel = getattr(problem, "audio_format", None) == "log_mel"
            names = ("audio_format", *(LOG_MEL_SETTINGS if is_log_mel else ()))
            meanings[name] = {"sample_rate": columns[name].sample_rate}
            meanings[name] |= {setting: getattr(problem, setting, None) for setting in names}
        else:
            way = vocabularies.transcript(problem, name, encoder)
            known = stored[name].fingerprint if name in stored else vocabularies.identity(encoder)
            ends = (("BOS", way.bos_id), ("EOS", way.eos_id))
            meanings[name] = {
                _VOCABULARY: known,
                "pad_id": way.pad_id,
                "use_start_end_token": [end for end, number in ends if number is not None],
            }
    steps = Preprocessing(problem._was_reversed, problem._was_copy)
    sources = {name: steps.stored_name(name) for name in sorted({*meanings, "inputs", "targets"})}
    return {name: meanings[source] for name, source in sources.items() if source in meanings}


class JoinedExamples(Examples):
    """The members' splits end to end."""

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
