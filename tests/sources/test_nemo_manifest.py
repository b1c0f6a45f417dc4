import json
import re
import shutil
from collections import Counter

import pytest
from sources.made_up import SOUNDS, SPEECH, read, recognised, write

from utterset.audio.clip import Clip, read_clip
from utterset.errors import ConfigError
from utterset.sources import NemoManifestSource

AUDIO = dict.fromkeys(["a.wav", "b.wav", "c.wav"], "")


def read_manifest(corpus):
    return NemoManifestSource().read(corpus, SPEECH)


def line(name="a", text="yes", **more):
    row = {"audio_filepath": f"{name}.wav", "text": text, **more}
    return json.dumps(row, ensure_ascii=False) + "\n"


def test_an4_gives_each_utterance_once(corpora):
    result = read(read_manifest, corpora / "an4")
    assert (Counter(result.splits.values()), result.faults) == ({"train": 317, "test": 130}, [])
    assert "Passed over 130 lines of moved_test_manifest.json" in result.notes
    seconds = sum(len(read_clip(clip, 16000)) for clip in result.field("inputs")) / 16000
    assert seconds == pytest.approx(sum(c.duration_seconds for c in result.field("inputs")), 1e-3)


def test_the_moved_an4_manifest_reads_as_the_other(corpora):
    moved = read(read_manifest, corpora / "an4/moved_test_manifest.json")
    plain = read(read_manifest, corpora / "an4/test_manifest.jsonl")
    assert (moved.content, moved.field("inputs")) == (plain.content, plain.field("inputs"))
    assert Counter(moved.splits.values()) == {"train": 117, "dev": 13}
    assert "130 paths not found as written" in moved.notes


def test_the_fields_of_a_line(tmp_path):
    spans = [{"str": "yes", "lang": "en"}, {"str": "sí", "lang": "es"}]
    text = line("a", " x\u2028y", offset=1.5, duration="2", lang="en", speaker=3) + "\n"
    write(tmp_path, AUDIO | {"m.txt": text + line("b", spans, offset=None, duration=None)})
    first, second = read(read_manifest, tmp_path / "m.txt").samples
    assert first.fields == {"inputs": Clip(tmp_path / "a.wav", 1.5, 2.0), "targets": "x\u2028y"}
    assert (first.id, first.lang, first.extras) == ("a@1.5", "en", {"speaker": "3"})
    assert second.fields == {"inputs": Clip(tmp_path / "b.wav"), "targets": spans}
    assert (second.id, second.lang, second.place) == ("b", None, f"{tmp_path}/m.txt:3")


def test_the_fixed_split_keeps_a_recording_together_in_any_line_order(tmp_path):
    lines = [line(name, offset=offset, duration=1) for name in "ab" for offset in (0, 1)]
    for order in (lines, lines[::-1]):
        result = read(read_manifest, write(tmp_path, AUDIO | {"m.json": "".join(order)}))
        assert result.splits == {"a": "dev", "a@1.0": "dev", "b": "train", "b@1.0": "train"}


def test_one_long_recording_is_split_by_clip(tmp_path):
    text = "".join(line(offset=offset, duration=1) for offset in (2, 0, 1, 0))
    result = read(read_manifest, write(tmp_path, AUDIO | {"m.json": text}))
    assert result.splits == {"a@2.0": "train", "a": "dev", "a@1.0": "train", "a#2": "dev"}
    assert "by clip" in result.notes


def test_repeats_are_kept_and_noted(tmp_path):
    write(tmp_path, AUDIO | {"train.json": line() * 2 + line("b"), "val.json": line("b")})
    result = read(read_manifest, tmp_path)
    assert result.splits == {"a": "train", "a#2": "train", "b": "train", "b#2": "dev"}
    assert "repeated within train" in result.notes
    assert "repeated in both dev and train" in result.notes


