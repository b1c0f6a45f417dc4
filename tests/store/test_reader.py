import errno
import json
from pathlib import Path

import pytest
from spoken import read_back, same, write_clips

from utterset import DataError, StorageError, registry
from utterset.demo import demo_trees


def edit(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("pattern", "damage", "message"),
    [
        ("train*.rows", lambda path: path.write_bytes(path.read_bytes()[:-9]), "is cut off"),
        ("train*.rows", lambda path: path.unlink(), "is missing"),
        ("train*.audio", flip, "checksum has changed"),
        ("train*.rows", flip, "checksum has changed"),
        ("*.index", flip, "checksum has changed"),
        ("manifest.json", lambda path: path.write_text("{"), "is damaged"),
        ("manifest.json", lambda path: edit(path, generation=3), "is damaged"),
        ("manifest.json", lambda path: edit(path, splits={"train": []}), "is damaged"),
        ("manifest.json", lambda path: edit(path, summary={}), "is damaged"),
    ],
)
def test_damage_is_named_and_overwrite_mends_it(tmp_path, pattern, damage, message):
    manifest, clips = write_clips(tmp_path / "corpus")
    data = tmp_path / "data"
    registry.problem("speech_to_text").prepare(data, manifest)
    (path,) = data.rglob(pattern)
    damage(path)
    problem = registry.problem("speech_to_text")
    for use in (
        lambda: list(problem.examples("train", data)),
        lambda: problem.prepare(data, manifest),
    ):
        with pytest.raises(
            DataError, match=f"{path.name} .*{message}.*--overwrite|{path.name} {message}"
        ):
            use()
    problem.prepare(data, manifest, overwrite=True)
    assert same(read_back(problem, data), clips)


def test_a_newer_format_is_neither_read_nor_replaced(tmp_path):
    manifest, _ = write_clips(tmp_path / "corpus")
    problem = registry.problem("speech_to_text")
    problem.prepare(tmp_path / "data", manifest)
    (path,) = (tmp_path / "data").rglob("manifest.json")
    edit(path, format_version=99)
    for use in (problem.examples, lambda _: problem.prepare(tmp_path / "data", overwrite=True)):
        with pytest.raises(DataError, match=r"version 99.*Upgrade utterset"):
            use("train")
    assert list((tmp_path / "data").rglob("*.rows"))


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("encoder.json", lambda path: path.unlink()),
        ("encoder.json", lambda path: edit(path, options=3)),
        ("vocab.subwords", lambda path: path.write_bytes(path.read_bytes()[:99])),
    ],
)
def test_a_damaged_copy_of_a_vocabulary_says_how_to_mend_it(tmp_path, name, damage):
    registry.problem("parsing_english_ptb8k").prepare(tmp_path, demo_trees())
    damage(*tmp_path.rglob(name))
    with pytest.raises(DataError, match=f"(?s)--overwrite.*{name}"):
        registry.problem("parsing_english_ptb8k").examples("train", tmp_path)


def test_a_manifest_that_misnames_its_folder_costs_no_shard(tmp_path):
    registry.problem("parsing_english_ptb8k").prepare(tmp_path, demo_trees())
    shards = set(tmp_path.rglob("*.rows"))
    edit(*tmp_path.rglob("manifest.json"), generation="data-000000000000")
    with pytest.raises(DataError, match="--overwrite"):
        registry.problem("parsing_english_ptb8k").prepare(tmp_path)
    assert set(tmp_path.rglob("*.rows")) == shards


@pytest.mark.parametrize(("method", "name"), [("exists", "stage"), ("read_bytes", "encoder.json")])
def test_a_folder_that_may_not_be_read_is_one_message(tmp_path, monkeypatch, method, name):
    registry.problem("parsing_english_ptb8k").prepare(tmp_path, demo_trees())
    allowed = getattr(Path, method)

    # Permissions do not bind root, which tests may run as.
    def guarded(path, **options):
        if path.name == name:
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return allowed(path, **options)

    monkeypatch.setattr(Path, method, guarded)
    with pytest.raises(StorageError, match=f"{name} cannot be read: Permission denied"):
        registry.problem("parsing_english_ptb8k").examples("train", tmp_path)
