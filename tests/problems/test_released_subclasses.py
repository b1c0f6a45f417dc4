"""Release 1.0.0 left `features`, `read` and `transforms` to its users."""

import pytest

from utterset import ConfigError, Text2TextProblem, registry
from utterset.problems.no_code import TextToText
from utterset.transforms import Crop


class Base(Text2TextProblem):
    vocab_type = "character"

    def generate_samples(self, data_dir, tmp_dir, dataset_split):
        return [{"inputs": "a", "targets": "b"}] * 3


class Attributes(Base):
    features, read, transforms, batch_metadata = ("mfcc",), True, ["lower"], 3


class Methods(Base):
    def features(self):
        return {"size": self.get_hparams().vocab_size["inputs"]}

    def read(self, corpus):
        raise AssertionError

    def transforms(self):
        raise AssertionError


class Arguments(Base):
    def __init__(self, features=2, read="r", transforms=(str.lower,), **kwargs):
        super().__init__(**kwargs)
        self.features, self.read, self.transforms = features, read, []
        self.transforms += transforms


@pytest.mark.parametrize("cls", [Attributes, Methods, Arguments])
def test_their_own_use_of_the_names_changes_nothing(tmp_path, cls):
    cls().prepare(tmp_path)
    problem = cls()
    batch = next(problem.numpy_batches("train", tmp_path))
    assert (batch["inputs"].tolist(), batch["targets"].tolist()) == ([[99, 1]] * 2, [[100, 1]] * 2)
    if cls is Arguments:
        assert (problem.features, problem.read, problem.transforms) == (2, "r", [str.lower])


def test_a_helper_named_read_does_not_replace_the_source(tmp_path):
    class Mine(TextToText):
        def read(self, path):
            raise AssertionError

    (tmp_path / "train.tsv").write_text("inputs\ttargets\na\tb\n")
    assert Mine().prepare(tmp_path / "data", tmp_path / "train.tsv")["source_format"] == "tsv"


@pytest.mark.parametrize("value", [[Crop], Crop(3), [Crop(3), "nothing"]])
def test_a_slip_among_real_transforms_is_not_taken_for_their_own(tmp_path, value):
    problem = Base()
    problem.prepare(tmp_path)
    problem.transforms = value
    with pytest.raises(ConfigError, match="transforms must be a list"):
        problem.batch_plan("train")


class Sized(Base):
    def __init__(self, size=1, **kwargs):
        super().__init__(**kwargs)
        self.size, self.double, self.log, self.note = size, 2 * size, [], None
        self.runs = getattr(self, "runs", 0) + 1


def test_reading_takes_over_stored_arguments_and_keeps_the_users_attributes(tmp_path, own_registry):
    Sized(size=4).prepare(tmp_path / "four")
    Sized().prepare(tmp_path / "one")
    registry.register_problem(Sized)
    for problem in (Sized(), registry.problem("sized")):
        problem.note = "mine"
        problem.log.append("kept")
        for folder, size in (("four", 4), ("one", 1)):
            problem.examples("train", tmp_path / folder)
            assert (problem.size, problem.double, problem.runs) == (size, 2 * size, 1)
            assert (problem.note, problem.log) == ("mine", ["kept"])
