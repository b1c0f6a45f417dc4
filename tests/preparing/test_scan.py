"""What counts as a change to a corpus's audio."""

import json
import os
import shutil

import numpy as np
import pytest
import soundfile
from spoken import snapshot, write_clips

from utterset import registry
from utterset.errors import MismatchError


def write(path, level):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.full(800, level), 16000)
    os.utime(path, (1e9, 1e9))


def prepare(corpus, folder, **options):
    line = {"audio_filepath": f"{folder}/1.wav", "text": "a"}
    (corpus / "m.jsonl").write_text(json.dumps(line) + "\n")
    problem = registry.problem("speech_to_text")
    summary = problem.prepare(corpus.parent / "data", corpus / "m.jsonl", workers=1, **options)
    return summary["unchanged"], problem.examples(*summary["splits"])[0]["inputs"][0]


def test_a_manifest_that_names_other_files_is_a_change(tmp_path):
    corpus = tmp_path / "corpus"
    for folder, level in (("clean", 0.25), ("noisy", 0.5), ("twin", 0.25)):
        write(corpus / folder / "1.wav", level)
    assert prepare(corpus, "clean") == (False, 0.25)
    assert prepare(corpus, "twin") == (True, 0.25)
    with pytest.raises(MismatchError, match=r"has changed.*--overwrite"):
        prepare(corpus, "noisy")
    assert prepare(corpus, "noisy", overwrite=True) == (False, 0.5)


def test_a_file_whose_time_was_put_back_is_a_change(tmp_path):
    write(path := tmp_path / "corpus/clean/1.wav", 0.25)
    prepare(tmp_path / "corpus", "clean")
    before = path.stat().st_ctime_ns
    while path.stat().st_ctime_ns == before:
        write(path, 0.5)
    with pytest.raises(MismatchError, match="has changed"):
        prepare(tmp_path / "corpus", "clean")


def test_a_copy_is_no_change(tmp_path):
    write(tmp_path / "corpus/clean/1.wav", 0.25)
    prepare(tmp_path / "corpus", "clean")
    shutil.copytree(tmp_path / "corpus", tmp_path / "copy")
    shutil.rmtree(tmp_path / "corpus")
    shutil.copytree(tmp_path / "copy", tmp_path / "corpus")
    assert (
        prepare(tmp_path / "corpus", "clean") == prepare(tmp_path / "copy", "clean") == (True, 0.25)
    )


def test_an_archive_is_not_decoded_again_for_being_unpacked_again(tmp_path):
    write_clips(tmp_path / "corpus")
    archive = shutil.make_archive(tmp_path / "corpus", "tar", tmp_path / "corpus")
    registry.problem("speech_to_text").prepare(tmp_path / "data", archive)
    before = snapshot(tmp_path / "data")
    assert registry.problem("speech_to_text").prepare(tmp_path / "data", archive)["unchanged"]
    assert snapshot(tmp_path / "data") == before