def test_how_and_where_the_corpus_is_kept_changes_nothing(tmp_path):
    manifests = {"train.json": line("a", "é") + line("b"), "dev.json": line("c")}
    plain = read(read_manifest, write(tmp_path / "plain", AUDIO | manifests))
    windows = {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in manifests.items()}
    others = {"._train.json": b"\0\5\x16\7", "config.json": "{}"}
    folder = write(tmp_path / "mes données" / "test", AUDIO | windows | others)
    for source in (folder, shutil.make_archive(tmp_path / "c", "xztar", folder.parent)):
        result = read(read_manifest, source, scratch=tmp_path / "scratch")
        assert (result.content, result.faults) == (plain.content, [])
        assert "config.json" in result.notes


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ('{"audio_filepath": "a.wav", "te\n', "not one JSON object"),
        ("[1]\n", "not a JSON object"),
        ("[" * 100_000 + "\n", "too large"),
        ('{"audio_filepath": "a.wav", "sentence": "x"}\n', "no \"text\".*'sentence'"),
        ('{"text": "x"}\n', 'no "audio_filepath"'),
        ('{"audio_filepath": ["a.wav"], "text": "x"}\n', "one file"),
        ('{"audio_filepath": "a.wav", "text": "\\ud83d"}\n', "surrogate"),
        (line(text="caf\udce9"), "not UTF-8"),
        (line(text=" "), "transcript is missing"),
        (line(text=7), '"text" must be'),
        (line(text=[{"lang": "en"}]), '"text" must be'),
        (line(lang=["en"]), '"lang" must be'),
        (line(offset=-1), '"offset" must be'),
        (line(duration=-1), '"duration" must be'),
        (line(duration=True), '"duration" must be'),
        (line(duration="1,500"), '"duration" must be'),
        (line(duration=float("nan")), '"duration" must be'),
        (line("gone"), "no audio file .*gone.wav"),
        (line("x" * 5000), "no audio file"),
        (line("s3://bucket/a"), "remote address"),
    ],
    ids=lambda value: ascii(value[:40]),
)
def test_a_bad_line_is_a_fault_and_reading_goes_on(tmp_path, bad, cause):
    text = (line("b") + bad + line("c")).encode(errors="surrogateescape")
    result = read(read_manifest, write(tmp_path, AUDIO | {"m.json": text}))
    [fault] = result.faults
    assert fault.place == f"{tmp_path}/m.json:2"
    assert re.search(cause, fault.reason)
    assert list(result.splits) == ["b", "c"]


def test_a_duration_on_a_late_line_still_cuts(tmp_path):
    text = line("b") * 50 + line("a", duration=1.5)
    result = recognised(write(tmp_path, AUDIO | {"m.json": text.encode("utf-16")}))
    assert result.samples[-1].fields["inputs"] == Clip(tmp_path / "a.wav", 0.0, 1.5)


def test_only_nemo_s_keys_make_a_manifest(tmp_path):
    files = {"config.json": '{"about": "audio_filepath"}', "a.txt": "yes", "b.txt": "", "c.txt": ""}
    assert recognised(write(tmp_path, AUDIO | files)).notes.startswith("Read as sidecar.")
    write(tmp_path, {"m.json": '{"wav": "a.wav", "txt": "yes"}'})
    assert recognised(tmp_path).notes.startswith("Read as jsonl.")
    write(tmp_path, {"m.json": line(label="loud")})
    assert recognised(tmp_path).notes.startswith("Read as nemo.")
    assert recognised(tmp_path, SOUNDS).field("targets") == ["loud"]


def test_a_file_that_two_moved_paths_could_mean_is_given_to_neither(tmp_path):
    text = line("/old/x/a") + line("/old/y/a") + line("/old/x/b")
    result = recognised(write(tmp_path, AUDIO | {"m.json": text}))
    assert list(result.splits) == ["b"]
    assert sorted(fault.place[-1] for fault in result.faults) == ["1", "2"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"[\n{line()},{line()}]\n", "JSON array"),
        ("", "is empty"),
        (b"RIFF" + bytes(40), "not text"),
    ],
)
def test_a_file_in_another_form_is_an_error(tmp_path, content, cause):
    with pytest.raises(ConfigError, match=cause):
        recognised(write(tmp_path, AUDIO | {"m.json": content}) / "m.json")


def test_a_duration_of_zero_is_the_rest_of_the_file(tmp_path):
    result = recognised(write(tmp_path, AUDIO | {"m.json": line(duration=0, offset=0.5)}))
    assert result.field("inputs") == [Clip(tmp_path / "a.wav", 0.5, None)]


@pytest.mark.parametrize("source", [None, NemoManifestSource(text_key="text_filepath")])
def test_a_transcript_in_a_file_of_its_own(tmp_path, source):
    rows = [{"audio_filepath": "a.wav", "text_filepath": name} for name in ("texts/one", "gone")]
    files = {"texts/one": "good morning\n", "m.json": "\n".join(map(json.dumps, rows))}
    result = recognised(write(tmp_path, AUDIO | files), source=source)
    assert result.field("targets") == ["good morning"]
    assert [fault.reason for fault in result.faults] == ["there is no text file gone."]
    assert "Not read" not in result.notes


def test_a_template_takes_the_text_of_that_file(tmp_path):
    row = {"audio_filepath": "a.wav", "text_filepath": "one.txt", "lang": "de"}
    write(tmp_path, AUDIO | {"one.txt": "eins", "m.json": json.dumps(row)})
    result = recognised(tmp_path, source=NemoManifestSource(targets_template="<{lang}> {text}"))
    assert (result.field("targets"), "text_key" in result.notes) == (["<de> eins"], False)


def test_a_manifest_with_other_keys_keeps_its_column_of_splits(tmp_path):
    row = {"audio_filepath": "a.wav", "normalized_text": "one", "split": "test"}
    result = recognised(write(tmp_path, AUDIO | {"m.json": json.dumps(row)}))
    assert result.content == [("a", "test", "one")]
