"""The plug-in in examples/, installed outside the checkout and used from another folder."""

import ast
import importlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import utterset

PLUGIN = Path(__file__).resolve().parents[1] / "examples" / "tagging_plugin"
PACKAGE = PLUGIN / "utterset_tagging"
GIN = "--gin_file=demo_tagging.gin"
NAMES = {
    "problems": "pos_tagging",
    "features": "spelling",
    "transforms": "word_dropout",
    "metrics": "sentence_accuracy",
    "formats": "tagger",
    "gin_files": "demo_tagging.gin",
}
FIRST_DEV_TAGS = ["VBD", "DT", "NN", "VB", "DT", "NN", "."]
"""Of "Did the baker lock the door ?", the fifth of the demo's trees."""

IN_NUMPY = """
import json, sys
import utterset
from utterset import testing

run = utterset.read_gin("demo_tagging.gin")
problem = utterset.registry.problem(run.problem)
rows = {}
for mode in ("train", "eval"):
    batching = utterset.Batching(epochs=1)
    for batch in problem.numpy_batches(mode, run.data_dir, batching, dataset_split="train"):
        for place, index in enumerate(batch.pop("example_index").tolist()):
            rows.setdefault(mode, {})[index] = {k: v[place].tolist() for k, v in batch.items()}
served = problem.make_batch([{"inputs": ["The", "zebra"], "spelling": ["The", "zebra"]}])

testing.check_feature("spelling", [["walking", "caf\\xe9"], []])
testing.check_transform("word_dropout", problem)
testing.check_format("tagger", problem, tensorflow=False)
testing.check_metric("sentence_accuracy", [["DT"], ["NN"]], [["DT"], ["VB"]], expected=50)
testing.check_problem("pos_tagging", problem.source, tensorflow=False)

encoders = problem.get_feature_encoders()
print(json.dumps({
    **rows,
    "served": {name: values.tolist() for name, values in served.items()},
    "words": encoders["inputs"].decode_list(range(encoders["inputs"].vocab_size)),
    "tags": encoders["targets"].decode_list(range(45)),
    "has_tensorflow": "tensorflow" in sys.modules,
}))
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs Python in an empty folder with the plug-in installed, and gives its lines of JSON."""
    source, site, elsewhere = map(tmp_path_factory.mktemp, ("source", "site", "elsewhere"))
    shutil.copytree(PLUGIN, source, dirs_exist_ok=True)
    paths = os.pathsep.join([str(site), str(Path(utterset.__file__).parents[1])])

    def run(*arguments, stdin=None):
        done = subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=elsewhere,
            env=os.environ | {"PYTHONPATH": paths},
            input=stdin,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr[-3000:]
        return [json.loads(line) for line in done.stdout.splitlines()]

    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    run("-m", "pip", "install", "--quiet", *offline, "--target", site, source)
    shutil.rmtree(source)
    return run


@pytest.fixture(scope="module")
def prepared(python):
    (summary,) = python("-m", "utterset", "prepare", GIN, "--json")
    return summary


@pytest.fixture(scope="module")
def in_numpy(python, prepared):
    (found,) = python("-c", IN_NUMPY)
    return found


@pytest.mark.parametrize("kind", NAMES)
def test_each_kind_is_listed(kind, python):
    listed = python("-m", "utterset", "list", kind, "--json")
    assert NAMES[kind] in [line["name"] for line in listed]


def test_it_prepares_the_demos_trees(prepared):
    sizes = {name: split["examples"] for name, split in prepared["splits"].items()}
    assert sizes == {"train": 32, "dev": 8}


def test_a_row_holds_words_spelling_and_labels(in_numpy):
    row, words = in_numpy["eval"]["0"], ["The", "ferry", "leaves", "at", "dawn", "."]
    assert [in_numpy["words"][i] for i in row["word_ids"][:6]] == words
    assert row["byte_ids"][1] == list(b"\0\0\0ferry")
    assert [in_numpy["tags"][i] for i in row["labels"][:6]] == ["DT", "NN", "VBZ", "IN", "NN", "."]


