import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from batch_samples import assert_same, examples_of
from hooked_problems import prepared, problem_of, rows_of, tone

from utterset import (
    Batching,
    ConfigError,
    DataError,
    MismatchError,
    Problem,
    SpeechRecognitionProblem,
    Transform,
    read_gin,
    registry,
)
from utterset.features import Array, Audio, Label, Text
from utterset.transforms import Augment, Chunks, Crop, LogMel, Slicer, SpecAugment

ROWS = [list(range(100 * i, 100 * i + 1 + i * 7 % 12)) for i in range(1, 41)]


class Counting(Problem):
    def features(self):
        return {"inputs": Array("int32")}

    def read(self, corpus):
        for i, row in enumerate(ROWS):
            yield {"id": f"n{i}", "inputs": row, "speaker": "abc"[i % 3], "size": 1 + i % 3}


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("counting")
    Counting().prepare(folder)
    return folder


@dataclass(frozen=True)
class Stutter(Transform):
    """Repeats some ids, and marks the repeats."""

    rate: float = 0.5

    def output_features(self, features):
        return features | {"repeats": Array("int32")}

    def max_lengths(self, lengths):
        return dict.fromkeys(("inputs", "repeats"), 2 * lengths["inputs"])

    def apply(self, example, rng):
        ids = example["inputs"].repeat(1 + (rng.random(len(example["inputs"])) < self.rate))
        return {"inputs": ids, "repeats": np.diff(ids, prepend=0) == 0}


def by_example(batches):
    return {index: values for batch in batches for index, values in examples_of(batch)}


WAYS = [
    ({}, {"batch_size": 7}),
    ({}, {"max_tokens": 60}),
    ({}, {"max_tokens": 60, "fixed_shapes": 2}),
    ({"packed_length": 30}, {"batch_size": 3}),
]


@pytest.mark.parametrize(("settings", "batching"), WAYS)
def test_an_example_gets_the_same_draws_however_it_is_batched(data_dir, settings, batching):
    def plan(settings, **options):
        problem = Counting(transforms=[Stutter()], **settings)
        return problem.batch_plan("train", data_dir, Batching(epochs=1, **options))

    alone = by_example(plan({}, batch_size=1))
    assert sum(sum(values["repeats"]) for values in alone.values()) > 80
    for index, values in alone.items():
        kept = [i for i, again in zip(*values.values(), strict=True) if not again]
        assert kept == ROWS[index]
    ranks = [batch for r in range(3) for batch in plan(settings, rank=r, world_size=3, **batching)]
    assert by_example(plan(settings, **batching)) == by_example(ranks) == alone
    assert all(
        b["inputs"].size <= batching.get("max_tokens", 999) for b in plan(settings, **batching)
    )
    stream = Counting(transforms=[Stutter()], **settings).stream
    unfixed = Batching(epochs=1, **batching | {"fixed_shapes": None})
    assert by_example(stream("train", None, unfixed, shuffle_n=16)) == alone


def test_draws_change_with_the_epoch_and_the_seed_and_survive_resuming(data_dir):
    def plan(rate=0.5, state=None, seed=0):
        batching = Batching(batch_size=40, epochs=3, seed=seed)
        problem = Counting(transforms=[Stutter(rate)])
        return problem.batch_plan("train", data_dir, batching, resume_from=state)

    first = plan()
    assert by_example([first[0]]) != by_example([first[1]])
    assert by_example([first[0]]) != by_example([plan(seed=1)[0]])
    assert_same(plan(state=first.state(1)), list(first)[1:])
    assert_same(pickle.loads(pickle.dumps(first)), first)
    assert_same(first.as_dataset().as_numpy_iterator(), first)
    with pytest.raises(MismatchError, match=r"transforms\.0\.rate is 0\.2, and was 0\.5"):
        plan(0.2, first.state(1))


def test_a_transform_runs_in_its_own_modes(data_dir):
    class Always(Stutter):
        modes = ("train", "eval")

    def has_run(transform, mode):
        problem = Counting(transforms=[transform])
        return "repeats" in problem.batch_plan(mode, data_dir, dataset_split="train")[0]

    assert [has_run(Stutter(), mode) for mode in ("train", "eval")] == [True, False]
    assert [has_run(Always(), mode) for mode in ("eval", "infer")] == [True, False]
    assert list(Counting(transforms=[Stutter()]).examples("train", data_dir)[0]) == ["inputs"]


def test_two_of_one_class_draw_apart(data_dir):
    class Noise(Transform):
        def __init__(self, sign):
            self.sign = sign

        def apply(self, example, rng):
            return {"inputs": example["inputs"] + self.sign * rng.integers(10**6)}

    batches = Counting(transforms=[Noise(1), Noise(-1)]).batch_plan("train", data_dir)
    assert all(values["inputs"] != ROWS[i] for i, values in by_example([batches[0]]).items())


