"""A problem's own loss_weights. Each id here has a hundredth of itself as its weight."""

import numpy as np
import pytest
import tensorflow as tf
from batch_samples import CallsBase
from model_samples import facts_of, padded

from utterset import Batching, ConfigError, DataError, SpeechRecognitionProblem, Text2TextProblem
from utterset.encoders import CharTokenizer
from utterset.formats import DecoderOnlyFormat, KerasFormat, NemoFormat, Tokens
from utterset.formats.fitting import bind

IDS, NUMBERS = tf.io.VarLenFeature(tf.int64), tf.io.VarLenFeature(tf.float32)
ONE = tf.io.FixedLenFeature([], tf.float32)
PROMPT = 200
PREPEND = {"prepend_mode": "prepend_inputs_masked_attention"}


class Chat(Text2TextProblem):
    vocab_type, is_generate_per_split = "character", True
    dataset_splits = ({"split": "train", "shards": 1},)
    weights = NUMBERS

    def example_reading_spec(self):
        return {"inputs": IDS, "targets": IDS, "loss_weights": self.weights}, None

    def weigh(self, targets):
        return [i / 100 for i in targets]

    def generate_samples(self, *_):
        for n in range(12):
            targets = list(range(10 + 7 * n, 12 + 7 * n + n % 5))
            inputs = [PROMPT] * (1 + n % 4)
            yield {"inputs": inputs, "targets": targets, "loss_weights": self.weigh(targets)}


class HookedChat(CallsBase, Chat):
    pass


class Rated(Chat):
    weights = ONE

    def weigh(self, targets):
        return targets[0] / 100


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for cls in (Chat, HookedChat, Rated):
        cls().prepare(folder, workers=1)
    return folder


def pairs(batches):
    for batch in batches:
        yield batch[1:] if isinstance(batch, tuple) else (batch["targets"], batch["loss_weights"])


def assert_weighed(batches, prompt_weight):
    count = 0
    for ids, weights in pairs(batches):
        assert weights.dtype == np.float32
        np.testing.assert_allclose(weights, np.where(ids == PROMPT, prompt_weight, ids / 100), 1e-6)
        count += np.count_nonzero(ids % PROMPT)
    assert count >= 12


FORMATS = ["encoder_decoder", "decoder_only", "keras", KerasFormat("plain")]


@pytest.mark.parametrize("batch_format", [*FORMATS, KerasFormat("decoder_only")], ids=str)
@pytest.mark.parametrize(
    ("settings", "options", "hparams"),
    [
        ({}, {"batch_size": 5}, {}),
        ({}, {"max_tokens": 30, "fixed_shapes": 2, "rank": 1, "world_size": 2}, {}),
        ({"packed_length": 16}, {"batch_size": 2}, {}),
        ({"packed_length": 16}, {"batch_size": 2}, {"max_target_seq_length": 3}),
        ({"shorten_method": "random_crop", "tokens_per_sample": 3}, {"batch_size": 5}, {}),
    ],
)
def test_each_id_keeps_its_weight(data_dir, batch_format, settings, options, hparams):
    batches = Chat(**settings).numpy_batches(
        "train", data_dir, Batching(epochs=2, **options), batch_format=batch_format, hparams=hparams
    )
    assert_weighed(batches, 0)


@pytest.mark.parametrize("packed_length", [None, 24])
@pytest.mark.parametrize("limit", [0, 6])
def test_inputs_before_the_targets_move_the_weights(data_dir, packed_length, limit):
    problem, once = Chat(packed_length=packed_length), Batching(3, epochs=1)
    hparams = {"max_target_seq_length": limit}
    for options in (
        {"batch_format": "encoder_decoder", "hparams": hparams | PREPEND},
        {"batch_format": DecoderOnlyFormat(loss_on_inputs=True), "hparams": hparams},
    ):
        assert_weighed(problem.numpy_batches("train", data_dir, once, **options), 1)


def test_weights_pass_through_a_hook_and_a_stream(data_dir):
    once = Batching(max_tokens=30, epochs=1)
    assert_weighed(HookedChat().numpy_batches("train", data_dir, once, batch_format="keras"), 0)
    assert_weighed(Chat().stream("train", None, once, batch_format="decoder_only"), 0)


@pytest.mark.parametrize("batch_format", [*FORMATS, "ctc"], ids=str)
def test_one_weight_scales_its_example(data_dir, batch_format):
    batching = Batching(5, epochs=1, fixed_shapes=1)
    found = Rated().numpy_batches("train", data_dir, batching, batch_format=batch_format)
    for ids, weights in pairs(found):
        is_target = ids % PROMPT > 0
        first = ids[np.arange(5), is_target.argmax(1)] / 100
        wanted = first if batch_format == "ctc" else first[:, None] * is_target
        np.testing.assert_allclose(weights, wanted, 1e-6)


