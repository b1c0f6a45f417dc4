"""What `prepare` reports, as JSON values."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from utterset.preparing.build import Built
from utterset.store.manifest import Column


def summarise(
    built: Built, columns: Mapping[str, Column], vocabularies: Mapping[str, Any], skipped: int
) -> dict[str, Any]:
    """Shares are of the text's characters, over all splits."""
    splits = {}
    for split, shards in built.splits.items():
        items = {name: built.counts[split][name, "items"] for name in columns}
        facts: dict[str, Any] = {"examples": sum(shard.rows for shard in shards)}
        if seconds := [items[n] / c.sample_rate for n, c in columns.items() if c.sample_rate]:
            facts["seconds"] = round(sum(seconds), 3)
        facts["tokens"] = {name: items[name] for name in vocabularies}
        splits[split] = facts
    totals = sum(built.counts.values(), Counter())
    described = {name: dict(facts) for name, facts in vocabularies.items()}
    for name, facts in described.items():
        if characters := totals[name, "characters"]:
            facts["characters"] = characters
            for loss in ("unknown", "dropped"):
                facts[loss] = int(totals[name, loss])
                facts[f"{loss}_share"] = facts[loss] / characters
    return {
        "splits": splits,
        "vocabularies": described,
        "size_bytes": sum(shard.size_bytes for shards in built.splits.values() for shard in shards),
        "skipped": skipped,
    }
