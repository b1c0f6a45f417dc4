import json
import shutil
import textwrap
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from spoken import snapshot

from utterset import (
    Batching,
    ConfigError,
    DataError,
    MismatchError,
    NotFoundError,
    Problem,
    SpeechRecognitionProblem,
    Text2TextProblem,
    registry,
)
from utterset.preparing import staging
from utterset.problems import generator_utils

PORTED = """
    import os

    import tensorflow as tf

    from utterset import registry
    from utterset.encoders import text_encoder
    from utterset.problems import generator_utils, problem

    @registry.register_problem
    class CountUp(problem.Problem):
        def feature_encoders(self, data_dir):
            words = text_encoder.TokenTextEncoder(os.path.join(data_dir, "vocab.numbers"))
            return {"inputs": words, "targets": words}

        def generate_data(self, data_dir, tmp_dir, task_id=-1):
            print("writing")
            words = text_encoder.TokenTextEncoder(None, vocab_list=["one", "two", "three"])
            words.store_to_file(os.path.join(data_dir, "vocab.numbers"))

            def cases(count):
                for i in range(count):
                    ids = self.feature_encoders(data_dir)["inputs"].encode("one two " * (1 + i % 3))
                    yield {"inputs": ids + [1], "targets": [4, 1], "weight": [i / 2]}

            generator_utils.generate_dataset_and_shuffle(
                cases(20), self.training_filepaths(data_dir, 3, shuffled=False),
                cases(2), self.dev_filepaths(data_dir, 1, shuffled=False))

        def hparams(self, defaults, unused_model_hparams):
            size = self._encoders["inputs"].vocab_size
            defaults.input_modality = {"inputs": (registry.Modalities.SYMBOL, size)}
            defaults.target_modality = (registry.Modalities.SYMBOL, size)
            defaults.target_space_id = problem.SpaceID.EN_TOK

        def example_reading_spec(self):
            ids = tf.io.VarLenFeature(tf.int64)
            weight = tf.io.FixedLenFeature([], tf.float32)
            return {"inputs": ids, "targets": ids, "weight": weight}, None

        def preprocess_example(self, example, mode, hparams):
            example = problem.preprocess_example_common(example, mode, hparams)
            example["twice"] = 2 * example.pop("weight")
            return example
"""


def test_a_ported_problem_runs_through_all_five_commands(tmp_path, cli):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/counting.py").write_text(textwrap.dedent(PORTED))
    data = tmp_path / "data"
    flags = "--problem=count_up", f"--data_dir={data}", f"--usr_dir={tmp_path / 'mine'}", "--json"
    assert "count_up" in cli("list", *flags).out
    assert f"--usr_dir={tmp_path / 'mine'}" in cli("hparams", *flags, status=1).err
    assert cli("prepare", *flags).json[0]["splits"]["train"]["examples"] == 20
    assert (data / "count_up-train-00002-of-00003").is_file()
    before = snapshot(data)
    assert cli("prepare", *flags).json[0]["unchanged"] and snapshot(data) == before
    assert cli("hparams", *flags).json[0]["target_modality"] == ["symbol", 5]
    shown = cli("show", *flags, "--limit=0").json
    assert sorted(example["weight"] for example in shown) == [i / 2 for i in range(20)]
    assert {example["targets"] for example in shown} == {"three"}
    report = cli("batches", *flags, "--batch_size=4").json[0]
    assert report["examples"] == 20 and "twice" in report["spec"] and "weight" not in report["spec"]


@pytest.mark.parametrize(
    "name", ["audio_timit_characters_tune", "audio_timit_tokens8k_test", "parsing_english_ptb8k"]
)
def test_tensor2tensors_own_files_are_read_as_stored(golden, tmp_path, name):
    shutil.copy(golden / f"t2t/{name}-train-00000-of-00001", tmp_path)
    vocabulary = golden / "t2t/vocab.translate_ende_wmt8k.8192.subwords"
    shutil.copyfile(vocabulary, tmp_path / "vocab.endefr.8192")
    right = json.loads((golden / f"t2t/{name}.expected.json").read_text())
    found = list(registry.problem(name).dataset("train", tmp_path, shuffle_files=False))
    for example, case in zip(found, right, strict=True):
        assert example.keys() == {"inputs", "targets"}
        for side, values in example.items():
            assert values.numpy().reshape(-1).tolist() == case["features"][side]
        if "timit" in name:
            assert example["inputs"].shape == case["inputs_shape_after_preprocess"]


