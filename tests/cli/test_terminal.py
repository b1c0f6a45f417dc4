import json
import re
import sys

import pytest
from prepared_files import Job, wav

from utterset import Text2TextProblem, registry, scoring
from utterset.errors import DataError

ESCAPES = "\x1b]0;title\x07\x9b2J\r\x7f!"


def obeyed(outcome):
    return re.findall("[\0-\x08\x0b-\x1f\x7f-\x9f]", outcome.out + outcome.err)


@pytest.mark.parametrize("flags", [(), ("--json",)])
@pytest.mark.parametrize("problem", ["speech_to_text", "audio_to_class"])
def test_a_corpus_sends_the_terminal_no_commands(cli, tmp_path, problem, flags):
    def marked(i):
        keys = {"id": i, "text": "x", "label": i % 2, "speaker": i % 3, "lang": i % 2, ESCAPES: 1}
        return {"audio_filepath": f"{i % 6}.wav"} | {k: f"{v}{ESCAPES}" for k, v in keys.items()}

    rows = [*map(marked, range(12)), marked(0), marked(1) | {"audio_filepath": ESCAPES}]
    files = {f"{i}.wav": wav(level=i / 10) for i in range(6)} | {f"{ESCAPES}2.wav": wav()}
    job = Job(cli, tmp_path, problem, files | {"m.jsonl": "\n".join(map(json.dumps, rows))})
    (tmp_path / "out").write_text(json.dumps({"example_index": 0, "text": ESCAPES}))
    outcomes = [
        job.run("prepare", *flags, status=1),
        job.run("prepare", "--on_error=skip", *flags),
        job.run("show", *flags),
        job.run("check", *flags, status=1),
        job.run("score", f"--hypotheses={tmp_path / 'out'}", *flags),
    ]
    assert [obeyed(outcome) for outcome in outcomes] == [[]] * 5
    assert "0" + ESCAPES in job.shown("id"), "JSON still holds the text itself"


def test_a_streams_warnings_are_harmless(tmp_path, caplog):
    (tmp_path / "a.wav").write_bytes(wav())
    rows = [{"audio_filepath": name, "text": "x"} for name in ("a.wav", f"{ESCAPES}.wav")]
    (tmp_path / "m.jsonl").write_text("\n".join(map(json.dumps, rows)))
    problem = registry.problem("speech_to_text")
    list(problem.stream("eval", tmp_path / "m.jsonl", dataset_split="all", on_error="skip"))
    assert "\\u001b" in caplog.text
    assert "\x1b" not in "".join(caplog.messages)


def test_an_error_is_harmless_in_python_too():
    assert str(DataError("a\x1bb\n\tc")) == "a\\u001bb\n\tc"


def test_printed_scores_are_harmless_in_python_too():
    scores = scoring.score(["a", "b"], ["a", "b"], "wer", languages=["\x1b", "de"], resamples=0)
    assert "\\u001b: 0.00" in str(scores)


def test_decode_escapes_only_for_a_terminal(cli, monkeypatch):
    assert cli("decode", "--encoder=byte", stdin=b"29").out == "\x1b\n"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert cli("decode", "--encoder=byte", stdin=b"29").out == "\\u001b\n"


def test_json_has_no_nan(cli, tmp_path):
    @registry.register_problem
    class Weighted(Text2TextProblem):
        vocab_type = "character"

        def example_reading_spec(self):
            import tensorflow as tf

            fields, _ = super().example_reading_spec()
            return fields | {"weights": tf.io.VarLenFeature(tf.float32)}, None

        def generate_samples(self, *_):
            yield {"inputs": "NaN", "targets": "b", "weights": [float("nan"), float("inf"), 1.0]}

    flags = "--problem=weighted", f"--data_dir={tmp_path}"
    cli("prepare", *flags, "--workers=1")
    shown = json.loads(cli("show", *flags, "--json").out, parse_constant=pytest.fail)
    assert (shown["inputs"], shown["weights"]) == ("NaN", [None, None, 1])
