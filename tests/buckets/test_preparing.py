import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from bucket_server import READING_KEY
from dask_cluster import dask_workers
from sources.shard_files import WRITTEN, write_tar
from spoken import read_back, same, write_clips

from utterset import Batching, DataError, MismatchError, Mixture, Text2TextProblem, registry
from utterset.audio.chain import AudioChain
from utterset.buckets import client
from utterset.encoders import CharTokenizer, TokenTextEncoder
from utterset.errors import ConfigError, NotFoundError, StorageError
from utterset.t2t import generator_utils


def speech(**settings):
    return registry.problem("speech_to_text", **settings)


def generations(bucket):
    return {name.split("/")[1] for name in bucket.names()} - {"manifest.json"}


def state(data_dir):
    return speech().batch_plan("train", data_dir).state(0)


@pytest.fixture
def corpus(tmp_path):
    return write_clips(tmp_path / "corpus", 60)


def test_prepare_gives_what_it_does_locally(bucket, corpus, tmp_path, cli):
    flags = "prepare", "--problem=speech_to_text", f"--source={corpus[0]}", "--workers=2", "--json"
    (there,), (here,) = (cli(*flags, f"--data_dir={d}").json for d in (bucket.address, tmp_path))
    assert there.pop("folder").startswith(f"{bucket.address}/speech_to_text.store/data-")
    assert there == {key: value for key, value in here.items() if key != "folder"}
    assert same(read_back(speech(), bucket.address), corpus[1])
    assert state(bucket.address) == state(tmp_path) and len(generations(bucket)) == 1


def test_data_that_is_up_to_date_is_neither_read_nor_written(bucket, corpus):
    speech().prepare(bucket.address, corpus[0])
    bucket.sign_in(key=READING_KEY)
    bucket.proxy.requests.clear()
    assert speech().prepare(bucket.address)["unchanged"]
    assert {each.method for each in bucket.proxy.requests} == {"GET"}
    assert not bucket.fetched(".audio")
    with pytest.raises(StorageError, match="cannot be written: access is denied"):
        speech().prepare(bucket.address, overwrite=True)


def test_appending_and_a_new_tokenizer_decode_no_stored_audio(
    bucket, corpus, tmp_path, monkeypatch
):
    speech().prepare(bucket.address, corpus[0])
    manifest, clips = write_clips(tmp_path / "more", 70)
    manifest.write_text("".join(manifest.read_text().splitlines(True)[60:]))
    decoded, load = [], AudioChain.load
    monkeypatch.setattr(AudioChain, "load", lambda *given: decoded.append(1) or load(*given))
    bucket.proxy.requests.clear()
    speech().prepare(bucket.address, manifest, append=True, workers=1)
    assert bucket.fetched(".audio") < 0.5 * sum(samples.nbytes for samples, _ in clips.values())
    assert same(read_back(speech(), bucket.address), clips)
    speech(targets_encoder=CharTokenizer()).prepare(bucket.address, overwrite=True, workers=1)
    assert same(read_back(speech(), bucket.address), clips)
    assert len(decoded) == 10 and len(generations(bucket)) == 1


def test_dask_workers_upload(bucket, corpus, tmp_path):
    with dask_workers(tmp_path) as scheduler:
        speech().prepare(bucket.address, corpus[0], scheduler=scheduler, tmp_dir=tmp_path / "tmp")
    assert same(read_back(speech(), bucket.address), corpus[1])
    assert not list((tmp_path / "tmp").iterdir())


KILLED = """
import sys
from utterset import registry
from utterset.preparing import scan
scan._TASK_BYTES = 16 * scan._CLIP_WEIGHT
registry.problem("speech_to_text").prepare(*sys.argv[1:], overwrite=True, workers=1)
"""


