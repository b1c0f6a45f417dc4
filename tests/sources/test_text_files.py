import pytest
from sources.made_up import PAIRS, PROSE, recognised, write

from utterset.errors import ConfigError, DataError
from utterset.sources import ParallelTextSource, PlainTextSource


@pytest.mark.parametrize(
    ("inputs", "targets"),
    [
        ("train.en", "train.de"),
        ("train.de-en.de", "train.de-en.en"),
        ("x.SOURCE", "x.TARGET"),
        ("src-train.txt", "tgt-train.txt"),
        ("source.txt", "target.txt"),
        ("news.eng_Latn", "news.deu_Latn"),
        ("en/all.txt", "fr/all.txt"),
    ],
)
def test_which_file_is_which_side(tmp_path, inputs, targets):
    write(
        tmp_path, {inputs: "a\rb\n\n c \n\n", targets: "\ufeffx\u2028y\r\n\r\nz", "README.md": ""}
    )
    result = recognised(tmp_path, PAIRS)
    assert (result.field("inputs"), result.field("targets")) == (["a\rb", "c"], ["x\u2028y", "z"])
    assert not result.faults


def test_splits_and_a_choice_of_sides(tmp_path):
    write(tmp_path, {f"{s}.{x}": x for s in ("train", "val") for x in ("cs", "de", "en")})
    with pytest.raises(ConfigError, match="cs, de, en"):
        recognised(tmp_path, PAIRS)
    result = recognised(tmp_path, PAIRS, ParallelTextSource(inputs_side="de", targets_side="cs"))
    assert result.content == [("train#1", "train", "cs"), ("val#1", "dev", "cs")]


def test_a_lost_line_stops_everything_and_an_empty_one_is_a_fault(tmp_path):
    with pytest.raises(DataError, match=r"has 3 lines and .*has 2"):
        recognised(write(tmp_path, {"a.src": "1\n2\n3\n", "a.tgt": "1\n3\n"}), PAIRS)
    result = recognised(write(tmp_path, {"a.tgt": "1\n\n3\n"}), PAIRS)
    assert (result.field("targets"), result.faults[0].place[-7:]) == (["1", "3"], "a.tgt:2")


@pytest.mark.parametrize(
    ("unit", "expected"),
    [
        ("line", ["text", "b, c", "d"]),
        ("paragraph", ["text\nb, c", "d"]),
        ("file", ["text\nb, c\n \nd"]),
    ],
)
def test_units_of_plain_text(tmp_path, unit, expected):
    write(tmp_path, {"a.txt": "\ntext\nb, c\n \nd\n", "LICENSE.txt": "no", "b.png": b"\0\1\2\3"})
    assert recognised(tmp_path, PROSE, PlainTextSource(unit=unit)).field("targets") == expected
    assert recognised(tmp_path / "a.txt", PROSE).notes.startswith("Read as text.")


def test_a_lone_line_is_train(tmp_path):
    assert recognised(write(tmp_path, {"a.txt": "x"}), PROSE).splits == {"a#1": "train"}


def test_files_of_no_pair_are_told_of(tmp_path):
    names = ["test.de", "test.en", "test.en.txt", "train.de.zst", "train.en.zst"]
    result = recognised(write(tmp_path, dict.fromkeys(names, "so\n")), PAIRS)
    assert "Passed over 3 files: test.en.txt, train.de.zst, train.en.zst." in result.notes


def test_a_talks_tags_and_a_file_of_one_language_are_passed_over(tmp_path):
    about = "<url>talks/1</url>\n<talkid>1</talkid>\n"
    files = {
        "train.tags.de-en.de": f"{about}<title>Das Meer</title>\n<b>Es</b>\n",
        "train.tags.de-en.en": f"{about}<title>The sea</title>\n<b>It</b>\n",
        "train.en": "More.\n",
    }
    result = recognised(write(tmp_path, files), PAIRS)
    assert [each.fields for each in result.samples] == [
        {"inputs": "<b>Es</b>", "targets": "<b>It</b>"}
    ]
    assert "train.en, which has no de file" in result.notes
    assert "Passed over 3 lines" in result.notes
