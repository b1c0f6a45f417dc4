import errno
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time

import pytest
from spoken import read_back, same, snapshot, write_clips

from utterset import (
    Batching,
    ConfigError,
    DataError,
    MismatchError,
    NotFoundError,
    StorageError,
    registry,
)
from utterset.preparing import scan


def speech(**settings):
    return registry.problem("speech_to_text", **settings)


@pytest.fixture
def small_tasks(monkeypatch):
    monkeypatch.setattr(scan, "_TASK_BYTES", 3 * scan._CLIP_WEIGHT)


def command(manifest, data_dir, *flags):
    words = "--problem=speech_to_text", f"--source={manifest}", f"--data_dir={data_dir}", *flags
    return [sys.executable, "-m", "utterset", "prepare", *words]


def test_workers_give_the_same_store_and_the_corpus_is_untouched(tmp_path, small_tasks):
    manifest, clips = write_clips(tmp_path / "mes données", 20)
    before, stores = snapshot(manifest.parent), []
    for workers in (1, 3):
        speech().prepare(tmp_path / str(workers), manifest, workers=workers)
        stores.append({p.name: p.read_bytes() for p in (tmp_path / str(workers)).rglob("*-000*")})
    assert stores[0] == stores[1] and len(stores[0]) > 3
    assert same(read_back(speech(), tmp_path / "3"), clips)
    assert snapshot(manifest.parent) == before


def test_run_again_it_does_nothing(tmp_path):
    manifest, _ = write_clips(tmp_path / "corpus")
    first = speech().prepare(tmp_path / "data", manifest)
    before = snapshot(tmp_path / "data")
    assert speech().prepare(tmp_path / "data", manifest) == first | {"unchanged": True}
    assert speech().prepare(tmp_path / "data")["unchanged"]
    assert snapshot(tmp_path / "data") == before


def test_a_moved_corpus_is_the_same_and_another_is_refused(tmp_path):
    manifest, clips = write_clips(tmp_path / "corpus")
    data = tmp_path / "data"
    speech(targets_encoder="char").prepare(data, manifest)
    moved = shutil.copytree(manifest.parent, tmp_path / "moved", copy_function=shutil.copyfile)
    with pytest.raises(MismatchError, match=r"source .* it is .*moved"):
        speech(source=moved / manifest.name).examples("train", data)
    assert speech().prepare(data, moved / manifest.name)["unchanged"]
    assert len(speech(source=moved / manifest.name).examples("train", data)) == 10
    other, new_clips = write_clips(tmp_path / "other", seed=1)
    with pytest.raises(MismatchError, match=r"the source is .*other"):
        speech().prepare(data, other)
    assert read_back(speech(), data).keys() == clips.keys()
    speech().prepare(data, other, overwrite=True)
    assert same(read_back(speech(), data), new_clips)
    assert len(list(data.glob("*/data-*"))) == 1


@pytest.mark.parametrize("file", ["manifest.jsonl", "clip0003.wav"])
def test_an_edit_that_keeps_the_size_is_noticed(tmp_path, file):
    manifest, _ = write_clips(tmp_path / "corpus")
    speech().prepare(tmp_path / "data", manifest)
    path = manifest.with_name(file)
    content = path.read_bytes()
    path.write_bytes(content[:-4] + bytes([content[-4] ^ 1]) + content[-3:])
    os.utime(path, (1, 1))
    with pytest.raises(MismatchError, match="has changed"):
        speech().prepare(tmp_path / "data", manifest)


def test_bad_examples_stop_it_or_are_listed(tmp_path, small_tasks):
    manifest, clips = write_clips(tmp_path / "corpus")
    (manifest.parent / "clip0007.wav").write_bytes(b"RIFF")
    with pytest.raises(DataError, match=r"manifest.jsonl:8: .*clip0007.wav.*--on_error=skip"):
        speech().prepare(tmp_path / "data", manifest)
    with pytest.raises(NotFoundError, match="utterset prepare --problem=speech_to_text"):
        speech().examples("train", tmp_path / "data")
    manifest.write_text(manifest.read_text() + "{not json\n")
    summary = speech().prepare(tmp_path / "data", manifest, on_error="skip")
    (listed,) = (tmp_path / "data").rglob("skipped.jsonl")
    places = [json.loads(line)["place"] for line in listed.read_text().splitlines()]
    assert sorted(places) == [f"{manifest}:13", f"{manifest}:8"] and summary["skipped"] == 2
    del clips["clip0007"]
    assert same(read_back(speech(), tmp_path / "data"), clips)


