import itertools

import numpy as np
import pytest
from batch_samples import Letters

from utterset import BatchFormat, ConfigError, registry
from utterset.testing import check_format

pytestmark = pytest.mark.usefixtures("own_registry")


@pytest.fixture(scope="module")
def problem(tmp_path_factory):
    made = Letters()
    made.prepare(tmp_path_factory.mktemp("data"), workers=1)
    return made


@pytest.mark.parametrize("name", ["plain", "encoder_decoder", "decoder_only", "ctc", "keras"])
def test_the_built_in_formats_pass(problem, name):
    first = check_format(name, problem)
    assert len((first[0] if name == "keras" else first)["example_index"]) in range(1, 5)


class Overwrites(BatchFormat):
    def convert(self, batch):
        batch["targets"][batch["targets"] == 0] = -100
        return batch


class Counts(BatchFormat):
    calls = itertools.count()

    def convert(self, batch):
        return {"step": np.full(len(batch["inputs"]), next(self.calls))}


class Divides(BatchFormat):
    def convert(self, batch):
        with np.errstate(all="ignore"):
            return {"mean": batch["inputs"].sum(1) / batch["inputs_length"]}


class NeedsARow(BatchFormat):
    def convert(self, batch):
        return {"shortest": np.array([batch["inputs_length"][batch["example_index"] >= 0].min()])}


class HoldsALambda(BatchFormat):
    def __init__(self):
        self.work = lambda batch: batch


@pytest.mark.parametrize(
    ("cls", "finding"),
    [
        (Overwrites, "changes targets in the batch"),
        (Counts, "one batch in two ways"),
        (Divides, "NaN in mean"),
        (NeedsARow, "fails on a rank with only filler rows.*zero-size"),
        (HoldsALambda, "cannot be pickled"),
    ],
)
def test_each_mistake_is_found_alone(problem, cls, finding):
    registry.register_format(cls)
    with pytest.raises(
        AssertionError, match=f"{cls.__name__}.*training:\n- [^\n]*{finding}"
    ) as found:
        check_format(cls(), problem, tensorflow=False)
    assert str(found.value).count("\n- ") == 1


def test_a_format_must_be_registered_and_fit_the_problem(problem):
    class Forgotten(BatchFormat):
        def convert(self, batch):
            return {"x": batch["inputs"]}

    with pytest.raises(AssertionError, match=r"Forgotten.*\n- It is not registered"):
        check_format(Forgotten(), problem, tensorflow=False)
    with pytest.raises(ConfigError, match="needs a speech problem"):
        check_format("nemo", problem)
