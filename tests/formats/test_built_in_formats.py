import pickle

import gin
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from model_samples import facts_of, packed, padded

from utterset import ConfigError
from utterset.encoders import CharTokenizer, ClassLabelEncoder
from utterset.encoders.transcript import TranscriptEncoder
from utterset.formats import CtcFormat, DecoderOnlyFormat, KerasFormat, NemoFormat, Tokens
from utterset.formats.choosing import resolve
from utterset.formats.fitting import bind
from utterset.formats.info import tokens_of

# Pad, BOS and EOS: as Tensor2Tensor, RoBERTa, GPT-2, and labels that use the pad id have them.
SPECIALS = [(0, None, 1), (1, 0, 2), (2, 2, 2), (3, None, None), (9, 0, None)]
TEXT = st.lists(st.integers(3, 6), min_size=1, max_size=4)
PAIRS = st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=3)
SLACK = st.integers(0, 2)


@st.composite
def tokens(draw):
    pad, bos, eos = draw(st.sampled_from(SPECIALS))
    setting = draw(st.sampled_from([None, True, False]))
    has_bos, has_eos = bos is not None and setting is True, eos is not None and setting is not False
    return Tokens(pad, bos, eos, has_bos, has_eos, setting)


def ended(text, t):
    return text + [t.eos_id] * t.has_eos


def stored(pair, t):
    sides = zip(("inputs", "targets"), pair, strict=True)
    return {side: [t.bos_id] * t.has_bos + ended(text, t) for side, text in sides}


def converted(batch_format, batch, t, **more):
    """Also holds the format to its spec, and to leaving its argument alone."""
    for array in batch.values():
        array.flags.writeable = False
    facts = facts_of(batch, {"inputs": t, "targets": t}, fixed=True, **more)
    formatter = bind(batch_format, facts)
    out = formatter.convert(batch)
    assert {n: (a.dtype, a.shape[1:]) for n, a in out.items()} == dict(formatter.spec)
    return formatter.nest(out)


def assert_rows(array, rows, padding):
    rows = [*rows, *[[]] * (len(array) - len(rows))]
    assert array.tolist() == [row + [padding] * (array.shape[1] - len(row)) for row in rows]


def laid_out(rows, t, is_packed, more, fillers):
    rows = rows if is_packed else [row[:1] for row in rows]
    examples = [[stored(pair, t) for pair in row] for row in rows]
    if is_packed:
        return rows, packed(examples, t.pad_id, more, fillers)
    return rows, padded([row[0] for row in examples], t.pad_id, more, fillers)


def assert_taught(out, rows, t, sequence, weights):
    def each(part):
        return [[x for n, pair in enumerate(row, 1) for x in part(n, pair)] for row in rows]

    start = t.pad_id if t.bos_id is None else t.bos_id
    targets = each(lambda _, pair: sequence(pair))
    assert_rows(out["targets"], targets, t.pad_id)
    assert_rows(out["decoder_inputs"], each(lambda _, p: [start, *sequence(p)[:-1]]), t.pad_id)
    assert_rows(out["loss_weights"], each(lambda _, pair: weights(pair)), 0)
    assert out["targets_length"].sum() == sum(map(len, targets))
    if "targets_segmentation" in out:
        assert_rows(out["targets_segmentation"], each(lambda n, p: [n] * len(sequence(p))), 0)
        assert_rows(out["targets_position"], each(lambda _, p: range(len(sequence(p)))), 0)
    return each


@given(st.lists(PAIRS, min_size=1, max_size=3), tokens(), st.booleans(), SLACK, SLACK)
def test_encoder_decoder_shifts_each_example_alone(rows, t, is_packed, more, fillers):
    rows, batch = laid_out(rows, t, is_packed, more, fillers)
    out = converted("encoder_decoder", batch, t)
    assert_taught(out, rows, t, lambda p: ended(p[1], t), lambda p: [1] * len(ended(p[1], t)))
    assert out["inputs"] is batch["inputs"]


@given(st.lists(PAIRS, min_size=1, max_size=3), tokens(), st.booleans(), SLACK, st.booleans())
def test_decoder_only_joins_each_example(rows, t, is_packed, slack, on_inputs):
    rows, batch = laid_out(rows, t, is_packed, slack, slack)
    out = converted(DecoderOnlyFormat(on_inputs), batch, t)

    def sizes(pair):
        return [len(ended(text, t)) for text in pair]

    each = assert_taught(
        *(out, rows, t, lambda pair: ended(pair[0], t) + ended(pair[1], t)),
        lambda pair: [on_inputs] * sizes(pair)[0] + [1] * sizes(pair)[1],
    )
    prefix = each(lambda _, pair: [True] * (sizes(pair)[0] + 1) + [False] * (sizes(pair)[1] - 1))
    assert_rows(out["prefix_mask"], prefix, False)
    assert not any(name.startswith("inputs") for name in out)


