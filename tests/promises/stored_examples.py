"""What the committed stores hold. Run as a script, it writes those of the current format:

PYTHONPATH=tests python tests/promises/stored_examples.py
"""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from encoder_samples import write_bpe

from utterset import Batching, Problem, registry
from utterset.encoders import (
    AggregateEncoder,
    BpeEncoder,
    CharTokenizer,
    LabelEncoder,
    SentencePieceEncoder,
    SubwordTextEncoder,
    TokenTextEncoder,
)
from utterset.problems import generator_utils
from utterset.store.manifest import FORMAT_VERSION

STORES = Path(__file__).with_name("stores")
TEXTS = ["the tide came", "a gull cried", "we rowed home", "the gull came in"]
WORDS = sorted(set(" ".join(TEXTS).split()))
LABELS = ["sea", "bird", "sea", "bird"]
FIELDS = {"wide": [2**40, -1], "grid": [[0.5, 1.5], [2.5, 3.5]], "name": b"\xffg"}
BATCHING = Batching(batch_size=1, seed=3, epochs=2)
TREE = "(TOP (S (NP (PRP We)) (VP (VBD rowed))))\n"


def samples(number):
    return (np.arange(40 + 8 * number) * 997 % 4001 - 2000).astype(np.int16)


class Fields(Problem):
    dataset_splits = ({"split": "train", "shards": 1},)

    def example_reading_spec(self):
        import tensorflow as tf

        fields = {
            "wide": tf.io.VarLenFeature(tf.int64),
            "grid": tf.io.FixedLenFeature([2, 2], tf.float32),
            "name": tf.io.FixedLenFeature([], tf.string),
        }
        return fields, None

    def generate_samples(self, data_dir, tmp_dir, dataset_split):
        yield {"inputs": "3", "targets": "4 5", **FIELDS}


def _write_corpus(folder):
    rows = []
    for i, (text, label) in enumerate(zip(TEXTS, LABELS, strict=True)):
        soundfile.write(folder / f"{i}.wav", samples(i), 16000)
        soundfile.write(folder / f"two{i}.wav", np.stack([samples(i), -samples(i)], 1), 16000)
        rows.append({"id": f"n{i}", "path": f"{i}.wav", "text": text, "label": label, "lang": "en"})
    pairs = [{"inputs": text, "targets": text[::-1]} for text in TEXTS]
    stereo = [row | {"path": f"two{row['path']}"} for row in rows]
    for name, lines in (("rows", rows), ("pairs", pairs), ("stereo", stereo)):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    (folder / "trees.mrg").write_text(TREE)


def _write_stores(corpus, out):
    pieces = SentencePieceEncoder(vocab_size=20, trainer_options={"byte_fallback": False})
    languages = AggregateEncoder({"en": TokenTextEncoder(vocab_list=WORDS)})
    bpe = BpeEncoder(*write_bpe(corpus / "bpe"))
    jobs = {
        "pcm16": ("speech_to_text", "rows.jsonl", {"targets_encoder": CharTokenizer()}),
        "float32": ("speech_to_text", "rows.jsonl", {"normalize_db": -20.0}),
        "stereo": ("speech_to_text", "stereo.jsonl", {"channel_selector": [0, 1]}),
        "bpe": ("speech_to_text", "rows.jsonl", {"targets_encoder": bpe}),
        "labels": ("speech_to_text", "rows.jsonl", {"targets_encoder": LabelEncoder()}),
        "languages": ("speech_to_text", "rows.jsonl", {"targets_encoder": languages}),
        "audio_class": ("audio_to_class", "rows.jsonl", {}),
        "text_class": ("text_to_class", "rows.jsonl", {"approx_vocab_size": 50}),
        "pairs": ("text_to_text", "pairs.jsonl", {"shared_encoder": pieces}),
        "trees": ("parsing_english_ptb8k", "trees.mrg", {"target_vocab_size": 50}),
    }
    for folder, (name, source, settings) in jobs.items():
        registry.problem(name, **settings).prepare(out / folder, corpus / source)
    Fields().prepare(out / "fields")
    speech = registry.problem("speech_to_text")
    speech.export(out / "export", out / "pcm16", num_shards=1)
    state = speech.batch_plan("train", batching=BATCHING).state(2)
    (out / "state.json").write_text(json.dumps(state, indent=1) + "\n")
    problem, records = registry.problem("parsing_english_ptb8k"), out / "records"
    encoder = SubwordTextEncoder(vocab_size=50).train(TEXTS)
    cases = ({key: [*encoder.encode(text), 1] for key in ("inputs", "targets")} for text in TEXTS)
    generator_utils.generate_files(cases, problem.training_filepaths(records, 1, shuffled=True))
    encoder.store_to_file(records / "vocab.endefr.8192")
    problem.prepare(records)
    for path in records.iterdir():
        if path.is_file():
            path.unlink()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        corpus = Path(name).resolve()
        _write_corpus(corpus)
        _write_stores(corpus, corpus / "out")
        for path in (corpus / "out").rglob("*.json"):
            path.write_bytes(path.read_bytes().replace(bytes(corpus), b"/corpus"))
        target = STORES / f"v{FORMAT_VERSION}"
        shutil.copytree(corpus / "out", target, ignore=shutil.ignore_patterns("lock"))
