import itertools

import numpy as np
import pytest

from utterset import (
    ConfigError,
    NotFoundError,
    SpeechRecognitionProblem,
    Text2TextProblem,
    registry,
)
from utterset.encoders import LabelEncoder, TokenTextEncoder
from utterset.testing import check_problem, write_timit, write_treebank


class Mirror(Text2TextProblem):
    vocab_type = "character"
    dataset_splits = ({"split": "train", "shards": 3}, {"split": "eval", "shards": 1})

    def generate_samples(self, data_dir, tmp_dir, dataset_split):
        for n in range(20):
            yield {"inputs": f"{n} up", "targets": f"up {n}"}


class SmallTable(Mirror):
    def hparams(self, defaults, model_hparams):
        super().hparams(defaults, model_hparams)
        defaults.vocab_size["targets"] = 100
        defaults.modality["context"] = "symbol"


class Lossy(Mirror):
    targets_encoder = TokenTextEncoder(vocab_list=["up", "UNK"], replace_oov="UNK")


class Restless(Mirror):
    numbers = itertools.count()

    def generate_samples(self, data_dir, tmp_dir, dataset_split):
        for _ in range(8):
            yield {"inputs": "a", "targets": str(next(self.numbers))}


class OnlyDev(Mirror):
    is_generate_per_split = True
    dataset_splits = ({"split": "eval", "shards": 1},)


class BlankIsALetter(SpeechRecognitionProblem):
    targets_encoder = LabelEncoder(["a", "b"])

    def generate_samples(self, data_dir, tmp_dir, dataset_split):
        yield {"inputs": np.full(1600, 0.1, np.float32), "targets": "ab"}

    def hparams(self, defaults, model_hparams):
        super().hparams(defaults, model_hparams)
        defaults.modality["targets"], defaults.blank_id = "ctc_symbol", 0


def test_a_sound_problem_passes_and_its_object_is_left_alone():
    problem = Mirror(vocab_type="subwords", approx_vocab_size=64)
    summary = check_problem(problem)
    assert sum(split["examples"] for split in summary["splits"].values()) == 20
    assert summary["vocabularies"]["targets"]["encoder"] == "SubwordTextEncoder"
    with pytest.raises(ConfigError, match="needs a data_dir"):
        problem.examples("train")


@pytest.mark.parametrize(
    ("problem", "words"),
    [
        (SmallTable, r"(?s)batches have no context.*the id 119, but hparams give them 100 ids"),
        (Lossy, r"do not survive encoding: train-0 is 'up \d+', and decodes as 'up UNK'"),
        (Restless, "second prepare does not give the same data"),
        (OnlyDev, "no train split"),
        (BlankIsALetter, "CTC's blank"),
    ],
)
def test_each_fault_is_found(problem, words):
    with pytest.raises(AssertionError, match=words):
        check_problem(problem, tensorflow=False)


def test_a_vocabulary_file_is_put_in_the_data_dir(tmp_path):
    file = tmp_path / "vocab.mirror.tokens"
    file.write_text("\n".join(["<pad>", "<EOS>", "up", *map(str, range(99))]))
    summary = check_problem(Mirror(vocab_type="tokens"), vocabularies=[file], tensorflow=False)
    assert summary["vocabularies"]["targets"]["vocab_size"] == 102


def test_a_vocabulary_may_be_a_folder_but_must_exist(tmp_path):
    class Nested(Mirror):
        def feature_encoders(self, data_dir):
            return dict.fromkeys(("inputs", "targets"), TokenTextEncoder(f"{data_dir}/words/all"))

    with pytest.raises(NotFoundError, match=r"no vocabulary .*words"):
        check_problem(Nested, vocabularies=[tmp_path / "words"])
    (tmp_path / "words").mkdir()
    (tmp_path / "words/all").write_text("\n".join(["<pad>", "<EOS>", "up", *map(str, range(20))]))
    summary = check_problem(Nested, vocabularies=[tmp_path / "words"], tensorflow=False)
    assert summary["vocabularies"]["targets"]["vocab_size"] == 23


def test_loss_can_be_allowed():
    assert check_problem(Lossy, lossless=False, tensorflow=False)["problem"] == "lossy"


@pytest.mark.parametrize(
    "name", [n for n in registry.list_problems() if "timit" in n or "parsing" in n]
)
def test_the_built_in_problems_pass_on_the_made_up_corpora(tmp_path, name):
    corpus = (
        write_timit(tmp_path, phone_seconds=0.01) if "timit" in name else write_treebank(tmp_path)
    )
    assert check_problem(name, corpus, tensorflow=False)["facts"]["standard"] is False
