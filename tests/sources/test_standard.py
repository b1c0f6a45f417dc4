import pytest

from utterset.sources.standard import recounted, verdict

SIZES = {"train": 5, "test": 2}


def summary(sizes, reason=None):
    note = verdict("Made-up", reason, SIZES)
    splits = {split: {"examples": size} for split, size in sizes.items()}
    return {"splits": splits, "notes": ["First.", note.text], "facts": dict(note.facts)}


@pytest.mark.parametrize(
    ("sizes", "reason"),
    [
        ({"train": 4, "test": 2}, "prepare kept 4 of the 5 examples of train"),
        ({"train": 5}, "prepare kept 0 of the 2 examples of test"),
    ],
)
def test_a_lost_example_takes_the_verdict_back(sizes, reason):
    result = recounted(summary(sizes))
    assert (result["facts"]["standard"], result["facts"]["reason"]) == (False, reason)
    assert result["notes"] == ["First.", f"This is not the standard Made-up benchmark: {reason}."]


@pytest.mark.parametrize("given", [summary(SIZES), summary({"train": 1}, "it is partial"), {}])
def test_other_verdicts_stand(given):
    assert recounted(given) == given
