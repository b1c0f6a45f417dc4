"""Where a problem's examples come from, and whether its prepared data came from there."""

import os
from dataclasses import replace
from typing import NamedTuple

from utterset import registry
from utterset.buckets.addresses import is_address
from utterset.data.spec import ProblemSpec
from utterset.errors import MismatchError
from utterset.paths import absolute, is_url
from utterset.sources.base import Source
from utterset.sources.choose import Location, make_source, named_set
from utterset.store.manifest import Manifest, Origin
from utterset.store.reader import Store


class Planned(NamedTuple):
    """A source that `prepare` is about to read."""

    origin: Origin
    location: Location | None
    source_format: str | Source | None
    options: dict[str, dict[str, object]]
    """By source name: those that the earlier data was read with."""


def origin_of(source: Location | None) -> Origin:
    if source is None or isinstance(source, Source):
        return Origin("samples")
    is_name = named_set(source) or is_url(source) or is_address(source)
    path = os.fspath(source) if is_name else str(absolute(source))
    return Origin("samples", os.fspath(source), path)


def planned(
    spec: ProblemSpec, earlier: Manifest | None, overwrite: bool = False, append: bool = False
) -> list[Planned]:
    """The sources that the problem's settings name, or else those of its earlier data."""
    known = earlier.origins if earlier else []
    if known and not spec.sources:
        return [_again(spec, origin) for origin in known]
    found = []
    for location in spec.sources or (None,):
        origin, source_format, options = origin_of(location), spec.source_format, {}
        old = next((old for old in known if old.path == origin.path), known[0] if known else None)
        if old and old.source_format and not overwrite:
            options = {old.source_format: old.source_options or {}}
            if old.path == origin.path:
                source_format = source_format or old.source_format
        is_part = len(spec.sources) > 1 or bool(append and known)
        if old and not overwrite and (old.path == origin.path or not (append or is_part)):
            is_part = old.is_part  # It keeps the splits that it had, wherever it has moved.
        found.append(Planned(replace(origin, is_part=is_part), location, source_format, options))
    return found


def _again(spec: ProblemSpec, old: Origin) -> Planned:
    location: Location | None = old.path
    if old.source_format and location is None:
        location = make_source(old.source_format, old.source_options)
    options = {old.source_format: old.source_options or {}} if old.source_format else {}
    origin = Origin("samples", old.source, old.path, is_part=old.is_part)
    return Planned(origin, location, spec.source_format or old.source_format, options)


def is_same_place(one: Origin, other: Origin) -> bool:
    """Whatever the place held each time. A `Source` without a path is known by its options."""
    return one.path == other.path and bool(one.path or _reading(one) == _reading(other))


def _reading(origin: Origin) -> tuple[object, ...]:
    return origin.source_format, origin.source_options


def with_appended(manifest: Manifest, origins: list[Origin], added: list[int]) -> Manifest:
    """A source that is known already is brought up to date. `added` are each one's new examples.

    Equal content alone does not show that a source has moved, since it counts only audio's sizes.
    """
    known = manifest.origins
    for new, count in zip(origins, added, strict=True):
        is_it = [is_same_place(old, new) for old in known]
        if not any(is_it) and not count:
            is_it = [old.content == new.content for old in known]
        place = is_it.index(True) if any(is_it) else len(known)
        known[place : place + 1] = [new]
    joined = 1 + len(manifest.joined)
    return replace(manifest, origin=known[0], joined=known[1:joined], appended=known[joined:])


def check_sources(spec: ProblemSpec, store: Store) -> None:
    """Each source that the problem names must be one that the data has."""
    for source in spec.sources or (None,):
        changes = [_change(spec, source, old) for old in store.manifest.origins]
        if all(changes):
            raise MismatchError(
                f"The source of {spec.name} differs from the one that {store.folder} was "
                f"prepared from: {changes[0]}. If the examples are the same, run prepare again. "
                "For others, add --append or --overwrite, or use another data_dir."
            )


def _change(spec: ProblemSpec, source: Location | None, old: Origin) -> str | None:
    new, reader = origin_of(source), source if isinstance(source, Source) else spec.source_format
    name = reader.name if isinstance(reader, Source) else reader or old.source_format
    if new.source not in (None, old.source) and new.path != old.path:
        return f"it is {new.source}, and was {old.path or old.source_format or 'none'}"
    if old.source_format and name != old.source_format:
        return f"its format is {name}, and was {old.source_format}"
    if not old.source_format or name not in registry.list_sources():
        return None
    before = old.source_options or {}
    now = (reader if isinstance(reader, Source) else make_source(name, before)).options()
    changed = [key for key in now | before if now.get(key) != before.get(key)]
    return "; ".join(f"{k} is {now.get(k)!r}, and was {before.get(k)!r}" for k in changed)


def difference(spec: ProblemSpec, manifest: Manifest, origins: list[Origin]) -> str | None:
    """Why the data is not what these sources hold, by all that is known before decoding."""
    known = manifest.origins
    for new in origins:
        if all(old.content != new.content for old in known):
            return change_of(spec, next((o for o in known if o.path == new.path), known[0]), new)
    # The command that made the data, and each that appended to it, still finds it up to date.
    first = [origin.content for origin in (manifest.origin, *manifest.joined)]
    named = [origin.content for origin in origins]
    if named[: len(first)] != first and set(named) & set(first):
        return f"its sources were {names(spec, [manifest.origin, *manifest.joined])}, in that order"
    return None


def change_of(spec: ProblemSpec, old: Origin, new: Origin) -> str:
    if old.path != new.path:
        return f"the source is {new.path or 'none'}, and was {old.path or 'none'}"
    if _reading(old) != _reading(new):
        return (
            f"the source is read as {new.source_format} with {new.source_options}, "
            f"and was read as {old.source_format} with {old.source_options}"
        )
    return f"the source, {names(spec, [new])}, has changed, or an earlier release read it otherwise"


def names(spec: ProblemSpec, origins: list[Origin]) -> str:
    """Of the sources, for a message."""
    reader = spec.reader
    is_named = reader and (reader.needs_source or len(origins) > 1)
    own = ((origin.path or origin.source_format) if is_named else None for origin in origins)
    return ", ".join(name or (reader.label if reader else "its source") for name in own)
