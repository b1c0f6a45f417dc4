import shutil
from collections import Counter

import pytest
from sources.made_up import read, write

from utterset.errors import NotFoundError
from utterset.problems.corpora.treebank_files import read_treebank


def trees(*words):
    return "".join(f"( (S\n    (NP-SBJ (-NONE- *) )\n    (VP (VB {word}) )))\n" for word in words)


def sections(root, *numbers):
    return write(root, {f"wsj/{n:02}/wsj_{n:02}01.mrg": trees(f"w{n}") for n in numbers})


def test_the_treebank_sample(corpora):
    for clean, words in ((True, 94_084), (False, 100_676)):
        result = read(read_treebank, corpora / "ptb_sample", clean)
        assert (len(result.samples), result.faults) == (3914, [])
        assert sum(len(text.split(" ")) for text in result.field("inputs")) == words
    assert "9 .prd files" in result.notes
    assert "not the standard" in result.notes
    files = {(name.partition("#")[0], split) for name, split in result.splits.items()}
    assert Counter(split for _, split in files) == {"train": 179, "dev": 20}


def test_gum(corpora):
    result = read(read_treebank, corpora / "gum")
    assert (len(result.samples), result.faults) == (3038, [])
    assert not any("ROOT" in tags for tags in result.field("targets"))


def test_cleaning_can_be_switched_off(tmp_path):
    write(tmp_path, {"a.mrg": trees("row")})
    assert read(read_treebank, tmp_path).samples[0].fields == {
        "inputs": "row",
        "targets": "S VP VB /VP /S",
    }
    assert read(read_treebank, tmp_path, clean=False).samples[0].fields == {
        "inputs": "* row",
        "targets": "S NP-SBJ -NONE- /NP-SBJ VP VB /VP /S",
    }


def test_standard_sections(tmp_path):
    write(sections(tmp_path, 0, 1, 2, 21, 22, 23, 24), {"brown/cf01.mrg": trees("brown")})
    result = read(read_treebank, tmp_path)
    assert result.splits == {
        "wsj_0201#1": "train",
        "wsj_2101#1": "train",
        "wsj_2201#1": "dev",
        "wsj_2301#1": "test",
    }
    assert "3 trees in sections that the standard splits leave out: 00, 01, 24" in result.notes
    assert "brown/cf01.mrg" in result.notes
    assert "not the standard" in result.notes


def test_a_corpus_of_the_standard_size_is_not_called_partial(tmp_path):
    sizes = {"WSJ_0201.MRG": 39_832, "WSJ_2201.MRG": 1700, "WSJ_2301.MRG": 2416}
    result = read(read_treebank, write(tmp_path, {k: "(NN a)\n" * n for k, n in sizes.items()}))
    assert result.notes.splitlines() == [
        "Standard splits: train is sections 02-21, dev is 22 and test is 23.",
        "The source is the standard Penn Treebank benchmark.",
    ]


@pytest.mark.parametrize(
    ("numbers", "splits"),
    [
        ((0, 1, 2), ["dev", "train", "train"]),
        ((2, 3, 23), ["dev", "train", "test"]),
        ((22, 23), ["train", "test"]),
        ((23,), ["train"]),
    ],
)
def test_a_partial_corpus_keeps_every_tree(tmp_path, numbers, splits):
    result = read(read_treebank, sections(tmp_path, *numbers))
    assert list(result.splits.values()) == splits
    assert "partial corpus" in result.notes


@pytest.mark.parametrize("pattern", ["{}.txt", "ptb-{}", "en_{}.trees", "{}/part.mrg"])
def test_files_named_for_their_split(tmp_path, pattern):
    names = ("train", "dev", "test")
    write(tmp_path, {pattern.format(name): trees(name) for name in names} | {"README": "Trees."})
    result = read(read_treebank, tmp_path)
    assert {s.fields["inputs"]: s.split for s in result.samples} == {name: name for name in names}


def test_a_prefix_reads_only_its_own_files(tmp_path):
    files = {"wsj_train.trees": "a", "wsj_dev.trees": "b", "brown_train.trees": "c"}
    write(tmp_path, {name: trees(word) for name, word in files.items()})
    result = read(read_treebank, tmp_path / "wsj")
    assert result.splits == {"wsj_train#1": "train", "wsj_dev#1": "dev"}


def test_one_file_with_trees_is_split_by_tree(tmp_path):
    write(tmp_path, {"a.mrg": "\n", "b.mrg": trees(*range(12))})
    result = read(read_treebank, tmp_path)
    assert [name for name, split in result.splits.items() if split == "dev"] == ["b#1", "b#11"]
    assert "No trees are in 1 file: a.mrg" in result.notes


def test_faults_have_file_and_line_and_leave_other_ids_alone(tmp_path):
    text = trees("a") + trees("b")[:-3] + "\n" + trees("c") + "( (NP (-NONE- *)) )\n"
    write(tmp_path, {"x.mrg": text.encode() + b"(NN caf\xe9)\n(NN d)\n"})
    result = read(read_treebank, tmp_path / "x.mrg")
    assert list(result.splits) == ["x#1", "x#3", "x#6"]
    assert [f.place for f in result.faults] == [f"{tmp_path}/x.mrg:{n}" for n in (4, 10, 11)]
    for fault, cause in zip(result.faults, ("opens 2 more", "-NONE-", "UTF-8"), strict=True):
        assert cause in fault.reason


def test_a_split_whose_first_tree_is_damaged_is_still_read(tmp_path):
    write(tmp_path, {"train.txt": "NP (NN a))\n(NP (NN b))\n", "dev.txt": trees("c")})
    result = read(read_treebank, tmp_path)
    assert (result.splits, len(result.faults)) == ({"dev#1": "dev", "train#2": "train"}, 1)


def test_a_second_copy_of_a_file_is_noted_and_a_different_one_is_a_fault(tmp_path):
    files = {"a/wsj_0001.mrg": "x", "b/WSJ_0001.MRG": "x", "c/wsj_0001.mrg": "y"}
    result = read(read_treebank, write(tmp_path, {k: trees(word) for k, word in files.items()}))
    assert result.field("inputs") == ["x"]
    assert "b/WSJ_0001.MRG" in result.notes
    assert [fault.place for fault in result.faults] == [f"{tmp_path}/c/wsj_0001.mrg"]


def test_how_and_where_the_corpus_is_kept_changes_nothing(tmp_path):
    files = {"a/x.ptb": trees("Zoë", "b"), "b/x.ptb": trees("c"), "b/x.mrg": trees("d")}
    plain = read(read_treebank, write(tmp_path / "plain", files))
    windows = {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in files.items()}
    folder = write(tmp_path / "mes données" / "test", windows | {"a/._x.ptb": b"\0\5\x16\7"})
    archive = shutil.make_archive(tmp_path / "train", "zip", folder.parent)
    for source in (folder, archive):
        result = read(read_treebank, source, scratch=tmp_path / "scratch")
        assert (result.content, result.field("inputs")) == (plain.content, plain.field("inputs"))
    assert result.samples[1].place == f"{archive}/test/a/x.ptb:4"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"wsj_0001.prd": "( (S (NP We) (VP row)))"}, "no part-of-speech tags"),
        ({"notes.txt": "No trees."}, r"Looked for files that end in \.mrg.*notes\.txt"),
        ({"empty.mrg": ""}, "No trees found"),
    ],
)
def test_a_source_without_trees_is_an_error(tmp_path, files, message):
    with pytest.raises(NotFoundError, match=message):
        read(read_treebank, write(tmp_path, files))