def test_padding_is_masked_and_ignored(in_numpy):
    rows = in_numpy["eval"].values()
    assert not all(all(row["mask"]) for row in rows)
    for row in rows:
        is_word = [word_id != 0 for word_id in row["word_ids"]]
        assert row["mask"] == is_word == [label != -100 for label in row["labels"]]


def test_training_hides_words_at_the_gin_files_rate(in_numpy):
    pairs = [
        (in_numpy["words"][whole], in_numpy["words"][seen])
        for index, row in in_numpy["eval"].items()
        for whole, seen in zip(row["word_ids"], in_numpy["train"][index]["word_ids"], strict=False)
        if whole
    ]
    changed = [seen for whole, seen in pairs if seen != whole]
    assert set(changed) == {"<unk>"} and len(changed) / len(pairs) == pytest.approx(0.2, abs=0.05)


def test_new_words_are_served_without_labels(in_numpy):
    served = in_numpy["served"]
    assert [in_numpy["words"][i] for i in served["word_ids"][0]] == ["The", "<unk>"]
    assert served["byte_ids"][0][1] == list(b"\0\0\0zebra") and served["labels"] == [[]]


def test_files_of_one_name_give_different_ids(python, tmp_path):
    for folder in ("a", "b"):
        (tmp_path / "trees" / folder).mkdir(parents=True)
        (tmp_path / "trees" / folder / "x.mrg").write_text("(S (NN tea))")
    flags = "--problem=pos_tagging", f"--data_dir={tmp_path / 'data'}", "--json"
    python("-m", "utterset", "prepare", *flags, f"--source={tmp_path / 'trees'}")
    shown = python("-m", "utterset", "show", *flags)
    assert [example["id"] for example in shown] == ["a/x.mrg:1", "b/x.mrg:1"]


def test_numpy_needs_no_tensorflow(in_numpy):
    assert in_numpy["has_tensorflow"] is False


def test_it_scores_with_its_own_metric(python, prepared):
    shown = python("-m", "utterset", "show", GIN, "--split=dev", "--limit=8", "--json")
    tags = [example["targets"] for example in shown]
    assert tags[0] == FIRST_DEV_TAGS
    tags[0][0] = "NN"
    lines = "\n".join(json.dumps({"example_index": i, "text": row}) for i, row in enumerate(tags))
    (scores,) = python("-m", "utterset", "score", GIN, "--hypotheses=-", "--json", stdin=lines)
    assert scores["sentence_accuracy"] == 100 * 7 / 8
    assert scores["tag_accuracy"] == pytest.approx(100 - 100 / sum(map(len, tags)))


@pytest.mark.parametrize("part", ["problem", "feature", "transform", "metric", "batch_format"])
def test_each_part_is_under_25_lines(part):
    text = (PACKAGE / f"{part}.py").read_text()
    assert text.count("@registry.register_") == 1 and len(text.splitlines()) < 25


@pytest.mark.parametrize("file", sorted(PACKAGE.glob("*.py")), ids=lambda file: file.name)
def test_it_uses_public_names_alone(file):
    allowed, modules = {*sys.stdlib_module_names, "numpy", "utterset_tagging"}, {}
    nodes = list(ast.walk(ast.parse(file.read_text())))
    for node in nodes:
        if isinstance(node, ast.Import):
            assert {alias.name.partition(".")[0] for alias in node.names} <= allowed
        elif isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] not in allowed:
            assert node.module.removeprefix("utterset.") in ("utterset", *utterset.__all__)
            module = importlib.import_module(node.module)
            assert {alias.name for alias in node.names} <= set(module.__all__)
            modules |= {alias.name: getattr(module, alias.name) for alias in node.names}
    for node in (node for node in nodes if isinstance(node, ast.Attribute)):
        assert not node.attr.startswith("_")
        if public := getattr(modules.get(ast.unparse(node.value)), "__all__", None):
            assert node.attr in public
