import json

import gin
import numpy as np
import pytest
import soundfile
from sources.made_up import write

from utterset import Batching, registry
from utterset.cli import main
from utterset.errors import ConfigError, DataError

REVIEWS = "text,label\nGood!,1\nBad.,-1\nFine,1\nPoor,-1\n"


def shown(capsys, *flags):
    capsys.readouterr()
    assert not main(["show", "--split=all", "--limit=0", "--json", *flags])
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize(
    ("name", "files", "targets"),
    [
        ("speech_to_text", {"yes_1.txt": "Ja.", "no_1.txt": "Nein"}, {"Ja.", "Nein"}),
        ("audio_to_class", {}, {"yes", "no"}),
        ("text_to_text", {"a.en": "one\ntwo", "a.de": "eins\nzwei"}, {"eins", "zwei"}),
        ("text_to_class", {"a.csv": REVIEWS}, {"1", "-1"}),
        ("language_model", {"a.txt": "one\n\ntwo, three"}, {"one", "two, three"}),
    ],
)
def test_one_command_and_the_shipped_gin_file(tmp_path, capsys, name, files, targets):
    source = tmp_path / "source"
    source.mkdir()
    for word in ("yes", "no"):
        soundfile.write(source / f"{word}_1.wav", np.full(800, 0.25), 8000)
    flags = [f"--gin_file={name}.gin", f"--data_dir={tmp_path}/data"]
    assert not main(["prepare", f"--source={write(source, files)}", *flags])
    assert {example["targets"] for example in shown(capsys, *flags)} == targets


def test_labels_are_learnt_and_kept_from_the_text_s_settings(tmp_path):
    gin.parse_config("Problem.normalize_text = True\nProblem.shared_encoder = @ByteTextEncoder()")
    registry.problem("text_to_class").prepare(
        tmp_path / "d", write(tmp_path / "s", {"a.csv": REVIEWS})
    )
    gin.clear_config()
    problem = registry.problem("text_to_class")
    hparams = problem.get_hparams(data_dir=tmp_path / "d")
    assert (hparams.modality["targets"], hparams.vocab_size["targets"]) == ("class_label", 2)
    [batch] = problem.numpy_batches("eval", batching=Batching(batch_size=2))
    assert sorted(batch["targets"].tolist()) == [[0], [1]]


def test_given_labels_fix_the_ids_and_refuse_others(tmp_path):
    source = write(tmp_path / "s", {"a.csv": REVIEWS})
    gin.bind_parameter("TextToClass.class_labels", ["1", "0", "-1"])
    problem = registry.problem("text_to_class")
    problem.prepare(tmp_path / "d", source)
    assert [example["targets"].tolist() for example in problem.examples("train")] == [[0], [2]]
    gin.bind_parameter("TextToClass.class_labels", ["1"])
    with pytest.raises(DataError, match=r"a\.csv:3: .*no label '-1'"):
        registry.problem("text_to_class").prepare(tmp_path / "e", source)
    gin.bind_parameter("TextToClass.class_labels", [0, 1])
    with pytest.raises(ConfigError, match="different strings"):
        registry.problem("text_to_class")


def test_a_repeated_id_follows_on_error(tmp_path):
    source = write(tmp_path / "s", {"a.csv": "id,text\n007,a\n7,b\n007,c\n"})
    with pytest.raises(DataError, match=r"a\.csv:4: .*id 007"):
        registry.problem("language_model").prepare(tmp_path / "d", source)
    summary = registry.problem("language_model").prepare(tmp_path / "d", source, on_error="skip")
    assert summary["skipped"] == 1
