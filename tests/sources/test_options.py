"""What holds for the options of every built-in source."""

import inspect

import pytest
from sources.made_up import recognised, write

from utterset import sources
from utterset.errors import ConfigError

CLASSES = [getattr(sources, name) for name in sources.__all__ if name.endswith("Source")]


@pytest.mark.parametrize("cls", CLASSES)
def test_an_option_of_the_wrong_type_is_refused_by_name(cls):
    parameters = inspect.signature(cls.__init__).parameters.values()
    for name in (each.name for each in parameters if each.kind is each.KEYWORD_ONLY):
        with pytest.raises(ConfigError, match=name):
            cls(**{name: 1.5})


def test_kaldi_s_targets_may_lie_in_another_folder(tmp_path):
    write(tmp_path, {"wav.scp": "u a.wav", "a.wav": "", "local/words": "u hello"})
    source = sources.KaldiSource(targets_file="local/words")
    assert recognised(tmp_path, source=source).field("targets") == ["hello"]
