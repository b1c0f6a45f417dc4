"""Trains a small CTC recogniser, decodes a split, and scores it.

python examples/ctc_speech.py                       # a made-up TIMIT
python examples/ctc_speech.py --source=corpora/an4
python examples/ctc_speech.py --source=corpora/timit --problem=timit_phones --steps=20000
"""

import argparse
import tempfile

import keras

from utterset import Batching, registry, testing
from utterset.encoders import CharTokenizer
from utterset.modalities.layers import ModalityModel, make_modality

HIDDEN = 128


class Convolutions(keras.layers.Layer):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.convs = [keras.layers.Conv1D(HIDDEN, 5, padding="same") for _ in range(4)]
        self.norms = [keras.layers.LayerNormalization() for _ in self.convs]

    def call(self, steps):
        for conv, norm in zip(self.convs, self.norms, strict=True):
            # with_values clears the padding, which the next convolution would otherwise read.
            steps = steps.with_values(steps.values + keras.ops.gelu(norm(conv(steps.values))))
        return steps


def main(argv=None):
    flags = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    flags.add_argument("--source", help="recordings and transcripts, in any layout")
    flags.add_argument("--problem", help="speech_to_text, timit_characters or timit_phones")
    flags.add_argument("--data_dir", help="keeps the prepared data for the next run")
    flags.add_argument("--steps", type=int, default=500)
    flags.add_argument("--split", default="dev", help="the split to score")
    args = flags.parse_args(argv)
    keras.utils.set_random_seed(0)

    name = args.problem or ("speech_to_text" if args.source else "timit_characters")
    problem = registry.problem(name, audio_format="log_mel", mel_normalize="utterance")
    if name == "speech_to_text":
        problem.targets_encoder = CharTokenizer(pad_token="<pad>", unk_token="<unk>")

    with tempfile.TemporaryDirectory() as scratch:
        source = args.source or testing.write_timit(f"{scratch}/timit")
        problem.prepare(args.data_dir or f"{scratch}/data", source)
        hparams = problem.get_hparams()
        model = ModalityModel(
            make_modality(hparams, "inputs", HIDDEN, stride=2),
            make_modality(hparams, "targets", HIDDEN, modality="ctc_symbol"),
            Convolutions(),
        )
        rate = keras.optimizers.schedules.CosineDecay(2e-3, args.steps)
        model.compile(keras.optimizers.Adam(rate, global_clipnorm=1.0), jit_compile=False)
        batching = Batching(max_seconds=20)
        batches = problem.batches("train", batching=batching, batch_format="ctc")
        model.fit(batches, steps_per_epoch=args.steps, shuffle=False)

        decode, texts = hparams.vocabulary["targets"].decode, {}
        for batch in problem.numpy_batches("infer", batching=batching, dataset_split=args.split):
            guesses = map(decode, model.decode(batch))
            texts.update(zip(batch["example_index"].tolist(), guesses, strict=True))
        return problem.score(texts, args.split)


if __name__ == "__main__":
    print(main())
