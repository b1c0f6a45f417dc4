import csv
import io
import json

import gin
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sources.made_up import CLASSES, PAIRS, PROSE, recognised, write

from utterset.errors import ConfigError, DataError
from utterset.sources import Clip, CsvSource, TsvSource

TEXTS = ["007", "NA", "null", "1,50", 'un "café"', "a;b"]
AUDIO = {f"{i}.wav": "" for i in range(len(TEXTS))}
ROWS = [["audio", "text"], *zip(AUDIO, TEXTS, strict=True)]


def table(rows=ROWS, **options):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **options}).writerows(rows)
    return out.getvalue()


SAVED = {
    "clean": table(),
    "semicolons": table(delimiter=";"),
    "tabs": table(delimiter="\t"),
    "bars": table(delimiter="|"),
    "bare tabs": "".join("\t".join(row) + "\n" for row in ROWS),
    "all quoted": table(delimiter="\t", quoting=csv.QUOTE_ALL),
    "utf-16": table(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "doubled returns": table(lineterminator="\r\r\n"),
    "mark": "\ufeff" + table(),
    "mac": table(lineterminator="\r"),
    "title": 'Audio, text and "notes"\ntext\n,\n' + table(),
    "excel": "sep=;\n" + table(delimiter=";"),
    "empty rows": table().replace("\n", "\n,\n \n"),
    "header": table([[" Audio File", "TRANSCRIPT "], *ROWS[1:]]),
    "empty column": table([[*row, ""] for row in ROWS]),
    "index column": table([[i - 1 if i else "", *row[::-1]] for i, row in enumerate(ROWS)]),
    "wrapped name": table([[r[0], "x" if i else "my\nnotes", r[1]] for i, r in enumerate(ROWS)]),
    "wrapped name, tabs": table(
        [["a\nb\nc", *ROWS[0]], *(["", *r] for r in ROWS[1:])], delimiter="\t"
    ),
    "remarks": table([[*row, "check" * (i == 2)] for i, row in enumerate(ROWS)]),
    "no endings": table().replace(".wav", ""),
    "upper endings": table().replace(".wav", ".WAV"),
    "joined": table(ROWS[:3]) + table([ROWS[0], *ROWS[3:]]),
    "no header": table(ROWS[1:]),
}


@pytest.mark.parametrize("name", ["t.csv", "t.TSV", "t.txt"])
@pytest.mark.parametrize("way", SAVED)
def test_a_table_as_people_save_it(tmp_path, way, name):
    result = recognised(write(tmp_path, AUDIO | {name: SAVED[way]}) / name)
    assert result.content == [(str(i), "train" if i else "dev", t) for i, t in enumerate(TEXTS)]
    assert result.field("inputs") == [Clip(tmp_path / file) for file in AUDIO]
    assert not result.faults


cell = st.text('ab ,;\t"\né', min_size=1, max_size=8).map(lambda text: f"x{text}x")


@given(st.lists(st.tuples(cell, cell), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, rows, separator):
    text = table([("source", "target"), *rows], delimiter=separator)
    result = recognised(write(tmp_path_factory.mktemp("t"), {"t.csv": text}), PAIRS)
    assert list(zip(result.field("inputs"), result.field("targets"), strict=True)) == rows


def test_bare_quotes_in_a_tsv_swallow_no_rows(tmp_path):
    texts = ['"Go on', "and on", 'he said."', '"Whole"', '"Yes," I said']
    write(tmp_path, {"t.tsv": "label\ttext\n" + "".join(f"a\t{text}\n" for text in texts)})
    assert recognised(tmp_path, CLASSES).field("inputs") == texts


def test_quotes_that_could_be_either_are_kept_and_noted(tmp_path):
    write(tmp_path, {"t.tsv": 'label\ttext\na\t"Whole"\n'})
    result = recognised(tmp_path, CLASSES)
    assert (result.field("inputs"), "set quoted" in result.notes) == (['"Whole"'], True)
    assert recognised(tmp_path, CLASSES, TsvSource(quoted=True)).field("inputs") == ["Whole"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,one, two", "3 fields for 2 columns"),
        ("a", "1 field for 2 columns"),
        ('a,"never closed', "not closed"),
        ('a,"Yes" I said', "not closed"),
        ("a, ", '"text" is empty'),
        (",x", "label is missing"),
    ],
)
def test_a_bad_row_spoils_only_itself(tmp_path, row, cause):
    result = recognised(write(tmp_path, {"t.csv": f'label,text\na,x\n{row}\na,"y, z"\n'}), CLASSES)
    assert result.field("inputs") == ["x", "y, z"]
    assert [(f.place[-2:], cause in f.reason) for f in result.faults] == [(":3", True)]


def test_unknown_columns_are_listed_and_can_be_named_in_gin(tmp_path):
    write(tmp_path, {"t.csv": "Frage,Antwort\nwie,so\n"})
    with pytest.raises(ConfigError, match=r"'Frage', 'Antwort'.*TableSource\.inputs_key"):
        recognised(tmp_path, PAIRS)
    gin.parse_config("TableSource.inputs_key = 'antwort'\nCsvSource.targets_key = 'Frage'")
    assert recognised(tmp_path, PAIRS).samples[0].fields == {"inputs": "so", "targets": "wie"}


def test_a_file_with_no_header_loses_no_row(tmp_path):
    write(tmp_path, {"t.csv": "good,1\nbad,0\n"})
    with pytest.raises(ConfigError, match="column_names"):
        recognised(tmp_path, CLASSES)
    source = CsvSource(column_names=["text", "label"])
    assert recognised(tmp_path, CLASSES, source).field("targets") == ["1", "0"]


@pytest.mark.parametrize("header", ["text,text,label", "Text,TEXT,label"])
def test_two_columns_of_one_name_are_refused(tmp_path, header):
    with pytest.raises(DataError, match="Rename one"):
        recognised(write(tmp_path, {"t.csv": f"{header}\na,b,c\n"}), CLASSES)


def test_one_column_keeps_its_commas(tmp_path):
    write(tmp_path, {"t.csv": 'text\none, two\n"three, four"\ntext\n'})
    assert recognised(tmp_path, PROSE).field("targets") == ["one, two", "three, four", "text"]


@pytest.mark.parametrize(
    "content",
    [
        "text\nComment, please\nb\nc\n",
        "text;\nComment, please;\nb;\nc;\n",
        'Text\ntext,by\n"Comment, please",x\nb,x\nc,x\n',
    ],
)
def test_the_header_of_a_language_model_s_table(tmp_path, content):
    result = recognised(write(tmp_path, {"t.csv": content}), PROSE)
    assert result.field("targets") == ["Comment, please", "b", "c"]


def test_a_bare_name_in_two_folders_is_a_fault(tmp_path):
    files = dict.fromkeys(["audio/a.wav", "audio/b.wav", "clips/b.wav"], "")
    result = recognised(write(tmp_path, files | {"meta/t.csv": "file,text\na.wav,x\nb.wav,y\n"}))
    assert result.field("inputs") == [Clip(tmp_path / "audio/a.wav")]
    assert "could be each of" in result.faults[0].reason


def test_files_and_a_column_state_splits(tmp_path):
    files = {f"{name}.csv": "id,en,de\n1,a,b\n" for name in ("train", "valid")}
    result = recognised(write(tmp_path / "a", files | {"stats.csv": "x,y\n"}), PAIRS)
    assert result.splits == {"train#1": "train", "valid#1": "dev"}
    assert "stats.csv" in result.notes
    write(tmp_path / "b", {"t.csv": "text,split\na,Test\nb,validation\nc,other\n"})
    result = recognised(tmp_path / "b", PROSE)
    assert (result.splits, len(result.faults)) == ({"t#1": "test", "t#2": "dev"}, 1)


def test_csv_and_tsv_splits_go_together(tmp_path):
    files = {"train.csv": "text\na", "test.tsv": "text\nb", "test.csv": "text\nb"}
    assert recognised(write(tmp_path, files), PROSE).splits == {
        "test#1": "test",
        "train#1": "train",
    }


def test_an_accented_column_can_be_named_in_windows_1252(tmp_path):
    write(tmp_path, {"t.csv": "Énoncé\nété".encode("cp1252")})
    with pytest.raises(ConfigError, match=r"t.csv:1: .* --encoding"):
        recognised(tmp_path, PROSE, CsvSource(text_key="énoncé"))
    source = CsvSource(text_key="énoncé", encoding="cp1252")
    assert recognised(tmp_path, PROSE, source).field("targets") == ["été"]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("other", ["plain", '"in, quotes"'])
def test_a_lone_return_stays_in_its_field(tmp_path, end, other):
    write(tmp_path, {"t.csv": end.join(["source,target", f"{other},two\rlines", "b,c", ""])})
    result = recognised(tmp_path, PAIRS)
    assert (result.field("targets"), result.faults) == (["two\rlines", "c"], [])


def test_a_lone_return_in_the_first_line(tmp_path):
    write(
        tmp_path, {"bare.tsv": "a\tb\rc\nd\te\n", "pasted.tsv": "id\r\ten\r\tde\r\n1\r\ta\r\tb\r\n"}
    )
    source = TsvSource(column_names=["inputs", "targets"])
    assert recognised(tmp_path / "bare.tsv", PAIRS, source).field("targets") == ["b\rc", "e"]
    assert recognised(tmp_path / "pasted.tsv", PAIRS).field("targets") == ["b"]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_any_line_break_within_quotes_is_a_line_feed(tmp_path, end):
    write(tmp_path, {"t.csv": f'source,target\na,"say ""b""{end}c"\n'})
    assert recognised(tmp_path, PAIRS).field("targets") == ['say "b"\nc']


def test_a_row_that_ends_in_a_lone_return_is_named(tmp_path):
    result = recognised(write(tmp_path, {"t.tsv": "source\ttarget\na\tb\rc\td\ne\tf\n"}), PAIRS)
    assert result.field("targets") == ["f"]
    assert "carriage return" in result.faults[0].reason


def test_returns_in_a_lone_column_are_noted(tmp_path):
    write(tmp_path, {"t.csv": "text\none\rtwo\nthree\n"})
    result = recognised(tmp_path, PROSE)
    assert result.field("targets") == ["one\rtwo", "three"]
    assert "carriage returns, kept as text, first on line 2" in result.notes


def test_excels_macintosh_format(tmp_path):
    write(tmp_path, {"t.csv": 'source,target\ra,"1\n2\n3\n4"\rb,c\r'})
    assert recognised(tmp_path, PAIRS).field("targets") == ["1\n2\n3\n4", "c"]


def test_a_broken_training_file_is_not_passed_over(tmp_path):
    write(tmp_path, {"train.csv": "txet,label\na,b\n", "test.csv": "text,label\na,b\n"})
    with pytest.raises(ConfigError, match=r"train\.csv has no column"):
        recognised(tmp_path, CLASSES)


def test_times_cut_a_recording_in_a_folder_beside_the_table(tmp_path):
    text = "file;start;end;text\na.wav;0,5;1,25;x\na.wav;1:02.5;63;y\na.wav;3;2;z\n"
    result = recognised(write(tmp_path, {"t.csv": text, "clips/a.wav": ""}))
    path = tmp_path / "clips/a.wav"
    assert result.field("inputs") == [Clip(path, 0.5, 0.75), Clip(path, 62.5, 0.5)]
    assert "not after its start" in result.faults[0].reason


def test_nested_keys_of_json_lines(tmp_path):
    write(tmp_path, {"t.jsonl": json.dumps({"translation": {"de": "ja", "en": "yes"}})})
    assert recognised(tmp_path, PAIRS).samples[0].fields == {"inputs": "ja", "targets": "yes"}
    with pytest.raises(ConfigError, match=r"'translation\.de', 'translation\.en'"):
        recognised(tmp_path, CLASSES)
    gin.bind_parameter("TableSource.inputs_key", "translation.en")
    gin.bind_parameter("TableSource.targets_key", "translation.de")
    assert recognised(tmp_path, PAIRS).samples[0].fields == {"inputs": "yes", "targets": "ja"}


def test_dev_has_no_label_that_train_lacks(tmp_path):
    labels = ["rare", *"ab" * 12]
    write(tmp_path, {"t.csv": table([("text", "label"), *(("x", each) for each in labels)])})
    dev = [s.fields["targets"] for s in recognised(tmp_path, CLASSES).samples if s.split == "dev"]
    assert dev == ["a", "b", "a", "b"]


@pytest.mark.parametrize("row", ["question,answer,id", "source,target,lang", "key,input,output"])
def test_a_row_of_usual_names_is_no_header(tmp_path, row):
    write(tmp_path, {"t.csv": f"en,de,note\na,b,1\n{row}\nc,d,2\n"})
    assert recognised(tmp_path, PAIRS).field("inputs") == ["a", row.split(",")[0], "c"]


@pytest.mark.parametrize(
    "names", ["Start (s),End (s)", "start_sec,end_sec", "onset,offset", "Begin Time (s),stop"]
)
def test_times_under_other_names(tmp_path, names):
    write(tmp_path, {"t.csv": f"file,text,{names}\na.wav,x,1,3\n", "a.wav": ""})
    assert recognised(tmp_path).field("inputs") == [Clip(tmp_path / "a.wav", 1, 2)]


@pytest.mark.parametrize("name", ["start_ms", "Start time (ms)", "begin_sample", "offsetFrames"])
def test_times_in_another_unit_are_not_passed_over(tmp_path, name):
    write(tmp_path, {"t.csv": f"file,text,{name}\na.wav,x,100\n", "a.wav": ""})
    with pytest.raises(DataError, match="must be in seconds"):
        recognised(tmp_path)
    whole = recognised(tmp_path, source=CsvSource(offset_key=""))
    assert whole.field("inputs") == [Clip(tmp_path / "a.wav")]


@pytest.mark.parametrize(
    ("values", "splits", "faults"),
    [
        (["", "test", "train"], ["test", "train"], 1),
        (["holdout", "test"], ["test"], 1),
        (["eval", "train", "dev"], ["test", "train", "dev"], 0),
        (["eval", "train"], ["dev", "train"], 0),
        (["history", "driving test"], ["dev", "train"], 0),
    ],
)
def test_a_split_column_is_judged_by_all_its_values(tmp_path, values, splits, faults):
    write(tmp_path, {"t.csv": table([("text", "subset"), *(("x", each) for each in values)])})
    result = recognised(tmp_path, PROSE)
    assert (list(result.splits.values()), len(result.faults)) == (splits, faults)


def test_remarks_on_recordings_are_no_transcripts(tmp_path):
    write(tmp_path, {"log.csv": "file,comment\na.wav,noisy\n", "a.wav": "", "a.txt": "hello"})
    assert recognised(tmp_path).field("targets") == ["hello"]


def test_an_accent_written_in_two_ways_is_one_class(tmp_path):
    write(tmp_path, {"t.csv": "text,label\na,caf\xe9\nb,cafe\u0301\n"})
    assert recognised(tmp_path, CLASSES).field("targets") == ["caf\xe9"] * 2


def test_audio_that_no_row_lists_is_counted(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "c")
    rows = f"file,text\na.wav,x\n{tmp_path}/link/b.wav,y\n"
    write(tmp_path / "c", {"t.csv": rows} | dict.fromkeys(["a.wav", "a.mp3", "b.wav"], ""))
    assert "No example uses" not in recognised(tmp_path / "c").notes
    write(tmp_path / "c", {"a.1.wav": "", "more/a.wav": ""})
    assert "uses 2 audio files of the source, such as a.1.wav" in recognised(tmp_path / "c").notes


def test_an_offset_is_no_end_beside_a_start(tmp_path):
    write(tmp_path, {"t.csv": "file,text,start,offset,dur\na.wav,x,1,9,2\n", "a.wav": ""})
    result = recognised(tmp_path, source=CsvSource(offset_key="start"))
    assert result.field("inputs") == [Clip(tmp_path / "a.wav", 1, 2)]


@pytest.mark.parametrize("separator", "|\t")
def test_a_comma_does_not_part_a_list_with_no_header(tmp_path, separator):
    texts = ["Well, so it is.", '"No," he said.']
    lines = "".join(f"{i}.wav{separator}{text}\n" for i, text in enumerate(texts))
    assert recognised(write(tmp_path, AUDIO | {"l.psv": lines})).field("targets") == texts
    pair = ["I think that it is so, he said.", "Ich glaube schon."]
    result = recognised(write(tmp_path, {"p.txt": separator.join(pair)}) / "p.txt", PAIRS)
    assert list(result.samples[0].fields.values()) == pair


def test_a_compressed_table_in_a_folder_is_told_of(tmp_path):
    write(tmp_path, {"test.csv": "text\nso\n", "train.csv.gz": "", "all.tar.gz": ""})
    assert "1 file still compressed: train.csv.gz" in recognised(tmp_path, PROSE).notes


def test_a_whole_number_is_one_class_however_it_is_written(tmp_path):
    lines = "".join(
        f'{{"text": "a", "label": {label}}}\n' for label in ("1", "1.0", "1.5", '"1.0"')
    )
    result = recognised(write(tmp_path, {"t.jsonl": lines}), CLASSES)
    assert result.field("targets") == ["1", "1", "1.5", "1.0"]


def test_a_file_that_may_repeat_a_lone_split_is_named(tmp_path):
    result = recognised(write(tmp_path, dict.fromkeys(["all.csv", "train.csv"], "text\na")), PROSE)
    assert "together with all.csv, which may repeat it" in result.notes


def test_a_list_of_recordings_and_the_files_of_their_transcripts(tmp_path):
    listed = "0.wav,txt/0.txt\n1.wav,see readme.txt\n2.wav,2.txt\n"
    result = recognised(write(tmp_path, AUDIO | {"t.csv": listed, "txt/0.txt": "zero"}))
    assert result.field("targets") == ["zero", "see readme.txt"]
    assert "no text file 2.txt" in result.faults[0].reason


def test_a_list_of_labels_and_the_files_of_their_texts(tmp_path):
    write(tmp_path, {"t.csv": "text_file,name,label\n1.txt,1.txt,x\n", "1.txt": "one"})
    for key, text in [("text_file", "one"), ("name", "1.txt")]:
        assert recognised(tmp_path, CLASSES, CsvSource(text_key=key)).field("inputs") == [text]


def test_a_bare_name_is_found_deep_in_the_folder_of_audio(tmp_path):
    audio = ["train/a/1.wav", "dev/1.wav", "dev/2.wav", "train/a/README", "train/b/README"]
    files = {"train.csv": "audio,text\n1,a\n2.wav,b\n", "dev.csv": "audio,text\n1.wav,d\n"}
    result = recognised(write(tmp_path, files | {f"audio/{name}": "" for name in audio}))
    assert result.field("inputs") == [Clip(tmp_path / "audio" / name) for name in audio[1::-1]]
    assert ["no audio file" in fault.reason for fault in result.faults] == [True]


def test_a_missing_file_is_not_made_up_for_by_another_speakers(tmp_path):
    files = dict.fromkeys(["audio/ann/1.wav", "audio/bob/1.wav", "audio/bob/2.wav"], "")
    files["audio/ann/t.csv"] = "audio,text\n1.wav,one\n2.wav,two\n"
    result = recognised(write(tmp_path, files))
    assert result.field("targets") == ["one"]
    assert "several folders are called 1.wav" in result.faults[0].reason


@pytest.mark.parametrize(("other", "test"), [("0", []), ("-1", ["-1"])])
def test_a_test_file_with_no_labels(tmp_path, other, test):
    files = {"train.csv": f"text,label\na,1\nb,{other}\n", "test.csv": "text,label\nc,-1\n"}
    result = recognised(write(tmp_path, files), {"inputs": "text", "targets": "label"})
    assert [each.fields["targets"] for each in result.samples if each.split == "test"] == test
    assert ("Passed over test.csv, with 1 example" in result.notes) == (not test)
