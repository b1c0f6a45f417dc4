import json

import pytest
from sources.made_up import CLASSES, PAIRS, PROSE, recognised, write

from utterset.errors import ConfigError
from utterset.sources import (
    CsvSource,
    JsonLinesSource,
    LabelledFilesSource,
    ParallelTextSource,
    PlainTextSource,
)


def lines(folder, *rows):
    return write(folder, {"t.jsonl": "".join(json.dumps(row) + "\n" for row in rows)})


def test_a_template_takes_any_column_and_leaves_its_text_as_text(tmp_path):
    row = {"My Title": " {n} ", "meta": {"n": 7, "by": "me"}, "output": "b", "extra": 1}
    source = JsonLinesSource(
        inputs_template="{{{my_title}}} {meta.n}", targets_template="<{output}>"
    )
    result = recognised(lines(tmp_path, row), PAIRS, source)
    assert result.samples[0].fields == {"inputs": "{{n}} 7", "targets": "<b>"}
    assert "Not read: 'meta.by', 'extra'." in result.notes


def test_a_row_with_nothing_for_the_template_is_a_fault(tmp_path):
    rows = [{"a": "x"}, {"a": None, "b": " "}, {"a": ["x"], "b": "y"}]
    result = recognised(lines(tmp_path, *rows), PROSE, JsonLinesSource(targets_template="{a}: {b}"))
    assert result.field("targets") == ["x:"]
    assert [fault.place[-1] for fault in result.faults] == ["2", "3"]


@pytest.mark.parametrize("template", ["", "plain", "{}", "{a", "{a!r}", "{a:>9}", 3])
def test_a_template_must_name_columns(template):
    with pytest.raises(ConfigError, match="inputs_template is a text with"):
        CsvSource(inputs_template=template)


def test_a_column_that_is_not_there_is_named(tmp_path):
    with pytest.raises(ConfigError, match=r"targets_template is 'c', but the keys are 'a'"):
        recognised(lines(tmp_path, {"a": "x"}), PROSE, JsonLinesSource(targets_template="{a}{c}"))


def test_a_template_for_a_label_is_reported(tmp_path):
    source = JsonLinesSource(targets_template="{label}!")
    result = recognised(lines(tmp_path, {"text": "a", "label": "x"}), CLASSES, source)
    assert (result.field("targets"), "not targets_template" in result.notes) == (["x"], True)


def test_columns_that_are_not_read_are_listed_wherever_they_start(tmp_path):
    rows = [{"text": "a", "set": "first"}] * 30 + [{"text": "b", "set": "first", "late": 1}]
    assert "Not read: 'set', 'late'." in recognised(lines(tmp_path, *rows), PROSE).notes


@pytest.mark.parametrize(
    ("kind", "wanted", "files"),
    [
        (CsvSource, PAIRS, {"t.csv": 'source,target\n  a ,"b"\n'}),
        (JsonLinesSource, CLASSES, {"t.jsonl": '{"text": "  a ", "label": " x"}'}),
        (ParallelTextSource, PAIRS, {"t.en": "  a \r\n", "t.de": "b\r\n"}),
        (LabelledFilesSource, CLASSES, {"x/1.txt": "  a \n", "y/1.txt": "b"}),
        (PlainTextSource, {"inputs": "text"}, {"t.txt": "  a \n \n"}),
    ],
)
def test_white_space_is_kept_on_request(tmp_path, kind, wanted, files):
    write(tmp_path, files)
    assert recognised(tmp_path, wanted, kind()).field("inputs")[0] == "a"
    assert recognised(tmp_path, wanted, kind(keep_white_space=True)).field("inputs")[0] == "  a "