def test_decoder_only_shifts_a_language_model():
    out = converted("decoder_only", padded([{"targets": [5, 6, 1]}]), Tokens(0, None, 1))
    assert out["decoder_inputs"].tolist() == [[0, 5, 6]]


@given(PAIRS, tokens(), SLACK, SLACK)
def test_ctc_keeps_only_the_labels(pairs, t, more, fillers):
    out = converted("ctc", padded([stored(p, t) for p in pairs], t.pad_id, more, fillers), t)
    assert_rows(out["targets"], [text for _, text in pairs], t.pad_id)
    assert out["targets_length"].tolist() == [len(text) for _, text in pairs] + [0] * fillers
    assert out["loss_weights"].tolist() == [1] * len(pairs) + [0] * fillers


def speech(texts, t, **slack):
    audio = {"inputs": np.ones(7, np.float32)}
    return padded([stored((text, text), t) | audio for text in texts], t.pad_id, **slack)


@given(st.lists(TEXT, min_size=1), tokens(), st.sampled_from([None, True, False]), SLACK)
def test_nemo_has_bos_and_eos_once_unless_told_otherwise(texts, t, choice, fillers):
    out = converted(NemoFormat(use_start_end_token=choice), speech(texts, t, fillers=fillers), t)
    is_on = choice or (choice is None and t.use_start_end_token is not False)
    rows = [[i for i in (t.bos_id, *x, t.eos_id) if i is not None] if is_on else x for x in texts]
    assert list(out) == ["audio_signal", "a_sig_length", "transcripts", "transcript_length"]
    assert_rows(out["transcripts"], rows, t.pad_id)
    assert out["transcript_length"].tolist() == [*map(len, rows), *[0] * fillers]


def test_nemo_gives_ids_and_says_its_types_beforehand():
    nemo, batch = NemoFormat(return_sample_id=True), speech([[4], [5]], Tokens(), fillers=1)
    assert converted(nemo, batch, Tokens())["sample_id"].tolist() == [0, 1, -1]
    out = converted(nemo, batch, Tokens(), sample_ids=lambda _: ["é", "b", ""])
    assert out["sample_id"].tolist() == [b"\xc3\xa9", b"b", b""]
    types = nemo.output_types(own_ids=True)
    assert {n: (t.dtype, len(t.axes)) for n, t in types.items()} == {
        name: (array.dtype, array.ndim) for name, array in out.items()
    }
    assert types["audio_signal"].axes == ("B", "T")


@pytest.mark.parametrize("name", ["encoder_decoder", "ctc", "nemo", "keras"])
def test_a_batch_of_fillers_may_have_no_width(name):
    t = Tokens(1, 0, 2, has_eos=True)
    batch = {n: a[1:, :0] if a.ndim == 2 else a[1:] for n, a in speech([[4]], t, fillers=2).items()}
    out = converted(name, batch, t)
    counted = out[2] if name == "keras" else out.get("transcript_length", out.get("loss_weights"))
    assert len(counted) == 2 and not counted.any()


def test_keras_takes_sequences_labels_and_numbers():
    batch = padded([{"inputs": [4, 1], "targets": [5, 1]}], fillers=1)
    batch["note"] = np.array([b"a", b""], object)
    x, y, weights = converted("keras", batch, Tokens(0, None, 1))
    assert x["decoder_inputs"].tolist() == [[0, 5], [0, 0]]
    assert not {"targets", "loss_weights", "note"} & set(x)
    assert (y.tolist(), weights.tolist()) == ([[5, 1], [0, 0]], [[1, 1], [0, 0]])

    x, y, weights = converted(KerasFormat("ctc", ["inputs"]), batch, Tokens(0, None, 1))
    assert list(x) == ["inputs"]
    assert (y.tolist(), weights.tolist()) == ([[5, 0], [0, 0]], [1, 0])

    labels = padded([{"targets": [0]}, {"targets": [3]}], fillers=1)
    _, y, weights = converted("keras", labels, Tokens(is_label=True))
    assert (y.tolist(), weights.tolist()) == ([0, 3, 0], [1, 1, 0])

    labels = packed([[{"targets": [0]}, {"targets": [3]}]], more=1)
    _, y, weights = converted("keras", labels, Tokens(is_label=True))
    assert (y.tolist(), weights.tolist()) == ([[0, 3, 0]], [[1, 1, 0]])

    numbers = padded([{"targets": np.float32([0.5, 0])}, {"targets": np.float32([2])}])
    assert bind("keras", facts_of(numbers, {}))(numbers)[2].tolist() == [[1, 1], [1, 0]]


