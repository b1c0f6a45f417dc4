import multiprocessing
import os

import numpy as np
import pytest
from hooked_problems import prepared, problem_of, tone

from utterset import Batching
from utterset.features import Audio, Text
from utterset.pipeline import plan, sharing
from utterset.transforms import Chunks, Crop


def pairs():
    return {"inputs": Text("byte"), "targets": Text("byte")}


def speech():
    return {"inputs": Audio(), "targets": Text("byte")}


TEXTS = [{"inputs": "a" * (1 + i * 7 % 40), "targets": "b" * (1 + i * 5 % 23)} for i in range(90)]
CLIPS = [{"inputs": tone(0.03 + i / 400), "targets": "c" * (1 + i % 9)} for i in range(40)]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    found = {features: tmp_path_factory.mktemp("shared") for features in (pairs, speech)}
    prepared(found[pairs], pairs, TEXTS)
    prepared(found[speech], speech, CLIPS)
    return found


@pytest.fixture
def share(tmp_path, monkeypatch):
    def start():
        monkeypatch.setattr(sharing, "LEAST_ROWS", 2)
        monkeypatch.setattr(sharing, "_PIECE_ROWS", 7)
        monkeypatch.setenv(sharing.FOLDER_VARIABLE, str(tmp_path))

    return start


def epoch(folder, features=pairs, settings=None, options=None, **batching):
    batching = Batching(**(batching or {"max_tokens": 120}), epochs=1, rank=1, world_size=2)
    problem = problem_of(features, [], **settings or {})
    batches = problem.batch_plan("train", folder, batching, **options or {})
    return [{name: (v.dtype, v.tolist()) for name, v in batch.items()} for batch in batches]


@pytest.mark.parametrize(
    ("features", "settings", "options", "batching"),
    [
        (pairs, {}, {}, {"max_tokens": 30}),
        (pairs, {}, {"hparams": {"max_input_seq_length": 9}}, {"batch_size": 8}),
        (pairs, {}, {"batch_format": "decoder_only"}, {"max_tokens": 150, "fixed_shapes": 3}),
        (pairs, {"packed_length": {"inputs": 35, "targets": 20}}, {}, {"batch_size": 4}),
        (pairs, {"transforms": [Crop(11)]}, {}, {"max_tokens": 60}),
        (pairs, {"transforms": [Chunks(6, features=["inputs"])]}, {}, {"max_tokens": 90}),
        (speech, {}, {"hparams": {"max_input_seq_length": 900}}, {"max_seconds": 0.5}),
    ],
)
def test_a_shared_plan_gives_the_same_batches(
    folders, share, tmp_path, monkeypatch, features, settings, options, batching
):
    own = epoch(folders[features], features, settings, options, **batching)
    share()
    assert epoch(folders[features], features, settings, options, **batching) == own
    assert list(tmp_path.rglob("*.plan"))
    monkeypatch.setattr(plan, "make_buckets", None)
    monkeypatch.setattr(sharing, "_write", None)
    assert epoch(folders[features], features, settings, options, **batching) == own


def test_other_lengths_or_budgets_get_another_plan(folders, share, tmp_path):
    prepared(tmp_path / "other", pairs, TEXTS[::-1])
    runs = [(folder, most) for folder in (folders[pairs], tmp_path / "other") for most in (90, 99)]
    own = [epoch(folder, max_tokens=most) for folder, most in runs]
    share()
    assert [epoch(folder, max_tokens=most) for folder, most in runs] == own


def test_ranks_that_start_together_build_once(share, tmp_path):
    share()

    def make():
        with (tmp_path / "built").open("a") as file:
            file.write("x")
        return {"order": np.arange(1 << 20)}

    def rank():
        os._exit(int(sharing.once(9, make, "facts")["order"][-1] != (1 << 20) - 1))

    ranks = [multiprocessing.get_context("fork").Process(target=rank) for _ in range(4)]
    for each in ranks:
        each.start()
    assert [each.join() or each.exitcode for each in ranks] == [0] * 4
    assert (tmp_path / "built").read_text() == "x"


@pytest.mark.parametrize("pattern", ["*.plan", "*.json"])
def test_a_damaged_plan_is_made_again(folders, share, tmp_path, pattern):
    own = epoch(folders[pairs])
    share()
    epoch(folders[pairs])
    for path in tmp_path.rglob(pattern):
        with path.open("r+b") as file:
            file.write(b"\x03\x01\x02")
    assert epoch(folders[pairs]) == own


def test_with_no_folder_each_rank_keeps_its_own(folders, share, tmp_path, monkeypatch, caplog):
    own = epoch(folders[pairs])
    share()
    (tmp_path / "file").touch()
    monkeypatch.setenv(sharing.FOLDER_VARIABLE, str(tmp_path / "file"))
    assert epoch(folders[pairs]) == own
    assert sharing.FOLDER_VARIABLE in caplog.text


def test_plans_that_nobody_uses_are_deleted(share, tmp_path):
    share()
    old = sharing.once(9, lambda: {"a": np.arange(5)}, "old")["a"]
    (path,) = tmp_path.rglob("*.plan")
    os.utime(path, (0, 0))
    sharing.once(9, lambda: {"a": np.arange(3)}, "new")
    assert not path.exists() and old.tolist() == [0, 1, 2, 3, 4]
