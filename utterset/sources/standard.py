"""Whether prepared data is a standard benchmark, and why not."""

from collections.abc import Mapping
from typing import Any

from utterset.sources.sample import Note
from utterset.store.manifest import Manifest


def verdict(benchmark: str, reason: str | None, sizes: Mapping[str, int] | None = None) -> Note:
    """For the summary. `reason` is None for the standard, whose splits have these `sizes`."""
    facts = {"benchmark": benchmark, "standard": reason is None, "reason": reason}
    if reason:
        return Note(f"This is not the standard {benchmark} benchmark: {reason}.", facts=facts)
    text = f"The source is the standard {benchmark} benchmark."
    return Note(text, facts={**facts, "standard_sizes": dict(sizes or {})})


def recounted(summary: dict[str, Any]) -> dict[str, Any]:
    """A reader's verdict is on the source. Examples can still be skipped or filtered after it."""
    facts = summary.get("facts") or {}
    for split, size in facts.get("standard_sizes", {}).items() if facts.get("standard") else ():
        if (stored := summary["splits"].get(split, {}).get("examples", 0)) != size:
            reason = f"prepare kept {stored:,} of the {size:,} examples of {split}"
            before, now = verdict(facts["benchmark"], None), verdict(facts["benchmark"], reason)
            notes = [now.text if note == before.text else note for note in summary["notes"]]
            return summary | {"facts": facts | dict(now.facts or {}), "notes": notes}
    return summary


def why_not_standard(manifest: Manifest) -> str | None:
    facts = recounted(manifest.summary).get("facts") or {}
    if facts.get("standard"):
        return None
    if manifest.origin.kind == "records":
        return "TFRecords do not say how they were split"
    return str(facts.get("reason") or "no standard protocol is known for this data")
