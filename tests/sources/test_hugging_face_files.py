import gzip
import json

import datasets
import numpy as np
import pytest
from hub_sets import clip, flac, hub, serving, tarred, zipped
from sources.made_up import CLASSES, PAIRS, PROSE, SOUNDS, SPEECH, recognised, write

from utterset import registry
from utterset.audio.chain import AudioChain
from utterset.errors import ConfigError, DataError
from utterset.sources import HuggingFaceSource, Sample
from utterset.sources.choose import open_source

pytestmark = pytest.mark.usefixtures("only_this_machine")


@pytest.fixture
def made(tmp_path):
    return lambda files: write(tmp_path / "set", files)


def read(path, wanted, options=None, **cfg):
    return recognised(f"hf:{path}", wanted, HuggingFaceSource(hf_data_cfg=cfg, **options or {}))


def values(result):
    return sorted(tuple(sample.fields.values()) for sample in result.samples)


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


TABLES = {
    "a field too many": ("csv", "input,output\na, b,c\nd,e\n", [("d", "e")], 1),
    "a field too few": ("csv", "input,output,note\na,b\nc,d,e\n", [("c", "d")], 1),
    "semicolons": ("csv", "input;output\na, b;c\n", [("a, b", "c")], 0),
    "a header twice": ("csv", "input,output\na,b\ninput,output\n", [("a", "b")], 0),
    "not numbers": (
        "csv",
        "input,output\n007,NA\n1.50,null\n",
        [("007", "NA"), ("1.50", "null")],
        0,
    ),
    "bare quotes": ("tsv", 'input\toutput\n"a\tb\nc"\td\n', [('"a', "b"), ('c"', "d")], 0),
    "a quotation": ("tsv", 'input\toutput\n"No" is it\tb\n', [('"No" is it', "b")], 0),
    "mixed types": (
        "jsonl",
        lines(*({"input": "a", "output": v} for v in ['"b"', "007", 12, "é\n'", "null"])),
        [("a", '"b"'), ("a", "007"), ("a", "null"), ("a", "é\n'")],
        1,
    ),
    "a date": ("jsonl", lines({"input": "a", "output": "2020-01-02"}), [("a", "2020-01-02")], 0),
    "a broken line": ("jsonl", lines({"input": "a", "output": "b"}) + '{"inp', [("a", "b")], 1),
}


@pytest.mark.parametrize("case", TABLES)
def test_a_table_gives_what_it_gives_without_hf(made, case):
    ending, text, rows, faults = TABLES[case]
    folder = made({f"train.{ending}": text})
    ours, direct = read(folder, PAIRS), recognised(folder, PAIRS)
    assert (values(ours), len(ours.faults)) == (rows, faults)
    assert values(direct) == rows
    assert [(f.place, f.reason) for f in ours.faults] == [
        (f.place, f.reason) for f in direct.faults
    ]


@pytest.mark.parametrize("name", ["a.tsv", "a.tsv.gz", "a.zip"])
def test_a_table_that_is_remote_or_packed(made, name):
    text = 'input\toutput\n"żółw\t007\nb"\tNA\n'.encode("cp1250")
    folder = made({"a.tsv": text, "a.tsv.gz": gzip.compress(text), "a.zip": zipped({"a": text})})
    with serving(folder) as server:
        for root in (folder, server.url):
            result = read("csv", PAIRS, {"encoding": "cp1250"}, data_files=f"{root}/{name}")
            assert values(result) == [('"żółw', "007"), ('b"', "NA")]


def test_the_advice_on_quotes_and_headers_works(made):
    folder = made({"train.csv": '"No" it is,x\n'})
    with pytest.raises(ConfigError, match="hf_data_cfg's column_names"):
        read(folder, CLASSES)
    named = {"column_names": ["text", "label"]}
    assert "quoted = False" in read(folder, CLASSES, **named).faults[0].reason
    for bare in ({"quoted": False}, {"quoting": 3}):
        assert values(read(folder, CLASSES, **named, **bare)) == [('"No" it is', "x")]


def test_options_that_only_pandas_has(made):
    folder = made({"train.csv": "# made\ntext,label\nNA,007\n"})
    result = read(folder, CLASSES, skiprows=1)
    assert values(result) == [("NA", "007")] and "rules of pandas, since skiprows" in result.notes
    for body, cause in [("a, b,c\n", "first row has more fields"), ("a,b\nc, d,e\n", "line 4")]:
        made({"train.csv": f"# made\ntext,label\n{body}"})
        with pytest.raises(DataError, match=rf"train\.csv.*{cause}"):
            read(folder, CLASSES, skiprows=1)
    made({"train.csv": "# made\ntext,label\nżółw,x\n".encode("cp1250")})
    with pytest.raises(DataError, match=r"train\.csv is not UTF-8.*--encoding"):
        read(folder, CLASSES, skiprows=1)
    assert values(read(folder, CLASSES, {"encoding": "cp1250"}, skiprows=1)) == [("żółw", "x")]


