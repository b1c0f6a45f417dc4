import subprocess
import sys

import pytest

from utterset.demo import demo_speech
from utterset.encoders import CharTokenizer

TEXT = "the tide came in\n\nthe  tide went out \nnaïve 海\n"


@pytest.mark.parametrize(
    ("encoder", "size"), [("subword", 60), ("sentencepiece", 300), ("char", 99), ("label", None)]
)
def test_a_trained_vocabulary_carries_text_there_and_back(cli, tmp_path, encoder, size):
    (tmp_path / "text.txt").write_text(TEXT)
    output = tmp_path / "new/vocabulary"
    raw = "--gin_param=LabelEncoder.normalize=False"
    flags = [
        f"--encoder={encoder}",
        f"--output={output}",
        raw,
        *[f"--vocab_size={size}"] * bool(size),
    ]
    cli("vocab", *flags, tmp_path / "text.txt")
    assert "--overwrite" in cli("vocab", *flags, tmp_path / "text.txt", status=1).err
    windows = b"\xef\xbb\xbf" + TEXT.replace("\n", "\r\n").encode()[:-2]
    for form in ("--nojson", "--json"):
        ids = cli("encode", f"--vocab={output}", raw, form, stdin=windows).out
        assert ids.count("\n") == 4
        assert cli("decode", f"--vocab={output}", stdin=ids.encode()).out == TEXT


def test_a_size_that_the_text_cannot_fill_is_said(cli, tmp_path):
    done = cli("vocab", "--vocab_size=5000", f"--output={tmp_path / 'v'}", stdin=TEXT.encode())
    assert "5,000" in done.err or "5000" in done.err
    assert "no text" in cli("vocab", f"--output={tmp_path / 'w'}", stdin=b"\n", status=1).err


def test_a_problems_feature_goes_its_whole_way(cli, tmp_path):
    flags = "--problem=speech_to_text", f"--data_dir={tmp_path}"
    cli("prepare", *flags, f"--source={demo_speech()}", "--gin_param=Problem.normalize_text=True")
    assert cli("encode", *flags, stdin=b"Hi!\n").out == "106 107\n"
    assert cli("encode", *flags, "--start_end", stdin=b"Hi!\n").out == "106 107 1\n"
    assert cli("decode", *flags, stdin=b"106 12 107 1 0 0\n").out == "h\\ni\n"
    assert "no text feature" in cli("encode", *flags, "--feature=inputs", status=1).err


@pytest.mark.parametrize(
    ("command", "lines", "answer"),
    [
        ("decode", b"99\n999\n", "a\n"),
        ("decode", b"99\nx\n", "a\n"),
        ("encode", b"a\n\xff\n", "99\n"),
    ],
)
def test_a_bad_line_is_placed_after_the_good_ones(cli, command, lines, answer):
    done = cli(command, "--encoder=byte", stdin=lines, status=1)
    assert done.out == answer and "standard input:2:" in done.err


def test_a_line_is_answered_before_the_next_is_sent():
    line = [sys.executable, "-m", "utterset", "encode", "--encoder=byte"]
    with subprocess.Popen(
        line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:
        for text, ids in ((b"a\n", b"99\n"), (b"b\n", b"100\n")):
            process.stdin.write(text)
            assert process.stdout.readline() == ids


def test_a_text_that_starts_with_nul_is_not_taken_for_utf16(cli):
    assert cli("encode", "--encoder=byte", stdin=b"a\0b\0\n").out == "99 2 100 2\n"


def test_a_file_is_read_as_what_it_holds_or_refused(cli, tmp_path):
    chars, labels = tmp_path / "chars.json", tmp_path / "labels"
    cli("vocab", "--encoder=char", f"--output={chars}", stdin=b"bba\n")
    assert cli("encode", f"--vocab={chars}", stdin=b"ab\n").out == "1 0\n"
    labels.write_text("no\nyes\n")
    assert cli("encode", f"--vocab={labels}", "--encoder=class_label", stdin=b"yes").out == "1\n"
    assert "reads no file" in cli("encode", f"--vocab={labels}", "--encoder=byte", status=1).err
    assert "needs encoders" in cli("encode", "--encoder=aggregate", status=1).err


@pytest.mark.parametrize("flag", ["--lang=de", "--feature=inputs", "--encoder=subword"])
def test_a_flag_that_would_change_nothing_is_refused(cli, tmp_path, flag):
    CharTokenizer().train(["ab"]).save(tmp_path / "saved")
    saved = f"--vocab={tmp_path / 'saved'}"
    assert len(cli("encode", saved, "--encoder=char", stdin=b"ab\n").out.split()) == 2
    assert flag.partition("=")[0] in cli("encode", saved, flag, stdin=b"ab\n", status=1).err
