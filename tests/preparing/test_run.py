import pytest
from spoken import read_back, same, write_clips

from utterset import DataError, registry
from utterset.preparing import scan
from utterset.preparing.build import Builder


@pytest.fixture
def made(monkeypatch):
    """The tasks that are encoded. A number among them is how many to allow before Ctrl-C."""
    monkeypatch.setattr(scan, "_TASK_BYTES", 3 * scan._CLIP_WEIGHT)
    log, shard = {"tasks": [], "most": None}, Builder.shard

    def counted(self, task):
        if len(log["tasks"]) == log["most"]:
            raise KeyboardInterrupt
        log["tasks"].append(task.path.name)
        return shard(self, task)

    monkeypatch.setattr(Builder, "shard", counted)
    return log


def prepare(tmp_path, **settings):
    problem = registry.problem("speech_to_text", **settings)
    return problem.prepare(tmp_path / "data", tmp_path / "corpus/manifest.jsonl", workers=1)


def interrupt(tmp_path, made):
    _, clips = write_clips(tmp_path / "corpus", 20)
    made["most"] = 4
    with pytest.raises(KeyboardInterrupt):
        prepare(tmp_path)
    made.update(tasks=[], most=None)
    return clips


def test_an_interrupted_run_goes_on_from_its_finished_shards(tmp_path, made):
    clips = interrupt(tmp_path, made)
    summary = prepare(tmp_path)
    assert made["tasks"] == ["train-00004", "train-00005", "dev-00000"]
    assert summary["splits"]["train"]["seconds"] == pytest.approx(
        sum(len(clips[name][0]) for name in clips if name[-1] != "0") / 16000, abs=0.001
    )
    assert same(read_back(registry.problem("speech_to_text"), tmp_path / "data"), clips)
    assert not list(tmp_path.glob("data/*/unfinished"))


def test_shards_of_other_settings_are_not_used(tmp_path, made):
    interrupt(tmp_path, made)
    prepare(tmp_path, sample_rate=8000)
    assert len(made["tasks"]) == 7


def test_a_shard_that_is_damaged_or_whose_audio_changed_is_made_again(tmp_path, made):
    clips = interrupt(tmp_path, made)
    (shard,) = tmp_path.rglob("train-00001-0.audio")
    shard.write_bytes(shard.read_bytes()[:-1])
    _, other = write_clips(tmp_path / "other", 2, seed=1)
    (tmp_path / "other/clip0001.wav").replace(tmp_path / "corpus/clip0001.wav")
    clips["clip0001"] = other["clip0001"][0], clips["clip0001"][1]
    prepare(tmp_path)
    assert made["tasks"][:3] == ["train-00000", "train-00001", "train-00004"]
    assert same(read_back(registry.problem("speech_to_text"), tmp_path / "data"), clips)


def test_mending_a_bad_file_costs_only_its_own_shard(tmp_path, made):
    write_clips(tmp_path / "corpus", 20)
    bad = tmp_path / "corpus/clip0019.wav"
    content = bad.read_bytes()
    bad.write_bytes(content[:50])
    with pytest.raises(DataError, match="clip0019"):
        prepare(tmp_path)
    bad.write_bytes(content)
    made["tasks"].clear()
    prepare(tmp_path)
    assert made["tasks"] == ["train-00005", "dev-00000"]
