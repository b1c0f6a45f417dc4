"""LibriSpeech, LJ Speech, Common Voice, and folders of recordings."""

import shutil
from collections import Counter

import gin
import pytest
from sources.made_up import CLASSES, SOUNDS, recognised, write

from utterset.errors import DataError, NotFoundError
from utterset.sources import LabelledFilesSource, LjSpeechSource


@pytest.mark.parametrize(
    ("folder", "layout", "samples", "faults"),
    [
        ("an4/train_manifest.jsonl", "nemo", 317, 0),
        ("fleurs", "sidecar", 50, 0),
        ("ljspeech", "ljspeech", 8, 0),
        ("common_voice", "sidecar", 4, 1),
        ("librispeech/LibriSpeech/test-clean/237/134500", "librispeech", 43, 0),
    ],
)
def test_real_corpora(corpora, folder, layout, samples, faults):
    result = recognised(corpora / folder)
    assert result.notes.startswith(f"Read as {layout}.")
    assert (len(result.samples), len(result.faults)) == (samples, faults)


def test_spoken_digits_are_labelled_by_their_names(corpora):
    result = recognised(corpora / "fsdd", SOUNDS)
    assert Counter(result.field("targets")) == dict.fromkeys("0123456789", 60)
    for sample in result.samples:
        assert sample.id.startswith(f"{sample.fields['targets']}_{sample.extras['speaker']}_")


def test_librispeech_s_subsets_and_gaps(tmp_path):
    files = {
        "train-clean-100/1/2/1-2.trans.txt": "1-2-0 YES\n1-2-1 NO AUDIO\n",
        "dev-other/3/4/3-4.trans.txt": "3-4-0 IT'S SO\n",
    }
    audio = ["train-clean-100/1/2/1-2-0.flac", "dev-other/3/4/3-4-0.FLAC", "dev-other/3/5/x.flac"]
    folder = write(tmp_path / "c", files | dict.fromkeys(audio, ""))
    for source in (folder, shutil.make_archive(tmp_path / "a", "gztar", folder)):
        result = recognised(source, scratch=tmp_path / "scratch")
        assert result.content == [
            ("3-4-0", "dev-other", "IT'S SO"),
            ("1-2-0", "train-clean-100", "YES"),
        ]
        assert [fault.id for fault in result.faults] == ["x", "1-2-1"]


def test_lj_speech_has_bare_quotes_and_two_texts(tmp_path):
    text = 'a|"In 1455|"In fourteen\nb|so" he said|\nc|gone\nd|\n'
    write(tmp_path, {"metadata.csv": text} | {f"wavs/{name}.WAV": "" for name in "abd"})
    result = recognised(tmp_path)
    assert result.field("targets") == ['"In fourteen', 'so" he said']
    assert [fault.id for fault in result.faults] == ["c", "d"]
    as_written = recognised(tmp_path, source=LjSpeechSource(normalized=False))
    assert as_written.field("targets")[0] == '"In 1455'


def test_a_stray_bar_does_not_cut_an_lj_speech_transcript(tmp_path):
    text = "a|one two\nb|this | that\nc|three four\n"
    write(tmp_path, {"metadata.csv": text} | {f"wavs/{name}.wav": "" for name in "abc"})
    result = recognised(tmp_path)
    assert result.field("targets") == ["one two", "three four"]
    assert [fault.id for fault in result.faults] == ["b"]


@pytest.mark.parametrize(("header", "unread"), [("channel", 1), ("end", 1), ("age", 0)])
def test_a_column_that_may_mean_a_part_of_the_audio_is_not_passed_over(tmp_path, header, unread):
    write(tmp_path, {"list.csv": f"path,text,{header}\na.wav,one,1\n", "a.wav": ""})
    assert recognised(tmp_path).notes.count(f"The column '{header}' is not read") == unread


