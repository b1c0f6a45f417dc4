"""Trains a classifier of spoken digits with Keras's own loss, and scores held-out recordings.

python examples/spoken_digits.py                        # made-up touch tones
python examples/spoken_digits.py --source=corpora/fsdd  # files named like 7_jackson_0.wav
"""

import argparse
import tempfile
from pathlib import Path

import keras
import numpy as np
import soundfile

from utterset import Batching, formats, registry
from utterset.modalities.layers import make_modality

HIDDEN, MEL_BINS, RATE = 96, 40, 8000


def write_touch_tones(folder):
    """A telephone's keys in noise, for when there are no recordings."""
    folder.mkdir()
    random = np.random.default_rng(0)
    for digit, key in enumerate([10, *range(9)]):
        hertz = [(697, 770, 852, 941)[key // 3], (1209, 1336, 1477)[key % 3]]
        for take in range(20):
            seconds = np.arange(random.integers(RATE // 5, RATE // 2)) / RATE
            tones = np.sin(2 * np.pi * np.outer(seconds, hertz)).sum(1)
            sound = random.normal(tones) * random.uniform(0.01, 0.1)
            soundfile.write(folder / f"{digit}_phone_{take}.wav", sound, RATE)
    return folder


def classifier(hparams):
    batch = {
        "inputs": keras.Input((None, MEL_BINS), name="inputs"),
        "inputs_length": keras.Input((), dtype="int32", name="inputs_length"),
    }
    steps = make_modality(hparams, "inputs", HIDDEN)(batch)
    for _ in range(3):
        x = keras.layers.Conv1D(HIDDEN, 5, padding="same")(steps.values)
        x = keras.layers.Dropout(0.1)(keras.ops.gelu(keras.layers.LayerNormalization()(x)))
        steps = steps.with_values(steps.values + x)
    return keras.Model(batch, make_modality(hparams, "targets", HIDDEN)(steps).values[:, 0])


def main(argv=None):
    flags = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    flags.add_argument("--source", help="recordings with a label each, in any layout")
    flags.add_argument("--data_dir", help="keeps the prepared data for the next run")
    flags.add_argument("--steps", type=int, default=800)
    flags.add_argument("--split", default="dev", help="the split to score")
    args = flags.parse_args(argv)
    keras.utils.set_random_seed(0)

    problem = registry.problem(
        "audio_to_class",
        sample_rate=RATE,
        normalize_db=-25,
        audio_format="log_mel",
        num_mel_bins=MEL_BINS,
        mel_normalize="global",
    )
    with tempfile.TemporaryDirectory() as scratch:
        source = args.source or write_touch_tones(Path(scratch, "tones"))
        problem.prepare(args.data_dir or f"{scratch}/data", source)
        hparams = problem.get_hparams()
        model = classifier(hparams)
        model.compile(
            keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(2e-3, args.steps)),
            keras.losses.SparseCategoricalCrossentropy(True, reduction="mean_with_sample_weight"),
            weighted_metrics=["accuracy"],
            jit_compile=False,
        )
        batching, for_fit = Batching(batch_size=32), formats.KerasFormat(x_keys=list(model.input))
        batches = problem.batches("train", batching=batching, batch_format=for_fit)
        model.fit(batches, steps_per_epoch=args.steps, shuffle=False)

        decode, labels = hparams.vocabulary["targets"].decode, {}
        for batch in problem.numpy_batches("infer", batching=batching, dataset_split=args.split):
            logits = model.predict_on_batch({name: batch[name] for name in model.input})
            guesses = map(decode, logits.argmax(1))
            labels.update(zip(batch["example_index"].tolist(), guesses, strict=True))
        return problem.score(labels, args.split)


if __name__ == "__main__":
    print(main())
