import pytest
from hypothesis import given
from hypothesis import strategies as st
from sources.made_up import write

from utterset.sources.corpus import name_in, open_corpus
from utterset.sources.splits import fixed_split, named_splits, split_named


@given(st.lists(st.integers(0, 50), min_size=1), st.integers(2, 10))
def test_train_is_never_empty_and_dev_only_for_one_unit(units, every):
    splits, _ = fixed_split(units, "file", every)
    assert set(splits) == set(units)
    assert set(splits.values()) == ({"train", "dev"} if len(splits) > 1 else {"train"})


def test_the_note_states_the_rule():
    splits, note = fixed_split(range(21), "file")
    assert [unit for unit, split in splits.items() if split == "dev"] == [0, 10, 20]
    assert "one file in 10 is dev, in order from the first (3 of 21)" in note.text


@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("train_manifest.json", "train"),
        ("dev93.json", "dev"),
        ("ptb.valid.txt", "dev"),
        ("TEST-clean.jsonl", "test"),
        ("myTestset.json", "test"),
        ("test_corpus_train.trees", "train"),
        ("latest_devices_contest.json", None),
    ],
)
def test_a_split_is_a_whole_word_of_a_name(name, split):
    assert split_named(name) == split


@pytest.mark.parametrize(
    ("expected", "note"),
    [
        ({"train.json": "train", "eval.json": "dev"}, "there is no test"),
        ({"train.json": "train", "dev.json": "dev", "eval.json": "test"}, "test is eval.json"),
        ({"train/a.json": "train", "train/val.json": "dev", "test/a.json": "test"}, "dev is"),
        ({"a.json": "train", "test.json": "test"}, "train is a.json"),
        ({"all.json": None, "train.json": "train", "dev.json": "dev"}, "no split: all.json"),
        ({"test-a.json": None, "test-b.json": None}, "only one split"),
        ({"test/a.json": None, "test/b.json": None}, "no splits of its own"),
    ],
)
def test_splits_by_name(tmp_path, expected, note):
    corpus = open_corpus(write(tmp_path, dict.fromkeys(expected, "")), tmp_path)
    splits, notes = named_splits(corpus, corpus.files)
    assert {name_in(corpus, path): splits.get(path) for path in corpus.files} == expected
    assert note in " ".join(note.text for note in notes)
