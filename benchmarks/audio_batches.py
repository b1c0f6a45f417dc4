"""Times `problem.batches` on waveforms against Tensor2Tensor's layout, and measures its padding.

    python benchmarks/audio_batches.py FOLDER

FOLDER is a speech corpus in any layout that `speech_to_text` reads. Its clips are repeated to an
hour or more. The exit status is 1 if a figure misses its target.
"""

import argparse
import math
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from utterset import Batching, SpeechRecognitionProblem, registry

SPEED_TARGET = 10.0
PADDING_TARGET = 0.06
SAMPLE_RATE = 16_000
MAX_SECONDS = 200
T2T_BUCKET_STEP = 1.1


def real_clips(source: Path, data_dir: Path) -> list[tuple[Any, str]]:
    problem = registry.problem("speech_to_text")
    splits = problem.prepare(data_dir, source=source, on_error="skip")["splits"]
    encoder = problem.get_feature_encoders()["targets"]
    return [
        (np.rint(example["inputs"] * 32768).clip(-32768, 32767).astype("<i2"), text)
        for split in splits
        for example in problem.examples(split)
        if (text := encoder.decode(example["targets"][:-1]))
    ]


def repeated_problem(clips: list[tuple[Any, str]], times: int, data_dir: Path) -> Any:
    class Repeated(SpeechRecognitionProblem):
        is_generate_per_split = True
        dataset_splits = ({"split": "train", "shards": 1},)

        def generate_samples(self, data_dir: str, tmp_dir: str, dataset_split: str) -> Any:
            return ({"inputs": pcm, "targets": text} for _ in range(times) for pcm, text in clips)

    problem = Repeated()
    problem.prepare(data_dir, workers=1)
    return problem


def t2t_batches(clips: list[tuple[Any, str]], times: int, path: Path) -> Any:
    """An int64 a byte, parsed one by one, then bucketed, with a parallel map and prefetching."""

    def record(pcm: Any, text: str) -> bytes:
        example = tf.train.Example()
        fields = example.features.feature
        fields["inputs"].int64_list.value.extend(pcm.view(np.uint8).tolist())
        fields["targets"].int64_list.value.extend([*(byte + 2 for byte in text.encode()), 1])
        return bytes(example.SerializeToString())

    records = [record(*clip) for clip in clips]
    with tf.io.TFRecordWriter(str(path)) as writer:
        for number in np.random.default_rng(0).permutation(len(records) * times):
            writer.write(records[number % len(records)])

    def parse(serialized: Any) -> dict[str, Any]:
        spec = dict.fromkeys(("inputs", "targets"), tf.io.VarLenFeature(tf.int64))
        fields = tf.io.parse_single_example(serialized, spec)
        pairs = tf.reshape(tf.cast(fields["inputs"].values, tf.uint8), [-1, 2])
        waveform = tf.cast(tf.bitcast(pairs, tf.int16), tf.float32) / 32768
        return {"inputs": waveform, "targets": tf.cast(fields["targets"].values, tf.int32)}

    lengths = [len(pcm) for pcm, _ in clips]
    bounds = [min(lengths) + 1]
    while bounds[-1] <= max(lengths):
        bounds.append(math.ceil(bounds[-1] * T2T_BUCKET_STEP))
    sizes = [max(MAX_SECONDS * SAMPLE_RATE // bound, 1) for bound in [*bounds, bounds[-1]]]
    return (
        tf.data.TFRecordDataset(str(path))
        .map(parse, num_parallel_calls=tf.data.AUTOTUNE)
        .bucket_by_sequence_length(lambda example: tf.shape(example["inputs"])[0], bounds, sizes)
        .prefetch(tf.data.AUTOTUNE)
    )


def examples_a_second(batches: Any) -> float:
    iterator, examples = iter(batches), 0
    start = end = time.perf_counter()
    for batch in iterator:
        examples += batch["inputs"].shape[0]
        # Closing an iterator can take seconds, so the clock stops at the last batch.
        end = time.perf_counter()
    return examples / (end - start)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--hours", type=float, default=1.0)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        clips = real_clips(args.folder, folder / "real")
        hours = sum(len(pcm) for pcm, _ in clips) / SAMPLE_RATE / 3600
        times = math.ceil(args.hours / hours)
        problem = repeated_problem(clips, times, folder / "repeated")
        ours = problem.batches("train", batching=Batching(max_seconds=MAX_SECONDS, epochs=1))
        theirs = t2t_batches(clips, times, folder / "t2t.tfrecord")

        used = room = 0
        for batch in ours:
            assert batch["inputs"].dtype == tf.float32
            used += int(batch["inputs_length"].numpy().sum())
            room += math.prod(batch["inputs"].shape)
        pairs = [(examples_a_second(ours), examples_a_second(theirs)) for _ in range(args.repeats)]

    ratios = [mine / other for mine, other in pairs]
    ratio, padding = statistics.median(ratios), 1 - used / room
    print(f"{hours * times:.2f} hours in {len(clips) * times:,} clips")
    print(
        f"speed    {ratio:.1f} times Tensor2Tensor's layout ({min(ratios):.1f} to "
        f"{max(ratios):.1f}); target {SPEED_TARGET:.0f}"
    )
    print(f"padding  {padding:.1%}; target under {PADDING_TARGET:.0%}")
    return 0 if ratio >= SPEED_TARGET and padding < PADDING_TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
