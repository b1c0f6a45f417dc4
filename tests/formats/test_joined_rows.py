"""Plans for a format that joins inputs and targets."""

import json
import pickle

import numpy as np
import pytest
from batch_samples import CallsBase, assert_same
from model_samples import facts_of, padded

from utterset import Batching, MismatchError, Mixture, Text2TextProblem, registry
from utterset.formats import KerasFormat, Tokens
from utterset.formats.fitting import bind

# Long inputs go with short targets, so the two longest sides are never one example's.
PAIRS = [
    ("abcdefghijklmnopqrs"[: 1 + n * 7 % 19], "X" * (20 - n * 7 % 19 - n % 4)) for n in range(40)
]
JOINED = {"batch_format": "decoder_only"}
ANSWER = ord("X") + 2


class Questions(Text2TextProblem):
    vocab_type, is_generate_per_split = "character", True

    def generate_samples(self, *_):
        return ({"inputs": inputs, "targets": targets} for inputs, targets in PAIRS)


class Hooked(CallsBase, Questions):
    def dataset_filename(self):
        return "questions"


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    Questions().prepare(folder, workers=1)
    return folder


def ids(text):
    return [*(byte + 2 for byte in text.encode()), 1]


def sequences(batch, entry="targets"):
    steps = np.arange(batch["targets"].shape[1])
    segments = batch.get("targets_segmentation", steps < batch["targets_length"][:, None])
    for row, indices in enumerate(batch["example_index"].reshape(len(segments), -1)):
        for segment, index in enumerate(indices[indices >= 0], 1):
            yield index, batch[entry][row][segments[row] == segment].tolist()


def assert_whole_within(ranks, most):
    found = []
    for parts in zip(*ranks, strict=True):
        (shape,) = {part["targets"].shape for part in parts}
        rows = sum(np.count_nonzero(part["targets_length"]) for part in parts)
        assert max(rows, shape[0]) * shape[1] <= most
        found += [sequence for part in parts for sequence in sequences(part)]
    assert sorted(found) == [(n, ids(a) + ids(b)) for n, (a, b) in enumerate(PAIRS)]


@pytest.mark.parametrize("mode", ["train", "eval"])
@pytest.mark.parametrize("world_size", [1, 3])
@pytest.mark.parametrize("fixed_shapes", [None, 2])
@pytest.mark.parametrize(
    ("packed_length", "width"), [(None, None), (48, 48), ({"inputs": 22, "targets": 26}, 48)]
)
def test_a_batch_keeps_to_the_budget(
    data_dir, mode, world_size, fixed_shapes, packed_length, width
):
    options = {"max_tokens": 100, "epochs": 1, "fixed_shapes": fixed_shapes}
    plans = [
        Questions(packed_length=packed_length).batch_plan(
            mode, data_dir, Batching(rank=rank, world_size=world_size, **options), **JOINED
        )
        for rank in range(world_size)
    ]
    assert_whole_within(plans, 100)
    shapes = {batch["targets"].shape for batch in plans[0]}
    assert not width or {shape[1] for shape in shapes} == {width}
    assert not fixed_shapes or shapes == {b["targets"].shape for b in plans[0].blank_batches()}
    cells = np.concatenate([batch["targets"].ravel() for plan in plans for batch in plan])
    assert plans[0].padding() == {"targets": pytest.approx(np.mean(cells == 0))}


def test_a_packed_row_keeps_its_length_under_batch_size_and_in_keras(data_dir):
    problem, batching = Questions(packed_length=48), Batching(2, epochs=1)
    dataset = problem.batches("train", data_dir, batching, **JOINED)
    assert dataset.element_spec["targets"].shape.as_list() == [None, 48]
    assert_whole_within([dataset.as_numpy_iterator()], 96)
    plan = problem.batch_plan("train", None, batching, batch_format=KerasFormat("decoder_only"))
    assert {y.shape[1] for _, y, _ in pickle.loads(pickle.dumps(plan))} == {48}


@pytest.mark.parametrize("cls", [Questions, Hooked])
def test_hooks_and_streams_keep_to_the_budget(data_dir, cls):
    ranks = [Batching(max_tokens=100, epochs=1, rank=rank, world_size=2) for rank in (0, 1)]
    assert_whole_within([cls().numpy_batches("train", data_dir, b, **JOINED) for b in ranks], 100)
    assert_whole_within(
        [cls().stream("train", None, b, shuffle_n=16, **JOINED) for b in ranks], 100
    )


def test_a_mixture_keeps_to_the_budget(data_dir, own_registry):
    registry.register_problem(Questions)
    mixture = Mixture(members=["questions", "questions_rev"])
    batches = list(mixture.numpy_batches("eval", data_dir, Batching(max_tokens=100), **JOINED))
    assert max(batch["targets"].size for batch in batches) <= 100
    assert sum(len(batch["targets"]) for batch in batches) == 80


