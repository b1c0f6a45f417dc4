"""Schedules, and members that share a batch, against what the batches themselves hold."""

import json
import pickle
import random
from collections import Counter

import numpy as np
import pytest
from batch_samples import CallsBase, Letters, assert_same, examples_of

from utterset import Batching, ConfigError, MismatchError, Mixture, registry
from utterset.demo import demo_speech


class Many(Letters):
    count = 300


class Some(Letters):
    count, letter = 90, "b"


class Long(Letters):
    count, letter = 13, "ccc"


class Hooked(CallsBase, Some):
    pass


KINDS = {"many": Many, "some": Some, "long": Long}
FIRSTS = np.cumsum([0, *(kind.count for kind in KINDS.values())])


@pytest.fixture(autouse=True)
def _registered(own_registry):
    for cls in (*KINDS.values(), Hooked):
        registry.register_problem(cls)


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("members")
    for cls in (*KINDS.values(), Hooked):
        cls().prepare(folder, workers=1)
    return folder


def drawn(seed):
    """A mixture's settings and a batching's. Three seeds in four mix within a batch."""
    rng = random.Random(seed)
    steps = [0, *rng.sample(range(1, 100), rng.randrange(4))]
    members = {name: {s: rng.choice([0, 1, 2, 5]) for s in steps} for name in ("many", "long")}
    members = {"many": members["many"], "some": rng.choice([1, 3]), "long": members["long"]}
    settings = {"members": members, "mix_within_batch": seed % 4 > 0}
    settings["packed_length"] = rng.choice([None, None, 80])
    budget = rng.choice([{"batch_size": rng.randint(1, 12)}, {"max_tokens": rng.randint(80, 400)}])
    return settings, budget | {"seed": seed, "fixed_shapes": rng.choice([None, 3])}


@pytest.mark.parametrize("seed", range(16))
def test_passes_budgets_shapes_and_reports_are_exact(data_dir, seed):
    settings, batching = drawn(seed)
    mixture = Mixture(**settings)
    plan = mixture.batch_plan("train", data_dir, Batching(**batching))
    stored = [{name: ids.tolist() for name, ids in e.items()} for e in mixture.examples("train")]
    batches = [plan[step] for step in range(130)]
    served = [[], [], []]
    for batch in batches:
        firsts = batch["example_index"].reshape(len(batch["inputs"]), -1)[:, 0]
        assert (batch["member_index"] == FIRSTS.searchsorted(firsts, side="right") - 1).all()
        assert len(firsts) <= batching.get("batch_size", np.inf)
        assert max(batch["inputs"].size, batch["targets"].size) <= batching.get(
            "max_tokens", np.inf
        )
        assert not batch["inputs"][
            np.arange(batch["inputs"].shape[1]) >= batch["inputs_length"][:, None]
        ].any()
        for index, example in examples_of(batch):
            assert example == stored[index]
            served[FIRSTS.searchsorted(index, side="right") - 1].append(index)
    for indices, kind in zip(served, KINDS.values(), strict=True):
        for start in range(0, len(indices), kind.count):
            one_pass = indices[start : start + kind.count]
            assert len(set(one_pass)) == len(one_pass)
    if batching["fixed_shapes"]:
        shapes = [
            {tuple(batch[name].shape for name in sorted(batch)) for batch in some}
            for some in (batches, plan.blank_batches())
        ]
        assert shapes[0] <= shapes[1] and len(shapes[1]) <= 9

    start, count = 3 * seed, 1 + 5 * seed
    later = mixture.batch_plan("train", data_dir, Batching(**batching, start_step=start))
    seen = [index for batch in batches[start : start + count] for index, _ in examples_of(batch)]
    shares = list(later.shares(count).values())
    assert sum(share["batches"] for share in shares) == count
    for share, first, end in zip(shares, FIRSTS, FIRSTS[1:], strict=False):
        own = [stored[index] for index in seen if first <= index < end]
        assert share["examples"] == len(own)
        assert share["tokens"] == sum(len(ids) for example in own for ids in example.values())
    used = sum(batch["inputs_length"].sum() for batch in batches[:5])
    room = sum(batch["inputs"].size for batch in batches[:5])
    assert plan.padding(5)["inputs"] == pytest.approx(1 - used / room)


@pytest.mark.parametrize("seed", range(10))
def test_a_run_resumes_at_any_step_on_any_ranks(data_dir, seed):
    settings, batching = drawn(seed)
    whole = Mixture(**settings).batch_plan("train", data_dir, Batching(**batching))
    step, size = [9 * seed, 10**12 + seed][seed % 3 == 0], 2 + seed % 5
    state = json.loads(json.dumps(whole.state(step)))
    ranks = [
        Mixture(**settings).batch_plan(
            "train", data_dir, Batching(**batching, rank=rank, world_size=size), resume_from=state
        )
        for rank in range(size)
    ]
    ranks[0] = pickle.loads(pickle.dumps(ranks[0]))
    for index in (20, 0, 1, 7):
        parts = [rank[index] for rank in ranks]
        assert len({tuple(values.shape for values in part.values()) for part in parts}) == 1
        assert [e for part in parts for e in examples_of(part)] == examples_of(whole[step + index])


