"""What holds for the options of every built-in source."""

import inspect
import re

import pytest
from sources.made_up import PROSE, recognised, write

from utterset import registry, sources
from utterset.errors import ConfigError

CLASSES = [getattr(sources, name) for name in sources.__all__ if name.endswith("Source")]


@pytest.mark.parametrize("cls", CLASSES)
def test_an_option_of_the_wrong_type_is_refused_by_name(cls):
    parameters = inspect.signature(cls.__init__).parameters.values()
    for name in (each.name for each in parameters if each.kind is each.KEYWORD_ONLY):
        with pytest.raises(ConfigError, match=name):
            cls(**{name: 1.5})


@pytest.mark.parametrize("cls", CLASSES)
def test_every_option_is_documented(cls):
    owner = next(base for base in cls.__mro__ if "__init__" in vars(base))
    parameters = inspect.signature(owner.__init__).parameters.values()
    options = {each.name for each in parameters if each.kind is each.KEYWORD_ONLY}
    described = inspect.getdoc(owner).partition("Args:")[2]
    assert set(re.findall(r"^    (\w+): ", described, re.MULTILINE)) == options


def test_kaldi_s_targets_may_lie_in_another_folder(tmp_path):
    write(tmp_path, {"wav.scp": "u a.wav", "a.wav": "", "local/words": "u hello"})
    source = sources.KaldiSource(targets_file="local/words")
    assert recognised(tmp_path, source=source).field("targets") == ["hello"]


@pytest.mark.parametrize("cls", CLASSES)
def test_an_unknown_option_is_refused(cls):
    with pytest.raises(TypeError, match="colour"):
        cls(colour="red")


def test_options_that_do_nothing_here_are_told_of(tmp_path):
    write(tmp_path, {"t.jsonl": '{"text": "a", "said": "b"}'})
    assert "_key" not in recognised(tmp_path, PROSE).notes
    source = sources.JsonLinesSource(targets_key="said", separator=";")
    notes = recognised(tmp_path, PROSE, source).notes
    assert "reads text_key, and not targets_key" in notes
    assert "read without separator" in notes


def test_a_source_that_needs_an_option_hinders_no_other(tmp_path, own_registry):
    @registry.register_source("table_in_a_database")
    class InDatabase(sources.Source):
        def __init__(self, *, table):
            self.table = table

    write(tmp_path, {"a.txt": "so"})
    assert recognised(tmp_path, PROSE).field("targets") == ["so"]
    with pytest.raises(ConfigError, match=r"Bind InDatabase\.table"):
        recognised(tmp_path, PROSE, "table_in_a_database")
