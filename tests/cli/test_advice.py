"""Following an error's advice leads to the right examples."""

import json
import re
import shlex

import pyarrow as pa
import pytest
from prepared_files import WAV, Job, wav
from pyarrow import parquet


def jsonl(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("problem", "first", "second", "answer"),
    [
        ("text_to_text", "instruction", "input", "output"),
        ("text_to_text", "instruction", "context", "response"),
        ("text_to_text", "Question", "Context", "Answer"),
        ("text_to_class", "question", "sentence", "label"),
        ("text_to_class", "premise", "hypothesis", "label"),
        ("text_to_class", "sentence_1", "sentence_2", "label"),
    ],
)
@pytest.mark.parametrize("name", ["t.csv", "t.jsonl"])
def test_half_of_a_pair_is_not_read(cli, tmp_path, name, problem, first, second, answer):
    rows = [{second: "b", first: "a", answer: "x"}, {second: "", first: "c", answer: "x"}]
    table = "".join(",".join(row) + "\n" for row in [rows[0], *(r.values() for r in rows)])
    job = Job(cli, tmp_path, problem, {name: table if name == "t.csv" else jsonl(*rows)})
    job.follow_advice("--on_error=skip")
    assert job.shown("inputs") == ["a\nb", "c"]


def test_a_pair_that_only_a_late_line_shows(cli, tmp_path):
    rows = [{"input": "a", "output": "b"}] * 30 + [
        {"instruction": "c", "input": "a", "output": "b"}
    ]
    job = Job(cli, tmp_path, "text_to_text", {"t.jsonl": jsonl(*rows)})
    job.follow_advice()
    assert job.shown("inputs") == ["a"] * 30 + ["c\na"]


def test_one_of_a_pair_can_be_named(cli, tmp_path):
    job = Job(cli, tmp_path, "text_to_class", {"t.csv": "question,sentence,label\na,b,x\n"})
    assert "TableSource.text_key" in job.refusal()
    notes = job.prepare("--gin_param=TableSource.text_key='sentence'")["notes"]
    assert job.shown("inputs") == ["b"]
    assert any("Not read: 'question'." in note for note in notes)


def test_tab_separated_pairs_in_a_text_file(cli, tmp_path):
    files = {"fra.txt": "Go.\tVa !\tCC-BY\nHi.\tSalut !\tCC-BY\n"}
    job = Job(cli, tmp_path, "text_to_text", files, "fra.txt")
    job.follow_advice()
    assert (job.shown("inputs"), job.shown("targets")) == (["Go.", "Hi."], ["Salut !", "Va !"])


def test_tab_separated_splits_whose_label_comes_first(cli, tmp_path):
    files = {"train.txt": "ham\tsee you soon\nspam\twin a prize\n", "test.txt": "ham\tcall me\n"}
    job = Job(cli, tmp_path, "text_to_class", files)
    assert "those of its like, in .tsv" in job.refusal()
    [advice] = re.findall(r'--gin_param="[^"]*"', job.refusal())
    for path in (tmp_path / "corpus").glob("*.txt"):
        path.rename(path.with_suffix(".tsv"))
    assert list(job.prepare(*shlex.split(advice))["splits"]) == ["train", "test"]
    assert job.shown("targets") == ["ham", "ham", "spam"]


def test_tab_separated_text_under_a_header_of_its_own(cli, tmp_path):
    job = Job(cli, tmp_path, "text_to_class", {"r.txt": "Phrase\tLiked\ngood\t1\n"}, "r.txt")
    assert "['Phrase', 'Liked']. If that is a header, bind TableSource.text_key" in job.refusal()
    job.prepare(
        "--gin_param=TableSource.text_key='Phrase'", "--gin_param=TableSource.label_key='Liked'"
    )
    assert job.shown("inputs") == ["good"]


def test_times_that_are_places_in_uncut_recordings(cli, tmp_path):
    table = (
        "slice_file_name,start,end,class\n1.wav,0,0.5,dog\n2.wav,0.05,0.55,cat\n3.wav,9,9.5,dog\n"
    )
    audio = {f"audio/fold{i % 2}/{i}.wav": wav(0.5) for i in (1, 2, 3)}
    job = Job(cli, tmp_path, "audio_to_class", audio)
    assert "fold0, are parts of the corpus" in job.refusal()
    job = Job(cli, tmp_path, "audio_to_class", {"metadata/all.csv": table})
    job.follow_advice()
    found = sorted((each["id"], each["targets"], each["inputs"]["samples"]) for each in job.shown())
    assert found == [("1", "dog", 8000), ("2", "cat", 8000), ("3", "dog", 8000)]


def test_ids_that_are_a_sentences(cli, tmp_path):
    rows = [{"id": 7, "audio": {"bytes": wav(n / 10)}, "text": "a"} for n in (1, 2, 3)]
    job = Job(cli, tmp_path, "speech_to_text", {"README": ""})
    parquet.write_table(pa.Table.from_pylist(rows), tmp_path / "corpus/all.parquet")
    job.follow_advice()
    assert sorted(each["inputs"]["samples"] for each in job.shown()) == [1600, 3200, 4800]


@pytest.mark.parametrize(
    "subtitles",
    [
        "1\n00:00:01,000 --> 00:00:02,500\nhello\n",
        "WEBVTT\n\n00:01.000 --> 00:02.500\nhello\n",
        "[00:00.000 --> 00:05.000]  hello\n",
        "0:00:01.000,0:00:03.000\nhello\n",
        "1\n00:00:01 --> 00:00:04\nhello\n",
        "[0.00s -> 4.00s] hello\n",
        "[00:00:05] hello\n",
        "0:00\nhello\n0:03\nthere\n",
        "[Script Info]\n[Events]\nDialogue: 0,0:00:01.00,0:00:04.00,Default,,0,0,0,,hello\n",
        "[ti:Song]\n[00:12.34]hello\n",
        "a 1 0.50 0.25 hello\na 1 0.75 0.25 there\n",
        'File type = "ooTextFile"\nObject class = "TextGrid"\n',
    ],
)
def test_timed_text_is_no_transcript(cli, tmp_path, subtitles):
    job = Job(cli, tmp_path, "speech_to_text", {"a.wav": WAV, "a.txt": subtitles})
    assert "a.txt: this file holds" in job.refusal()
    table = {"parts.csv": "audio,start,end,text\na.wav,0,0.05,at 10:30 hello\n"}
    Job(cli, tmp_path, "speech_to_text", table).prepare()
    assert job.shown("targets") == ["at 10:30 hello"]


@pytest.mark.parametrize("said", ["10:30", "10:30.5, 11:45.2 were the laps", "9:00 -> 5:00 shifts"])
def test_a_transcript_may_start_with_a_time(cli, tmp_path, said):
    job = Job(cli, tmp_path, "speech_to_text", {"a.wav": WAV, "a.txt": said})
    job.prepare()
    assert job.shown("targets") == [said]


def test_what_was_skipped_shows_its_cause_in_the_summary(cli, tmp_path):
    job = Job(cli, tmp_path, "language_model", {"t.txt": "plain\nété\n"}, encoding="cp1252")
    assert any("--encoding" in note for note in job.prepare("--on_error=skip")["notes"])
