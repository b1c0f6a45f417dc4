import shutil

import gin
import numpy as np
import pytest

from utterset import (
    Batching,
    ConfigError,
    DataError,
    MismatchError,
    Text2TextProblem,
    read_gin,
    registry,
)
from utterset.demo import demo_speech, demo_trees
from utterset.encoders import CharTokenizer, SubwordTextEncoder, TextEncoder

pytestmark = pytest.mark.usefixtures("own_registry")
PARSER = "parsing_english_ptb8k"


def shown(cli, name, data_dir):
    found = cli(
        "show", f"--problem={name}", f"--data_dir={data_dir}", "--split=all", "--limit=0", "--json"
    )
    return [example["targets"] for example in found.json]


@pytest.mark.parametrize(
    "params",
    [
        ["Problem.targets_encoder = 'char'", "CharTokenizer.unk_token = '?'"],
        [
            "Problem.targets_encoder = @SentencePieceEncoder()",
            "SentencePieceEncoder.vocab_size = 300",
        ],
        ["Problem.shared_encoder = @SubwordTextEncoder()", "SubwordTextEncoder.vocab_size = 99"],
        ["Problem.targets_encoder = @LabelEncoder()", "LabelEncoder.labels = %ABC"],
    ],
)
def test_any_encoder_is_set_from_gin_and_found_again_without_it(tmp_path, cli, params):
    params = [*params, f"ABC = {list(' abcdefghijklmnopqrstuvwxyz')}"]
    for folder, bound in (("bytes", []), ("first", params), ("second", params)):
        flags = [f"--data_dir={tmp_path / folder}", *(f"--gin_param={param}" for param in bound)]
        cli("prepare", "--problem=speech_to_text", f"--source={demo_speech()}", *flags)
    assert (
        shown(cli, "speech_to_text", tmp_path / "first")[:4]
        == shown(cli, "speech_to_text", tmp_path / "bytes")[:4]
    )
    first, second = (
        registry.problem("speech_to_text").get_hparams(data_dir=tmp_path / folder)
        for folder in ("first", "second")
    )
    assert first.vocabulary["targets"].fingerprint == second.vocabulary["targets"].fingerprint
    assert (
        first.target_modality
        == ("symbol", first.vocabulary["targets"].vocab_size)
        != ("symbol", 258)
    )


def test_padding_and_hparams_follow_a_borrowed_encoder_whose_file_may_go(tmp_path):
    file = tmp_path / "chars.txt"
    specials = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>"}
    file.write_text(f"{specials}\n".replace("'", '"') + "".join(f"{c!r}\n" for c in "aeiou "))
    settings = {"targets_encoder": CharTokenizer(file), "use_start_end_token": True}
    summary = registry.problem("speech_to_text", **settings).prepare(tmp_path / "d", demo_speech())
    file.unlink()
    assert 0.4 < summary["vocabularies"]["targets"]["dropped_share"] < 0.6
    problem = registry.problem("speech_to_text")
    batch = next(problem.numpy_batches("train", tmp_path / "d", Batching(batch_size=4)))
    for row, length in zip(batch["targets"], batch["targets_length"], strict=True):
        assert (row[0], row[length - 1]) == (0, 1) and np.all(row[length:] == 2)
    assert len(set(batch["targets_length"])) > 1
    assert (
        problem.get_hparams().pad_id["targets"],
        problem.get_hparams().vocab_size["targets"],
    ) == (2, 9)


def test_a_file_in_data_dir_is_used_kept_and_compared(tmp_path, cli):
    file = tmp_path / "vocab.endefr.8192"
    SubwordTextEncoder(vocab_size=99).train(["some other text"] * 3).store_to_file(file)
    before = file.read_bytes()
    flags = f"--problem={PARSER}", f"--data_dir={tmp_path}", f"--source={demo_trees()}"
    assert f"read from {file}" in cli("prepare", *flags).out
    cli("prepare", *flags, "--overwrite")
    assert file.read_bytes() == before
    right = shown(cli, PARSER, tmp_path)
    SubwordTextEncoder(vocab_size=99).train(["yet more words"] * 3).store_to_file(file)
    for command in ("show", "hparams", "prepare"):
        assert str(file) in cli(command, *flags[:2], status=1).err
    file.unlink()
    assert shown(cli, PARSER, tmp_path) == right