def test_what_is_missing_is_said(tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(ConfigError, match="needs a source"):
        speech().prepare(tmp_path / "data")
    for name in ("speech_to_text", "audio_timit_characters_tune", "parsing_english_ptb8k"):
        with pytest.raises(NotFoundError, match="Looked for"):
            registry.problem(name).prepare(tmp_path / "data", tmp_path / "empty", on_error="skip")


def test_a_running_reader_is_not_disturbed(tmp_path):
    first, clips = write_clips(tmp_path / "first")
    second, _ = write_clips(tmp_path / "second", seed=1)
    speech().prepare(tmp_path / "data", first)
    reader = speech()
    batches = reader.numpy_batches("train", tmp_path / "data", Batching(batch_size=2, epochs=1))
    rows = len(next(batches)["inputs"])
    speech(targets_encoder="char").prepare(tmp_path / "data", second, overwrite=True)
    assert rows + sum(len(batch["inputs"]) for batch in batches) == 10
    assert same(read_back(reader, tmp_path / "data"), clips)


def test_killed_at_any_moment_it_leaves_one_whole_store(tmp_path):
    old, old_clips = write_clips(tmp_path / "old")
    new, new_clips = write_clips(tmp_path / "new", 700, seed=1)
    data, kills = tmp_path / "data", 0
    for delay in (0, 0.02, 0.05, 0.1, 0.2, 0.4):
        speech().prepare(data, old, overwrite=True)
        with subprocess.Popen(command(new, data, "--overwrite", "--workers=2")) as process:
            while process.poll() is None and len(list(data.glob("*/data-*"))) < 2:
                time.sleep(0.002)
            time.sleep(delay)
            process.kill()
        kills += process.returncode == -signal.SIGKILL
        found = read_back(speech(), data)
        assert same(found, old_clips) or same(found, new_clips)
    assert kills
    speech().prepare(data, new, overwrite=True)
    assert len([path for path in data.glob("*/*") if path.is_dir()]) == 1


@pytest.mark.parametrize("room", [100, 60_000])
def test_out_of_disk_it_leaves_the_earlier_data(tmp_path, room):
    old, clips = write_clips(tmp_path / "old")
    new, _ = write_clips(tmp_path / "new", 300, seed=1)
    speech().prepare(tmp_path / "data", old)
    done = subprocess.run(
        command(new, tmp_path / "data", "--overwrite", "--workers=2"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "Free some space" in done.stderr, done.stderr
    assert "Traceback" not in done.stderr
    assert same(read_back(speech(), tmp_path / "data"), clips)


def test_two_at_once_do_not_collide(tmp_path):
    manifest, clips = write_clips(tmp_path / "corpus", 300)
    line = command(manifest, tmp_path / "data", "--json")
    processes = [subprocess.Popen(line, stdout=subprocess.PIPE) for _ in range(2)]
    summaries = [json.loads(process.communicate()[0]) for process in processes]
    assert sorted(summary["unchanged"] for summary in summaries) == [False, True]
    assert same(read_back(speech(), tmp_path / "data"), clips)


# Runs an overwrite in a child for each change that it makes to a folder, and ends it just before.
ENDED_AT_EACH_STEP = """if True:
    import itertools, os, shutil, sys
    from utterset import Text2TextProblem
    from utterset.encoders import TokenTextEncoder

    class Words(Text2TextProblem):
        vocab_type, vocab_filename, words = "tokens", "inner/words", ["a", "b"]

        def generate_data(self, data_dir, tmp_dir, task_id=-1):
            os.makedirs(f"{data_dir}/inner", exist_ok=True)
            TokenTextEncoder(None, vocab_list=self.words).store_to_file(f"{data_dir}/inner/words")
            super().generate_data(data_dir, tmp_dir)

        def generate_samples(self, data_dir, tmp_dir, dataset_split):
            yield {"inputs": self.words[-1], "targets": "a"}

    def end_at(steps):
        def hook(event, arguments):
            changes = event.startswith(("os.re", "os.rm", "os.mk", "os.link"))
            if changes and "at-risk" in str(arguments) and not next(steps):
                os._exit(1)
        sys.addaudithook(hook)

    Words().prepare("old")
    for step in itertools.count():
        shutil.rmtree("at-risk", ignore_errors=True)
        shutil.copytree("old", "at-risk")
        if not os.fork():
            problem = Words()
            problem.words = ["b", "a", "new"]
            end_at(itertools.count(step, -1))
            problem.prepare("at-risk", overwrite=True, workers=1)
            os._exit(0)
        status, problem = os.wait()[1], Words()
        (example,) = problem.examples("train", "at-risk")
        print(problem.get_feature_encoders()["inputs"].decode(example["inputs"][:-1]), flush=True)
        if not status:
            break
"""


def test_ended_before_any_step_it_leaves_the_old_data_or_the_new(tmp_path):
    line = [sys.executable, "-c", ENDED_AT_EACH_STEP]
    found = subprocess.check_output(line, cwd=tmp_path, text=True).split()
    assert found == sorted(found) and set(found) == {"b", "new"} and found.count("new") > 1


def test_a_read_only_folder_can_be_up_to_date(tmp_path, monkeypatch):
    source, data_dir = tmp_path / "train.txt", tmp_path / "data"
    source.write_text("one line\n")
    problem = registry.problem("language_model", vocab_type="character")
    first = problem.prepare(data_dir, source)
    before = {path: path.stat().st_mtime_ns for path in data_dir.rglob("*")}

    def read_only(*args, **kwargs):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr("utterset.store.transaction.lock", read_only)
    assert problem.prepare(data_dir, source) == first | {"unchanged": True}
    assert {path: path.stat().st_mtime_ns for path in data_dir.rglob("*")} == before
    with pytest.raises(StorageError, match="Read-only"):
        problem.prepare(data_dir, source, overwrite=True)
    source.write_text("another line\n")
    with pytest.raises(MismatchError, match="has changed"):
        problem.prepare(data_dir, source)
