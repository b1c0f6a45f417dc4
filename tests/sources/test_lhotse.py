import gzip
import json
import shutil

import numpy as np
import pytest
import soundfile
from sources.made_up import SOUNDS, recognised
from sources.shard_files import READ_BACK, WRITTEN, copied, facts, prepared_and_streamed

from utterset.audio.clip import read_clip
from utterset.errors import DataError, NotFoundError
from utterset.sources import LhotseSource


def rewrite(path, change):
    lines = gzip.decompress(path.read_bytes()).splitlines(keepends=True)
    path.write_bytes(gzip.compress(b"".join(change(lines))))


@pytest.mark.parametrize("name", ["cuts", "shar"])
def test_it_reads_what_lhotse_reads(name):
    result = recognised(WRITTEN / name)
    assert (facts(result), result.faults) == (READ_BACK[name], [])
    assert "Read as lhotse." in result.notes
    assert "Passed over" not in result.notes


@pytest.mark.parametrize("name", ["cuts", "shar"])
def test_prepare_and_stream(name, tmp_path):
    stored, streamed = prepared_and_streamed(WRITTEN / name, tmp_path)
    assert streamed == sorted(stored.values())
    assert stored.pop("both")  # The average of two channels.
    assert stored == {key: READ_BACK[name][key][1] for key in stored}
    assert len(stored) == 5


def test_splits_follow_the_names():
    splits = recognised(WRITTEN / "cuts").splits
    assert [splits[key] for key in ("clean", "other", "round")] == [
        "test-clean",
        "test-other",
        "train",
    ]
    assert recognised(WRITTEN / "shar").splits["clean"] == "dev"


@pytest.mark.parametrize(
    ("source", "count"),
    [
        ("cuts/made_cuts_train.jsonl.gz", 6),
        ("shar/train/cuts.000001.jsonl.gz", 3),
        ("shar/train/cuts.{000000,000002}.jsonl.gz", 3),
        ("shar/train/recording.{000001..000002}.tar", 4),
    ],
)
def test_some_of_the_files(source, count, tmp_path):
    result = recognised(WRITTEN / source, scratch=tmp_path)
    assert (len(result.samples), result.faults) == (count, [])
    assert facts(result) == {key: READ_BACK["shar"][key] for key in result.splits}


def test_an_archive_of_shar(tmp_path):
    archive = shutil.make_archive(tmp_path / "all", "gztar", WRITTEN / "shar")
    assert facts(recognised(archive, scratch=tmp_path)) == READ_BACK["shar"]


def test_labels_and_metadata(tmp_path):
    folder = copied("shar/dev", tmp_path)
    (folder / "topic.000000.jsonl").write_text('{"cut_id": "clean", "topic": "food"}\n')
    source = LhotseSource(label_key="mood", metadata_keys=["snr", "topic"])
    (sample,) = recognised(folder, SOUNDS, source).samples
    assert sample.fields["targets"] == "glad"
    own = {"speaker": "speaker0", "gender": "f", "recording_id": "long"}
    assert sample.extras == own | {"snr": 12.5, "topic": "food"}


def test_what_cannot_be_represented_is_named():
    result = recognised(WRITTEN / "refused_cuts.jsonl")
    causes = "MixedCut", "PaddingCut", "Speed", "only features", "command", "lacks a part", "no sup"
    assert not result.samples
    for fault, cause in zip(result.faults, causes, strict=True):
        assert cause in fault.reason


def test_a_spoilt_line_costs_only_its_cut(tmp_path):
    path = copied("cuts", tmp_path) / "made_cuts_train.jsonl.gz"
    rewrite(path, lambda lines: [*lines, b"{\n", b'{"id": "odd"}\n'])
    result = recognised(path.parent)
    assert facts(result) == READ_BACK["cuts"]
    assert [fault.place for fault in result.faults] == [f"{path}:6", f"{path}:7"]


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("recording.000002.tar", "audio of this shard is missing"),
        ("cuts.000002.*", "cuts of this shard are missing"),
        ("*.000001.*", "lack 1 shard, from number 1"),
    ],
)
def test_a_missing_shard(pattern, words, tmp_path):
    folder = copied("shar/train", tmp_path)
    for path in folder.glob(pattern):
        path.unlink()
    (fault,) = recognised(folder).faults
    assert words in fault.reason


@pytest.mark.parametrize("name", ["cuts", "snr"])
@pytest.mark.parametrize("change", [reversed, lambda lines: lines[:1], lambda lines: lines * 2])
def test_files_of_a_shard_that_disagree(name, change, tmp_path):
    folder = copied("shar/train", tmp_path)
    if name == "cuts":
        (folder / "snr.000000.jsonl.gz").unlink()
    rewrite(folder / f"{name}.000000.jsonl.gz", change)
    with pytest.raises(DataError, match="disagrees with"):
        recognised(folder)


@pytest.mark.parametrize(
    "name",
    [
        "shar/train/cuts.000001.jsonl.gz",
        "shar/train/recording.000001.tar",
        "cuts/made_cuts_train.jsonl.gz",
    ],
)
def test_a_file_that_is_cut_off(name, tmp_path):
    folder, path = copied(name.partition("/")[0], tmp_path), tmp_path / name
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(DataError, match=f"{path.name} is cut off"):
        recognised(folder)


def test_lhotses_own_fixtures(corpora):
    folder = corpora / "lhotse/test/fixtures"
    first, second = recognised(folder / "ami/cuts.json").samples
    whole = soundfile.read(folder / "ami/ES2011a.Headset-0-40s-46s.wav", dtype="int16")[0]
    assert np.array_equal(read_clip(second.fields["inputs"], 16000), whole[53760:69760])
    assert first.extras["speaker"] != second.extras["speaker"]
    cuts = json.loads((folder / "ljspeech/cuts.json").read_text())
    clips = recognised(folder / "ljspeech").field("inputs")
    assert [len(read_clip(c, 22050)) for c in clips] == [
        c["recording"]["num_samples"] for c in cuts
    ]
    (fault,) = recognised(folder / "mix_cut_test").faults
    assert "MixedCut" in fault.reason
    with pytest.raises(NotFoundError, match="lhotse cut simple"):
        recognised(folder / "mini_librispeech")