def test_another_encoder_or_training_option_is_refused(tmp_path):
    def problem(encoder):
        return registry.problem("speech_to_text", targets_encoder=encoder)

    problem(CharTokenizer(vocab_size=10)).prepare(tmp_path, demo_speech())
    assert problem(CharTokenizer(vocab_size=10)).prepare(tmp_path)["unchanged"]
    with pytest.raises(MismatchError, match="vocab_size is 12, and was 10"):
        problem(CharTokenizer(vocab_size=12)).examples("train", tmp_path)
    with pytest.raises(MismatchError, match="is a ByteTextEncoder, and was a CharTokenizer"):
        problem("byte").prepare(tmp_path)


def test_gin_does_not_reach_a_stored_vocabulary(tmp_path):
    registry.problem("speech_to_text", targets_encoder="char").prepare(tmp_path, demo_speech())
    size = registry.problem("speech_to_text").get_hparams(data_dir=tmp_path).vocab_size
    read_gin(params=["CharTokenizer.pad_token = '<pad>'"])
    assert registry.problem("speech_to_text").get_hparams(data_dir=tmp_path).vocab_size == size
    gin.clear_config()


def test_an_edited_copy_is_refused(tmp_path):
    registry.problem("speech_to_text", targets_encoder="char").prepare(tmp_path, demo_speech())
    (copy,) = tmp_path.rglob("vocab.txt")
    copy.write_text(copy.read_text().replace("'e'", "'E'"))
    with pytest.raises(DataError, match="has changed since"):
        registry.problem("speech_to_text").examples("train", tmp_path)


def test_audio_takes_no_encoder(tmp_path):
    with pytest.raises(ConfigError, match="'inputs', which is no text feature"):
        registry.problem("speech_to_text", inputs_encoder="char").prepare(tmp_path, demo_speech())


def test_a_users_own_encoder_is_compared_by_its_pieces_not_its_path(tmp_path):
    class Letters(TextEncoder):
        def __init__(self, path):
            super().__init__()
            self.letters = "__" + path.read_text()

        def encode(self, text):
            return [self.letters.index(letter) for letter in text]

        def decode(self, ids, strip_extraneous=False):
            return "".join(self.letters[i] for i in ids)

        @property
        def vocab_size(self):
            return len(self.letters)

    class Spelling(Text2TextProblem):
        def feature_encoders(self, data_dir):
            return dict.fromkeys(("inputs", "targets"), Letters(tmp_path / data_dir / "letters"))

        def generate_samples(self, data_dir, tmp_dir, dataset_split):
            yield {"inputs": "ab", "targets": "ba"}
            yield {"inputs": "z", "targets": "a"}

    (tmp_path / "here").mkdir()
    (tmp_path / "here/letters").write_text("ab")
    with pytest.raises(DataError, match="sample 2: its inputs cannot be encoded"):
        Spelling().prepare(tmp_path / "here")
    Spelling().prepare(tmp_path / "here", on_error="skip")
    shutil.move(tmp_path / "here", tmp_path / "there")
    assert Spelling().examples("train", tmp_path / "there")[0]["targets"].tolist() == [3, 2, 1]
    (tmp_path / "there/letters").write_text("ba")
    with pytest.raises(MismatchError, match="inputs vocabulary"):
        Spelling().examples("train", tmp_path / "there")


def test_each_language_trains_its_own_vocabulary(tmp_path):
    class Greetings(Text2TextProblem):
        has_inputs = False
        dataset_splits = ({"split": "train", "shards": 1},)

        def generate_samples(self, data_dir, tmp_dir, dataset_split):
            yield {"targets": "Hi!"}
            yield {"targets": "да", "lang": "ru"}
            yield {"targets": [{"str": "hi ", "lang": "en"}, {"str": "ад", "lang": "ru"}]}

    read_gin(
        params=[
            "Problem.targets_encoder = @AggregateEncoder()",
            "AggregateEncoder.encoders = {'en': @CharTokenizer(), 'ru': @CharTokenizer()}",
            "Problem.lang = 'en'",
            "Problem.normalize_text = True",
        ]
    )
    Greetings().prepare(tmp_path)
    gin.clear_config()
    problem = Greetings()
    rows = [example["targets"] for example in problem.examples("train", tmp_path)]
    encoder = problem.get_feature_encoders()["targets"]
    assert encoder.decode_batch(rows) == ["hi", "да", "hi ад"]
    assert encoder.vocab_size == 5
