"""What a mixture's members must have in common, and their examples as one sequence."""

import bisect
import functools
import itertools
from collections.abc import Mapping
from typing import Any

from utterset.data.loader import Loader
from utterset.errors import MismatchError
from utterset.features import Audio
from utterset.pipeline.examples import Example, Examples
from utterset.pipeline.preprocessing import Preprocessing
from utterset.problems.problem import Problem
from utterset.problems.settings.audio import LOG_MEL_SETTINGS
from utterset.transforms import LogMel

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
                "have different vocabularies. Give the mixture one shared_encoder or "
                "targets_encoder, trained or not, and run its prepare with --overwrite."
            )
        return f"differ in {name}: {value!r} and {other.get(name)!r}. Set it alike for both."
    return None


def _meanings(problem: Problem) -> dict[str, dict[str, Any]]:
    """What the values of each feature mean, by the names that the model sees."""
    data, meanings = problem._prepared.data(), dict[str, dict[str, Any]]()
    log_mel = next((t for t in problem._all_transforms() if isinstance(t, LogMel)), None)
    for name, feature in problem._with_settings_applied(data.features).items():
        if isinstance(feature, Audio):
            meanings[name] = {
                "sample_rate": feature.sample_rate,
                "audio_format": feature.audio_format,
            }
            if log_mel:
                values = log_mel.preset, log_mel.num_mel_bins, log_mel.deltas, log_mel.normalize
                meanings[name] |= {"audio_format": "log_mel"}
                meanings[name] |= zip(LOG_MEL_SETTINGS, values, strict=True)
        elif feature.encoder is not None:
            way = feature.transcript
            ends = (("BOS", way.bos_id), ("EOS", way.eos_id)) if way else ()
            meanings[name] = {
                _VOCABULARY: data.vocabulary(name),
                "pad_id": feature.pad_id,
                "use_start_end_token": [end for end, number in ends if number is not None],
            }
    steps = Preprocessing(problem._was_reversed, problem._was_copy)
    sources = {name: steps.stored_name(name) for name in sorted({*meanings, "inputs", "targets"})}
    return {name: meanings[source] for name, source in sources.items() if source in meanings}


class JoinedExamples(Examples):
    """The members' splits end to end."""

    def __init__(self, loaders: Mapping[str, Loader]) -> None:
        self._loaders = list(loaders.items())
        self._firsts = [0, *itertools.accumulate(len(x.table) for x in loaders.values())]

    @functools.cached_property
    def _parts(self) -> list[Examples]:
        return [Examples(loader.example_view()) for _, loader in self._loaders]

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
        return f"{label}/{loader.table.id(row)}"

    def extras(self, index: int) -> dict[str, Any]:
        member, row = self._locate(index)
        return self._parts[member].extras(row)
