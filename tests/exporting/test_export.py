"""TensorFlow and TFDS alone read exports that equal the store."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from checked_problems import GivenSpeech, GivenText, clean_speech, clean_text, voice

from utterset import (
    ConfigError,
    DataError,
    MismatchError,
    Problem,
    StorageError,
    Text2ClassProblem,
    Text2TextProblem,
    registry,
)
from utterset.cli import main
from utterset.demo import demo_trees
from utterset.encoders import CharTokenizer, Encoder, SubwordTextEncoder, TokenTextEncoder
from utterset.exporting.destination import destination
from utterset.t2t.record_writer import RecordWriter
from utterset.tfds_offline import import_tfds


def parsed(problem, folder, split):
    spec, _ = problem.example_reading_spec()
    files = sorted(tf.io.gfile.glob(problem.filepattern(folder, split)))
    examples = (tf.io.parse_single_example(r, spec) for r in tf.data.TFRecordDataset(files))
    return [
        {n: getattr(value, "values", value).numpy() for n, value in example.items()}
        for example in examples
    ]


def assert_same(examples, others):
    assert len(examples) == len(others) > 0
    for example, other in zip(examples, others, strict=True):
        assert set(example) == set(other)
        for name in example:
            np.testing.assert_array_equal(example[name], other[name])


def assert_tfds_equals_store(problem, builder):
    for split in ("train", "dev"):
        stored = problem.examples(split)
        assert builder.info.splits[split].num_examples == len(stored)
        rows = sorted(
            builder.as_dataset(split).as_numpy_iterator(), key=lambda e: e["example_index"]
        )
        ids = [(row.pop("example_index"), row.pop("example_id").decode()) for row in rows]
        assert ids == [(i, stored.id(i)) for i in range(len(stored))]
        assert_same(rows, stored)


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def text(tmp_path):
    return GivenText().prepared(tmp_path, clean_text())


@pytest.fixture
def speech(tmp_path):
    rows = clean_speech()
    rows["clip1"]["targets"] = ""
    rows["clip13"]["inputs"] = voice(1) * 1.2345
    settings = {"targets_encoder": CharTokenizer(), "sample_rate": 8000}
    return GivenSpeech(**settings).prepared(tmp_path, rows)


def test_speech_records_equal_the_store(speech, tmp_path):
    summary = speech.export(tmp_path / "out", num_shards=5)
    assert summary["splits"]["train"]["files"][4] == "given_speech-train-00004-of-00005"
    for split in ("train", "dev"):
        stored = [
            {"waveforms": e["inputs"], "targets": e["targets"]} for e in speech.examples(split)
        ]
        assert_same(parsed(speech, tmp_path / "out", split), stored)
    saved = Encoder.load(summary["vocabularies"]["targets"])
    assert saved.fingerprint == speech.get_feature_encoders()["targets"].fingerprint


def test_an_export_is_read_back_with_its_own_vocabulary_and_rate(speech, tmp_path):
    speech.export(tmp_path / "out")
    size = speech.get_hparams().vocab_size["targets"]
    assert GivenSpeech().get_hparams(data_dir=tmp_path / "out").vocab_size["targets"] == size < 30
    for reader in (GivenSpeech(), GivenSpeech(targets_encoder=CharTokenizer()), GivenSpeech()):
        assert_same(reader.examples("train", tmp_path / "out"), speech.examples("train"))
        assert (reader.sample_rate, reader.get_hparams().vocab_size["targets"]) == (8000, size)
    shutil.rmtree(tmp_path / "out" / "given_speech.store")
    with pytest.raises(MismatchError, match="sample_rate"):
        GivenSpeech(sample_rate=16_000).examples("train", tmp_path / "out")


def test_channels_and_the_audio_chain_survive(tmp_path):
    rows = clean_speech()
    for row in rows.values():
        row["inputs"] = np.stack([row["inputs"], -row["inputs"] / 2], axis=1)
    problem = GivenSpeech(channel_selector=[0, 1], max_duration=1.27).prepared(tmp_path, rows)
    problem.export(tmp_path / "out")
    assert_same(GivenSpeech().examples("dev", tmp_path / "out"), problem.examples("dev"))
    problem.export(tmp_path / "tfds", format="tfds")
    assert_tfds_equals_store(problem, import_tfds().builder_from_directory(tmp_path / "tfds"))


def test_a_damaged_store_is_not_exported(speech, tmp_path, monkeypatch):
    monkeypatch.setattr("utterset.store.reader.VERIFIED_ON_OPEN_BYTES", 0)
    shard = next((tmp_path / "data").glob("*/*/train*.rows"))
    content = bytearray(shard.read_bytes())
    content[len(content) // 2] ^= 1
    shard.write_bytes(content)
    for format in ("tfrecord", "tfds"):
        with pytest.raises(DataError, match="checksum"):
            GivenSpeech().export(tmp_path / "out", tmp_path / "data", format=format)
        assert not list((tmp_path / "out").iterdir())


def test_timit_has_the_fields_that_tensor2tensor_wrote(tmp_path, golden):
    problem = registry.problem("audio_timit_characters_tune")
    problem.prepare(tmp_path / "data", golden / "t2t" / "timit_source", workers=1)
    problem.export(tmp_path / "out")

    def by_audio(files):
        records = tf.data.TFRecordDataset(list(map(str, files))).as_numpy_iterator()
        features = (tf.train.Example.FromString(record).features.feature for record in records)
        return {
            tuple(f["inputs"].int64_list.value): {n: f[n] for n in f if n != "targets"}
            for f in features
        }

    theirs = by_audio((golden / "t2t").glob("*timit*char*-00000-of-00001"))
    assert theirs and by_audio((tmp_path / "out").glob("*-of-*")) == theirs
    reader = registry.problem(problem.name)
    assert_same(reader.examples("train", tmp_path / "out"), problem.examples("train"))


def test_the_command_writes_the_vocabulary_under_its_usual_name(tmp_path, capsys):
    flags = ["--gin_file=demo_parsing.gin", f"--data_dir={tmp_path / 'data'}", "--json"]
    assert main(["prepare", "--workers=1", *flags]) == 0
    assert main(["export", *flags]) == 1
    assert "--output_dir" in capsys.readouterr().err
    assert main(["export", "--format=tfrecord", f"--output_dir={tmp_path / 'out'}", *flags]) == 0
    assert json.loads(capsys.readouterr().out)["splits"]["dev"]["examples"] == 4
    encoder = SubwordTextEncoder(str(tmp_path / "out" / "vocab.endefr.256"))
    first = parsed(registry.problem("parsing_english_ptb8k"), tmp_path / "out", "train")[0]
    assert encoder.decode(first["inputs"]) == "A cold wind crossed the harbour .<EOS>"


def test_another_problems_vocabulary_is_not_replaced(tmp_path):
    problem = registry.problem("parsing_english_ptb8k", target_vocab_size=256)
    problem.prepare(tmp_path / "data", demo_trees(), workers=1)
    (tmp_path / "vocab.endefr.256").write_text("another's")
    with pytest.raises(ConfigError, match="other content"):
        problem.export(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "vocab.endefr.256"]


class Described(Problem):
    """Every kind of field, and a vocabulary file of its own."""

    dataset_splits = [{"split": "train", "shards": 3}, {"split": "eval", "shards": 1}]  # noqa: RUF012

    def feature_encoders(self, data_dir):
        return {"targets": TokenTextEncoder(str(Path(data_dir, "words.txt")))}

    def example_reading_spec(self):
        fields = {
            "targets": tf.io.VarLenFeature(tf.int64),
            "big": tf.io.FixedLenFeature([], tf.int64),
            "grid": tf.io.FixedLenFeature([2, 2], tf.float32),
            "pairs": tf.io.FixedLenSequenceFeature([2], tf.int64, allow_missing=True),
            "name": tf.io.FixedLenFeature([], tf.string),
            "notes": tf.io.VarLenFeature(tf.string),
        }
        return fields, None

    def generate_samples(self, data_dir, tmp_dir, dataset_split):
        for i in range(8):
            yield {
                "targets": "cat " * i,
                "big": -(2**40) * i,
                "grid": np.full((2, 2), i / 3),
                "pairs": np.arange(2 * i).reshape(i, 2),
                "name": b"\xff\0" * i,
                "notes": ["é"] * i,
            }


def test_every_kind_of_field_in_both_formats(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "words.txt").write_text("<pad>\n<EOS>\ncat\n")
    problem = Described()
    problem.prepare(tmp_path / "data", workers=1)
    summary = problem.export(tmp_path / "out")
    assert len(summary["splits"]["train"]["files"]) == 3
    assert (tmp_path / "out" / "words.txt").read_text().endswith("cat\n")
    assert_same(parsed(problem, tmp_path / "out", "train"), problem.examples("train"))
    assert_same(Described().examples("train", tmp_path / "out"), problem.examples("train"))
    problem.export(tmp_path / "tfds", format="tfds")
    assert_tfds_equals_store(problem, import_tfds().builder_from_directory(tmp_path / "tfds"))


def test_a_class_is_exported(tmp_path):
    class Parity(Text2ClassProblem):
        num_classes, vocab_type = 2, "character"

        def generate_samples(self, data_dir, tmp_dir, dataset_split):
            yield from ({"inputs": str(i), "label": i % 2} for i in range(5))

    problem = Parity()
    problem.prepare(tmp_path / "data", workers=1)
    problem.export(tmp_path / "out")
    assert_same(parsed(problem, tmp_path / "out", "train"), problem.examples("train"))
    assert_same(Parity().examples("train", tmp_path / "out"), problem.examples("train"))


def test_shuffling_changes_only_the_order_of_training(text, tmp_path):
    text.export(tmp_path / "out", shuffle=True, num_shards=4)
    rows = [e["inputs"].tolist() for e in parsed(text, tmp_path / "out", "train")]
    stored = [e["inputs"].tolist() for e in text.examples("train")]
    assert rows != stored and sorted(rows) == sorted(stored)
    assert_same(parsed(text, tmp_path / "out", "dev"), text.examples("dev"))


@pytest.mark.parametrize("format", ["tfrecord", "tfds"])
def test_only_overwrite_replaces_an_export_and_it_leaves_no_old_shard(text, tmp_path, format):
    out = tmp_path / "out"
    text.export(out, format=format, num_shards=3)
    (out / "notes.txt").write_text("mine")
    before = contents(out)
    with pytest.raises(ConfigError, match="--overwrite"):
        text.export(out, format=format)
    with pytest.raises(ConfigError, match="other format"):
        text.export(out, format={"tfds": "tfrecord", "tfrecord": "tfds"}[format], overwrite=True)
    assert contents(out) == before
    text.export(out, format=format, num_shards=2, overwrite=True)
    assert [path.name[-2:] for path in out.glob("*-train*")] == ["02", "02"]
    assert (out / "notes.txt").read_text() == "mine"


class Killed(BaseException):
    pass


def test_a_killed_export_leaves_nothing_that_looks_whole(text, tmp_path, monkeypatch):
    """It is stopped before each move in turn, and is allowed no tidying up."""
    replace, moves = Path.replace, 0
    while True:
        out, left = tmp_path / f"out{moves}", iter(range(moves))

        def move(source, target, left=left):
            if next(left, None) is None:
                raise Killed
            return replace(source, target)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", move)
            patch.setattr(shutil, "rmtree", lambda *args, **kwargs: None)
            try:
                text.export(out, num_shards=2)
                break
            except Killed:
                moves += 1
        assert not (out / "given_text-train-00000-of-00002").exists()
        with pytest.raises((DataError, FileNotFoundError)):
            GivenText().examples("train", out)
        text.export(out, num_shards=2, overwrite=True)
        assert not list(out.glob(".*"))
    assert moves > 3


def test_a_full_disk_leaves_the_earlier_export(text, tmp_path, monkeypatch):
    text.export(tmp_path / "out")
    before = contents(tmp_path / "out")

    def fail(*args):
        raise tf.errors.ResourceExhaustedError(None, None, "No space left on device")

    monkeypatch.setattr(RecordWriter, "write", fail)
    with pytest.raises(StorageError, match="No space left"):
        text.export(tmp_path / "out", overwrite=True)
    assert contents(tmp_path / "out") == before


def test_refusals(text, tmp_path):
    with pytest.raises(ConfigError, match="'tfrecord' or 'tfds'"):
        text.export(tmp_path / "out", format="csv")
    with pytest.raises(ConfigError, match="num_shards"):
        text.export(tmp_path / "out", num_shards=0)
    with (
        destination(tmp_path / "out", text.name, list, False),
        pytest.raises(StorageError, match="Another export"),
    ):
        text.export(tmp_path / "out")
    text.export(tmp_path / "out")
    with pytest.raises(ConfigError, match="is read from"):
        GivenText().export(tmp_path / "out", tmp_path / "out", overwrite=True)


def test_tfds_reads_speech_and_asks_no_cloud(speech, tmp_path, monkeypatch):
    gcs_utils = import_tfds().core.utils.gcs_utils
    monkeypatch.setattr(gcs_utils, "exists", lambda path: pytest.fail(f"asked for {path}"))
    speech.export(tmp_path / "out", format="tfds", num_shards=2)
    builder = import_tfds().builder_from_directory(tmp_path / "out")
    assert builder.info.features["inputs"].sample_rate == 8000
    assert_tfds_equals_store(speech, builder)
    with pytest.raises(ConfigError, match="TFDS export"):
        GivenSpeech().examples("train", tmp_path / "out")


def test_a_problem_is_a_builder_that_never_serves_old_data(text, tmp_path):
    builder = text.tfds_builder(tfds_dir=tmp_path / "tfds")
    builder.download_and_prepare()
    assert_tfds_equals_store(text, builder)
    assert_tfds_equals_store(text, text.tfds_builder(tfds_dir=tmp_path / "tfds"))
    assert_tfds_equals_store(text, import_tfds().builder_from_directory(builder.data_dir))
    text.prepared(tmp_path, dict(list(clean_text().items())[1:]), overwrite=True)
    with pytest.raises(MismatchError, match="other examples"):
        text.tfds_builder(tfds_dir=tmp_path / "tfds")


def test_a_language_model_has_only_targets(tmp_path):
    class Lines(Text2TextProblem):
        has_inputs, vocab_type = False, "character"

        def generate_samples(self, data_dir, tmp_dir, dataset_split):
            yield from ({"targets": "ab" * i} for i in range(3))

    problem = Lines()
    problem.prepare(tmp_path / "data", workers=1)
    problem.export(tmp_path / "out")
    assert_same(parsed(problem, tmp_path / "out", "train"), problem.examples("train"))


def test_overwriting_with_tfds_leaves_nothing_of_another_problems(text, speech, tmp_path):
    out, clean = tmp_path / "out", tmp_path / "clean"

    class Bystander(GivenText):
        pass

    for folder in (out, clean):
        Bystander().prepared(tmp_path, clean_text()).export(folder)
    speech.export(out, format="tfds")
    with pytest.raises(ConfigError, match="--overwrite"):
        text.export(out, format="tfds")
    text.export(out, format="tfds", overwrite=True)
    text.export(clean, format="tfds")
    assert any(path.name.startswith("bystander-train") for path in contents(out))
    assert set(contents(out)) == set(contents(clean))
    assert_tfds_equals_store(text, import_tfds().builder_from_directory(out))


def test_a_data_set_from_elsewhere_is_not_overwritten(text, tmp_path):
    out = tmp_path / "mnist"
    out.mkdir()
    for name in ("dataset_info.json", "mnist-train.tfrecord-00000-of-00001"):
        (out / name).write_text("theirs")
    before = contents(out)
    with pytest.raises(ConfigError, match="no export of utterset's"):
        text.export(out, format="tfds", overwrite=True)
    assert contents(out) == before


@pytest.mark.parametrize("option", [{"shuffle": True}, {"num_shards": 2}])
def test_options_for_a_train_split_need_one(tmp_path, option):
    (tmp_path / "test.jsonl").write_text('{"inputs": "a", "targets": "b", "split": "test"}')
    problem = registry.problem("text_to_text", inputs_encoder="byte", targets_encoder="byte")
    problem.prepare(tmp_path / "data", tmp_path / "test.jsonl")
    with pytest.raises(ConfigError, match="for the train split"):
        problem.export(tmp_path / "out", **option)
