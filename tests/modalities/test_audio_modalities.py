import keras
import numpy as np
import pytest
from model_samples import hparams_of, log_mel, padded
from scipy.signal import spectrogram

from utterset import ConfigError
from utterset.modalities.layers import make_modality

array = keras.ops.convert_to_numpy


def speech_layer(fields, **options):
    hparams = hparams_of(0, fields, inputs=("speech_recognition", None))
    return make_modality(hparams, "inputs", 6, **options)


def pcm_layer(compression):
    hparams = hparams_of(inputs=("audio", None))
    return make_modality(hparams, "inputs", 6, audio_compression=compression)


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def pcm(frames):
    return np.random.default_rng(frames).integers(256, size=(frames, 2, 1), dtype=np.int32)


def convolved(rows, layer, stride):
    kernel, bias = layer.get_weights()
    size, rows = len(kernel), np.pad(rows, [(len(kernel) // 2,) * 2, (0, 0)])
    starts = range(0, len(rows) - size + 1, stride)
    return np.stack([np.tensordot(rows[i : i + size], kernel) + bias for i in starts])


def with_biases(layer):
    """A bias of zero would hide padding that leaks in."""
    layer.set_weights([w + 0.3 * (w.ndim == 1) for w in layer.get_weights()])
    return layer


def test_pcm_bytes_pass_through_residual_blocks():
    layer, expected = with_biases(pcm_layer(2)), pcm(21)[..., 0] / 255
    for first, second, shortcut in zip(layer.firsts, layer.seconds, layer.shortcuts, strict=True):
        inner = convolved(np.maximum(convolved(expected, first, 2), 0), second, 1)
        kernel, bias = shortcut.get_weights()
        expected = inner + expected[::2] @ kernel + bias
    assert expected.shape == (3, 6)
    np.testing.assert_allclose(array(layer({"inputs": pcm(21)[None]}).values)[0], expected, 0, 1e-4)


@pytest.mark.parametrize(("rate", "fft_size"), [(8000, 256), (16000, 512)])
def test_waveforms_become_normalised_log_mel(rate, fft_size):
    import tensorflow as tf

    clip, size = noise(rate // 4), rate // 40
    overlap = size - rate // 100
    power = spectrogram(clip, 1, np.hanning(size), size, overlap, fft_size, False)[2].T
    filters = tf.signal.linear_to_mel_weight_matrix(20, fft_size // 2 + 1, rate, 20, rate / 2)
    mel = np.log(power @ filters.numpy())
    frames = speech_layer({"sample_rate": rate}, num_mel_bins=20)._frames({"inputs": clip[None]})
    np.testing.assert_allclose(array(frames.values)[0], (mel - mel.mean(0)) / mel.std(0), 0.02)


@pytest.mark.parametrize(
    ("make", "clips", "lengths"),
    [
        (lambda: pcm_layer(2), [pcm(n) for n in (1, 16, 17, 30)], [1, 2, 3, 4]),
        (lambda: speech_layer(log_mel(5)), [noise(n, 5) for n in (1, 8, 9)], [1, 2, 3]),
        (lambda: speech_layer(log_mel(5), stride=1), [noise(2, 5), noise(3, 5)], [2, 3]),
        (lambda: speech_layer({}), [noise(n) for n in (3, 1039, 1040)], [1, 1, 2]),
    ],
)
def test_a_clip_does_not_depend_on_its_batch(make, clips, lengths):
    layer = with_biases(make())
    batch = padded([{"inputs": clip} for clip in clips], 77, more=5, fillers=1)
    together = layer(batch)
    assert array(together.lengths).tolist() == [*lengths, 0]
    for row, clip, length in zip(array(together.values), clips, lengths, strict=False):
        alone = array(layer({"inputs": clip[None]}).values)[0]
        np.testing.assert_allclose(row[:length], alone, atol=1e-4)
        assert not row[length:].any()
    fillers = layer({"inputs": batch["inputs"][:1, :0], "inputs_length": np.int32([0])})
    assert not array(fillers.values).any()


def test_channels_are_averaged():
    stereo = speech_layer({"audio_feature_shape": (2,)})._frames({"inputs": noise(1, 900, 2)})
    mono = speech_layer({})._frames({"inputs": noise(1, 900, 2).mean(2)})
    np.testing.assert_allclose(array(stereo.values), array(mono.values), atol=1e-4)


def test_log_mel_batches_leave_no_bins_to_choose():
    with pytest.raises(ConfigError, match="Set num_mel_bins on the problem"):
        speech_layer(log_mel(5), num_mel_bins=40)


def test_silence_gives_no_nan():
    assert np.isfinite(array(speech_layer({})({"inputs": np.zeros((1, 800), "f4")}).values)).all()


def test_another_audio_format_is_refused():
    waveform, mel = {"inputs": noise(1, 800)}, {"inputs": noise(1, 9, 5)}
    layers = (pcm_layer(1), speech_layer({}), speech_layer(log_mel(4)))
    for layer, batch in zip(layers, (waveform, mel, mel), strict=True):
        with pytest.raises(ConfigError, match="one audio_format"):
            layer(batch)
