import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from utterset import Batching, ConfigError
from utterset.permutation import derive_keys, permute
from utterset.pipeline.buckets import make_buckets
from utterset.pipeline.plan import Plan

LENGTHS = st.lists(st.integers(0, 60) | st.integers(0, 300_000), min_size=1, max_size=80)


def epoch(plan, number):
    steps = range(number * plan.steps_per_epoch, (number + 1) * plan.steps_per_epoch)
    return [plan.rows(step).tolist() for step in steps]


@given(st.integers(1, 3000), st.integers(0, 2**63 - 1))
def test_a_permutation_holds_each_position_once(size, seed):
    assert sorted(permute(np.arange(size), size, derive_keys(seed))) == list(range(size))


def test_small_permutations_put_anything_anywhere_about_equally_often():
    keys = derive_keys(np.arange(7000))
    for position in range(7):
        counts = np.bincount(permute(np.full(7000, position), 7, keys))
        assert 850 < counts.min() <= counts.max() < 1150


@pytest.mark.parametrize("size", [2**16, 2**16 + 1, 300_007])
@pytest.mark.parametrize(("bits", "ignored"), [(1, 0), (6, 0), (16, 0), (20, 4)])
def test_a_large_split_is_ordered_as_one_stable_sort_would(size, bits, ignored):
    lengths = np.random.default_rng(size).integers(2**bits, size=size, dtype=np.int32)
    order = make_buckets(lengths, batch_size=32).order
    np.testing.assert_array_equal(order, np.argsort(-(lengths >> ignored), kind="stable"))


def test_the_order_never_changes_between_releases():
    # Saved states rely on it. If it has to change, so does resuming.VERSION.
    assert epoch(Plan(np.arange(12) % 3, batch_size=4, seed=1), 1) == [
        [7, 2, 4, 11],
        [1, 8, 5, 10],
        [9, 0, 6, 3],
    ]


@given(
    LENGTHS,
    st.integers(1, 9).map(lambda n: {"batch_size": n})
    | st.integers(1, 900_000).map(lambda n: {"max_length_sum": n}),
    st.none() | st.integers(0, 99),
    st.none() | st.integers(1, 5),
    st.integers(0, 10**12),
)
def test_every_epoch_holds_each_row_once_within_the_budget(lengths, budget, seed, most, number):
    lengths = np.array(lengths, np.int32)
    plan = Plan(lengths, seed=seed, most_buckets=most, **budget)
    batches = epoch(plan, number)
    assert sorted(row for rows in batches for row in rows) == list(range(len(lengths)))
    assert len(plan.buckets.starts) <= (most or len(lengths))
    for rows in batches:
        if "batch_size" in budget:
            assert len(rows) <= budget["batch_size"]
        else:
            assert len(rows) == 1 or len(rows) * lengths[rows].max() <= budget["max_length_sum"]


def test_seeds_and_epochs_give_other_batches_and_one_seed_the_same():
    lengths = np.random.default_rng(0).integers(5, 50, 2000)
    one, again, other = (Plan(lengths, max_length_sum=400, seed=seed) for seed in (1, 1, 2))
    assert epoch(one, 0) == epoch(again, 0)
    first = set(map(frozenset, epoch(one, 0)))
    for different in (epoch(one, 1), epoch(other, 0)):
        assert len(first & set(map(frozenset, different))) < len(first) / 5


@pytest.mark.parametrize("budget", [{"batch_size": 32}, {"max_length_sum": 4096}])
def test_batches_are_tight_and_nearly_full(budget):
    lengths = np.random.default_rng(0).lognormal(3.1, 0.6, 50_000).astype(np.int32) + 1
    batches = epoch(Plan(lengths, seed=0, **budget), 0)
    room = sum(len(rows) * lengths[rows].max() for rows in batches)
    assert lengths.sum() / room > 0.94
    if "batch_size" in budget:
        assert len(lengths) / len(batches) > 0.95 * 32
    else:
        assert room / len(batches) > 0.9 * 4096


def test_few_buckets_fall_between_clusters():
    lengths = np.repeat([10, 11, 50, 52, 400], 60)
    buckets = Plan(lengths, batch_size=4, most_buckets=3).buckets
    assert buckets.counts.tolist() == [60, 120, 120]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rank": 2, "world_size": 2}, "rank is 2, outside a world_size of 2"),
        ({"rank": 1}, "rank is 1"),
        ({"rank": -1}, "rank must .* not -1"),
        ({"world_size": 0}, "world_size must"),
        ({"world_size": None}, "world_size must"),
        ({"start_step": -1}, "start_step must .* not -1"),
        ({"batch_size": 1.5}, "batch_size must"),
        ({"max_seconds": float("nan")}, "max_seconds must"),
        ({"fixed_shapes": 0}, "fixed_shapes must"),
        ({"batch_size": 2, "max_tokens": 9}, "one budget"),
    ],
)
def test_a_bad_batching_is_named(arguments, message):
    with pytest.raises(ConfigError, match=message):
        Batching(**arguments)