def test_prepend_mode_keeps_to_the_budget(data_dir):
    hparams = {"prepend_mode": "prepend_inputs_full_attention"}
    plan = Questions().batch_plan("eval", data_dir, Batching(max_tokens=100), hparams=hparams)
    assert max(batch["targets"].size for batch in plan) <= 100


def test_an_example_is_too_long_by_both_its_sides(data_dir, caplog):
    plan = Questions().batch_plan("train", data_dir, Batching(max_tokens=21), **JOINED)
    assert plan.left_out == sum(len(a) + len(b) + 2 > 21 for a, b in PAIRS) > 0
    assert "too long for max_tokens=21" in caplog.text


@pytest.mark.parametrize("cls", [Questions, Hooked])
@pytest.mark.parametrize("options", [{"max_tokens": 40}, {"batch_size": 7, "world_size": 2}])
def test_inference_gets_the_prompt_and_no_answer(data_dir, cls, options):
    found = []
    for rank in range(options.get("world_size", 1)):
        for batch in cls().numpy_batches(
            "infer", data_dir, Batching(rank=rank, **options), **JOINED
        ):
            assert not any((batch[name] == ANSWER).any() for name in batch)
            assert not batch["loss_weights"].any()
            assert (batch["prefix_mask"].sum(1) == batch["targets_length"]).all()
            assert batch["targets"].size <= options.get("max_tokens", 4 * 21)
            found += sequences(batch, "decoder_inputs")
    assert sorted(found) == [(n, [0, *ids(prompt)]) for n, (prompt, _) in enumerate(PAIRS)]


@pytest.mark.parametrize("inputs", [[], [3, 4]])
def test_with_stored_weights_the_prompt_ends_at_the_first_of_them(inputs):
    rows = [([5, 6, 7, 8], [0, 0, 1, 0]), ([5, 6], [1, 1]), ([5, 6, 7, 8], [0, 0, 0, 0])]
    given = {"inputs": inputs} if inputs else {}
    batch = padded([given | {"targets": t, "loss_weights": w} for t, w in rows], fillers=1)
    facts = facts_of(batch, {"targets": Tokens(0, 2)}, fixed=True, is_inference=True)
    formatter = bind("decoder_only", facts)
    out = formatter(batch)
    assert {n: (a.dtype, a.shape[1:]) for n, a in out.items()} == formatter.spec
    prompts = [[2, *inputs, *own] for own in ([5, 6], [], [5, 6, 7, 8])]
    assert [row for _, row in sequences(out, "decoder_inputs")] == prompts
    assert out["targets"][0].tolist() == [*inputs, 5, 6, 0, 0, 0]
    assert out["targets_length"][-1] == 0 and not out["loss_weights"].any()


def test_a_state_resumes_in_another_format_only_with_the_same_rows(data_dir):
    def plan(batching, **options):
        return Questions().batch_plan("train", data_dir, batching, **options)

    by_rows, by_tokens = Batching(5, epochs=1), Batching(max_tokens=100, epochs=1)
    resumed = plan(by_rows, resume_from=plan(by_rows).state(3), **JOINED)
    assert resumed[0]["example_index"].tolist() == plan(by_rows)[3]["example_index"].tolist()
    joined = plan(by_tokens, **JOINED)
    assert_same(plan(by_tokens, resume_from=joined.state(3), **JOINED), list(joined)[3:])
    with pytest.raises(MismatchError, match="rows is None"):
        plan(by_tokens, resume_from=joined.state(3))


@pytest.mark.parametrize("packed_length", [None, 32])
def test_a_state_that_counts_the_sides_apart_keeps_its_batches(data_dir, caplog, packed_length):
    problem, batching = Questions(packed_length=packed_length), Batching(max_tokens=100, epochs=1)
    apart = problem.batch_plan("train", data_dir, batching)
    resumed = problem.batch_plan("train", data_dir, batching, resume_from=apart.state(2), **JOINED)
    assert "twice max_tokens" in caplog.text and resumed.state(3) == apart.state(3)
    for plan in resumed, pickle.loads(pickle.dumps(resumed)):
        for found, due in zip(plan, list(apart)[2:], strict=True):
            assert np.array_equal(found["example_index"], due["example_index"])
            assert all(found["targets_length"] == due["inputs_length"] + due["targets_length"])
    advised = Batching(max_tokens=100, epochs=1, start_step=2)
    plan = problem.batch_plan("train", data_dir, advised, **JOINED)
    assert max(batch["targets"].size for batch in plan) <= 100


def test_the_command_reports_the_formats_own_plan(data_dir, cli):
    registry.register_problem(Questions)
    flags = ["--problem=questions", f"--data_dir={data_dir}", "--max_tokens=100", "--json"]
    (report,) = cli("batches", *flags, "--batch_format=decoder_only").json
    plan = Questions().batch_plan("train", data_dir, Batching(max_tokens=100), **JOINED)
    assert (report["batches"], report["examples"]) == (plan.steps_per_epoch, 40)
    assert report["padding"] == pytest.approx(plan.padding())
    assert "joined" not in json.dumps(report)
