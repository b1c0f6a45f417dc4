import io
import json
import shutil
import tarfile

import numpy as np
import pytest
import soundfile
from sources.made_up import recognised, write
from sources.shard_files import RATE, digest, prepared_and_streamed, write_tar

from utterset.audio.clip import read_clip
from utterset.errors import ConfigError, DataError
from utterset.sources import NemoTarredSource

NOISE = np.random.default_rng(0).integers(-3000, 3000, (3, 800), dtype=np.int16)
WHOLE = "tarred_audio_manifest.json"


def encoded(samples, kind="WAV"):
    soundfile.write(file := io.BytesIO(), samples, RATE, format=kind)
    return file.getvalue()


def line(name, shard, **more):
    row = {"audio_filepath": name, "duration": 0.1, "text": name, "shard_id": shard}
    return json.dumps(row | more) + "\n"


LINES = [
    line("_d_a.wav", 0, duration=0.03, lang="en", speaker=7),
    line("_d_b.wav", 0),
    line("_d_a-sub1.wav", 0, offset=0.05, duration=0.02),
    line("_d_c.wav", 1, source_audio_offset=30.0),
]
AUDIO = {
    "_d_a": digest(NOISE[0, :240]),
    "_d_a-sub1@0.05": digest(NOISE[0, 400:560]),
    "_d_b": digest(NOISE[1]),
    "_d_c": digest(NOISE[2]),
}


@pytest.fixture
def folder(tmp_path):
    """As NeMo's convert_to_tarred_audio_dataset.py lays it out. One file had its codec forced."""
    root = tmp_path / "tarred"
    first = [("_d_a.wav", encoded(NOISE[0])), ("_d_b.flac", encoded(NOISE[1], "FLAC"))]
    write_tar(root / "audio_0.tar", first)
    write_tar(root / "audio_1.tar", [("_d_c.wav", encoded(NOISE[2]))])
    files = {
        WHOLE: "".join(LINES),
        "sharded_manifests/manifest_0.json": "".join(LINES[:3]),
        "sharded_manifests/manifest_1.json": LINES[3],
        "metadata.yaml": "version: 0\n",
    }
    return write(root, files)


def audio(result):
    return {each.id: digest(read_clip(each.fields["inputs"], RATE)) for each in result.samples}


@pytest.mark.parametrize(
    "source", ["", WHOLE, "audio__OP_0..1_CL_.tar", "sharded_manifests/manifest_{0..1}.json"]
)
def test_each_way_to_name_a_set(folder, source):
    result = recognised(folder / source)
    assert (audio(result), result.faults) == (AUDIO, [])
    assert result.field("targets") == ["_d_a.wav", "_d_a-sub1.wav", "_d_b.wav", "_d_c.wav"]
    assert (result.samples[0].lang, result.samples[0].extras) == ("en", {"speaker": "7"})


def test_prepare_and_stream(folder, tmp_path):
    assert prepared_and_streamed(folder, tmp_path / "data") == (AUDIO, sorted(AUDIO.values()))


def test_one_tar(folder, tmp_path):
    result = recognised(folder / "audio_1.tar", scratch=tmp_path)
    assert (list(result.splits), result.faults) == (["_d_c"], [])


def test_which_manifest_is_read(folder):
    (folder / WHOLE).unlink()
    assert audio(recognised(folder)) == AUDIO
    newer = "".join(reversed(LINES)).replace('"text": "', '"text": "new ')
    write(folder, {WHOLE: LINES[0], "tarred_audio_manifest_version_1.json": newer})
    result = recognised(folder)
    assert audio(result) == AUDIO
    assert all(text.startswith("new") for text in result.field("targets"))
    write(folder, {"cleaned.json": LINES[0]})
    with pytest.raises(ConfigError, match="several manifests"):
        recognised(folder)


def test_buckets_and_splits(folder, tmp_path):
    root = tmp_path / "all"
    shutil.copytree(folder, root / "train/bucket1")
    for name, place in (("x", "train/bucket2"), ("y", "dev")):
        write_tar(root / place / "audio_0.tar", [(f"{name}.wav", b"")])
        write(root / place, {WHOLE: line(f"{name}.wav", 0)})
    assert recognised(root).splits == {"y": "dev"} | dict.fromkeys([*AUDIO, "x"], "train")


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (LINES[:3], "no line for this shard"),
        ([LINES[0], *LINES[2:]], "no line for this file"),
        ([*LINES, line("gone.wav", 1)], "has no file gone.wav"),
        ([*LINES, line("gone.wav", 2)], "which is missing"),
        ([*LINES, '{"audio_filepath": "a.wav"}\n'], "shard_id"),
        ([*LINES, '{"audio_fi'], "not one JSON object"),
    ],
)
@pytest.mark.parametrize("source", ["", WHOLE])
def test_a_manifest_that_disagrees(folder, source, lines, words):
    (fault,) = recognised(write(folder, {WHOLE: "".join(lines)}) / source).faults
    assert words in fault.reason


def test_a_line_marked_to_be_skipped(folder):
    write(folder, {WHOLE: "".join([*LINES[:3], line("_d_c.wav", 1, _skipme=True)])})
    result = recognised(folder)
    assert (len(result.samples), result.faults) == (3, [])
    assert "1 line with _skipme" in result.notes


def test_names_that_look_alike(tmp_path):
    names = ["a.wav", "a.flac", "b-sub1.wav"]
    write_tar(tmp_path / "audio_0.tar", [(name, name.encode()) for name in names])
    lines = [line(name, 0, id=name) for name in [*names, "a-sub1.flac"]]
    result = recognised(write(tmp_path, {WHOLE: "".join(lines)}))
    held = {each.id: each.fields["inputs"].content.decode() for each in result.samples}
    assert held == {name: name for name in names} | {"a-sub1.flac": "a.flac"}
    write_tar(tmp_path / "audio_0.tar", [("b.wav", b""), ("b-sub1.wav", b"")])
    with pytest.raises(DataError, match="a further line"):
        recognised(tmp_path)


def test_a_set_that_was_unpacked_is_a_plain_manifest(folder):
    with tarfile.open(folder / "audio_1.tar") as tar:
        write(folder, {"_d_c.wav": tar.extractfile("_d_c.wav").read(), WHOLE: LINES[3]})
    for source in (folder, folder / WHOLE):
        assert "Read as nemo." in recognised(source).notes


def test_ids_with_the_name_of_the_shard(folder):
    manifest = folder / "sharded_manifests/manifest_1.json"
    assert list(recognised(manifest, source=NemoTarredSource(id_key="")).splits) == ["audio_1/_d_c"]


def test_a_name_too_long_for_a_file(tmp_path):
    name = "_folder" * 50 + ".wav"
    write_tar(tmp_path / "audio_0.tar", [(name, b"x")])
    assert recognised(write(tmp_path, {WHOLE: line(name, 0)})).field("targets") == [name]