def test_weights_follow_a_bos_and_an_eos_that_come_and_go():
    audio = {"inputs": np.ones(7, np.float32)}
    framed = padded([audio | {"targets": [2, 5, 6, 1], "loss_weights": np.float32([9, 5, 6, 3])}])
    bare = padded([audio | {"targets": [5, 6], "loss_weights": [5, 6]}])
    for name, batch, wanted in [
        ("encoder_decoder", framed, [5, 6, 3, 0]),
        ("ctc", framed, [5, 6, 0, 0]),
        ("nemo", framed, [9, 5, 6, 3]),
        ("nemo", bare, [1, 5, 6, 1]),
    ]:
        tokens = Tokens(0, 2, 1, batch is framed, batch is framed)
        formatter = bind(name, facts_of(batch, {"targets": tokens}))
        assert formatter(batch)["loss_weights"].tolist() == [wanted]
        assert set(formatter(batch)) == set(formatter.spec)


def test_rows_that_were_stored_packed_keep_their_weights():
    row = {"targets": [5, 1, 6, 1], "targets_segmentation": [1, 1, 2, 2]}
    batch = padded([row | {"loss_weights": [0, 2, 3, 4]}], more=1)
    out = bind("encoder_decoder", facts_of(batch, {}))(batch)
    assert out["loss_weights"].tolist() == [[0, 2, 3, 4, 0]]


@pytest.mark.parametrize("is_hooked", [False, True])
def test_weights_that_do_not_fit_are_refused_and_the_advice_works(tmp_path, is_hooked):
    def batches(name, weights, weigh):
        def generate_samples(self, *_):
            yield {"id": "first", "inputs": "a", "targets": "bc", "loss_weights": weigh}

        members = {"weights": weights, "generate_samples": generate_samples}
        problem = type(name, (HookedChat if is_hooked else Chat,), members)()
        problem.prepare(tmp_path, workers=1)
        return next(problem.numpy_batches("train", batch_format="keras"))[2].tolist()

    message = "has 2 loss_weights for 3 target ids. Give one for each id, BOS and EOS included"
    with pytest.raises(tf.errors.OpError if is_hooked else DataError, match=message):
        batches("Short", NUMBERS, [0.0, 2.0])
    assert batches("Whole", NUMBERS, [0.0, 2.0, 1.0]) == [[0, 2, 1]]
    assert batches("Single", ONE, 2.0) == [[2, 2, 2]]


def test_weights_that_go_unused_are_reported(data_dir, caplog):
    batch = next(Chat(was_reversed=True).numpy_batches("train", data_dir, batch_format="keras"))
    assert (batch[2] == (batch[1] == PROMPT)).all()
    assert "_rev and _copy do not use them" in caplog.text
    hparams = {"split_to_length": 1, "max_input_seq_length": 1, "max_target_seq_length": 1}
    Chat().batch_plan("train", data_dir, hparams=hparams)
    assert "but no loss_weights" in caplog.text


@pytest.mark.parametrize(
    ("batch_format", "feature"),
    [
        ("encoder_decoder", "decoder_inputs"),
        ("keras", "decoder_inputs"),
        ("decoder_only", "decoder_inputs"),
        ("decoder_only", "prefix_mask"),
        (NemoFormat(return_sample_id=True), "sample_id"),
    ],
)
def test_no_format_overwrites_a_feature(batch_format, feature):
    inputs = np.ones(3, np.float32) if feature == "sample_id" else [4]
    batch = padded([{"inputs": inputs, "targets": [5], feature: [7]}])
    with pytest.raises(ConfigError, match=f"makes its own {feature}.*batch_format='plain'"):
        bind(batch_format, facts_of(batch, {}))
    assert bind("plain", facts_of(batch, {}))(batch)[feature].tolist() == [[7]]
    renamed = padded([{"inputs": inputs, "targets": [5], "mine": [7]}])
    assert bind(batch_format, facts_of(renamed, {}))(renamed)


def test_a_feature_under_the_name_of_a_length_is_reported(tmp_path, caplog):
    class Counted(Chat):
        def example_reading_spec(self):
            return {"inputs": IDS, "targets": IDS, "targets_length": IDS}, None

        def generate_samples(self, *_):
            yield {"inputs": "a", "targets": "b", "targets_length": [9]}

    Counted().prepare(tmp_path, workers=1)
    Counted().batch_plan("train", tmp_path)
    assert "batches make their own targets_length" in caplog.text


def test_a_recordings_weight_reaches_nemo_and_ctc(tmp_path):
    class Trusted(SpeechRecognitionProblem):
        dataset_splits = Chat.dataset_splits

        def example_reading_spec(self):
            return super().example_reading_spec()[0] | {"loss_weights": ONE}, None

        def generate_samples(self, *_):
            yield {"inputs": np.ones(800, np.int16), "targets": "ab", "loss_weights": 0.5}

    problem = Trusted(targets_encoder=CharTokenizer())
    problem.prepare(tmp_path, workers=1)
    for name in ("nemo", "ctc"):
        batch = next(
            problem.numpy_batches("train", None, Batching(2, fixed_shapes=1), batch_format=name)
        )
        assert batch["loss_weights"].tolist() == [0.5, 0]