def test_common_voice_keeps_its_splits_and_quotes(tmp_path):
    header = "client_id\tpath\tsentence\tup_votes\tlocale\n"
    texts = {"a": '"Wait, now"', "b": '"Go', "c": 'on."', "d": "spare"}
    rows = {name: f"p{name}\t{name}.mp3\t{text}\t2\tcy\n" for name, text in texts.items()}
    files = {"train.tsv": "bc", "test.tsv": "a", "dev.tsv": "", "validated.tsv": "abcd"}
    write(tmp_path, {f"cy/{f}": header + "".join(map(rows.get, n)) for f, n in files.items()})
    write(tmp_path, {f"cy/clips/{name}.mp3": "" for name in texts})
    result = recognised(tmp_path)
    assert result.content == [("a", "test", texts["a"]), *((n, "train", texts[n]) for n in "bc")]
    assert (result.samples[0].lang, result.samples[0].extras) == ("cy", {"speaker": "pa"})
    assert "not found" not in result.notes
    write(tmp_path, {"cy/train.tsv": header, "cy/test.tsv": header})
    assert recognised(tmp_path).field("targets") == list(texts.values())


def test_transcripts_beside_their_audio(tmp_path):
    files = {
        "train/a.TXT": " one\r\ntwo \r\n",
        "train/test 1.wav.lab": "é".encode("utf-16"),
        "train/empty.txt": "\n",
        "train/timed.txt": "0.5\t1.0\tword\n",
        "dev/a.txt": "café",
        "dev/._a.txt": b"\0\5",
        "README.txt": "about",
    }
    audio = ["a.WAV", "a.mp3", "test 1.wav", "empty.wav", "timed.wav", "alone.wav", "._a.wav"]
    write(tmp_path, files | {f"train/{name}": "" for name in audio} | {"dev/a.flac": ""})
    result = recognised(tmp_path)
    assert result.content == [
        ("dev/a", "dev", "café"),
        ("train/a", "train", "one\ntwo"),
        ("test 1", "train", "é"),
    ]
    assert [f.place.rpartition("/")[2] for f in result.faults] == [
        "alone.wav",
        "empty.txt",
        "timed.txt",
    ]
    assert all(word in result.notes for word in ("a.mp3", "README.txt"))


@pytest.mark.parametrize(
    "expected",
    [
        {"dog/1.wav": ("train", "dog"), "train/2.wav": ("train", "train")},
        {"test/train/1.wav": ("test", "train"), "train/dog/2.wav": ("train", "dog")},
        {"dog/test/a_1.wav": ("test", "dog"), "train/train/b_2.wav": ("train", "train")},
        {"my_test/test/a_1.wav": ("test", "a"), "my_train/train/b_2.wav": ("train", "b")},
        {"test/dog12.wav": ("test", "dog"), "train/cat-a.1.WAV": ("train", "cat")},
    ],
)
def test_labels_from_folders_and_names(tmp_path, expected):
    result = recognised(write(tmp_path, dict.fromkeys(expected, "")), SOUNDS)
    assert [(s.split, s.fields["targets"]) for s in result.samples] == list(expected.values())


def test_speech_commands_lists_its_splits(tmp_path):
    files = dict.fromkeys(["go/a.wav", "go/b.wav", "up/a.wav", "_background_noise_/n.wav"], "")
    result = recognised(write(tmp_path, files | {"testing_list.txt": "go/a.wav\n"}), SOUNDS)
    assert result.splits == {"go/a": "test", "b": "train", "up/a": "train"}


def test_lists_of_splits_win_over_folders_and_tell_of_gaps(tmp_path):
    files = dict.fromkeys(["train/go/a.wav", "test/up/b.wav", "more/up/c.wav"], "")
    listed = {"testing_list.txt": "./train/go/a.wav\n\ngo/z.wav\n"}
    result = recognised(write(tmp_path, files | listed), SOUNDS)
    assert result.splits == {"a": "test", "b": "train", "c": "train"}
    assert "name 1 file, such as go/z.wav, not found" in result.notes


