"""Columns that are kept beside the example, with `metadata_keys`."""

import datetime
import json

import pytest
from hub_sets import speech_row, write_rows
from sources.made_up import PAIRS, PROSE, SPEECH, recognised, write

from utterset import registry
from utterset.encoders import ByteTextEncoder
from utterset.errors import ConfigError
from utterset.sources import (
    CsvSource,
    HuggingFaceSource,
    JsonLinesSource,
    NemoManifestSource,
    ParquetSource,
)

ROWS = [
    {"text": "a", "accent": "Welsh", "age": 30, "snr": 1.5, "native": True, "about": {"n": 0}},
    {"text": "b", "accent": None, "age": 0, "snr": None, "native": False, "about": {"n": 7}},
]
KEYS = ["accent", "age", "snr", "native", "about.n"]
KEPT = [
    {"accent": "Welsh", "age": 30, "snr": 1.5, "native": "true", "about.n": 0},
    {"age": 0, "native": "false", "about.n": 7},
]

pytestmark = pytest.mark.usefixtures("only_this_machine")


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def extras(result):
    return [sample.extras for sample in result.samples]


@pytest.mark.parametrize("cls", [JsonLinesSource, ParquetSource, HuggingFaceSource])
def test_strings_and_numbers_keep_their_types(tmp_path, cls):
    paths = [write(tmp_path, {"t.jsonl": lines(ROWS)}) / "t.jsonl"] * (cls is not ParquetSource)
    paths += [write_rows(tmp_path / "t.parquet", ROWS)] * (cls is not JsonLinesSource)
    for path in paths:
        result = recognised(path, PROSE, cls(metadata_keys=KEYS))
        assert json.dumps(extras(result)) == json.dumps(KEPT)
        assert "Kept as metadata: 'accent', 'age'" in result.notes
        assert "Not read" not in result.notes
        assert extras(recognised(path, PROSE, cls())) == [None, None]


def test_the_cells_of_a_csv_stay_strings(tmp_path):
    write(tmp_path, {"t.csv": "text,Post Code,age\na,007,30\nb, ,NA\n"})
    result = recognised(tmp_path, PROSE, CsvSource(metadata_keys=["post_code", "age"]))
    assert extras(result) == [{"post_code": "007", "age": "30"}, {"age": "NA"}]


def test_a_kept_column_keeps_its_role_too(tmp_path):
    row = {"audio_filepath": "a.wav", "text": "so", "duration": 1.5, "speaker": 12, "id": "u"}
    write(tmp_path, {"m.json": lines([row]), "a.wav": ""})
    source = NemoManifestSource(metadata_keys=["duration", "speaker", "id"])
    [sample] = recognised(tmp_path, SPEECH, source).samples
    assert (sample.id, sample.fields["inputs"].duration_seconds) == ("u", 1.5)
    assert sample.extras == {"duration": 1.5, "speaker": "12", "id": "u"}


def test_a_date_and_the_name_of_embedded_audio_are_strings(tmp_path):
    path = write_rows(tmp_path / "t.parquet", [speech_row(3) | {"day": datetime.date(2020, 1, 2)}])
    result = recognised(path, SPEECH, ParquetSource(metadata_keys=["day", "audio.path"]))
    assert extras(result) == [{"day": "2020-01-02", "audio.path": "3.flac"}]


def test_a_key_may_first_come_late_in_a_file(tmp_path):
    write(tmp_path, {"t.jsonl": lines([{"text": "a"}] * 50 + [{"text": "b", "topic": "x"}])})
    result = recognised(tmp_path, PROSE, JsonLinesSource(metadata_keys=["topic"]))
    assert extras(result) == [None] * 50 + [{"topic": "x"}]


@pytest.mark.parametrize("cls", [CsvSource, HuggingFaceSource])
def test_a_file_may_lack_a_column_but_not_every_file(tmp_path, cls):
    write(tmp_path, {"train.csv": "text,n\na,1\n", "test.csv": "text,topic\nb,x\n"})
    result = recognised(tmp_path, PROSE, cls(metadata_keys=["topic"]))
    assert {s.split: s.extras for s in result.samples} == {"train": None, "test": {"topic": "x"}}
    assert "Of metadata_keys, it has no 'topic'" in result.notes
    with pytest.raises(ConfigError, match=r"names 'topik', but .* no such column.*'topic'"):
        recognised(tmp_path, PROSE, cls(metadata_keys=["topik"]))


def test_a_list_is_a_fault_of_its_row(tmp_path):
    write(tmp_path, {"t.jsonl": lines([{"text": "a", "tag": "x"}, {"text": "b", "tag": ["x"]}])})
    result = recognised(tmp_path, PROSE, JsonLinesSource(metadata_keys=["tag"]))
    assert result.field("targets") == ["a"]
    assert result.faults[0].reason.startswith('"tag" must be a string or a number')


@pytest.mark.parametrize(
    "options",
    [
        {"metadata_keys": ["inputs"], "inputs_key": "src"},
        {"metadata_keys": ["speaker"], "speaker_key": "voice"},
    ],
)
def test_metadata_may_not_take_the_name_of_something_else(tmp_path, options):
    write(tmp_path, {"t.csv": "src,inputs,targets,speaker,voice\na,b,c,d,e\n"})
    with pytest.raises(ConfigError, match="is kept under that name"):
        recognised(tmp_path, PAIRS, CsvSource(**options))


def test_one_name_is_no_list():
    with pytest.raises(ConfigError, match="metadata_keys is a list"):
        CsvSource(metadata_keys="accent")


def test_prepared_examples_have_their_metadata(tmp_path):
    path = write(tmp_path, {"train-00000-of-00001.jsonl": lines(ROWS)})
    source = JsonLinesSource(metadata_keys=KEYS)
    problem = registry.problem(
        "language_model", targets_encoder=ByteTextEncoder(), source_format=source
    )
    problem.prepare(tmp_path / ".data", path)
    examples = problem.examples("train")
    assert [examples.extras(n) for n in range(2)] == [
        kept | {"targets": row["text"]} for kept, row in zip(KEPT, ROWS, strict=True)
    ]