@pytest.mark.parametrize("during", ["unfinished/train-00002", "/data-", "manifest.json"])
def test_a_killed_upload_leaves_the_old_data_whole(bucket, corpus, tmp_path, monkeypatch, during):
    speech().prepare(bucket.address, corpus[0])
    manifest, clips = write_clips(tmp_path / "other", 60, seed=1)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    run = subprocess.Popen([sys.executable, "-c", KILLED, bucket.address, manifest])

    def kill(request):
        if request.method == "PUT" and during in request.path:
            run.kill()
            return "silent"

    bucket.proxy.fault = kill
    assert run.wait() < 0
    bucket.proxy.fault = lambda request: None
    assert same(read_back(speech(), bucket.address), corpus[1])
    notes = speech().prepare(bucket.address, manifest, overwrite=True)["notes"]
    assert any("An interrupted run had made" in note for note in notes)
    assert same(read_back(speech(), bucket.address), clips) and len(generations(bucket)) == 1


def test_a_commit_whose_reply_is_lost_counts(bucket, corpus, monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT_SECONDS", 2.0)
    once = ["lost"]
    is_commit = lambda request: request.method == "PUT" and "manifest.json" in request.path  # noqa: E731
    bucket.proxy.fault = lambda request: once.pop() if once and is_commit(request) else None
    speech().prepare(bucket.address, corpus[0])
    assert not once and same(read_back(speech(), bucket.address), corpus[1])


@pytest.mark.parametrize("during", ["unfinished/train-00002", "/data-", "manifest.json"])
def test_of_two_runs_at_once_the_later_fails_and_harms_nothing(bucket, corpus, tmp_path, during):
    manifest, clips = write_clips(tmp_path / "other", 20, seed=1)
    once = threading.Lock()

    def overtake(request):
        if request.method == "PUT" and during in request.path and once.acquire(False):
            subprocess.run([sys.executable, "-c", KILLED, bucket.address, manifest], check=True)

    bucket.proxy.fault = overtake
    with pytest.raises(StorageError, match="Another prepare replaced"):
        speech().prepare(bucket.address, corpus[0])
    assert same(read_back(speech(), bucket.address), clips)
    if during == "manifest.json":  # A run that is overtaken sooner may leave files to the next one.
        assert len(generations(bucket)) == 1


class OwnVocabulary(Text2TextProblem):
    is_generate_per_split = True

    def feature_encoders(self, data_dir):
        encoder = TokenTextEncoder(f"{data_dir}/words.txt")
        return {"inputs": encoder, "targets": encoder}

    def generate_samples(self, data_dir, tmp_dir, dataset_split):
        Path(data_dir, "stats.txt").write_text("1 row")
        yield {"inputs": Path(data_dir, "corpus-train.txt").read_text(), "targets": "b"}


def test_a_problem_reads_and_writes_files_in_the_data_dir(bucket):
    bucket.write("words.txt", b"<pad>\n<EOS>\na\nb\n")
    with pytest.raises(NotFoundError, match=f"^{bucket.address}/corpus-train.txt is not there"):
        OwnVocabulary().prepare(bucket.address)
    bucket.write("corpus-train.txt", b"a b")
    OwnVocabulary().prepare(bucket.address)
    assert bucket.read("stats.txt") == b"1 row"
    assert OwnVocabulary().examples("train", bucket.address)[0]["inputs"].tolist() == [2, 3, 1]
    bucket.write("words.txt", b"<pad>\n<EOS>\nb\na\n")
    with pytest.raises(MismatchError, match=f"{bucket.address}/own_vocabulary.store"):
        OwnVocabulary().examples("train", bucket.address)


def test_a_mixture_is_prepared_with_one_vocabulary(bucket, tmp_path):
    for name in "ab":
        rows = (json.dumps({"inputs": f"{name} {i}", "targets": name * 3}) for i in range(30))
        (tmp_path / f"{name}.jsonl").write_text("\n".join(rows))

    class Both(Mixture):
        members = {n: {"problem": "text_to_text", "source": tmp_path / f"{n}.jsonl"} for n in "ab"}  # noqa: RUF012

    there, here = (
        [
            b["targets"].tolist()
            for b in Both().batch_plan("train", d, Batching(batch_size=4, epochs=1))
        ]
        for d in (bucket.address, tmp_path / "data")
        if Both().prepare(d)
    )
    assert there == here


def examples_of(problem, data_dir):
    parts = [problem.examples(split, data_dir) for split in problem.splits(data_dir)]
    return [
        (part.id(i), part.extras(i), example["inputs"].tobytes())
        for part in parts
        for i, example in enumerate(part)
    ]


@pytest.mark.parametrize(
    "source",
    ["shar", "cuts", "webdataset/", "webdataset/train-{000..001}.tar", "webdataset/train-002.tar"],
)
def test_other_libraries_shards_are_read_from_a_bucket(bucket, tmp_path, source):
    address = bucket.copy_from(WRITTEN)
    bucket.write("webdataset/notes #1?.txt", b"")
    found = []
    for name, root in (("there", address), ("here", WRITTEN)):
        # A lone tar on a disk is an archive, unless it is said to be a shard.
        problem = speech(sample_rate=8000, source_format="webdataset" if "002" in source else None)
        notes = problem.prepare(tmp_path / name, f"{root}/{source}")["notes"]
        assert "utterset-bucket" not in str(notes)
        streamed = problem.stream("eval", batching=Batching(batch_size=3), dataset_split="all")
        found.append(
            [examples_of(problem, tmp_path / name), [b["inputs"].tobytes() for b in streamed]]
        )
    assert found[0] == found[1] and speech().prepare(tmp_path / "there")["unchanged"]


@pytest.mark.parametrize("source", ["", "audio__OP_0..1_CL_.tar", "tarred_audio_manifest.json"])
def test_a_tarred_set_is_read_from_a_bucket(bucket, tmp_path, source):
    clips, lines = write_clips(tmp_path / "corpus", 40, frames=9000)[1], []
    for number in (0, 1):
        names = [f"{name}.wav" for name in list(clips)[number::2]]
        files = [(name, (tmp_path / "corpus" / name).read_bytes()) for name in names]
        write_tar(tmp_path / f"set/audio_{number}.tar", files)
        lines += [
            {"audio_filepath": n, "text": clips[n[:-4]][1], "shard_id": number} for n in names
        ]
    (tmp_path / "set/tarred_audio_manifest.json").write_text("\n".join(map(json.dumps, lines)))
    speech().prepare(f"{bucket.address}/data", f"{bucket.copy_from(tmp_path / 'set')}/{source}")
    examples = speech().examples("train", f"{bucket.address}/data")
    found = {examples.id(i): (32768 * e["inputs"]).tolist() for i, e in enumerate(examples)}
    assert found == {name: samples.tolist() for name, (samples, _) in clips.items()}


def test_what_cannot_be_read_from_a_bucket_is_named(bucket, corpus, tmp_path):
    shutil.copytree(WRITTEN / "webdataset", tmp_path / "up/shards")
    shutil.copytree(corpus[0].parent, tmp_path / "up/loose")
    address = bucket.copy_from(tmp_path / "up")
    with pytest.raises(NotFoundError, match=f"{address}/shards/train-003.tar, which is not there"):
        speech().prepare(tmp_path, f"{address}/shards/train-{{000..003}}.tar")
    with pytest.raises(NotFoundError, match=f"The source {address}/shard is not there"):
        speech().prepare(tmp_path, f"{address}/shard")
    with pytest.raises(NotFoundError, match="Only shards are read from a bucket"):
        speech().prepare(tmp_path, f"{address}/loose")
    with pytest.raises(ConfigError, match="Only shards are read from a bucket"):
        speech(source_format="kaldi").prepare(tmp_path, f"{address}/loose")
    bucket.write("shards/train-001.tar", bucket.read("shards/train-001.tar")[:1000])
    with pytest.raises(DataError, match=f"{address}/shards/train-001.tar is cut off"):
        speech().prepare(tmp_path, f"{address}/shards")


def test_nothing_is_written_to_a_folder_that_is_named_like_an_address(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_text("some text")
    assert "no path on this" in cli("vocab", "a.txt", "--output=s3://corpora/v", status=1).err
    with pytest.raises(ConfigError, match="For a bucket, call prepare"):
        generator_utils.generate_files([{"targets": [2]}], ["s3:/corpora/a-00000-of-00001"])
    assert [path.name for path in tmp_path.iterdir()] == ["a.txt"]
