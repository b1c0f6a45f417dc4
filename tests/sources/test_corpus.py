import shutil
import unicodedata

import pytest
from sources.made_up import write

from utterset.errors import DataError, NotFoundError
from utterset.sources.corpus import described, name_in, open_corpus
from utterset.sources.files import Files


def names(source, scratch=None):
    corpus = open_corpus(source, scratch)
    return [name_in(corpus, path) for path in corpus.files]


def test_files_are_listed_in_one_order_without_hidden_ones(tmp_path):
    decomposed = unicodedata.normalize("NFD", "é.txt")
    files = [decomposed, "B/x", "a", "f", "._a", ".git/HEAD", "__MACOSX/B/x"]
    assert names(write(tmp_path, dict.fromkeys(files, ""))) == ["a", "B/x", "f", "é.txt"]


def test_linked_folders_are_followed_once(tmp_path):
    write(tmp_path, {"corpus/real/x": "", "disk/y": "", "unrelated": ""})
    links = {"alias": "real", "far": "../disk", "loop": ".", "up": "..", "broken": "gone"}
    for name, target in links.items():
        (tmp_path / "corpus" / name).symlink_to(target)
    assert names(tmp_path / "corpus") == ["broken", "far/y", "real/x"]


def test_a_file_a_prefix_and_a_path_from_home(tmp_path, monkeypatch):
    write(tmp_path, {"p_train.trees": "", "p_dev.trees": "", "q_train.trees": ""})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert names("p_dev.trees") == ["p_dev.trees"]
    assert names("p") == names("~/p") == ["p_train.trees", "p_dev.trees"]


@pytest.mark.parametrize("source", ["", "no such/corpus"])
def test_a_missing_source(tmp_path, source):
    with pytest.raises(NotFoundError, match="--source"):
        open_corpus(source, tmp_path)


def test_messages_name_the_archive_and_not_the_scratch_folder(tmp_path):
    archive = shutil.make_archive(tmp_path / "c", "gztar", write(tmp_path / "c", {"a/b.wav": ""}))
    first, second = (open_corpus(archive, tmp_path / "scratch") for _ in range(2))
    assert first.root != second.root
    for corpus in (first, second):
        [path] = corpus.files
        message = described(corpus, f"{path}:3: see {path}.")
        assert message == f"{archive}/a/b.wav:3: see {archive}/a/b.wav."
        assert described(corpus, message) == message


def test_a_long_listing_is_a_sequence(tmp_path):
    expected = [tmp_path / f"{i}.{'WAV' if i % 2 else 'txt'}" for i in range(2500)]
    files = Files(tmp_path, (path.name for path in expected))
    assert (list(files), len(files), files[-1]) == (expected, 2500, expected[-1])
    assert files[1020:1030] == expected[1020:1030]
    assert list(files.ending_in([".wav"])) == expected[1::2]


def test_a_workbook_is_not_taken_for_an_archive(tmp_path):
    with pytest.raises(DataError, match="as CSV"):
        open_corpus(write(tmp_path, {"a.XLSX": b"PK"}) / "a.XLSX", tmp_path)