def test_gin_and_names_give_transforms_and_a_run_writes_them_back(data_dir, own_registry):
    registry.register_transform(Stutter)
    registry.register_problem(Counting)
    given = Counting(transforms=[Chunks(4, 1), Stutter(0.9)])
    plan = given.batch_plan("train", data_dir, Batching(batch_size=5, epochs=1))
    (file := data_dir / "run.gin").write_text(plan.gin_config())
    run = read_gin(file)
    assert_same(registry.problem(run.problem).batch_plan("train", run.data_dir), plan)
    read_gin(params=["Chunks.length = 4", "Chunks.overlap = 1", "Stutter.rate = 0.9"])
    named = registry.problem("counting", transforms=["chunks", "stutter"])
    assert_same(named.batch_plan("train", data_dir), plan)
    with pytest.raises(ConfigError, match=r"list of transforms.*stutter"):
        registry.problem("counting", transforms=["stuter"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda e: {"inputs": np.tile(e["inputs"], 2)}, r"example n\d+ a length of .*max_lengths"),
        (lambda e: {"inputs": e["inputs"] / 2}, r"example n\d+ as float64 .*int32"),
        (lambda e: {"inputs": e["inputs"][:, None]}, r"example n\d+ .*\[None\] was expected"),
        (lambda e: {"inputs": e["inputs"].astype(int) << 40}, r"example n\d+ as int64"),
        (lambda e: e | {"more": e["inputs"]}, "gave inputs, more.*output_features"),
        (lambda e: {}, "gave nothing"),
        (lambda e: e["inputs"], "must give a dict"),
        (lambda e: e["targets"], r"failed on example n\d+: KeyError"),
    ],
)
def test_a_transform_that_breaks_its_word_is_named(data_dir, change, message):
    class Mine(Transform):
        def apply(self, example, rng):
            return change(example)

    with pytest.raises((ConfigError, DataError), match=f"Mine.*{message}"):
        Counting(transforms=[Mine()]).batch_plan("train", data_dir)[0]


def test_what_a_whole_batch_form_leaves_beyond_a_length_is_padded_over(data_dir):
    class Plus(Transform):
        def apply_batch(self, batch, keys):
            return batch | {"inputs": batch["inputs"] + 1}

    batch = Counting(transforms=[Plus()]).batch_plan("train", data_dir, Batching(batch_size=40))[0]
    assert batch["inputs"].sum() == sum(sum(row) + len(row) for row in ROWS)


@pytest.mark.parametrize(("settings", "batching"), WAYS)
@pytest.mark.parametrize("overlap", [0, 2])
def test_chunks_give_every_id_in_every_epoch(data_dir, settings, batching, overlap):
    def chunks(batches):
        found = []
        for batch in batches:
            parts = batch["example_part"][batch["example_index"] >= 0].tolist()
            real = examples_of({n: v for n, v in batch.items() if n != "example_part"})
            found += [(i, part, v["inputs"]) for (i, v), part in zip(real, parts, strict=True)]
        return sorted(found)

    wanted = [
        (i, part, row[start : start + 5])
        for i, row in enumerate(ROWS)
        for part, start in enumerate(range(0, max(len(row) - overlap, 1), 5 - overlap))
    ]
    problem = Counting(transforms=[Chunks(5, overlap)], **settings)
    ranks = [Batching(epochs=2, rank=r, world_size=2, **batching) for r in range(2)]
    found = chunks(batch for each in ranks for batch in problem.batch_plan("train", data_dir, each))
    assert found == sorted(wanted * 2)
    unfixed = Batching(epochs=1, **batching | {"fixed_shapes": None})
    assert chunks(problem.stream("train", None, unfixed, shuffle_n=16)) == wanted


def test_a_slicer_can_go_by_metadata_and_is_held_within_the_example(data_dir):
    class Heads(Slicer):
        size = 1

        def count(self, examples):
            return np.array(examples.metadata("size"))

        def sizes(self, rows):
            return {"inputs": self.size}

    slicer = Heads()
    (batch,) = Counting(transforms=[slicer]).batch_plan("eval", data_dir, dataset_split="train")
    assert sorted(batch["inputs"][:, 0]) == [
        r[0] for i, r in enumerate(ROWS) for _ in range(1 + i % 3)
    ]
    slicer.size = 2
    with pytest.raises(ConfigError, match=r"Heads takes 2 from 0 on .* example n\d+, which has 1"):
        list(Counting(transforms=[slicer]).batch_plan("train", data_dir, Batching(epochs=1)))
    with pytest.raises(ConfigError, match="Keep one slicer, and list it first"):
        Counting(transforms=[Stutter(), Crop(3)]).batch_plan("train", data_dir)


def test_chunks_repeat_a_label_and_refuse_unlike_sides(tmp_path):
    examples = [{"inputs": "abcde", "targets": "x"}]
    settings = {"transforms": [Chunks(4)]}
    labelled = prepared(
        tmp_path / "a", lambda: {"inputs": Text(), "targets": Label()}, examples, **settings
    )
    batch = labelled.batch_plan("eval", None, Batching(batch_size=9), dataset_split="train")[0]
    assert rows_of(batch, "inputs") == [[99, 100, 101, 102], [103, 1]]
    assert batch["targets"].tolist() == [[0], [0]]
    pairs = prepared(
        tmp_path / "b", lambda: {"inputs": Text(), "targets": Text()}, examples, **settings
    )
    with pytest.raises(ConfigError, match="lengths differ"):
        pairs.batch_plan("train")


def test_the_audio_settings_are_short_for_transforms(tmp_path):
    def features():
        return {"inputs": Audio(), "targets": Label()}

    examples = [{"inputs": tone(0.3 + i / 20), "targets": "ab"[i % 2]} for i in range(9)]
    steps = {"speed": {"prob": 0.7}, "white_noise": {"prob": 1}}
    short = {"shorten_method": "random_crop", "tokens_per_sample": 7000, "augmentor": steps}
    short |= {"audio_format": "log_mel", "mel_normalize": "global", "spec_augment": {}}
    spelt = [Crop(7000), Augment(steps), LogMel(normalize="global"), SpecAugment()]
    one = prepared(tmp_path, features, examples, SpeechRecognitionProblem, **short)
    other = problem_of(features, examples, transforms=spelt)
    plans = [
        p.batch_plan("train", tmp_path, Batching(max_seconds=2, epochs=2)) for p in (one, other)
    ]
    assert_same(*plans)
    assert plans[1][0]["inputs"].shape[2] == 80
    assert other.get_hparams().audio_feature_shape == one.get_hparams().audio_feature_shape == (80,)
