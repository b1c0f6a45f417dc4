import bz2
import gzip
import lzma

import pytest
from sources.made_up import PAIRS, PROSE, SOUNDS, recognised
from sources.shard_files import READ_BACK, WRITTEN, copied, facts, prepared_and_streamed, write_tar

from utterset import registry
from utterset.errors import ConfigError, DataError, NotFoundError
from utterset.sources import WebDatasetSource

SHARDS, THEIRS = WRITTEN / "webdataset", READ_BACK["webdataset"]


def test_it_reads_what_webdataset_reads():
    result = recognised(SHARDS)
    assert (facts(result), result.faults) == (THEIRS, [])
    assert list(result.splits.values()) == ["dev"] * 2 + ["train"] * 5
    assert recognised(SHARDS, SOUNDS).field("targets") == list("1001010")


def test_prepare_and_stream_a_pattern(tmp_path):
    pattern = f"{SHARDS}/train-{{000..001}}.tar"
    stored, streamed = prepared_and_streamed(pattern, tmp_path)
    assert stored == {f"v1.0/take{n}": THEIRS[f"v1.0/take{n}"][1] for n in range(4)}
    assert streamed == sorted(stored.values())
    again = registry.problem("speech_to_text")
    again.prepare(tmp_path, pattern)
    assert len(again.examples("train")) == 4


@pytest.mark.parametrize("pattern", ["train-{002..001}.tar", "train-_OP_002..001_CL_.tar"])
def test_a_pattern_gives_the_order(pattern):
    assert list(recognised(SHARDS / pattern).splits) == [f"v1.0/take{n}" for n in (4, 2, 3)]


@pytest.mark.parametrize(
    ("pattern", "error", "words"),
    [
        ("train-{000..999999999}.tar", ConfigError, "a range of over"),
        ("train-{000..003}.tar", NotFoundError, "train-003.tar, which is not there"),
        ("train-{000,000}.tar", ConfigError, "twice"),
        ("train-{000..001.tar", ConfigError, "do not pair up"),
    ],
)
def test_a_wrong_pattern(pattern, error, words):
    with pytest.raises(error, match=words):
        recognised(SHARDS / pattern)


def test_a_path_with_braces_is_no_pattern(tmp_path):
    folder = copied("webdataset", tmp_path).rename(tmp_path / "{a,b}")
    assert facts(recognised(folder)) == THEIRS


def test_one_tar_is_first_an_archive(tmp_path):
    shard, scratch = SHARDS / "train-000.tar", tmp_path / "scratch"
    assert len(recognised(shard, source="webdataset", scratch=scratch).samples) == 2
    assert not scratch.exists()
    assert "Read as sidecar" in recognised(shard, scratch=scratch).notes
    other = write_tar(tmp_path / "a.tar", [("a.wav", b"x"), ("a.json", b'{"text": "yes"}')])
    assert recognised(other, scratch=scratch).content == [("a", "train", "yes")]


def test_a_missing_shard(tmp_path):
    folder = copied("webdataset", tmp_path)
    (folder / "train-001.tar").unlink()
    (fault,) = recognised(folder).faults
    assert "from number 1" in fault.reason
    assert not recognised(folder / "train-{000,002}.tar").faults


def test_no_cut_or_zeroed_header_passes_for_the_end(tmp_path):
    folder = copied("webdataset", tmp_path)
    whole = (path := folder / "train-001.tar").read_bytes()
    second = whole.index(b"v1.0/take3") // 512 * 512 - 1024
    zeroed = whole[:second] + bytes(512) + whole[second + 512 :]
    for content in [
        zeroed,
        whole * 2,
        *(whole[:n] for n in range(0, len(whole.rstrip(b"\0")), 256)),
    ]:
        path.write_bytes(content)
        with pytest.raises(DataError, match=r"train-001\.tar is cut off or damaged"):
            recognised(folder)


def test_spoilt_examples(tmp_path):
    files = {
        "good": [("wav", b"x"), ("TXT", b"yes")],
        "other": [("mp3", b"x"), ("txt", b"no")],
        "mute": [("txt", b"yes")],
        "untold": [("wav", b"x"), ("json", b'{"text": "not the same column"}')],
        "twice": [("wav", b"x"), ("txt", b"a"), ("txt", b"b")],
        "two": [("l.wav", b"x"), ("r.wav", b"y"), ("txt", b"a")],
        "latin": [("wav", b"x"), ("txt", b"caf\xe9 noir")],
        "json": [("wav", b"x"), ("txt", b"a"), ("json", b"{")],
    }
    listed = [(f"{key}.{last}", data) for key, own in files.items() for last, data in own]
    write_tar(tmp_path / "a.tar", [("__meta__/a.txt", b""), ("README", b""), *listed])
    result = recognised(tmp_path)
    assert result.field("targets") == ["yes", "no"]
    assert [fault.id for fault in result.faults] == list(files)[2:]
    assert "files with no ending" in result.notes
    (right,) = recognised(tmp_path, source=WebDatasetSource(audio_key="r.wav")).field("inputs")
    assert right.content == b"y"


def test_text_with_keys_that_restart(tmp_path):
    about = b'{"en": "yes", "de": "ja", "more": {"year": 1999}, "split": "test"}'
    for number in range(2):
        write_tar(tmp_path / f"part-{number}.tar", [("0.json", about)])
    source = WebDatasetSource(id_key="", metadata_keys=["more.year"])
    result = recognised(tmp_path, PAIRS, source)
    assert result.content == [("part-0/0", "train", "ja"), ("part-1/0", "train", "ja")]
    assert result.samples[0].extras == {"more.year": 1999}
    assert "examples that say test are in train" in result.notes
    source = WebDatasetSource(id_key="", text_key="json.en")
    assert recognised(tmp_path, PROSE, source).field("targets") == ["yes", "yes"]


def test_unknown_keys_are_listed(tmp_path):
    write_tar(tmp_path / "a.tar", [("a.wav", b"x"), ("a.json", b'{"said": "yes"}')])
    (fault,) = recognised(tmp_path).faults
    assert "'said'" in fault.reason
    assert "WebDatasetSource.text_key" in fault.reason


@pytest.mark.parametrize(("ending", "codec"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_shards(ending, codec, tmp_path):
    packed = codec.compress((SHARDS / "train-000.tar").read_bytes())
    (path := tmp_path / f"train-000.tar.{ending}").write_bytes(packed)
    assert facts(recognised(tmp_path)) == {key: THEIRS[key] for key in ("v1.0/take0", "v1.0/take1")}
    path.write_bytes(packed[: len(packed) // 2])
    with pytest.raises(DataError, match="cut off or damaged"):
        recognised(tmp_path, source="webdataset")
