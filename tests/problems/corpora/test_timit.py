import json
import shutil
import wave
from collections import Counter

import pytest
from sources.made_up import read, write

from utterset.audio.clip import read_clip
from utterset.errors import ConfigError, NotFoundError
from utterset.problems.corpora.timit import read_timit

TRAIN = [f"TRAIN/DR{8 - n}/FABC{n}" for n in range(7)]
TEST = ["TEST/DR1/MXYZ0"]


def timit(folders=(*TRAIN, *TEST), endings=("WAV",)):
    files = {}
    for folder in folders:
        for sentence in ("SA1", "SX12"):
            files[f"{folder}/{sentence}.WRD"] = "0 5 don't\n5 9 row\n"
            files[f"{folder}/{sentence}.TXT"] = "0 9 Don't row!\n"
            files |= {f"{folder}/{sentence}.{ending}": "audio" for ending in endings}
    return files


def speakers(result, split):
    return sorted({name.partition("_")[0] for name, s in result.splits.items() if s == split})


@pytest.mark.parametrize("protocol", ["tune", "test"])
def test_the_timit_sample(corpora, protocol):
    result = read(read_timit, corpora / "timit_sample", protocol)
    assert Counter(result.splits.values()) == {"train": 90, "dev": 30}
    assert speakers(result, "dev") == ["faem0", "fvmh0", "mbgt0"]
    assert "no TRAIN folder" in result.notes
    assert "not the standard TIMIT benchmark: it is a partial" in result.notes
    for clip, words in zip(result.field("inputs"), result.field("targets"), strict=True):
        assert words.split(" ") == clip.path.with_suffix(".wrd").read_text().split()[2::3]
        with wave.open(str(clip.path)) as sound:
            assert read_clip(clip, 16000).tobytes() == sound.readframes(sound.getnframes())


def test_the_golden_sphere_files(golden):
    expected = json.loads((golden / "t2t/audio_timit_characters_tune.expected.json").read_text())
    result = read(read_timit, golden / "t2t/timit_source", "tune")
    assert result.content == [
        (f"fsyn0_{case['utterance'].lower()}", "train", case["text"]) for case in expected
    ]
    samples = [read_clip(clip, 16000).tolist() for clip in result.field("inputs")]
    assert samples == [case["pcm16_samples"] for case in expected]


def test_tune_holds_out_every_fifth_speaker_of_train(tmp_path):
    result = read(read_timit, write(tmp_path, timit()), "tune")
    assert speakers(result, "dev") == ["fabc0", "fabc5"]
    assert speakers(result, "train") == [f"fabc{n}" for n in (1, 2, 3, 4, 6)]
    assert speakers(result, "test") == ["mxyz0"]
    assert set(result.field("targets")) == {"don't row"}


def test_test_makes_dev_of_the_test_folder(tmp_path):
    result = read(read_timit, write(tmp_path, timit()), "test")
    assert Counter(result.splits.values()) == {"train": 14, "dev": 2}
    assert speakers(result, "dev") == ["mxyz0"]


@pytest.mark.parametrize("part", ["TRAIN", "TEST"])
def test_one_part_alone_is_split_by_speaker(tmp_path, part):
    write(tmp_path, timit([f"{part}/DR1/FABC0", f"{part}/DR1/FABC1"]))
    for source in (tmp_path, tmp_path / part):
        result = read(read_timit, source, "test")
        assert (speakers(result, "dev"), speakers(result, "train")) == (["fabc0"], ["fabc1"])


def test_the_whole_corpus_is_not_called_partial(tmp_path):
    for number in range(630):
        folder = tmp_path / ("TRAIN" if number < 462 else "TEST") / f"DR1/S{number}"
        write(folder, {f"SX{n}.WAV": "" for n in range(10)})
    assert read(read_timit, tmp_path, "test").notes.splitlines() == [
        "Train is TRAIN, and dev is TEST.",
        "This is not the standard TIMIT benchmark: it has Tensor2Tensor's splits, and keeps the "
        "SA sentences.",
    ]


LAYOUTS = {
    "lower case": {name.lower(): text for name, text in timit().items()},
    "deep": {f"test/train/mes données/TIMIT/{name}": text for name, text in timit().items()},
    "twins": timit(endings=("WAV", "WAV.wav", "sph")),
    "only twins": timit(endings=("WAV.wav",)),
    "windows": {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in timit().items()},
    "macos": timit() | {f"{TRAIN[0]}/._SA1.WAV": "", f"{TRAIN[0]}/._SA1.WRD": ""},
    "two copies": timit() | {f"data/{name}": text for name, text in timit().items()},
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("packing", [None, "gztar", "zip"])
def test_every_layout_gives_the_same(tmp_path, layout, packing):
    expected = read(read_timit, write(tmp_path / "plain", timit()), "tune")
    source = write(tmp_path / "copy", LAYOUTS[layout])
    if packing:
        source = shutil.make_archive(tmp_path / "packed", packing, source)
    result = read(read_timit, source, "tune", scratch=tmp_path / "scratch")
    assert (result.content, result.faults) == (expected.content, [])
    assert all(sample.place.startswith(str(source)) for sample in result.samples)
    assert ("Passed over 16 utterances" in result.notes) == (layout == "two copies")


def test_utterances_outside_the_parts_are_noted(tmp_path):
    result = read(read_timit, write(tmp_path, timit([TRAIN[0], "extra/MNEW0"])), "tune")
    assert list(result.splits) == ["fabc0_sa1", "fabc0_sx12"]
    assert "2 utterances outside TRAIN and TEST" in result.notes


def test_an_utterance_in_both_parts_is_a_fault(tmp_path):
    result = read(read_timit, write(tmp_path, timit([TRAIN[0], "TEST/DR1/FABC0"])), "test")
    assert set(result.splits.values()) == {"train"}
    assert [fault.id for fault in result.faults] == ["fabc0_sa1", "fabc0_sx12"]


@pytest.mark.parametrize(
    ("name", "content", "place", "cause"),
    [
        ("SA1.WRD", None, "SA1.WAV", "no .WRD file"),
        ("SA1.WAV", None, "SA1.WRD", "no .WAV"),
        ("SA1.WRD", "\n", "SA1.WRD:1", "no words"),
        ("SA1.WRD", "0 5 a\n\n5 row\n", "SA1.WRD:3", "'5 row'"),
        ("SA1.WRD", b"0 5 caf\xe9\n", "SA1.WRD:1", "not UTF-8"),
        ("SA1.WRD", bytes(range(1, 9)), "SA1.WRD", "not text"),
    ],
)
def test_a_bad_utterance_is_a_fault(tmp_path, name, content, place, cause):
    files = timit(["FABC0"]) | {f"FABC0/{name}": content}
    write(tmp_path, {name: text for name, text in files.items() if text is not None})
    result = read(read_timit, tmp_path, "tune")
    [fault] = result.faults
    assert (fault.place, fault.id) == (f"{tmp_path}/FABC0/{place}", "fabc0_sa1")
    assert cause in fault.reason
    assert list(result.splits) == ["fabc0_sx12"]


def test_another_corpus_is_not_taken_for_timit(tmp_path):
    with pytest.raises(NotFoundError, match=r"SA1\.WRD.*holds a/hello\.wav"):
        read(read_timit, write(tmp_path, {"a/hello.wav": ""}), "tune")


def test_an_unknown_protocol(tmp_path):
    with pytest.raises(ConfigError, match="'core'"):
        read(read_timit, tmp_path, "core")
