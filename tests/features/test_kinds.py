from dataclasses import dataclass

import numpy as np
import pytest
import soundfile
from hooked_problems import prepared, problem_of, rows_of, tone
from hypothesis import given
from hypothesis import strategies as st

from utterset import Batching, ConfigError, DataError, MismatchError, SpeechRecognitionProblem
from utterset.encoders import CharTokenizer, SentencePieceEncoder, SubwordTextEncoder
from utterset.features import Array, Audio, Feature, Label, Number, Tags, Text, Words


def whole(problem, split="train"):
    (batch,) = problem.batch_plan("eval", None, Batching(batch_size=99), dataset_split=split)
    return batch


def test_every_kind_comes_back_as_it_was_given(tmp_path):
    np.save(tmp_path / "frames.npy", np.ones((3, 2)))

    def features():
        return {
            "inputs": Text(),
            "targets": Label(),
            "topics": Label(["a", "b c", "d"], multiple=True),
            "rating": Number(),
            "codes": Array("int32", (None, 2), vocab_size=9, pad_id=-1),
            "frames": Array(shape=(None, 2)),
        }

    one = {"inputs": "hi", "targets": "yes", "topics": ["d", "a"], "rating": "0.5"}
    other = {"inputs": "é", "targets": "no", "topics": [], "rating": 3}
    one |= {"codes": [[1, 2], [3, 8]], "frames": tmp_path / "frames.npy"}
    other |= {"codes": [], "frames": [[0.25, 2]]}
    problem = prepared(tmp_path, features, [one, other])
    batch = whole(problem)
    assert rows_of(batch, "inputs") == [[106, 107, 1], [0xC3 + 2, 0xA9 + 2, 1]]
    assert batch["targets"].tolist() == [[1], [0]]
    assert batch["topics"].tolist() == [[1, 0, 1], [0, 0, 0]]
    assert batch["rating"].tolist() == [0.5, 3] and batch["rating"].dtype == np.float32
    assert batch["codes"].tolist() == [[[1, 2], [3, 8]], [[-1, -1], [-1, -1]]]
    assert rows_of(batch, "frames") == [[[1, 1]] * 3, [[0.25, 2]]]
    hparams = problem.get_hparams()
    assert hparams.modality == {
        "inputs": "symbol",
        "targets": "class_label",
        "topics": "sigmoid_class_label",
        "rating": "real_pooled",
        "frames": "real",
    }
    assert [hparams.vocab_size[name] for name in ("inputs", "targets", "topics")] == [258, 2, 3]


def test_audio_alone_and_audio_with_two_texts(tmp_path):
    soundfile.write(tmp_path / "a.wav", tone(2, 8000), 8000)
    clip = {"inputs": tmp_path / "a.wav", "offset": 0.5, "duration": 1}
    alone = prepared(tmp_path / "alone", lambda: {"inputs": Audio()}, [clip])
    assert whole(alone)["inputs_length"].tolist() == [16_000]
    assert alone.examples("train").extras(0) == {"offset": 0.5, "duration": 1}

    def features():
        return {"inputs": Audio(), "echo": Audio(4000), "targets": Text(), "german": Text()}

    example = {"inputs": tone(1), "echo": str(tmp_path / "a.wav"), "targets": "a", "german": "bc"}
    lengths = whole(prepared(tmp_path / "two", features, [example]))
    found = [lengths[f"{name}_length"][0] for name in features()]
    assert found == [16_000, 8000, 2, 3]


def test_a_speech_problems_settings_reach_its_own_features(tmp_path):
    def features():
        return {"inputs": Audio(8000, trim=True), "targets": Text(normalize_text=True)}

    examples = [{"inputs": tone(1), "sample_rate": 16_000, "targets": "A!"}]
    own = prepared(tmp_path / "own", features, examples, SpeechRecognitionProblem)
    assert (whole(own)["inputs"].shape, rows_of(whole(own), "targets")) == ((1, 8000), [[99, 1]])
    given = {"sample_rate": 16_000, "normalize_text": False}
    other = prepared(tmp_path / "set", features, examples, SpeechRecognitionProblem, **given)
    assert (whole(other)["inputs"].shape, whole(other)["targets"].shape) == ((1, 16_000), (1, 3))


@pytest.fixture(scope="module", params=["bytes", "subwords", "pieces"])
def encoder(request):
    texts = ["abc cab bac aa b", "cc abab c a"] * 20
    if request.param == "subwords":
        return SubwordTextEncoder(vocab_size=40).train(texts)
    return SentencePieceEncoder(vocab_size=272).train(texts) if request.param == "pieces" else None