def test_pandas_is_told_whether_quotes_enclose_fields(made):
    folder = made({"train.tsv": '"a\tx\nb"\ty\n'})
    headless = {"header": None, "text_key": "0", "label_key": "1"}
    cfg = headless | {"data_files": str(folder / "train.tsv"), "sep": "\t"}
    with pytest.raises(DataError, match=r"train\.tsv .*'quoted': True or False"):
        read("csv", CLASSES, **cfg)
    assert values(read("csv", CLASSES, **cfg, quoted=False)) == [('"a', "x"), ('b"', "y")]
    assert values(read("csv", CLASSES, **cfg, quoted=True)) == [("a\tx\nb", "y")]


def test_declared_features(made):
    features = {"text": datasets.Value("string"), "label": datasets.ClassLabel(names=["no", "yes"])}
    rows = [{"text": 12, "label": "yes"}, {"text": "NA", "label": 0}, {"text": "c", "label": 2}]
    folder = made({"a.csv": "text,label\n12,yes\nNA,0\nc,2\n", "a.json": lines(*rows)})
    for builder in ("csv", "json"):
        file = str(folder / f"a.{builder}")
        result = read(builder, CLASSES, data_files=file, features=datasets.Features(features))
        assert values(result) == [("12", "yes"), ("NA", "no")]
        assert "is 2, but its classes are 0 to 1" in result.faults[0].reason


@pytest.mark.parametrize(
    ("text", "cfg"),
    [
        (json.dumps([{"text": "007"}, {"text": "2020-01-02"}], indent=1), {}),
        (json.dumps(["007", "2020-01-02"]), {}),
        ('{"text": "007",\n "n": 1}\n{\n"text": "2020-01-02"}', {}),
        (
            json.dumps({"v": 1, "data": [{"text": "007"}, {"text": "2020-01-02"}]}),
            {"field": "data"},
        ),
        (json.dumps({"data": {"text": ["007", "2020-01-02"]}}), {"field": "data"}),
    ],
)
def test_json_that_is_not_in_lines(made, text, cfg):
    folder = made({"train.json": text, "train2.json": ""})
    assert read(folder, PROSE, **cfg).field("targets") == ["007", "2020-01-02"]
    made({"train.json": text[:-1]})
    with pytest.raises(DataError, match=r"train\.json:\d+: this is not JSON"):
        read(folder, PROSE, **cfg)


@pytest.mark.parametrize(
    "spec", ["train[:35%]", "train[-3:]+test[1:2]", "train[2:4]+test", "train[:0]+test[1:]"]
)
def test_a_slice_has_the_rows_that_datasets_gives(made, spec):
    names = {"train0": 6, "train1": 5, "test": 3}
    folder = made({f"{n}.txt": "".join(f"{n} {i}\n" for i in range(c)) for n, c in names.items()})
    theirs = datasets.load_dataset(str(folder), split=spec)
    count = len(theirs.cache_files)
    assert [(s.id, s.fields["targets"]) for s in read(folder, PROSE, split=spec).samples] == [
        (f"{spec}-{shard}-{row}", text)
        for shard in range(count)
        for row, text in enumerate(theirs.shard(count, shard)["text"])
    ]


@pytest.mark.parametrize(
    ("unit", "expected"),
    [
        ("line", {"train-0-1": "= Title =", "train-0-3": "One .", "train-0-4": "Two ."}),
        ("paragraph", {"train-0-0": "= Title =", "train-0-1": "One .\nTwo ."}),
        ("document", {"train-0-0": "= Title = \n\nOne .\nTwo ."}),
    ],
)
def test_blank_lines_of_text_are_passed_over(made, unit, expected):
    folder = made({"train.txt": "\ufeff\r\n = Title = \r\n\r\nOne .\r\nTwo .\r\n \r\n"})
    result = read(folder, PROSE, sample_by=unit)
    assert ({s.id: s.fields["targets"] for s in result.samples}, result.faults) == (expected, [])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("train.csv", "text\nżółw\n"),
        ("train.jsonl", '{"text": "żółw"}\n'),
        ("train.json", '["żółw"]'),
        ("train.txt", "żółw\n"),
        ("train.tar", "żółw"),
    ],
)
def test_text_in_another_encoding_needs_its_name(made, tmp_path, name, text):
    def saved(encoding):
        content = text.encode(encoding)
        return made({name: tarred([("a.txt", content)]) if name.endswith("tar") else content})

    assert read(saved("utf-16"), PROSE).field("targets") == ["żółw"]
    folder, problem = saved("cp1250"), registry.problem("language_model", vocab_type="character")
    with pytest.raises((ConfigError, DataError), match=f"{name}.*not UTF-8.*--encoding"):
        problem.prepare(tmp_path / "data", f"hf:{folder}", workers=1)
    flagged = open_source(f"hf:{folder}", None, PROSE, tmp_path, encoding="cp1250").samples(PROSE)
    assert [item.fields["targets"] for item in flagged if isinstance(item, Sample)] == ["żółw"]
    assert read(folder, PROSE, {"encoding": "cp1250"}).field("targets") == ["żółw"]
    assert read(folder, PROSE, encoding="cp1250").field("targets") == ["żółw"]