def test_folders_that_are_all_passed_over_give_nothing(tmp_path):
    result = recognised(write(tmp_path, {"_a/1.wav": "", "_b/1.wav": ""}), SOUNDS)
    assert not result.samples
    assert "Passed over 2 files" in result.notes


def test_the_advice_for_transcripts_kept_apart_works(tmp_path):
    write(tmp_path, {"a/wav/p/x.wav": "", "a/txt/p/x.txt": "so"})
    write(tmp_path, {"b/wavs/x.wav": "", "b/lists/all.txt": "wavs/x.wav|3|so, then"})
    with pytest.raises(NotFoundError, match="cp -r txt"):
        recognised(tmp_path / "a")
    shutil.copytree(tmp_path / "a/txt", tmp_path / "a/wav", dirs_exist_ok=True)
    assert recognised(tmp_path / "a").field("targets") == ["so"]
    with pytest.raises(NotFoundError, match=r"\.psv.*column_names"):
        recognised(tmp_path / "b")
    (tmp_path / "b/lists/all.txt").rename(tmp_path / "b/lists/all.psv")
    gin.bind_parameter("TableSource.column_names", ["audio", "speaker", "text"])
    assert recognised(tmp_path / "b").field("targets") == ["so, then"]


def test_names_that_start_with_no_class_need_a_pattern(tmp_path):
    write(tmp_path, dict.fromkeys(["take_1_sad.wav", "take_2_glad.wav", "take_3.wav"], ""))
    with pytest.raises(DataError, match="label_pattern"):
        recognised(tmp_path, SOUNDS)
    result = recognised(tmp_path, SOUNDS, LabelledFilesSource(label_pattern=r"_([a-z]+)\.wav"))
    assert (result.field("targets"), len(result.faults)) == (["sad", "glad"], 1)


def test_texts_in_a_folder_for_each_class(tmp_path):
    files = {"train/pos/1.txt": "good\n", "train/urls.txt": "x", "test/neg/1.txt": "bad"}
    result = recognised(write(tmp_path, files), CLASSES)
    assert result.content == [("test/neg/1", "test", "neg"), ("train/pos/1", "train", "pos")]


def test_a_folder_in_no_layout_lists_those_looked_for(tmp_path):
    with pytest.raises(NotFoundError, match=r"Kaldi.*\.txt or \.lab.*holds a\.wav"):
        recognised(write(tmp_path, {"a.wav": ""}))


@pytest.mark.parametrize(
    ("lines", "texts", "speakers"),
    [
        ("a|Hi there|0\nb|So it is|1", ["Hi there", "So it is"], ["0", "1"]),
        ("audio_file|text|speaker_name\na|x y|ann\nb|y z|bo", ["x y", "y z"], ["ann", "bo"]),
        ("a|你好|Li Na\nb|再见|Li Na", ["你好", "再见"], ["Li Na", "Li Na"]),
        ("a|ann|Hi there\nb|ann|So", ["Hi there", "So"], [None, None]),
        ("a|1|one\nb|2|two", ["one", "two"], [None, None]),
    ],
)
def test_a_speaker_in_the_third_field_is_no_transcript(tmp_path, lines, texts, speakers):
    result = recognised(write(tmp_path, {"metadata.csv": lines, "a.wav": "", "b.wav": ""}))
    assert (result.field("targets"), result.faults) == (texts, [])
    assert [sample.extras and sample.extras["speaker"] for sample in result.samples] == speakers


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ("train.json", r"Did you mean train\.jsonl\?"),
        ("*.jsonl", "give the folder"),
        ("train.jsonl,dev.jsonl", "give the folder"),
        ("ftp://name/train.jsonl", "ftp://name.*download it"),
    ],
)
def test_a_source_that_is_not_there_gets_advice(tmp_path, monkeypatch, source, advice):
    monkeypatch.chdir(write(tmp_path, {"train.jsonl": ""}))
    with pytest.raises(NotFoundError, match=advice):
        recognised(source)
