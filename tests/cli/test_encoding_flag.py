"""Every reader of text refuses a code page, and reads it once --encoding names it."""

import json

import pytest
from prepared_files import WAV, Job

from utterset import registry
from utterset.errors import ConfigError
from utterset.problems.no_code import TextToText
from utterset.sources import CsvSource

TEXT = "Işık ağaçta"
LAYOUTS = {
    "csv": ("text_to_class", {"t.csv": f"text,label\n{TEXT},a\n"}),
    "tsv": ("text_to_text", {"t.tsv": f"source\ttarget\n{TEXT}\tb\n"}),
    "jsonl": ("language_model", {"t.jsonl": f'{{"text": "{TEXT}"}}\n'}),
    "plain": ("language_model", {"t.txt": TEXT}),
    "parallel": ("text_to_text", {"a.en": "light\n", "a.tr": TEXT}),
    "labelled": ("text_to_class", {"x/1.txt": TEXT, "y/1.txt": "b"}),
    "sidecar": ("speech_to_text", {"a.wav": WAV, "a.txt": TEXT}),
    "kaldi": ("speech_to_text", {"a.wav": WAV, "wav.scp": "u a.wav", "text": f"u {TEXT}"}),
    "lj": ("speech_to_text", {"wavs/a.wav": WAV, "metadata.csv": f"a|{TEXT}"}),
    "librispeech": ("speech_to_text", {"1-2-3.wav": WAV, "1-2.trans.txt": f"1-2-3 {TEXT}"}),
    "nemo": (
        "speech_to_text",
        {"a.wav": WAV, "m.json": f'{{"audio_filepath": "a.wav", "text": "{TEXT}"}}'},
    ),
    "common voice": (
        "speech_to_text",
        {"clips/a.wav": WAV, "train.tsv": f"client_id\tpath\tsentence\nc\ta.wav\t{TEXT}\n"},
    ),
    "timit": (
        "audio_timit_characters_tune",
        {"fvmh0/sa1.wav": WAV, "fvmh0/sa1.wrd": "0 5 Işık\n5 9 ağaçta\n"},
    ),
    "trees": ("parsing_english_ptb8k", {"a.mrg": "(S (N Işık) (N ağaçta))"}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_corpus(cli, tmp_path, layout):
    problem, files = LAYOUTS[layout]
    job = Job(cli, tmp_path, problem, files, encoding="cp1254")
    assert "--encoding" in job.refusal()
    job.prepare("--encoding=cp1254")
    assert TEXT in json.dumps(job.shown(), ensure_ascii=False)
    assert job.prepare()["unchanged"], "the encoding is kept with the data"
    assert "encoding is 'cp1252', and was 'cp1254'" in job.refusal("--encoding=cp1252")


def test_the_setting_wins_over_a_sources_option_and_reaches_streams(tmp_path):
    (tmp_path / "t.csv").write_text(f"text\n{TEXT}\n", "cp1254")
    options = {"vocab_type": "character", "source_format": CsvSource(encoding="cp1252")}
    problem = registry.problem("language_model", encoding="cp1254", **options)
    batch = next(iter(problem.stream("train", tmp_path / "t.csv")))
    ids = batch["targets"][0, : batch["targets_length"][0] - 1]
    assert problem.get_feature_encoders()["targets"].decode(ids) == TEXT


def test_an_unknown_codec_is_refused(cli, tmp_path):
    assert "codec" in Job(cli, tmp_path, *LAYOUTS["csv"]).refusal("--encoding=turkish")
    with pytest.raises(ConfigError, match="codec"):
        registry.problem("text_to_text", encoding="turkish")


class WithAttribute(TextToText):
    encoding = "bpe"


class WithMethod(TextToText):
    def encoding(self):
        return "bpe"


class WithArgument(TextToText):
    def __init__(self, encoding="bpe", **settings):
        super().__init__(**settings)
        self.encoding = encoding


class WithAssignment(TextToText):
    def __init__(self, **settings):
        super().__init__(**settings)
        self.encoding = "bpe"


@pytest.mark.parametrize("kind", [WithAttribute, WithMethod, WithArgument, WithAssignment])
def test_a_subclass_may_mean_something_else_by_encoding(tmp_path, kind):
    (tmp_path / "t.csv").write_text(f"source,target\n{TEXT},b\n")
    problem = kind(vocab_type="character")
    problem.prepare(tmp_path / "data", tmp_path / "t.csv", workers=1)
    assert problem.examples("train").extras(0)["inputs"] == TEXT
    assert (problem.encoding() if kind is WithMethod else problem.encoding) == "bpe"
    assert WithAttribute.encoding == "bpe"


def test_score_vocab_and_encode(cli, tmp_path):
    file, vocab, flag = tmp_path / "text", tmp_path / "chars", "--encoding=cp1254"
    file.write_text(f"{TEXT}\n", "cp1254")
    score = "score", f"--references={file}", "--hypotheses=-", "--metric=cer", "--json"
    train = "vocab", "--encoder=char", f"--output={vocab}", file
    encode = "encode", f"--vocab={vocab}"
    for command in score, train:
        assert f"{file}:1" in cli(*command, status=1).err
    assert cli(*score, flag, stdin="Işık ağaçla".encode("cp1254")).json[0]["cer"] == 100 / 11
    cli(*train, flag)
    assert "--encoding" in cli(*encode, stdin=file.read_bytes(), status=1).err
    ids = cli(*encode, flag, stdin=file.read_bytes()).out
    assert cli("decode", f"--vocab={vocab}", stdin=ids.encode()).out == f"{TEXT}\n"


def test_hypotheses_for_a_problem(cli, tmp_path):
    job = Job(cli, tmp_path, *LAYOUTS["sidecar"])
    job.prepare()
    (tmp_path / "out").write_text(f'{{"id": "a", "text": "{TEXT}"}}', "cp1254")
    flags = f"--hypotheses={tmp_path / 'out'}", "--split=train", "--encoding=cp1254", "--json"
    assert job.run("score", *flags).json[0]["wer"] == 0
