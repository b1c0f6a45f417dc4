"""Trains a small Transformer as a parser, decodes a split, and scores it.

The body knows nothing of trees. It trains on speech with only --problem changed:

    python examples/seq2seq.py                                          # a made-up treebank
    python examples/seq2seq.py --source=corpora/treebank_3 --steps=50000
    python examples/seq2seq.py --problem=audio_timit_characters_tune    # a made-up TIMIT
"""

import argparse
import tempfile

import keras

from utterset import Batching, registry, testing
from utterset.modalities.layers import ModalityModel

HIDDEN, HEADS, LAYERS = 64, 4, 2


class Block(keras.layers.Layer):
    """A Transformer's layer. A decoder's also attends to the encoder's output, `memory`."""

    def __init__(self, is_decoder, **kwargs):
        super().__init__(**kwargs)
        self.attentions = [
            keras.layers.MultiHeadAttention(HEADS, HIDDEN // HEADS) for _ in range(1 + is_decoder)
        ]
        self.norms = [keras.layers.LayerNormalization() for _ in range(2 + is_decoder)]
        self.wide, self.narrow = keras.layers.Dense(4 * HIDDEN, "relu"), keras.layers.Dense(HIDDEN)
        self.is_decoder = is_decoder

    def call(self, steps, memory=None):
        x, y, mask = steps.values, self.norms[0](steps.values), steps.attention_mask()
        x += self.attentions[0](y, y, attention_mask=mask, use_causal_mask=self.is_decoder)
        if memory is not None:
            mask = steps.attention_mask(memory)
            x += self.attentions[1](self.norms[1](x), memory.values, attention_mask=mask)
        return steps.with_values(x + self.narrow(self.wide(self.norms[-1](x))))


class Stack(keras.layers.Layer):
    def __init__(self, is_decoder, **kwargs):
        super().__init__(**kwargs)
        self.blocks = [Block(is_decoder) for _ in range(LAYERS)]
        self.norm = keras.layers.LayerNormalization()

    def call(self, steps, memory=None):
        steps = steps.with_values(steps.values + steps.timing_signal())
        for block in self.blocks:
            steps = block(steps, memory)
        return steps.with_values(self.norm(steps.values))


def main(argv=None):
    flags = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    flags.add_argument("--problem", default="parsing_english_ptb")
    flags.add_argument("--source", help="the problem's corpus")
    flags.add_argument("--data_dir", help="keeps the prepared data for the next run")
    flags.add_argument("--steps", type=int, default=1000)
    flags.add_argument("--split", default="dev", help="the split to score")
    flags.add_argument("--max_length", type=int, default=200, help="the most ids to decode")
    args = flags.parse_args(argv)
    keras.utils.set_random_seed(0)

    problem = registry.problem(args.problem)
    made_up = testing.write_treebank if "ptb" in args.problem else testing.write_timit
    with tempfile.TemporaryDirectory() as scratch:
        source = args.source or made_up(f"{scratch}/corpus")
        problem.prepare(args.data_dir or f"{scratch}/data", source)
        hparams = problem.get_hparams()
        model = ModalityModel.from_hparams(hparams, HIDDEN, Stack(False), Stack(True))
        rate = keras.optimizers.schedules.CosineDecay(3e-3, args.steps)
        model.compile(keras.optimizers.Adam(rate, global_clipnorm=1.0), jit_compile=False)
        batching = Batching(batch_size=8)
        batches = problem.batches("train", batching=batching, batch_format=model.batch_format)
        model.fit(batches, steps_per_epoch=args.steps, shuffle=False)

        decode, texts, batching = hparams.vocabulary["targets"].decode, {}, Batching(batch_size=32)
        for batch in problem.numpy_batches("infer", batching=batching, dataset_split=args.split):
            guesses = map(decode, model.decode(batch, args.max_length))
            texts.update(zip(batch["example_index"].tolist(), guesses, strict=True))
        return problem.score(texts, args.split)


if __name__ == "__main__":
    print(main())
