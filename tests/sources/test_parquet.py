import json

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet
from sources.made_up import CLASSES, recognised, write

from utterset.errors import ConfigError, DataError
from utterset.sources import Clip, ParquetSource


def save(path, table):
    parquet.write_table(pa.table(table) if isinstance(table, dict) else table, path, 2)
    return path


def test_librispeech_is_the_same_as_folders_and_as_parquet(corpora):
    files, rows = (recognised(corpora / name) for name in ("librispeech", "librispeech_parquet"))
    assert set(files.splits.values()) == {"test-clean"}
    merged = [(name, "test", text) for name, _, text in files.content]
    assert (merged, len(rows.samples)) == (rows.content, 43)
    assert set(rows.splits.values()) == {"test"}
    for file, row in zip(files.samples, rows.samples, strict=True):
        assert file.fields["inputs"].path.read_bytes() == row.fields["inputs"].content
        assert file.extras == row.extras == {"speaker": "237"}


def test_audio_as_bytes_or_a_path(tmp_path):
    audio = [{"bytes": b"RIFF", "path": "x.wav"}, {"bytes": None, "path": "a.wav"}, None]
    save(write(tmp_path, {"a.wav": ""}) / "t.parquet", {"audio": audio, "text": list("abc")})
    for key in (None, "audio.array"):
        result = recognised(tmp_path, source=ParquetSource(audio_key=key))
        first, second = result.field("inputs")
        assert (first.content, second) == (b"RIFF", Clip(tmp_path / "a.wav"))
        assert "audio is missing" in result.faults[0].reason
    with pytest.raises(ConfigError, match=r"'audio\.wave'.*'audio\.bytes', 'audio\.path'"):
        recognised(tmp_path, source=ParquetSource(audio_key="audio.wave"))


def test_an_array_keeps_its_type_and_rate(tmp_path):
    samples = pa.array([[1, -2], [3], [4]], pa.list_(pa.int16()))
    save(tmp_path / "t.parquet", {"wav": samples, "sample_rate": [8000] * 3, "text": list("abc")})
    audio = recognised(tmp_path).field("inputs")
    assert [a.samples.tolist() for a in audio] == [[1, -2], [3], [4]]
    assert (audio[0].samples.dtype, audio[0].sample_rate) == (np.int16, 8000)


def test_class_numbers_become_their_names(tmp_path):
    info = {"info": {"features": {"label": {"names": ["neg", "pos"], "_type": "ClassLabel"}}}}
    table = pa.table({"text": list("abc"), "label": [1, 0, -1]})
    save(tmp_path / "t.parquet", table.replace_schema_metadata({"huggingface": json.dumps(info)}))
    result = recognised(tmp_path, CLASSES)
    assert (result.field("targets"), len(result.faults)) == (["pos", "neg"], 1)


def test_missing_repeated_and_cut_off_shards(tmp_path):
    table = {"text": ["a"], "label": ["x"]}
    path = save(tmp_path / "train-00000-of-00002.parquet", table)
    [fault] = recognised(tmp_path, CLASSES).faults
    assert (fault.place, fault.reason[:22]) == (str(path), "only 1 of the 2 shards")
    assert not recognised(path, CLASSES).faults
    save(tmp_path / "train-00000-of-00001.parquet", table)
    with pytest.raises(DataError, match="different runs"):
        recognised(tmp_path, CLASSES)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(DataError, match="cut off"):
        recognised(tmp_path, CLASSES)


def test_shards_named_for_no_split_are_checked_too(tmp_path):
    table = {"text": ["a"], "label": ["x"], "split": ["train"]}
    save(tmp_path / "part-00000-of-00002-3f.parquet", table)
    assert "only 1 of the 2" in recognised(tmp_path, CLASSES).faults[0].reason
    save(tmp_path / "part-00000-of-00002-c9.parquet", table)
    with pytest.raises(DataError, match=r"3f\.parquet and .*c9\.parquet are shards of different"):
        recognised(tmp_path, CLASSES)


def test_shards_with_an_inner_ending_are_a_set_of_their_own(tmp_path):
    for name in ("00000-of-00002.en", "00001-of-00002.en", "00000-of-00002.de"):
        path = save(tmp_path / f"train-{name}.parquet", {"text": [name], "label": ["x"]})
    result = recognised(tmp_path, CLASSES)
    assert len(result.field("inputs")) == 3
    assert [fault.place for fault in result.faults] == [str(path)]


def test_each_set_of_shards_with_no_labels_is_passed_over_by_itself(tmp_path):
    labels = {"train": [0, 1], "test_r1": [1], "test_r2-0": [-1], "test_r2-1": [None, None]}
    for name, each in labels.items():
        save(tmp_path / f"{name}.parquet", {"text": ["a"] * len(each), "label": each})
    result = recognised(tmp_path, CLASSES)
    assert (sorted(result.field("targets")), result.faults) == (["0", "1", "1"], [])
    assert "Passed over test_r2-0.parquet, test_r2-1.parquet, with 3 examples" in result.notes
