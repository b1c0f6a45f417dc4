"""Whether prepared data is a standard benchmark, and why not."""

from collections.abc import Mapping
from typing import Any

from utterset.sources.sample import Note
from utterset.store.manifest import Manifest


def verdict(
    benchmark: str, reason: str | None = None, sizes: Mapping[str, int] | None = None
) -> Note:
    """The note that says whether the data is a standard benchmark. Scores repeat it.

    Args:
        benchmark: Its name, such as `"TIMIT"`.
        reason: Why this data is not the standard, as a clause with no full stop.
        sizes: The standard's number of examples in each split. If `prepare` stores other numbers,
            it says so, and the data does not count as the standard.
    """
    facts = {"benchmark": benchmark, "standard": reason is None, "reason": reason}
    if reason:
        return Note(f"This is not the standard {benchmark} benchmark: {reason}.", facts=facts)
    text = f"The source is the standard {benchmark} benchmark."
    return Note(text, facts={**facts, "standard_sizes": dict(sizes or {})})


def recounted(summary: dict[str, Any]) -> dict[str, Any]:
    """A reader's verdict is on the source. Examples can still be skipped or filtered after it."""
    facts = summary.get("facts") or {}
    for split, size in facts.get("standard_sizes", {}).items() if facts.get("standard") else ():
        if (stored := _size(summary, split)) != size:
            reason = f"prepare kept {stored:,} of the {size:,} examples of {split}"
            if stored > size:
                reason = f"{split} has {stored:,} examples, where the standard has {size:,}"
            before, now = verdict(facts["benchmark"], None), verdict(facts["benchmark"], reason)
            notes = [now.text if note == before.text else note for note in summary["notes"]]
            return summary | {"facts": facts | dict(now.facts or {}), "notes": notes}
    return summary


def _size(summary: dict[str, Any], split: str) -> int:
    """Of a role, or of a named split within one."""
    roles = summary["splits"]
    if split in roles:
        return int(roles[split]["examples"])
    return sum(role.get("splits", {}).get(split, 0) for role in roles.values())


def why_not_standard(manifest: Manifest) -> str | None:
    facts = recounted(manifest.summary).get("facts") or {}
    if facts.get("standard"):
        return None
    if manifest.origin.kind == "records":
        return "TFRecords do not say how they were split"
    return str(facts.get("reason") or "no standard protocol is known for this data")
