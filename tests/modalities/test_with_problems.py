"""Modalities on the batches that problems really give."""

import string

import keras
import pytest
from model_body import HIDDEN, Attending

from utterset import Batching, registry
from utterset.demo import demo_speech, demo_trees
from utterset.encoders import LabelEncoder
from utterset.modalities.layers import ModalityModel, make_modality


def loss_over(model, problem, *batchings):
    total = count = 0.0
    for batching in batchings:
        for batch in problem.numpy_batches(
            "eval", batching=batching, dataset_split="train", batch_format=model.batch_format
        ):
            sums = model.target_modality.loss_sums(model(batch), batch)
            total, count = total + float(sums[0]), count + float(sums[1])
    return total / count, count


def ranks(batch_size, **more):
    return [Batching(batch_size, rank=rank, world_size=3, **more) for rank in range(3)]


@pytest.mark.parametrize("is_decoder_only", [False, True])
def test_ranks_shapes_and_packing_keep_the_loss_of_a_split(is_decoder_only, tmp_path):
    keras.utils.set_random_seed(0)
    problem = registry.problem("parsing_english_ptb8k", target_vocab_size=128)
    problem.prepare(tmp_path, demo_trees(), workers=1)
    inputs, targets = (
        make_modality(problem.get_hparams(), f, HIDDEN) for f in ("inputs", "targets")
    )
    model = ModalityModel(None if is_decoder_only else inputs, targets, Attending(), Attending())
    expected = pytest.approx(loss_over(model, problem, Batching(64)), rel=1e-4)
    assert loss_over(model, problem, *ranks(32, fixed_shapes=2)) == expected
    problem.packed_length = 400
    assert loss_over(model, problem, *ranks(16)) == expected


@pytest.mark.parametrize(
    ("audio_format", "modality"),
    [("pcm_bytes", "symbol"), ("waveform", "symbol"), ("log_mel", "ctc_symbol")],
)
def test_hparams_size_the_layer_of_each_audio_format(audio_format, modality, tmp_path):
    keras.utils.set_random_seed(0)
    problem = registry.problem(
        "speech_to_text",
        audio_format=audio_format,
        sample_rate=8000,
        num_mel_bins=20,
        mel_deltas=1,
        max_duration=4,
        targets_encoder=LabelEncoder([*" '", *string.ascii_lowercase], pad_id=5),
    )
    problem.prepare(tmp_path, demo_speech(), workers=1)
    hparams = problem.get_hparams()
    assert hparams.pad_id["targets"] != 0
    inputs = make_modality(hparams, "inputs", HIDDEN)
    targets = make_modality(hparams, "targets", HIDDEN, modality=modality)
    model = ModalityModel(inputs, targets, None, Attending())
    expected = pytest.approx(loss_over(model, problem, Batching(1)), rel=1e-3)
    assert loss_over(model, problem, *ranks(3)) == expected