def test_tokens_say_what_an_encoder_adds():
    specials = {"pad_token": "<p>", "bos_token": "<s>", "eos_token": "</s>"}
    for own in ({}, {"special_token_to_prepend": "bos", "special_token_to_append": "eos"}):
        encoder = CharTokenizer(**specials, **own).train(["ab"])
        for setting in (None, True, False):
            way = TranscriptEncoder(encoder, use_start_end_token=setting)
            t, ids = tokens_of(way), way.encode("a")
            assert (t.has_bos, t.has_eos) == (ids[0] == t.bos_id, ids[-1] == t.eos_id)
    assert tokens_of(TranscriptEncoder(ClassLabelEncoder(["a"]))).is_label and not t.is_label


def test_gin_chooses_and_sets_formats_but_an_argument_wins():
    assert resolve(None).name == "plain"
    gin.parse_config(["BatchFormat.default = 'nemo'", "NemoFormat.return_sample_id = True"])
    assert resolve(None) == resolve("nemo") == NemoFormat(return_sample_id=True)
    assert not resolve(NemoFormat()).return_sample_id
    assert resolve("plain").name == "plain"
    gin.parse_config(["BatchFormat.default = @KerasFormat()", "KerasFormat.inner = 'ctc'"])
    assert resolve(None).inner == CtcFormat()


PAIR = {"inputs": [4], "targets": [5]}
TWO_VOCABULARIES = {"inputs": Tokens(vocabulary="a"), "targets": Tokens(vocabulary="b")}


@pytest.mark.parametrize(
    ("batch_format", "facts", "message"),
    [
        ("nemoo", facts_of(padded([PAIR]), {}), "Did you mean nemo"),
        (NemoFormat, facts_of(padded([PAIR]), {}), "with brackets"),
        ("nemo", facts_of(padded([PAIR]), {}), "audio_format='waveform'"),
        ("ctc", facts_of(packed([[PAIR]]), {}), "Switch packing off"),
        ("ctc", facts_of(padded([PAIR]), {"targets": Tokens(is_label=True)}), "class labels"),
        ("encoder_decoder", facts_of(padded([{"inputs": [4]}]), {}), "have none"),
        ("keras", facts_of(padded([{"inputs": [4]}]), {}), "called targets"),
        (KerasFormat(x_keys=["input"]), facts_of(padded([PAIR]), {}), "Did you mean inputs"),
        (KerasFormat("keras"), facts_of(padded([PAIR]), {}), "cannot be keras"),
        ("decoder_only", facts_of(speech([[4]], Tokens()), {}), "inputs .* float32"),
        ("decoder_only", facts_of(padded([PAIR]), TWO_VOCABULARIES), "shared_encoder"),
        ("decoder_only", facts_of(padded([PAIR]), {}, is_prepended=True), "prepend_mode"),
    ],
)
def test_what_cannot_work_is_refused_before_any_batch(batch_format, facts, message):
    with pytest.raises(ConfigError, match=message):
        bind(batch_format, facts)


@given(st.lists(PAIRS, min_size=1, max_size=3), tokens(), st.booleans(), SLACK)
def test_what_prepend_mode_puts_between_the_sides_has_no_weight(rows, t, is_packed, fillers):
    def prepended(pair):
        sides = stored(pair, t)
        return sides | {"targets": [*sides["inputs"], t.pad_id, *sides["targets"]]}

    def weights(pair):
        inputs, targets = ([1] * len(ended(text, t)) for text in pair)
        return [*inputs, 0, *[0] * t.has_bos, *targets]

    rows = rows if is_packed else [row[:1] for row in rows]
    examples = [[prepended(pair) for pair in row] for row in rows]
    if is_packed:
        batch = packed(examples, t.pad_id, 1, fillers)
    else:
        batch = padded([row[0] for row in examples], t.pad_id, 1, fillers)
    out = converted("encoder_decoder", batch, t, is_prepended=True)
    assert_rows(out["loss_weights"], [[w for p in row for w in weights(p)] for row in rows], 0)


@pytest.mark.parametrize("given_format", ["keras", KerasFormat("decoder_only")])
def test_an_inner_format_keeps_its_bindings_in_a_worker_without_gin(given_format):
    gin.parse_config("KerasFormat.inner = 'decoder_only'\nDecoderOnlyFormat.loss_on_inputs = True")
    sent = pickle.dumps(resolve(given_format))
    gin.clear_config()
    batch = padded([{"inputs": [3, 4], "targets": [5]}])
    assert converted(pickle.loads(sent), batch, Tokens())[2].tolist() == [[1, 1, 1]]


@pytest.mark.parametrize("x_keys", [3, True, iter(["inputs"])], ids=["number", "bool", "iterator"])
def test_x_keys_must_be_names(x_keys):
    with pytest.raises(ConfigError, match="x_keys must be a list"):
        KerasFormat(x_keys=x_keys)