def shard(numbers):
    members = []
    for i in numbers:
        members += [(f"a/u{i}.flac", flac(clip(i))), (f"a/u{i}.txt", f"clip {i}\n".encode())]
        members += [(f"a/u{i}.cls", b"007"), (f"a/u{i}.json", json.dumps({"who": i}).encode())]
    return tarred(members)


def test_a_webdataset(made, monkeypatch):
    folder = made(
        {"train-0.tar": shard(range(40)), "train-1.tar": shard([40]), "test.tar": shard([41])}
    )
    with hub(folder, monkeypatch) as name:
        samples = read(name, SPEECH, speaker_key="json.who").samples
    assert [(s.id, s.split, s.fields["targets"], s.extras["speaker"]) for s in samples] == [
        (f"a/u{i}", "test" if i == 41 else "train", f"clip {i}", str(i)) for i in range(42)
    ]
    assert np.array_equal(AudioChain(16000).load(samples[40].fields["inputs"]), clip(40))
    assert set(read(folder, SOUNDS, label_key="cls").field("targets")) == {"007"}
    stream = registry.problem("speech_to_text").stream("eval", f"hf:{folder}", dataset_split="test")
    [batch] = stream
    assert np.array_equal(batch["inputs"][0, : len(clip(41))].ravel() * 32768, clip(41))


def test_a_bad_member_of_a_tar_spoils_its_own_row(made):
    members = [("a.txt", b"a"), ("b.txt", b"b"), ("b.json", b"{"), ("c.txt", b"c"), ("c.txt", b"d")]
    result = read(made({"train.tar": tarred([*members, ("d.json", b"1")])}), PROSE)
    assert result.field("targets") == ["a"]
    causes = ["b.json cannot be read", "c.txt twice", "is missing"]
    assert all(cause in fault.reason for cause, fault in zip(causes, result.faults, strict=True))


@pytest.mark.parametrize("size", [1024, 1100, 1536])
def test_a_tar_that_is_cut_off_is_an_error(made, size):
    folder = made({"train.tar": tarred([("a.txt", b"a"), ("b.txt", b"b")])[:size]})
    with pytest.raises(DataError, match=r"shard 0 breaks off"):
        read(folder, PROSE)


def test_a_pair_of_inputs_needs_a_template(made):
    path = made({"train.jsonl": lines({"question": "a", "context": " b", "answer": "c"})})
    with pytest.raises(ConfigError, match=r"HuggingFaceSource\.inputs_template"):
        read(path, PAIRS)
    options = {"inputs_template": "{question}:{context}", "keep_white_space": True}
    assert (
        values(read(path, PAIRS, options))
        == values(read(path, PAIRS, **options))
        == [("a: b", "c")]
    )


@pytest.mark.parametrize("name", ["train.txt", "train.csv"])
def test_bad_bytes_are_replaced_on_request(made, name):
    result = read(made({name: b"text\ncaf\xe9\n"}), PROSE, encoding_errors="replace")
    assert result.field("targets")[-1] == "caf\ufffd"


@pytest.mark.parametrize("saved", ["utf-8-sig", "utf-16"])
def test_a_mark_wins_where_pandas_reads_too(made, saved):
    folder = made({"a.csv": "title\ntext,label\nété,x\n".encode(saved)})
    result = read("csv", CLASSES, data_files=str(folder / "a.csv"), skiprows=1, encoding="cp1252")
    assert values(result) == [("été", "x")]


def test_a_cards_classes_that_are_named_by_numbers(made):
    card = (
        "---\ndataset_info:\n  features:\n  - {name: text, dtype: string}\n"
        "  - {name: label, dtype: {class_label: {names: {'0': '1', '1': '2'}}}}\n---\n"
    )
    folder = made({"train.csv": "text,label\na,0\nb,1\n", "README.md": card})
    theirs = datasets.load_dataset(str(folder), split="train")
    names = theirs.features["label"].int2str(list(theirs["label"]))
    assert read(folder, CLASSES).field("targets") == names == ["1", "2"]


def test_every_file_has_the_languages_in_the_order_of_the_first(made):
    there, back = (
        {"translation": pair} for pair in ({"en": "E", "de": "D"}, {"de": "D", "en": "E"})
    )
    files = {"train-0.jsonl": lines(there), "train-1.jsonl": lines(back), "test.jsonl": lines(back)}
    assert values(read(made(files), PAIRS)) == [("E", "D")] * 3


def test_a_named_column_that_only_a_late_line_has(made):
    rows = [{"a": "x"}] * 30 + [{"a": "x", "b": "y", "meta": {"tongue": "de"}}]
    folder, keys = made({"train.jsonl": lines(*rows)}), {"targets_template": "{a} {b}"}
    last = read(folder, PROSE, keys | {"lang_key": "meta.tongue"}).samples[-1]
    assert (last.fields["targets"], last.lang) == ("x y", "de")
