"""A subclass may use the name of a setting that release 1.0.0 did not have."""

import pytest

from utterset import Mixture, Text2TextProblem, registry


class Member(Text2TextProblem):
    vocab_type = "character"

    def generate_samples(self, *_):
        yield {"inputs": "a", "targets": "b"}


class WithAttribute(Mixture):
    members, encoding = ("member",), "bpe"


class WithAssignment(Mixture):
    members = ("member",)

    def __init__(self):
        super().__init__()
        self.encoding = "bpe"


@pytest.mark.parametrize("kind", [WithAttribute, WithAssignment])
def test_a_mixture_keeps_its_own_encoding_from_its_members(tmp_path, kind):
    registry.register_problem(Member)
    kind().prepare(tmp_path, workers=1)
    assert next(kind().numpy_batches("train", tmp_path))["targets"].tolist() == [[ord("b") + 2, 1]]