class Numbers(Problem):
    count, shards, fails = 6, 2, False

    def generate_data(self, data_dir, tmp_dir, task_id=-1):
        cases = ({"inputs": [i + 2], "targets": [i + 3, 1]} for i in range(self.count))
        generator_utils.generate_files(cases, self.training_filepaths(data_dir, self.shards, True))
        if self.fails:
            raise RuntimeError("halfway")


def numbers(data_dir, problem=None):
    examples = (problem or Numbers()).examples("train", data_dir)
    return sorted(int(example["inputs"][0]) - 2 for example in examples)


def test_files_written_directly_need_no_prepare_and_are_followed(tmp_path):
    problem = Numbers()
    problem.generate_data(tmp_path, None)
    assert numbers(tmp_path, problem) == list(range(6))
    shard = problem.dataset("train", shard=1, shuffle_files=False)
    assert [int(example["inputs"][0]) for example in shard] == [3, 5, 7]
    problem.count = 9
    problem.generate_data(tmp_path, None)
    assert numbers(tmp_path, problem) == list(range(9))
    for path in tmp_path.glob("numbers-*"):
        path.unlink()
    assert numbers(tmp_path) == list(range(9))


def test_a_failed_overwrite_leaves_all_and_a_good_one_leaves_no_old_shard(tmp_path):
    Numbers().prepare(tmp_path)
    before, problem = snapshot(tmp_path), Numbers()
    problem.count, problem.shards, problem.fails = 4, 1, True
    with pytest.raises(RuntimeError, match="halfway"):
        problem.prepare(tmp_path, overwrite=True)
    assert snapshot(tmp_path) == before
    problem.fails = False
    problem.prepare(tmp_path, overwrite=True)
    assert [path.name for path in tmp_path.glob("numbers-*")] == ["numbers-train-00000-of-00001"]
    assert numbers(tmp_path) == list(range(4))


def test_a_reader_finishes_publishing_for_a_writer_that_died(tmp_path, monkeypatch):
    Numbers().prepare(tmp_path)
    problem = Numbers()
    problem.count, problem.shards = 4, 1
    with monkeypatch.context() as patch:
        patch.setattr(staging, "publish", lambda *_: None)
        problem.prepare(tmp_path, overwrite=True)
    assert len(list(tmp_path.glob("numbers-*"))) == 2
    assert numbers(tmp_path) == list(range(4))
    assert len(list(tmp_path.glob("numbers-*"))) == 1


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.unlink(), "1 of the 2 shards"),
        (lambda path: path.write_bytes(path.read_bytes()[:-5]), "00001-of-00002 is cut off"),
        (lambda path: shutil.copy(path, path.with_name("numbers-train-0-of-1")), "different runs"),
        (lambda path: shutil.copy(path, f"{path}.bak"), "the same shard"),
        (lambda path: shutil.copy(path, f"{path} (1)"), "the same shard"),
    ],
)
def test_a_damaged_set_of_files_is_refused(tmp_path, damage, message):
    Numbers().generate_data(tmp_path, None)
    damage(tmp_path / "numbers-train-00001-of-00002")
    with pytest.raises(DataError, match=message):
        numbers(tmp_path)


def with_spec(fields, decoders=None):
    return type("Numbers", (Numbers,), {"example_reading_spec": lambda self: (fields, decoders)})()


def test_an_edited_reading_spec_is_followed_and_a_wrong_one_is_placed(tmp_path):
    class Doubled:
        keys = ("targets",)

        def tensors_to_item(self, tensors):
            return 2 * tensors["targets"]

    Numbers().prepare(tmp_path)
    pair = {"targets": tf.io.FixedLenFeature([2], tf.int64)}
    assert with_spec(pair).examples("train", tmp_path)[0].keys() == {"targets"}
    example = with_spec(pair, {"inputs": Doubled()}).examples("train", tmp_path)[0]
    assert {name: values.tolist() for name, values in example.items()} == {"inputs": [6, 2]}
    with pytest.raises(DataError, match=r"00000-of-00002, record 1 does not fit.*targets"):
        numbers(tmp_path, with_spec({"targets": tf.io.FixedLenFeature([3], tf.int64)}))
    with pytest.raises(NotFoundError, match="none of the fields"):
        numbers(tmp_path, with_spec({"tragets": tf.io.VarLenFeature(tf.int64)}))


