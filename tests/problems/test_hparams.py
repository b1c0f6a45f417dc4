import json
import shutil
from types import SimpleNamespace

import pytest

from utterset import ConfigError, NotFoundError, Problem, registry
from utterset.modalities.hparams import to_json
from utterset.problems import ProblemHParams
from utterset.problems.problem import TestProblem, test_problem_hparams


@pytest.fixture
def vocabularies(golden, tmp_path):
    for name, file in {
        "vocab.endefr.8192": "vocab.translate_ende_wmt8k.8192.subwords",
        "wsj_source.vocab.512": "vocab.austen.512.subwords",
        "wsj_target.vocab.16384": "vocab.tags.small.subwords",
    }.items():
        shutil.copyfile(golden / "t2t" / file, tmp_path / name)
    return tmp_path


def test_the_command_gives_the_hparams_of_2017(golden, vocabularies, cli):
    right = json.loads((golden / "t2t/hparams_2017.json").read_text())
    for name, fields in right["problems"].items():
        found = cli("hparams", f"--problem={name}", f"--data_dir={vocabularies}", "--json")
        assert found.json == [fields], name
    assert {name: getattr(ProblemHParams(), name) for name in right["defaults"]} == right[
        "defaults"
    ]


def test_the_fields_of_2020(golden, vocabularies):
    right = json.loads((golden / "t2t/hparams_2020.json").read_text())
    for name, fields in right["problems"].items():
        hparams = registry.problem(name).get_hparams(SimpleNamespace(data_dir=vocabularies))
        if "timit" in name:
            fields["modality"]["inputs"] = "audio"
        found = hparams.values() | {"vocabulary": to_json(hparams)["vocabulary"]}
        assert {field: found[field] for field in fields} == fields, name
    assert {name: getattr(ProblemHParams(), name) for name in right["defaults"]} == right[
        "defaults"
    ]


def test_the_two_spellings_stay_in_step():
    hparams = ProblemHParams()
    hparams.input_modality["inputs"] = ("symbol:identity", 7)
    hparams.target_modality = ("class_label", 3)
    assert hparams.modality == {"inputs": "identity_symbol", "targets": "class_label"}
    assert hparams.vocab_size == {"inputs": 7, "targets": 3}
    assert json.dumps(hparams.input_modality) == '{"inputs": ["symbol:identity", 7]}'
    hparams.modality = {"inputs": "real", "more": "symbol", "targets": "symbol"}
    hparams.vocab_size["targets"] = 9
    hparams.input_modality.pop("more")
    assert (hparams.input_modality, hparams.target_modality) == (
        {"inputs": ("real", 7)},
        ("symbol", 9),
    )


def test_suffixes_leave_the_encoders_of_the_stored_features_alone():
    problem = registry.problem("audio_timit_characters_tune_rev")
    hparams = problem.get_hparams()
    assert hparams.target_modality == ("audio", None)
    assert hparams.vocabulary["inputs"] is problem.get_feature_encoders()["targets"]
    assert problem.get_hparams() is hparams
    assert problem.feature_info["inputs"].vocab_size == 256


def test_the_modality_follows_the_audio_format():
    problem = registry.problem("audio_timit_characters_tune")
    assert problem.get_hparams().modality["inputs"] == "audio"
    problem.audio_format = "waveform"
    assert problem.get_hparams().input_modality == {"inputs": ("speech_recognition", None)}


def test_a_model_body_can_be_tested_without_data():
    hparams = test_problem_hparams(9, 5)
    assert (hparams.vocab_size, hparams.target_modality) == (
        {"inputs": 9, "targets": 5},
        ("symbol", 5),
    )
    assert TestProblem(1, 2).has_inputs
    assert "test_problem" not in registry.list_problems()


def test_a_hook_that_returns_its_hparams_is_refused():
    class Returns(Problem):
        def hparams(self, defaults, model_hparams):
            return defaults

    with pytest.raises(ConfigError, match="in place"):
        Returns().get_hparams()


def test_a_missing_vocabulary_gives_the_line_to_run(tmp_path):
    with pytest.raises(NotFoundError) as error:
        registry.problem("parsing_english_ptb8k_rev").get_hparams(data_dir=tmp_path / "a b")
    assert "vocab.endefr.8192" in str(error.value)
    line = f"utterset prepare --problem=parsing_english_ptb8k '--data_dir={tmp_path}/a b' --source="
    assert line in str(error.value)
    assert not (tmp_path / "a b").exists()
