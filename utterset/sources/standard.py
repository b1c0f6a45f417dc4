"""Whether prepared data is a standard benchmark, and why not."""

from collections.abc import Mapping

from utterset.sources.sample import Note
from utterset.store.manifest import Manifest


def verdict(benchmark: str, reason: str | None, sizes: Mapping[str, int] | None = None) -> Note:
    """For the summary. `reason` is None for the standard, whose splits have these `sizes`."""
    facts = {"benchmark": benchmark, "standard": reason is None, "reason": reason}
    if reason:
        return Note(f"This is not the standard {benchmark} benchmark: {reason}.", facts=facts)
    text = f"The source is the standard {benchmark} benchmark."
    return Note(text, facts={**facts, "standard_sizes": dict(sizes or {})})


def why_not_standard(manifest: Manifest) -> str | None:
    """A reader's verdict is on the source. Examples can still be skipped or filtered after it."""
    facts = manifest.summary.get("facts") or {}
    if not facts.get("standard"):
        return str(facts.get("reason") or "no standard protocol is known for this data")
    for split, size in facts.get("standard_sizes", {}).items():
        if (stored := sum(shard.rows for shard in manifest.splits.get(split, ()))) != size:
            return f"prepare kept {stored:,} of the {size:,} examples of {split}"
    return None
