"""Finds each feature's vocabulary, in `data_dir` or with the data, and keeps copies of them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from utterset.encoders.base import Encoder
from utterset.encoders.identity import identity, is_registered, is_trained, recipe
from utterset.errors import ConfigError, DataError, MismatchError, NotFoundError
from utterset.features import Feature, Text
from utterset.features.base import Features, changed
from utterset.store.manifest import REBUILD, Vocabulary
from utterset.store.reader import Store

Encoders = dict[str, Any]
"""By feature. A user's own need not derive from `Encoder`."""


def encoders_of(features: Features) -> Encoders:
    return {name: f.encoder for name, f in features.items() if f.encoder is not None}


def with_encoders(features: Features, encoders: Encoders) -> dict[str, Feature]:
    given = {name: changed(features.get(name) or Text(), encoder=e) for name, e in encoders.items()}
    return {**features, **given}


def vocabulary_file(feature: Feature | None, data_dir: Path | None) -> Path | None:
    """Where its vocabulary is looked for, if anywhere."""
    name = getattr(feature, "vocab_file", None)
    return Path(data_dir or "", name) if name else None


def with_files(features: Features, data_dir: Path | None) -> dict[str, Feature]:
    """With the vocabularies that `data_dir` holds for them."""
    read: dict[tuple[int, Path], Any] = {}
    result = dict(features)
    for name, feature in features.items():
        path = vocabulary_file(feature, data_dir)
        if data_dir and path and path.exists() and isinstance(feature, Text):
            if (key := (id(feature.encoder), path)) not in read:
                read[key] = (feature.read_vocabulary or type(feature.encoder))(str(path))
            result[name] = changed(feature, encoder=read[key])
    return result


def load_copies(store: Store) -> Encoders:
    """Features that shared an encoder share its copy."""
    by_folder = {stored.folder: name for name, stored in store.manifest.vocabularies.items()}
    copies = {folder: load_copy(store, name) for folder, name in by_folder.items()}
    return {name: copies[stored.folder] for name, stored in store.manifest.vocabularies.items()}


def load_copy(store: Store, feature: str) -> Any:
    stored = store.manifest.vocabularies[feature]
    if stored.folder is None:
        raise MismatchError(
            f"The {feature} of {store.manifest.problem} were encoded by a {stored.encoder}, which "
            "is not registered, so no copy was kept. Give the problem that encoder again."
        )
    try:
        encoder = Encoder.load(store.local(stored.folder))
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
    changes = [
        f"{k} is {new[k]!r}, and was {old[k]!r}" for k in new if old.get(k, new[k]) != new[k]
    ]
    return "; ".join(changes) or None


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
