import math
import random

import jiwer
import numpy as np
import pytest

from utterset import ConfigError, DataError
from utterset.scoring import score
from utterset.scoring.references import References


def test_a_groups_total_is_that_of_its_examples_alone():
    draw = random.Random(0)
    references, output = (
        [" ".join(draw.choices("abc", k=draw.randint(1, 9))) for _ in range(50)] for _ in "ab"
    )
    speakers = draw.choices(["ann", "bo", "cy"], k=50)
    scores = score(references, output, "wer", by={"speaker": speakers}, resamples=0)
    assert list(scores["by_speaker"]) == ["ann", "bo", "cy"]
    for name, part in scores["by_speaker"].items():
        rows = [row for row, speaker in enumerate(speakers) if speaker == name]
        expected = jiwer.wer([references[r] for r in rows], [output[r] for r in rows])
        assert (part["wer"], part["examples"]) == (pytest.approx(100 * expected), len(rows))
        assert f"  speaker {name}: {100 * expected:.2f} " in str(scores)


def test_numbers_are_in_their_order_and_zero_is_a_value():
    ages = [10, np.int64(9), 0, None, math.nan, 9]
    groups = score(["a"] * 6, ["a"] * 6, "wer", by={"age": ages})["by_age"]
    sizes = [(name, part["examples"]) for name, part in groups.items()]
    assert sizes == [("0", 1), ("9", 2), ("10", 1), ("unknown", 2)]


def test_keys_are_looked_up_in_the_references_metadata():
    references = References(["a", "b"], metadata={"split": ["x", "y"], "room": ["k", "k"]})
    scores = score(references, ["a", "c"], "wer", by=["split", "room", "language"], languages="de")
    assert [scores["by_split"][name]["wer"] for name in "xy"] == [0, 100]
    assert scores["by_room"]["k"]["wer"] == scores["by_language"]["de"]["wer"] == 50
    with pytest.raises(ConfigError, match=r"no metadata 'rom'.*Known keys: room, split\."):
        score(references, ["a", "c"], "wer", by="rom")


@pytest.mark.parametrize(
    ("by", "error", "words"),
    [
        ("speaker", ConfigError, r"They have none.*by=\{'speaker': \[\.\.\.\]\}"),
        ([1, 2], ConfigError, "a dict like"),
        ({"speaker": "ab"}, ConfigError, "one for each example"),
        ({"speaker": ["a"]}, DataError, r"by\['speaker'\] is 1, and that of references 2"),
        ({"speaker": ["a", ["b"]]}, DataError, "speaker of example 1"),
    ],
)
def test_bad_groups(by, error, words):
    with pytest.raises(error, match=words):
        score(["a", "b"], ["a", "b"], "wer", by=by)
