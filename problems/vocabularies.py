"""Finds each feature's encoder: in a setting, in the problem's class, or with its data."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from utterset import registry
from utterset.encoders.base import Encoder, Ids
from utterset.encoders.class_label import ClassLabelEncoder
from utterset.encoders.transcript import TranscriptEncoder
from utterset.errors import ConfigError, DataError, MismatchError, NotFoundError, suggestion
from utterset.problems.hparams import vocab_size_of
from utterset.registry import gin_names
from utterset.store.manifest import REBUILD, Vocabulary
from utterset.store.reader import Store

if TYPE_CHECKING:
    from utterset.problems.problem import Problem

Encoders = dict[str, Any]
"""By feature. A user's own need not derive from `Encoder`."""

TRANSCRIPT_SETTINGS = ("normalize_text", "symbols_to_keep", "lang", "use_start_end_token")
_MOST_PIECES_COMPARED = 100_000


class _Foreign(Encoder):
    """Any object with `encode` and `decode`, held to Tensor2Tensor's reserved ids."""

    def __init__(self, inner: Any) -> None:
        self._inner = inner

    def encode(self, text: str) -> list[int]:
        return list(self._inner.encode(text))

    def decode(self, ids: Ids) -> str:
        return str(self._inner.decode(list(ids)))

    @property
    def vocab_size(self) -> int | None:
        return vocab_size_of(self._inner)

    @property
    def special_ids(self) -> dict[str, int]:
        return {"pad": 0, "eos": 1}


def as_encoder(encoder: Any) -> Encoder:
    return encoder if isinstance(encoder, Encoder) else _Foreign(encoder)


def transcript(problem: "Problem", feature: str, encoder: Any) -> TranscriptEncoder:
    """The whole way from a feature's text to its ids."""
    if isinstance(encoder, ClassLabelEncoder):
        return TranscriptEncoder(encoder)  # Normalising would merge the labels -1 and 1.
    options = {}
    for name in TRANSCRIPT_SETTINGS:
        value = getattr(problem, name)
        if not isinstance(value, Mapping):
            options[name] = value
        elif feature in value:
            options[name] = value[feature]
    return TranscriptEncoder(as_encoder(encoder), **options)


def from_settings(problem: "Problem", features: Iterable[str]) -> Encoders:
    """The encoders that settings put in place of the class's, for these text features."""
    features = list(features)
    shared = _made(problem.shared_encoder)
    texts = [feature for feature in features if (problem._wanted or {}).get(feature) != "label"]
    chosen = dict.fromkeys(texts, shared) if shared else {}
    sides = {"inputs": problem.inputs_encoder, "targets": problem.targets_encoder}
    named = {**(problem.other_encoders or {}), **{f: e for f, e in sides.items() if e is not None}}
    by_feature = (getattr(problem, name) for name in TRANSCRIPT_SETTINGS)
    for feature in [*named, *(f for v in by_feature if isinstance(v, Mapping) for f in v)]:
        if feature not in features:
            raise ConfigError(
                f"A setting names {feature!r}, which is no text feature of {problem.name}. "
                + suggestion(feature, features)
            )
    return chosen | {feature: _made(encoder) for feature, encoder in named.items()}


def _made(encoder: Any) -> Any:
    """A registered name stands for that encoder with its gin bindings."""
    return gin_names.make(registry.encoder(encoder)) if isinstance(encoder, str) else encoder


def is_trained(encoder: Any) -> bool:
    return as_encoder(encoder).is_trained


def is_registered(encoder: Any) -> bool:
    return isinstance(encoder, Encoder) and "name" in vars(type(encoder))


def identity(encoder: Any) -> str:
    """A digest that changes when the encoder's ids change their meaning."""
    if is_registered(encoder) and type(encoder).options is not Encoder.options:
        return str(encoder.fingerprint)
    # A path among its arguments says nothing of the vocabulary. Its pieces do.
    args, kwargs = getattr(encoder, "_call", ((), {}))
    arguments = [_argument(value) for value in args], {k: _argument(kwargs[k]) for k in kwargs}
    pieces = []
    for i in range(min(vocab_size_of(encoder) or 0, _MOST_PIECES_COMPARED)):
        try:
            pieces.append(str(encoder.decode([i])))
        except Exception:
            pieces.append("")
    facts = [type(encoder).__name__, vocab_size_of(encoder), arguments, pieces]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def _argument(value: Any) -> Any:
    if isinstance(value, str):
        return None if os.sep in value else value
    return value if isinstance(value, int | float) else None


