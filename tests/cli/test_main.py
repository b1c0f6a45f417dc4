import os
import subprocess
import sys
from importlib.metadata import version

import pytest
from spoken import write_clips

from utterset.cli.main import COMMANDS
from utterset.demo import demo_trees


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example_whose_flags_exist(cli, name):
    text = cli(name, "--help").out
    assert COMMANDS[name].example in text and name in cli("--help").out
    for word in COMMANDS[name].example.split():
        assert not word.startswith("--") or f"\n  {word.partition('=')[0]} " in text


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["prepair"], "Did you mean prepare"),
        (["show", "--limt=1"], "Did you mean --limit"),
        (["batches", "--audio_format=log_mel"], '"SpeechRecognitionProblem.audio_format = VALUE"'),
        (["prepare", "--normalize_text"], '--gin_param="Problem.normalize_text = VALUE"'),
        (["prepare", "--approx_vocab_size", "99"], "Text2TextProblem.approx_vocab_size"),
        (["show", "--limit=-1"], "limit"),
        (["show", "--gin_file=demo_speech.gin", "--split=tset"], "Did you mean test"),
        (["show", "speech_to_text"], "takes only flags"),
        (["show"], "Name a problem"),
        (["show", "--problem=speech_to_text"], "--data_dir"),
        (["show", "--problem=speach_to_text", "--data_dir=d"], "Did you mean speech_to_text"),
        (["vocab", "--output=.", "--overwrite"], "is a folder"),
        (["score", "--hypotheses=-", "--baseline=-"], "only once"),
        (["list", "--usr_dir=nowhere"], "not a folder"),
        (["prepare", "--gin_file=demo_speech.gin", "--data_dir=/dev/null/d"], "Cannot write"),
    ],
)
def test_a_users_error_is_one_message(cli, argv, message):
    outcome = cli(*argv, status=1)
    assert message in outcome.err and outcome.err.count("\n") == 1 and not outcome.out


def test_version_is_the_installed_one(cli):
    assert cli("--version").out == f"utterset {version('utterset')}\n"


def test_a_command_prints_no_notice_from_onednn(cli, tmp_path):
    flags = "--gin_file=demo_speech.gin", f"--data_dir={tmp_path}"
    cli("prepare", *flags)
    env = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    done = subprocess.run(
        [sys.executable, "-m", "utterset", "batches", *flags],
        env=env,
        capture_output=True,
        text=True,
    )
    assert "throughput" in done.stdout and "oneDNN" not in done.stderr


def test_a_gin_file_is_enough_and_flags_override_it(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("prepare", "--gin_file=demo_speech.gin")
    (first,) = cli("show", "--gin_file=demo_speech.gin", "--split=dev", "--json").json
    assert first.keys() == {"id", "split", "inputs", "targets"}
    assert first["inputs"] == {"samples": 113600, "sample_rate": 16000}
    flags = "--gin_file=demo_speech.gin", "--gin_param=Batching.max_seconds=6", "--json"
    assert cli("batches", *flags).json[0]["left_out"] == 1
    assert cli("batches", *flags, "--batch_size=4").json[0]["examples"] == 4
    flags = "--problem=parsing_english_ptb16k", "--data_dir=other", f"--source={demo_trees()}"
    assert cli("prepare", "--gin_file=speech_to_text.gin", *flags, "--json").json[0]["splits"][
        "dev"
    ]
    assert (tmp_path / "other").is_dir()


def test_built_in_problems_need_no_tensorflow(tmp_path):
    code = """if True:
        import sys
        from utterset import Batching, registry
        from utterset.cli import main
        from utterset.demo import demo_speech, demo_trees

        assert main(["list"]) == 0
        for name, source in [
            ("speech_to_text", demo_speech()),
            ("parsing_english_ptb8k", demo_trees()),
            ("parsing_english_ptb16k", demo_trees()),
            *((name, "timit") for name in registry.list_problems() if "audio_timit" in name),
        ]:
            flags = [f"--problem={name}", "--data_dir=data"]
            assert main(["prepare", *flags, f"--source={source}"]) == 0
            assert main(["hparams", *flags]) == main(["show", *flags]) == 0
            next(registry.problem(name).numpy_batches("train", "data", Batching(batch_size=2)))
        assert not {"tensorflow", "keras", "datasets", "pandas"} & sys.modules.keys()
    """
    speaker = tmp_path / "timit/TRAIN/DR1/FABC0"
    write_clips(speaker, 1)
    (speaker / "clip0000.wav").rename(speaker / "SX1.WAV")
    (speaker / "SX1.WRD").write_text("0 400 hush\n")
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--data_dir=hdfs://name/data", "no path on this machine"),
        ("--tmp_dir=file/tmp", "Cannot make the tmp_dir"),
        ("--source=", "must be a path"),
        ("--source=~no-such-user/trees", "no-such-user"),
        ("--usr_dir=~no-such-user", "not a folder"),
        ("--gin_file=~no-such-user/a.gin", "no gin file"),
        ("--gin_param=include 'none.gin'", "no gin file none.gin"),
        ("--gin_param=Problem.lang=%LANG", "macro %LANG has no value"),
        ("--gin_param=Problem.is_generate_per_split='no'", "True or False"),
        ("--gin_param=Problem.targets_encoder='aggregate'", "Bind AggregateEncoder.encoders"),
        ("--gin_param=Problem.lang=@AggregateEncoder()", "Bind AggregateEncoder.encoders"),
    ],
)
def test_a_wrong_flag_is_one_message(cli, tmp_path, monkeypatch, flag, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    error = cli("prepare", "--gin_file=demo_parsing.gin", flag, status=1).err
    assert message in error and error.count("\n") == 1
    assert not list(tmp_path.rglob("*.rows"))


def test_a_flags_value_may_be_a_commands_name(cli):
    assert "speech_to_text" in cli("--data_dir", "vocab", "list").out
    assert cli("--json", "list").json


def test_show_sends_no_control_character_of_an_id_to_the_terminal(cli, tmp_path):
    source = tmp_path / "train.jsonl"
    source.write_text('{"id": "a\\u001b[2J", "inputs": "a", "targets": "b", "split": "train"}')
    common = "--problem=text_to_text", f"--data_dir={tmp_path / 'data'}"
    cli("prepare", *common, f"--source={source}")
    assert cli("show", *common).out.startswith("'a\\x1b[2J' (train)")
