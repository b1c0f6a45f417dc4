import json

import pytest

from utterset import cli, registry
from utterset.testing import write_timit


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Each keyword is a flag, and the content of the file that it names."""
    monkeypatch.chdir(tmp_path)

    def call(*flags, **files):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        status = cli.main(["score", "--json", *flags, *(f"--{name}={name}" for name in files)])
        out, err = capsys.readouterr()
        return err if status else json.loads(out)

    return call


@pytest.fixture(scope="module")
def timit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("timit")
    problem = registry.problem("timit_phones", num_phones=48)
    problem.prepare(folder / "data", write_timit(folder / "corpus"), workers=1)
    examples, encoder = problem.examples("dev"), problem.get_feature_encoders()["targets"]
    gold = [
        {"id": examples.id(i), "text": encoder.decode(example["targets"])}
        for i, example in enumerate(examples)
    ]
    return ["--problem=timit_phones", f"--data_dir={folder / 'data'}"], gold, problem


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize(
    "content",
    [
        "a b\n\nc\u2028d\n",
        "a b\n\nc\x0cd",
        "a b\r\rc d\r",
        "\ufeffa b\r\n\r\nc d\r\n",
        "a b\n\nc d\n".encode("utf-16"),
    ],
)
def test_plain_files_as_people_save_them(run, content):
    scores = run("--metric=wer,accuracy", references="a b\nw x y z\nc d\n", hypotheses=content)
    assert (scores["wer"], scores["details"]["wer"]["deletions"], scores["examples"]) == (50, 4, 3)


@pytest.mark.parametrize(
    ("flags", "content", "words"),
    [
        (["--metric=wer"], "a\n", "hypotheses has 1 line, but references has 2"),
        (["--metric=wer"], "a\n\nb\n", "hypotheses has 3 lines (1 blank), but"),
        (["--metric=wer"], b"a\n\xe9\n", "hypotheses:2: this line has bytes that are not UTF-8"),
        (["--metric=wer"], jsonl([{"id": "a", "text": "a"}] * 2), "is JSON Lines"),
        (["--metric=evalb"], "a\nb\n", "references:1: 'a' is outside any tree"),
        (["--metric=wer", "--baseline=absent"], "a\nb\n", "no text file at absent"),
        (["--metric=wer", "--baseline=~no-user/a"], "a\nb\n", "no text file at ~no-user/a"),
        (["--metric=wer", f"--baseline={'long/' * 20}a"], "a\nb\n", "long/" * 20),
        (["--metric=wer", "--baseline="], "a\nb\n", "name is empty"),
        (["--metric=wer", "--baseline=."], "a\nb\n", "cannot be read"),
        (["--metric=wer", "--problem=timit_phones"], "a\nb\n", "takes the place of --problem"),
        ([], "a\nb\n", "name a --metric"),
    ],
)
def test_bad_plain_files(run, flags, content, words):
    assert words in run(*flags, references="a\nb\n", hypotheses=content)


@pytest.mark.parametrize(
    ("references", "hypotheses"), [("", "\n\n"), ("\n \n", ""), ("\n", "\n\n")]
)
def test_blank_lines_at_the_end_are_no_examples(run, references, hypotheses):
    files = {"references": f"a b\nc d\n{references}", "hypotheses": f"a b\nc e\n{hypotheses}"}
    assert run("--metric=wer", **files)["wer"] == 25


@pytest.mark.parametrize("key", ["id", "example_index", "audio_filepath"])
def test_a_manifests_keys_are_not_scored_as_words(run, key):
    files = {n: jsonl([{key: 0, "text": n}]) for n in ("references", "hypotheses")}
    assert "references is JSON Lines" in run("--metric=wer", **files)


def test_json_can_be_what_a_model_writes(run):
    lines = jsonl([{"intent": "say", "text": "hello"}])
    assert run("--metric=accuracy", references=lines, hypotheses=lines)["accuracy"] == 100


def test_order_does_not_matter_and_fillers_are_passed_over(run, timit):
    flags, gold, _ = timit
    records = [{"example_index": i, "text": gold[i]["text"]} for i in range(0, 16, 2)]
    records += [*gold[1::2], *[{"example_index": -1, "text": "aa"}] * 2]
    scores = run(*flags, hypotheses=jsonl(reversed(records)) + "\n")
    assert (scores["per"], scores["missing"], scores["standard"]) == (0, 0, False)
    assert scores["signature"].startswith("per|problem:timit_phones|split:dev|examples:16|")


def test_a_missing_id_counts_and_is_reported(run, timit):
    flags, gold, _ = timit
    scores = run(*flags, hypotheses=jsonl(gold[1:]), baseline="")
    details = scores["details"]["per"]
    assert details["deletions"] == len(gold[0]["text"].split())
    assert (scores["missing"], details["baseline"]["missing"]) == (1, 16)
    assert gold[0]["id"] in scores["notes"][0]
    assert details["baseline"]["per"] == 100
    assert details["baseline"]["p_value"] < 0.01


def test_phone_flags_reach_the_signature(run, timit):
    flags, gold, _ = timit
    scores = run(*flags, "--nocount_silence", "--merge_repeats", hypotheses=jsonl(gold))
    assert "folding:39|sil:dropped|repeats:merged" in scores["signature"]


def test_bad_json_lines(run, timit):
    flags, gold, problem = timit
    cases = {
        "has no example 'nobody'": {"id": "nobody", "text": ""},
        "It is in test": {"id": problem.examples("test").id(0), "text": ""},
        "already, at hypotheses:1": {"example_index": 0, "text": ""},
        "no example_index 16": {"example_index": 16, "text": ""},
        "no example_index -2": {"example_index": -2, "text": ""},
        "no example_index True": {"example_index": True, "text": ""},
        "is example 1 of dev, not 2": {**gold[1], "example_index": 2},
        "has a pred_text": {**gold[1], "pred_text": "aa"},
        "names no example": {"text": ""},
        "has no text": [1],
        "Decode it": {"example_index": 1, "text": [4, 5]},
    }
    for words, record in cases.items():
        message = run(*flags, hypotheses=jsonl([gold[0], record]))
        assert message.startswith("error: hypotheses:2: ")
        assert words in message
    assert "is not JSON" in run(*flags, hypotheses="sil aa sil\n")
    assert "--hypotheses" in run(*flags)


def test_the_language_decides_how_a_capital_i_lowers(run):
    files = {"references": "İzmir IŞIK\n", "hypotheses": "izmir ışık\n"}
    assert run("--metric=wer", "--normalizer=basic", **files)["wer"] == 50
    assert run("--metric=wer", "--normalizer=basic", "--languages=tr", **files)["wer"] == 0


def test_a_short_baseline_hides_no_insertion_in_a_last_empty_reference(cli, tmp_path):
    files = {"references": "a b\n\n", "hypotheses": "a b\nc\n", "baseline": "a b\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    flags = [f"--{name}={tmp_path / name}" for name in files]
    [scores] = cli("score", *flags, "--metric=wer", "--json").json
    assert (scores["wer"], scores["details"]["wer"]["baseline"]["wer"]) == (50, 0)


def test_totals_by_speaker_and_the_worst_examples(run, timit):
    flags, gold, problem = timit
    output = jsonl([{**gold[0], "text": f"aa {gold[0]['text']}"}, *gold[1:]])
    scores = run(*flags, "--by=speaker", "--worst=3", "--per_example", hypotheses=output)
    wrong = [name for name, part in scores["by_speaker"].items() if part["per"]]
    assert wrong == [problem.examples("dev").extras(0)["speaker"]]
    assert sum(part["examples"] for part in scores["by_speaker"].values()) == len(gold)
    assert [example["id"] for example in scores["per_example"]] == [line["id"] for line in gold]
    (worst,) = scores["worst"]
    assert (worst["id"], worst["alignment"][0]) == (gold[0]["id"], [None, "aa"])
    message = run(*flags, "--by=speakers", hypotheses=output)
    assert "speaker" in message.partition("Known keys:")[2] and "targets" not in message


def test_a_flag_overrides_gin_even_with_its_default(run):
    flags = ["--metric=bleu", "--gin_param=BleuMetric.tokenizer='char'", "--tokenizer=13a"]
    assert "tok:13a" in run(*flags, references="a\n", hypotheses="a\n")["signature"]


def test_a_plug_ins_metrics_read_numbers_and_labels(run, tmp_path, own_registry):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/metrics.py").write_text(
        "from metric_samples import Overlap, Within\n"
        "from utterset import registry\n"
        "@registry.register_metric\nclass Nearby(Within): pass\n"
        "@registry.register_metric\nclass Jaccard(Overlap): pass\n"
    )
    flags = ["--usr_dir=mine", "--metric=nearby", "--gin_param=Nearby.margin=2"]
    assert run(*flags, references="1\n2.5\n", hypotheses="3\n-1e1\n")["nearby"] == 50
    files = {"references": "a b\nc\n", "hypotheses": "b\nc d\n"}
    assert run("--usr_dir=mine", "--metric=jaccard", **files)["jaccard"] == 50
