"""Joins new shards to those of earlier data, whose files are linked and not written again."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from utterset.errors import DataError, MismatchError
from utterset.preparing.faults import SKIPPED_FILE, Faults
from utterset.preparing.summary import named_sizes
from utterset.sources.corpus import counted
from utterset.sources.sample import SPLITS, Fault
from utterset.sources.standard import no_longer_standard
from utterset.store.first_version import ArrowSplit
from utterset.store.manifest import Column, Shard
from utterset.store.packed import PackedSplit
from utterset.store.reader import Store
from utterset.store.remote import link
from utterset.store.writing import merge_shards, write_shard

Splits = dict[str, list[Shard]]

MARK = "was_appended_to"
"""A key of the summary."""
_FEW_REPEATS = 10


def carried(kept: Store, generation: Path) -> Splits:
    """Puts the earlier examples, and their vocabularies, into a new generation."""
    manifest = kept.manifest
    for name in kept.other_files():
        if name != SKIPPED_FILE:
            (generation / name).parent.mkdir(parents=True, exist_ok=True)
            link(kept.files / name, generation / name)
    if manifest.index is None:
        return {role: _rewritten(kept, role, generation) for role in manifest.splits}
    for shard in (shard for shards in manifest.splits.values() for shard in shards):
        for file in shard.files:
            link(kept.files / file.file, generation / file.file)
    return {role: list(shards) for role, shards in manifest.splits.items()}


def _rewritten(kept: Store, role: str, generation: Path) -> list[Shard]:
    """Shards of format version 1 cannot stand beside new ones. Nothing is decoded again."""
    columns, shards = kept.manifest.columns, []
    for old in kept.manifest.splits[role]:
        split = ArrowSplit(kept.files, [old], columns)
        split.verify()
        ids, extras = zip(*((split.id(i), split.extras(i)) for i in range(len(split))), strict=True)
        stem = generation / Path(old.file).stem
        shards.append(write_shard(stem, ids, split.first_shard(), columns, extras))
    return merge_shards(generation, shards, columns)


def joined(earlier: Splits, new: Splits) -> Splits:
    """Each named split goes on where it ended, so its examples keep their indices."""
    splits = {}
    for role in (role for role in SPLITS if role in earlier or role in new):
        named: dict[str, list[Shard]] = {}
        for shard in (*earlier.get(role, ()), *new.get(role, ())):
            first = named.setdefault(shard.split, [])[:1] or [shard]
            if lacking := set(first[0].absent) ^ set(shard.absent):
                sides = ("new", "stored") if min(lacking) in shard.absent else ("stored", "new")
                raise MismatchError(
                    f"The {sides[0]} examples of {shard.split or role} have no {min(lacking)}, and "
                    f"the {sides[1]} ones have. Give the new ones a split with another name."
                )
            named[shard.split].append(shard)
        splits[role] = [shard for shards in named.values() for shard in shards]
    return splits


def repeats(folder: Path, earlier: Splits, new: Splits, columns: Mapping[str, Column]) -> list[str]:
    """Warns of new examples that equal stored ones but for their ids, and refuses many."""

    def digests(splits: Splits) -> NDArray[np.uint64]:
        shards = (shard for shards in splits.values() for shard in shards)
        return np.concatenate([PackedSplit(folder, [s], columns).digests() for s in shards])

    before, now = digests(earlier), digests(new)
    if not (count := int(np.isin(now, before).sum())):
        return []
    text = f"{count:,} of the {len(now):,} new examples equal stored ones in all but their ids"
    covered = np.isin(before, now).mean()
    if count >= _FEW_REPEATS and max(count / len(now), covered) > 0.5:
        raise DataError(
            f"{text}, so they would be there twice. Give only the new examples, or give a source "
            "that has grown under the name that it had. Or prepare it all with --overwrite."
        )
    return [f"{text}. They are now there twice."]


def with_earlier_faults(kept: Store, faults: Faults) -> Faults:
    """What was skipped before stays on the list, once."""
    earlier = []
    if kept.manifest.summary["skipped"]:
        lines = kept.local(SKIPPED_FILE).read_bytes().splitlines()
        earlier = [Fault(**json.loads(line)) for line in lines]
    return Faults(True, skipped=list(dict.fromkeys((*earlier, *faults.skipped))))


def summed(old: dict[str, Any], new: dict[str, Any], splits: Splits) -> dict[str, Any]:
    """The summary of all the data, from those of the earlier and the new examples."""
    total = old | {key: _sum(old.get(key), new[key]) for key in ("splits", "labels") if key in new}
    total["splits"] = {
        role: total["splits"][role] | named_sizes(role, shards) for role, shards in splits.items()
    }
    total["vocabularies"] = {name: dict(facts) for name, facts in old["vocabularies"].items()}
    for name, facts in total["vocabularies"].items():
        if "characters" in (more := new["vocabularies"].get(name, {})):
            facts |= {k: facts.get(k, 0) + more[k] for k in ("characters", "unknown", "dropped")}
            facts |= {f"{k}_share": facts[k] / facts["characters"] for k in ("unknown", "dropped")}
    total["size_bytes"] = sum(shard.total_bytes for shards in splits.values() for shard in shards)
    facts = old.get("facts") or {}
    if facts.get("standard") and not facts.get("standard_sizes"):
        total = no_longer_standard(total, "examples were appended to it")
    return total | {MARK: True}


def _sum(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: _sum(old.get(key), new.get(key)) for key in old | new}
    return old if new is None else new if old is None else round(old + new, 3)


def losses(vocabularies: Mapping[str, Any]) -> list[str]:
    """Sentences on the new text that the kept vocabularies cannot encode."""
    return [
        f"The {name} vocabulary stays as it was, and cannot encode {lost:,} of the "
        f"{counted(facts['characters'], 'new character')}. `utterset check` lists them. While "
        "the sources are all there, --overwrite trains a vocabulary on all their text."
        for name, facts in vocabularies.items()
        if (lost := facts.get("unknown", 0) + facts.get("dropped", 0))
    ]