@given(
    st.lists(st.tuples(st.text("abc", min_size=1, max_size=6), st.sampled_from("XY")), max_size=6)
)
def test_each_tag_stands_at_its_words_first_token(encoder, tagged):
    words, tags = [word for word, _ in tagged], [tag for _, tag in tagged]
    features = {"inputs": Words(encoder, use_start_end_token=True), "targets": Tags(["X", "Y"])}
    problem = problem_of(lambda: features, [])
    batch = problem.make_batch([{"inputs": words, "targets": tags}])
    (ids,), (marks,) = rows_of(batch, "inputs"), rows_of(batch, "targets")
    assert len(ids) == len(marks) and ["?XY"[mark] for mark in marks if mark] == tags
    starts = np.flatnonzero(marks).tolist()
    decode = features["inputs"].decode
    pieces = [ids[a:b] for a, b in zip(starts, [*starts[1:], None], strict=False)]
    assert [decode(np.array(piece)).strip() for piece in pieces] == words


def test_features_with_one_encoder_learn_one_vocabulary(tmp_path):
    def features():
        shared = CharTokenizer()
        return {"inputs": Text(shared), "targets": Text(shared), "other": Text(CharTokenizer())}

    problem = prepared(tmp_path, features, [{"inputs": "a", "targets": "b", "other": "c"}])
    encoders = problem.get_feature_encoders()
    assert encoders["inputs"] is encoders["targets"]
    assert encoders["inputs"].vocab_size == encoders["other"].vocab_size + 1


@dataclass(frozen=True)
class Counts(Feature):
    letters: str = "ab"
    wrong: object = None
    dtype = "int32"
    shape = (2,)

    def encode(self, value):
        return self.wrong(value) if self.wrong else [value.count(c) for c in self.letters]


def test_a_users_feature_is_stored_and_a_change_of_it_is_refused(tmp_path):
    examples = [{"inputs": "abb"}]
    assert whole(prepared(tmp_path, lambda: {"inputs": Counts()}, examples))["inputs"].tolist() == [
        [1, 2]
    ]
    with pytest.raises(MismatchError, match="letters of inputs is 'ba', and was 'ab'"):
        problem_of(lambda: {"inputs": Counts("ba")}, examples).examples("train", tmp_path)
    with pytest.raises(MismatchError, match="targets is new"):
        problem_of(lambda: {"inputs": Counts(), "targets": Text()}, []).examples("train", tmp_path)


@pytest.mark.parametrize(
    ("feature", "value", "message"),
    [
        (Counts(wrong=lambda v: [0.5, 1]), "a", "must hold int.*Counts"),
        (Counts(wrong=lambda v: [1, 2, 3]), "a", r"for the shape \(2,\).*Counts"),
        (Counts(wrong=int), "a", r"encoded: invalid literal .* 10: .a.\. Its feature is Counts"),
        (Counts(wrong=lambda v: v + 1), "a", "Counts failed on its inputs, with TypeError"),
        (Array(shape=(None, 2)), np.ones((2, 3)), r"Its own is \(2, 3\)"),
        (Array(shape=(None, 2)), np.ones(4), r"Its own is \(4,\)"),
        (Array("int32", vocab_size=3), [3], "ids run from 0 to 2"),
        (Array(), "nowhere.npy", "cannot be read from"),
        (Number(), "many", "finite number"),
        (Number(), float("nan"), "finite number"),
        (Label(), 0.5, "label's name or number"),
        (Label(["a"]), 1, "from 0 to 0"),
        (Label(["a"], multiple=True), "a", "list of labels"),
        (Label(["a", "b", "c"], multiple=True), [0, 0, 1], "not mark each"),
        (Label(["a", "b"], multiple=True), np.array([False, True]), "not mark each"),
        (Words(), "a b", "list of words"),
        (Audio(), 3, "path or an array"),
        (Text(), 3, "inputs|text"),
        (Text(), None, "has no inputs"),
    ],
)
def test_a_wrong_value_names_the_example_and_what_was_expected(tmp_path, feature, value, message):
    with pytest.raises((DataError, ConfigError), match=rf"Given\.read, example 1: .*(?:{message})"):
        prepared(tmp_path, lambda: {"inputs": feature}, [{"inputs": value}])


@pytest.mark.parametrize("limit", ["max_input_seq_length", "max_target_seq_length"])
def test_tags_are_never_cut_apart_from_their_words(limit):
    problem = problem_of(lambda: {"inputs": Words(), "targets": Tags(["X"])}, [])
    with pytest.raises(ConfigError, match="cut inputs and targets apart"):
        problem.make_batch([{"inputs": ["abc"], "targets": ["X"]}], hparams={limit: 2})


def test_tags_must_match_their_words(tmp_path):
    with pytest.raises(DataError, match="1 tags for 2 words"):
        features = {"inputs": Words(), "targets": Tags()}
        prepared(tmp_path, lambda: features, [{"inputs": ["a", "b"], "targets": ["X"]}])


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ({"inputs": Text}, "with its brackets"),
        ({"inputs": "text"}, "features.Text"),
        ([Text()], "must give a dict"),
        ({"inputs": Array("float16")}, "Array.dtype"),
        ({"inputs": Array(shape=(2, None))}, "only the first may be None"),
    ],
)
def test_a_wrong_declaration_is_named(tmp_path, features, message):
    with pytest.raises(ConfigError, match=message):
        prepared(tmp_path, lambda: features, [{"inputs": [1]}])