@pytest.mark.parametrize("mixes", [False, True])
def test_each_stage_of_a_schedule_has_its_shares(data_dir, mixes):
    members = {"many": {0: 1, 200: 0, 400: 3}, "some": {0: 0, 100: 1}}
    plan = Mixture(members=members, mix_within_batch=mixes).batch_plan(
        "train", data_dir, Batching(5)
    )
    stages = {(0, 100): 0, (100, 200): 0.5, (200, 400): 1, (10**9, 10**9 + 300): 0.25}
    for steps, share in stages.items():
        rows = np.concatenate([plan[step]["member_index"] for step in range(*steps)])
        assert rows.mean() == pytest.approx(share, abs=0.02 * (0 < share < 1))


def test_many_short_stages_add_up(data_dir):
    ramp = {step: step for step in range(1000)}
    members = {"many": ramp, "some": {step: 1000 - step for step in ramp}}
    shares = Mixture(members=members).batch_plan("train", data_dir, Batching(5)).shares(500)
    assert shares["many"]["examples_share"] == pytest.approx(0.25, abs=0.05)


def test_a_schedule_that_changes_nothing_keeps_the_batches(data_dir):
    plans = [
        Mixture(members={"many": weight, "some": 1}).batch_plan(
            "train", data_dir, Batching(9, epochs=2)
        )
        for weight in (2, {0: 2, 17: 2, 40: 2})
    ]
    assert_same(*plans)


@pytest.mark.parametrize("budget", [{"batch_size": 16}, {"max_tokens": 300}])
def test_most_batches_are_mixed_and_an_epoch_is_still_one_pass(data_dir, budget):
    mixture = Mixture(members=["many", "some"], mix_within_batch=True)
    plan = mixture.batch_plan("train", data_dir, Batching(**budget, epochs=3))
    batches = list(plan)
    assert np.mean([len(set(batch["member_index"])) == 2 for batch in batches]) > 0.6
    for start in range(0, len(plan), plan.steps_per_epoch):
        epoch = batches[start : start + plan.steps_per_epoch]
        assert Counter(i for batch in epoch for i, _ in examples_of(batch)) == Counter(range(390))
    assert_same(plan.as_dataset().as_numpy_iterator(), batches)
    assert_same(
        mixture.batch_plan("eval", data_dir),
        Mixture(members=["many", "some"]).batch_plan("eval", data_dir),
    )


@pytest.mark.parametrize("shapes", [None, 2])
def test_mixed_speech_has_the_rows_that_unmixed_speech_has(tmp_path, shapes):
    own = {"problem": "speech_to_text", "source": demo_speech(), "audio_format": "log_mel"}
    members = {"one": own, "two": own | {"augmentor": [(1.0, registry.perturbation("speed")())]}}
    Mixture(members=members).prepare(tmp_path, workers=1)
    batching = Batching(max_seconds=20, epochs=1, fixed_shapes=shapes)
    found = []
    for mixes in (False, True):
        plan = Mixture(members=members, mix_within_batch=mixes).batch_plan(
            "train", tmp_path, batching
        )
        batches = list(plan)
        assert all(np.prod(batch["inputs"].shape[:2]) <= 2000 for batch in batches)
        found.append(dict(example for batch in batches for example in examples_of(batch)))
    assert found[0] == found[1] and len(found[0]) == len(
        Mixture(members=members).examples("train", tmp_path)
    )


def test_a_state_refuses_another_schedule_or_way_of_mixing(data_dir):
    members = {"many": {0: 1, 50: 2}, "some": 1}
    state = Mixture(members=members).batch_plan("train", data_dir).state(9)
    for changed, cause in [
        (Mixture(members=members | {"many": {0: 1, 50: 3}}), "many.50 is 3, and was 2"),
        (Mixture(members=members, mix_within_batch=True), "mix_within_batch is True"),
    ]:
        with pytest.raises(MismatchError, match=cause):
            changed.batch_plan("train", data_dir, resume_from=state)


def test_a_hook_follows_a_schedule_but_cannot_share_a_batch(data_dir):
    hooked, plain = (Mixture(members={"many": {0: 1, 9: 0}, n: 1}) for n in ("hooked", "some"))
    batching = Batching(30, epochs=2, start_step=4)
    assert_same(*(m.numpy_batches("train", data_dir, batching) for m in (hooked, plain)))
    hooked.mix_within_batch = True
    with pytest.raises(ConfigError, match="hooked has a preprocess_example of its own"):
        hooked.batch_plan("train", data_dir)
