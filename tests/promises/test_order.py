"""A seed gives the same batches in every release, so that a saved step resumes after an upgrade."""

from types import SimpleNamespace

import numpy as np
import pytest

from utterset import Batching, Mixture, Text2TextProblem, registry


class Lengths(Text2TextProblem):
    vocab_type = "character"
    dataset_splits = ({"split": "train", "shards": 1},)

    def generate_samples(self, data_dir, tmp_dir, dataset_split):
        return ({"inputs": "abcdefghij"[: i * 7 % 11], "targets": "b"} for i in range(14))


@pytest.fixture
def batches(tmp_path, monkeypatch):
    def read(problem, window=None, **options):
        batching = Batching(**options, seed=7, epochs=2)
        problem.prepare(tmp_path)
        # NumPy may change what its generators draw, so the order must not come from them.
        # A stream only seeds them for a user's `generate_samples`, and puts them back.
        kept = {name: getattr(np.random, name) for name in ("get_state", "set_state", "seed")}
        monkeypatch.setattr(np, "random", SimpleNamespace(**kept))
        if window:
            return list(problem.stream("train", None, batching, shuffle_n=window))
        return list(problem.numpy_batches("train", tmp_path, batching))

    return read


def order(batches):
    rows = (batch["example_index"].flat for batch in batches)
    return " ".join("".join(np.base_repr(i, 36) for i in row if i >= 0) for row in rows).lower()


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({"batch_size": 4}, "b802 c9a6 3174 5d d520 417a 8b 36c9"),
        ({"max_tokens": 24}, "b80 9 63 7a 4c1 d25 7a c41 25d 9 b80 63"),
        ({"batch_size": 4, "rank": 1, "world_size": 2}, "02 a6 74 d 20 7a b c9"),
    ],
)
def test_a_seed_keeps_its_order(batches, options, wanted):
    assert order(batches(Lengths(), **options)) == wanted


def test_a_seed_keeps_its_packs(batches):
    assert (
        order(batches(Lengths(packed_length=24), batch_size=1))
        == "a58 62d7 1c4 30b9 38b9 a50 62d7 c14"
    )


def test_a_seed_keeps_its_crops(batches):
    found = batches(Lengths(shorten_method="random_crop", tokens_per_sample=3), batch_size=14)
    firsts = [ids[0] - 2 for batch in found for ids in batch["inputs"] if ids[0] > 1]
    assert bytes(firsts).decode() == "cdgaaaaabahabaaaddfbcaeb"


def test_a_seed_keeps_its_mixture(batches, own_registry):
    registry.register_problem(Lengths)
    mixture = Mixture(members={"lengths": 3, "lengths_rev": 2})
    assert (
        order(batches(mixture, batch_size=7))
        == "361ab78 oflqjip 94c52d0 rhenkmg 3b695d7 ca28140 qkgnofh 8c9a602"
    )


def test_a_seed_keeps_its_stream(batches):
    assert (
        order(batches(Lengths(), window=6, batch_size=2))
        == "05 42 13 9a 76 8b cd 14 32 50 97 a6 b8 cd"
    )