def test_records_refuse_another_vocabulary_or_encoder(golden, tmp_path):
    name = "parsing_english_ptb8k"
    shutil.copy(golden / f"t2t/{name}-train-00000-of-00001", tmp_path)
    with pytest.raises(NotFoundError, match="vocabulary that they were written with"):
        registry.problem(name).examples("train", tmp_path)
    vocabulary = tmp_path / "vocab.endefr.8192"
    shutil.copyfile(golden / "t2t/vocab.translate_ende_wmt8k.8192.subwords", vocabulary)
    with pytest.raises(ConfigError, match="hold ids"):
        registry.problem(name, targets_encoder="byte").examples("train", tmp_path)
    registry.problem(name).prepare(tmp_path)
    shutil.copyfile(golden / "t2t/vocab.austen.8192.subwords", vocabulary)
    with pytest.raises(MismatchError, match=r"vocab\.endefr\.8192"):
        registry.problem(name).examples("train", tmp_path)


def test_speech_records_hold_waveforms(tmp_path):
    class Hum(SpeechRecognitionProblem):
        def generate_data(self, data_dir, tmp_dir, task_id=-1):
            cases = [{"waveforms": np.array([0.25, -0.1]), "targets": [9, 1]}]
            generator_utils.generate_files(cases, self.training_filepaths(data_dir, 1, True))

    Hum().prepare(tmp_path)
    batch = next(Hum().numpy_batches("train", tmp_path, Batching(max_seconds=1)))
    assert np.array_equal(batch["inputs"], np.float32([[0.25, -0.1]])) and "waveforms" not in batch


def test_an_override_may_hand_on_to_its_base(tmp_path):
    class Fetched(Text2TextProblem):
        def generate_data(self, data_dir, tmp_dir, task_id=-1):
            with open(f"{data_dir}/fetched.txt", "w") as file:  # noqa: PTH123
                file.write("a line")
            super().generate_data(data_dir, tmp_dir, task_id)

        def generate_samples(self, data_dir, tmp_dir, dataset_split):
            with open(f"{data_dir}/fetched.txt") as file:  # noqa: PTH123
                yield {"inputs": file.read(), "targets": "b"}

    (tmp_path / "direct").mkdir()
    Fetched().generate_data(tmp_path / "direct", tmp_path / "tmp")
    Fetched().prepare(tmp_path / "prepared")
    for folder in ("direct", "prepared"):
        assert len(Fetched().examples("train", tmp_path / folder)) == 1
        assert (tmp_path / folder / "fetched.txt").read_text() == "a line"
        assert Fetched().prepare(tmp_path / folder)["unchanged"]


@pytest.mark.parametrize("value", [[], None, [1, "a"], 3, "text"])
def test_a_feature_that_a_record_cannot_hold_is_named(tmp_path, value):
    with pytest.raises(DataError, match=r"Example 2 .* feature inputs"):
        generator_utils.generate_files([{"inputs": [1]}, {"inputs": value}], [f"{tmp_path}/out"])
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["vocab.txt", "labels.txt", "tokenizer/inner/words"])
def test_a_file_that_is_written_again_changes_only_on_success(tmp_path, name):
    class Labelled(Numbers):
        def generate_data(self, data_dir, tmp_dir, task_id=-1):
            Path(data_dir, name).parent.mkdir(parents=True, exist_ok=True)
            Path(data_dir, name).write_text(str(self.count))
            super().generate_data(data_dir, tmp_dir)

    problem = Labelled()
    problem.prepare(tmp_path)
    beside = (tmp_path / name).with_name("beside")
    beside.write_text("kept")
    before, inode = snapshot(tmp_path), beside.stat().st_ino
    problem.count, problem.fails = 4, True
    with pytest.raises(RuntimeError, match="halfway"):
        problem.prepare(tmp_path, overwrite=True)
    assert snapshot(tmp_path) == before
    problem.fails = False
    problem.prepare(tmp_path, overwrite=True)
    assert [path.read_text() for path in tmp_path.rglob(Path(name).name)] == ["4"]
    assert (beside.read_text(), beside.stat().st_ino) == ("kept", inode)


def test_a_corpus_named_like_the_records_is_neither_parsed_nor_deleted(tmp_path):
    class Table(Problem):
        def generate_data(self, data_dir, tmp_dir, task_id=-1):
            lines = Path(data_dir, "table-train.csv").read_text().split()
            cases = (
                {"inputs": map(int, line.split(","))} if line != "-" else None for line in lines
            )
            generator_utils.generate_files(cases, [f"{data_dir}/table-train.tfrecord"])

    (tmp_path / "table-train.csv").write_text("2,7\n-\n3,7\n")
    for overwrite in (False, True):
        Table().prepare(tmp_path, overwrite=overwrite)
        assert numbers(tmp_path, Table()) == [0, 1]
    assert (tmp_path / "table-train.csv").read_text() == "2,7\n-\n3,7\n"
