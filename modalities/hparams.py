"""What a model body needs to know of a problem."""

import os
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from utterset.encoders.identity import vocab_size_of
from utterset.errors import ConfigError
from utterset.modalities.names import flat_name

Pair = tuple[str, int | None]
"""A modality's name and size, as of 2017."""

_BY_FEATURE = ("modality", "vocab_size", "vocabulary", "pad_id")


class ProblemHParams:
    """A problem's hparams, with Tensor2Tensor's fields of both 2017 and 2020.

    `input_modality` and `target_modality` are views of `modality` and `vocab_size`, so a change
    to either spelling shows in the other.
    """

    def __init__(self) -> None:
        self.loss_multiplier = 1.0
        self.batch_size_multiplier = 1
        self.max_expected_batch_size_per_shard = 64
        self.stop_at_eos = False
        self.input_space_id = 0
        self.target_space_id = 0
        self.modality: dict[str, Any] = {}
        self.vocab_size: dict[str, int | None] = {}
        self.vocabulary: dict[str, Any] = {}
        """The encoders, by feature."""
        self.pad_id: dict[str, int] = {}
        """What each feature that has an encoder is padded with."""
        self.was_reversed = False
        self.was_copy = False
        self._spellings: dict[str, str] = {}

    @property
    def input_modality(self) -> dict[str, Pair]:
        """`(modality, size)` by feature, for all but the targets."""
        return _InputModality(self)

    @input_modality.setter
    def input_modality(self, pairs: Mapping[str, Pair]) -> None:
        wanted = dict(pairs)
        for feature in self.input_modality:
            self._set_pair(feature, None)
        for feature, pair in wanted.items():
            self._set_pair(feature, pair)

    @property
    def target_modality(self) -> Pair | None:
        """The targets' `(modality, size)`, or None."""
        return self._pair("targets") if "targets" in self.modality else None

    @target_modality.setter
    def target_modality(self, pair: Pair | None) -> None:
        self._set_pair("targets", pair)

    def add_hparam(self, name: str, value: Any) -> None:
        """Adds a field of the problem's own."""
        setattr(self, name, value)

    def get(self, name: str, default: Any = None) -> Any:
        """A field's value, or `default` if there is no such field."""
        return getattr(self, name, default)

    def values(self) -> dict[str, Any]:
        """Every field, in both spellings."""
        pairs = {
            "input_modality": dict(self.input_modality),
            "target_modality": self.target_modality,
        }
        return {name: v for name, v in vars(self).items() if not name.startswith("_")} | pairs

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in sorted(self.values().items()))
        return f"ProblemHParams({fields})"

    def _pair(self, feature: str) -> Pair:
        name, written = self.modality[feature], self._spellings.get(feature)
        if written and flat_name(written) == name:
            name = written
        return name, self.vocab_size.get(feature)

    def _set_pair(self, feature: str, pair: Pair | None) -> None:
        if pair is None:
            self.modality.pop(feature, None)
            self.vocab_size.pop(feature, None)
            return
        if not isinstance(pair, tuple | list) or len(pair) != 2 or not isinstance(pair[0], str):
            raise ConfigError(f"The modality of {feature} must be (name, size), not {pair!r}.")
        self._spellings[feature], self.vocab_size[feature] = pair
        self.modality[feature] = flat_name(pair[0])


class _InputModality(dict[str, Pair]):
    """A real dictionary, for code that prints or dumps it, which passes its changes on."""

    def __init__(self, hparams: ProblemHParams) -> None:
        super().__init__((f, hparams._pair(f)) for f in hparams.modality if f != "targets")
        self._hparams = hparams

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def _passing_on(name: str) -> Any:
    def method(self: _InputModality, *args: Any, **kwargs: Any) -> Any:
        result = getattr(dict, name)(self, *args, **kwargs)
        self._hparams.input_modality = self
        return result

    return method


for _name in ("__setitem__", "__delitem__", "clear", "pop", "popitem", "setdefault", "update"):
    setattr(_InputModality, _name, _passing_on(_name))


def apply_suffixes(hparams: ProblemHParams, reverse: bool, copy: bool) -> None:
    """Swaps the two sides, then gives the targets the inputs' values."""
    hparams.was_reversed, hparams.was_copy = reverse, copy
    sources = {"inputs": "targets", "targets": "inputs"} if reverse else {"inputs": "inputs"}
    if copy:
        sources["targets"] = sources["inputs"]
    for name in (*_BY_FEATURE, "_spellings"):
        before = getattr(hparams, name)
        after = {feature: before[feature] for feature in before if feature not in sources}
        after.update((side, before[source]) for side, source in sources.items() if source in before)
        setattr(hparams, name, dict(sorted(after.items())))
    spaces = {"inputs": hparams.input_space_id, "targets": hparams.target_space_id}
    hparams.input_space_id = spaces[sources["inputs"]]
    hparams.target_space_id = spaces[sources.get("targets", "targets")]


def to_json(hparams: ProblemHParams) -> dict[str, Any]:
    """The fields of 2017, and any that the problem added. A pad id shows where it is not 0."""
    fields = {name: value for name, value in hparams.values().items() if name not in _BY_FEATURE}
    fields["vocabulary"] = {}
    for feature, encoder in hparams.vocabulary.items():
        entry = {"encoder": type(encoder).__name__, "vocab_size": vocab_size_of(encoder)}
        if hparams.pad_id.get(feature):
            entry["pad_id"] = hparams.pad_id[feature]
        fields["vocabulary"][feature] = entry
    return dict(sorted(fields.items()))


def data_dir_of(data_dir: Any, hparams: Any) -> Any:
    """The one that is given, or else the one in a model's hparams, as Tensor2Tensor passed it."""
    return data_dir or getattr(model_hparams(hparams, None), "data_dir", None)


def model_hparams(given: Any, data_dir: str | os.PathLike[str] | None) -> Any:
    """The model's hparams as hooks get them: an object as it is, a mapping over the defaults."""
    if given is not None and not isinstance(given, Mapping):
        return given
    defaults = {
        "data_dir": data_dir and os.fspath(data_dir),
        "max_input_seq_length": 0,
        "max_target_seq_length": 0,
        "prepend_mode": "none",
        "split_to_length": 0,
    }
    return SimpleNamespace(**{**defaults, **(given or {})})