def recipe(encoder: Any) -> dict[str, Any]:
    """All that an untrained encoder is."""
    facts = {"encoder": type(encoder).__name__, "options": encoder.options()}
    result: dict[str, Any] = json.loads(json.dumps(facts, default=os.fspath))
    return result


def load_copy(store: Store, feature: str) -> Any:
    stored = store.manifest.vocabularies[feature]
    if stored.folder is None:
        raise MismatchError(
            f"The {feature} of {store.manifest.problem} were encoded by a {stored.encoder}, which "
            "is not registered, so no copy was kept. Give the problem that encoder again."
        )
    try:
        encoder = Encoder.load(store.files / stored.folder)
    except (DataError, NotFoundError) as error:
        raise DataError(
            f"The copy of the {feature} vocabulary is damaged. {REBUILD}\n  {error}"
        ) from None
    if identity(encoder) != stored.fingerprint:
        raise DataError(
            f"The {feature} vocabulary in {store.files / stored.folder} has changed since the "
            f"data was prepared. {REBUILD}"
        )
    return encoder


def match_stored(
    store: Store, declared: Encoders, given: Encoders, files: Mapping[str, Path]
) -> Encoders:
    """The encoders that the store's ids were made with. One that differs now is refused.

    `files` are the vocabulary files in `data_dir` that declared encoders came from.
    """
    stored = store.manifest.vocabularies
    encoders = {**declared, **given}
    copies: dict[str | None, Any] = {}
    for feature, earlier in stored.items():
        now = encoders.get(feature)
        if feature in given or (now is not None and not earlier.from_setting):
            if change := _change(now, earlier, feature in given):
                where = f" The one in use is {files[feature]}." if feature in files else ""
                raise MismatchError(
                    f"The {feature} vocabulary of {store.manifest.problem} differs from the one "
                    f"that {store.folder} was prepared with: {change}.{where} Put the earlier "
                    "one back, or run prepare with --overwrite."
                )
            if is_trained(now):
                continue
        if earlier.folder not in copies:
            copies[earlier.folder] = load_copy(store, feature)
        encoders[feature] = copies[earlier.folder]
    return encoders


def _change(now: Any, earlier: Vocabulary, from_setting: bool) -> str | None:
    name = type(now).__name__
    if name != earlier.encoder:
        return f"it is a {name}, and was a {earlier.encoder}"
    if is_trained(now):
        if identity(now) == earlier.fingerprint:
            return None
        return f"this {name} has other pieces or options"
    if earlier.recipe is None:
        # A class's vocabulary file has gone from data_dir. The copy stands in for it.
        return "it is to be trained, and was read from a file" if from_setting else None
    new, old = recipe(now)["options"], earlier.recipe["options"]
    # An option that one release lacks is no change.
    changed = [
        f"{k} is {new[k]!r}, and was {old[k]!r}" for k in new if old.get(k, new[k]) != new[k]
    ]
    return "; ".join(changed) or None


def keep_copies(
    generation: Path, encoders: Encoders, untrained: Encoders, given: Iterable[str]
) -> dict[str, Vocabulary]:
    """Saves the encoders beside the shards. `untrained` are those that they were trained from."""
    folders: dict[int, str | None] = {}
    vocabularies = {}
    for number, (feature, encoder) in enumerate(encoders.items()):
        if id(encoder) not in folders:
            folders[id(encoder)] = None
            if is_registered(encoder):
                folder = f"vocabularies/{feature if feature.isidentifier() else number}"
                try:
                    encoder.save(generation / folder)
                    folders[id(encoder)] = folder
                except ConfigError:
                    if feature in untrained:
                        raise
        vocabularies[feature] = Vocabulary(
            encoder=type(encoder).__name__,
            fingerprint=identity(encoder),
            folder=folders[id(encoder)],
            recipe=recipe(untrained[feature]) if feature in untrained else None,
            from_setting=feature in given,
        )
    return vocabularies
