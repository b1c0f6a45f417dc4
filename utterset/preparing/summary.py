"""What `prepare` reports, as JSON values."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

from utterset.preparing.build import Built
from utterset.store.manifest import Column, Shard

IN_SUMMARY = "in_summary"
"""Marks a logged warning that the summary holds too, so that a command prints it once."""


def summarise(
    built: Built, columns: Mapping[str, Column], vocabularies: Mapping[str, Any], skipped: int
) -> dict[str, Any]:
    """Shares are of the text's characters, over all splits."""
    splits = {}
    for split, shards in built.splits.items():
        items = {name: built.counts[split][name, "items"] for name in columns}
        facts: dict[str, Any] = {"examples": sum(shard.rows for shard in shards)}
        if seconds := [_seconds(items[n], c) for n, c in columns.items() if c.kind == "audio"]:
            facts["seconds"] = round(sum(seconds), 3)
        facts["tokens"] = {name: items[name] for name in vocabularies}
        splits[split] = facts | named_sizes(split, shards)
    totals = sum(built.counts.values(), Counter())
    described = {name: dict(facts) for name, facts in vocabularies.items()}
    for name, facts in described.items():
        if characters := totals[name, "characters"]:
            facts["characters"] = characters
            for loss in ("unknown", "dropped"):
                facts[loss] = int(totals[name, loss])
                facts[f"{loss}_share"] = facts[loss] / characters
    summary = {
        "splits": splits,
        "vocabularies": described,
        "size_bytes": sum(
            shard.total_bytes for shards in built.splits.values() for shard in shards
        ),
        "skipped": skipped,
    }
    if filtered := built.filtered():
        summary |= {"filtered": filtered, "notes": built.filter_notes()}
    return summary


def named_sizes(role: str, shards: list[Shard]) -> dict[str, Any]:
    """What a role's summary says of its named splits, which is nothing if it has none."""
    if not any(shard.split for shard in shards):
        return {}
    sizes = Counter[str]()
    for shard in shards:
        sizes[shard.split or role] += shard.rows
    return {"splits": dict(sizes)}


def _seconds(samples: int, column: Column) -> float:
    return samples / math.prod(n or 1 for n in (column.sample_rate, *column.shape))
