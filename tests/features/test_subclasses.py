"""Users' kinds of feature, and tags, on their way through batches, `show` and `score`."""

import numpy as np
import pytest
from hooked_problems import prepared, problem_of, rows_of

from utterset import Batching, ConfigError, DataError, testing
from utterset.cli.show import _decoded, _line
from utterset.encoders import CharTokenizer, EncodedBatch, SentencePieceEncoder
from utterset.features import Audio, Feature, Label, Tags, Text, Words
from utterset.transforms import Crop


@pytest.mark.parametrize("marks", [True, None, False])
def test_a_crop_leaves_each_tag_at_its_word(tmp_path, marks):
    def features():
        pieces = SentencePieceEncoder(vocab_size=272).train(["abc cab bac aa b", "cc abab c"] * 20)
        return {"inputs": Words(pieces, use_start_end_token=marks), "targets": Tags()}

    words = ["a", "b", "c", "a", "b", "c", "cacbxy"]
    problem = prepared(tmp_path, features, [{"inputs": words, "targets": list("ABCABCD")}])
    whole = problem.examples("train")[0]
    pairs = set(zip(whole["inputs"].tolist(), whole["targets"].tolist(), strict=True))
    problem.transforms = [Crop(4)]
    for batch in problem.numpy_batches("train", None, Batching(batch_size=1, epochs=40)):
        (ids,), (tags,) = rows_of(batch, "inputs"), rows_of(batch, "targets")
        assert len(ids) == 4 and set(zip(ids, tags, strict=True)) <= pairs


def test_tags_are_shown_as_score_takes_them(tmp_path):
    tags = ["X", "two words"] * 15
    examples = [{"inputs": ["a"] * 30, "targets": tags}]
    problem = prepared(tmp_path, lambda: {"inputs": Words(), "targets": Tags()}, examples)
    (shown,) = _decoded(problem, "train")
    assert shown["targets"] == tags and _line(tags) == repr(tags)
    assert problem.score([shown["targets"]], "train")["tag_accuracy"] == 100


@pytest.mark.parametrize(
    ("make", "listed"),
    [(Label, str), (Tags, list), (lambda names: Label(names, multiple=True), list)],
)
def test_a_class_that_training_lacks_says_to_list_them(tmp_path, make, listed):
    examples = [
        {"split": split, "inputs": ["a"], "targets": listed(label)}
        for split, label in (("train", "X"), ("dev", "Y"))
    ]
    with pytest.raises(
        DataError, match=r"example 2: .* no label 'Y'.* pass names to Label or Tags"
    ):
        prepared(tmp_path, lambda: {"inputs": Words(), "targets": make(None)}, examples)
    problem = prepared(tmp_path, lambda: {"inputs": Words(), "targets": make(["X", "Y"])}, examples)
    assert next(_decoded(problem, "dev"))["targets"] == listed("Y")


def test_targets_of_none_say_how_a_split_goes_without(tmp_path):
    examples = [{"inputs": "a", "targets": "b"}, {"split": "test", "inputs": "a", "targets": None}]
    with pytest.raises(DataError, match=r"example 2: .*no targets.*leave the key out"):
        prepared(tmp_path, lambda: {"inputs": Text(), "targets": Text()}, examples)


class Backwards(Text):
    def encode_batch(self, values, langs):
        return super().encode_batch([value[::-1] for value in values], langs)

    def decode(self, array):
        return super().decode(array)[::-1]

    def as_written(self, value):
        return None


def test_a_text_subclass_decodes_for_show_and_score(tmp_path):
    problem = prepared(tmp_path, lambda: {"targets": Backwards()}, [{"targets": "ab"}])
    assert problem.examples("train")[0]["targets"].tolist() == [100, 99, 1]
    assert next(_decoded(problem, "train"))["targets"] == "ab"
    assert problem.score(["ab"], "train", metrics="accuracy")["accuracy"] == 100


class Answers(Text):
    def texts(self, value, lang):
        return super().texts(value[0], lang)

    def encode_batch(self, values, langs):
        return super().encode_batch([answers[0] for answers in values], langs)


def test_a_list_of_strings_is_several_references(tmp_path):
    def features():
        return {"inputs": Text(), "targets": Answers(CharTokenizer(), normalize_text=True)}

    answers = [["a", "Bee!"], ["b"], ["ab", "c", "d"], ["ba", "e"]]
    examples = [{"inputs": str(i), "targets": each} for i, each in enumerate(answers)]
    problem = prepared(tmp_path, features, examples)
    assert [each["targets"] for each in _decoded(problem, "train")] == ["a", "b", "ab", "ba"]
    assert problem.score(["bee", "b", "d", "a"], "train", metrics="accuracy")["accuracy"] == 75
    with pytest.raises(DataError, match="train-0 is a list of 2 references"):
        problem.score(["bee", "b", "d", "a"], "train", metrics="wer")
    assert problem.check().splits["train"]["examples"] == 4
    testing.check_feature(Answers(), answers)


def slip(*_):
    return None + 1


@pytest.mark.parametrize(
    ("base", "hook", "code", "message"),
    [
        (Text, "encode_batch", slip, "example 1: Own failed on its targets, with TypeError"),
        (Text, "encode_batch", lambda *_: [[3]], "example 1: Own.encode_batch gave a list"),
        (Text, "encode_batch", lambda *_: EncodedBatch.from_rows([[3]]), "1 ids for 2 values"),
        (Text, "as_written", slip, "example 1: Own.as_written failed on its targets"),
        (Feature, "as_written", slip, "example 1: Own.as_written failed on its targets"),
        (Text, "encode", slip, "Own.encode would never be called. Override encode_batch"),
        (Label, "encode", slip, "Own.encode would never be called. Override encode_batch"),
        (Audio, "encode", slip, "Own.encode would never be called. Override accept"),
    ],
)
def test_a_mistake_in_a_hook_is_named_and_not_skipped(tmp_path, base, hook, code, message):
    own = type("Own", (base,), {hook: code})
    value = "a" if issubclass(base, Text) else np.zeros(9, np.float32)
    problem = problem_of(lambda: {"targets": own()}, [{"targets": value}] * 2)
    with pytest.raises(ConfigError, match=message):
        problem.prepare(tmp_path, workers=1, on_error="skip")


def test_a_mistake_in_decode_is_named(tmp_path):
    own = type("Own", (Feature,), {"decode": slip})
    problem = prepared(tmp_path, lambda: {"targets": own()}, [{"targets": [1]}])
    with pytest.raises(ConfigError, match=r"train-0: Own\.decode failed on its targets"):
        problem.score([1], "train", metrics="mse")
    with pytest.raises(ConfigError, match=r"train-0: Own\.decode failed on its targets"):
        next(_decoded(problem, "train"))


def test_several_labels_of_one_class(tmp_path):
    examples = [{"inputs": "a", "targets": ["X"]}, {"inputs": "b", "targets": []}]
    features = {"inputs": Text(), "targets": Label(multiple=True)}
    problem = prepared(tmp_path, lambda: features, examples)
    assert [each["targets"].tolist() for each in problem.examples("train")] == [[1], [0]]
    assert not [each for each in problem.check().findings if each.severity == "serious"]


@pytest.mark.parametrize("key", ["inputs_length", "example_index"])
def test_metadata_replaces_no_entry_of_a_batch(tmp_path, key):
    examples = [{key: 7, "inputs": "a"}]
    problem = prepared(tmp_path, lambda: {"inputs": Text()}, examples, batch_metadata=[key])
    with pytest.raises(ConfigError, match=f"batch_metadata names {key}, which a batch holds"):
        next(problem.numpy_batches("train"))
