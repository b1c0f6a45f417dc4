from collections import Counter

import gin
import pytest
from sources.made_up import read, recognised

from utterset.audio.clip import read_clip
from utterset.demo import demo_speech, demo_trees
from utterset.problems.corpora.treebank_files import read_treebank


def test_the_clips_are_as_long_as_their_manifest_says():
    result = recognised(demo_speech())
    assert (Counter(result.splits.values()), result.faults) == ({"train": 4, "dev": 1}, [])
    for clip in result.field("inputs"):
        assert len(read_clip(clip, 16000)) == round(clip.duration_seconds * 16000)


def test_the_trees_are_well_formed():
    result = read(read_treebank, demo_trees())
    assert (Counter(result.splits.values()), result.faults) == ({"train": 36, "dev": 4}, [])


@pytest.mark.parametrize("source", [demo_speech, demo_trees])
def test_gin_knows_the_sources(source):
    assert gin.get_configurable(source.__name__)() == source()
