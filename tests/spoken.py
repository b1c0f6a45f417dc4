"""A small manifest of noise, for tests of the engine."""

import json

import numpy as np
import soundfile


def write_clips(folder, count=12, seed=0, frames=400):
    """Gives the manifest's path, and each clip's samples and text by id."""
    folder.mkdir(parents=True, exist_ok=True)
    random, clips, lines = np.random.default_rng(seed), {}, []
    for i in range(count):
        samples = random.integers(-3000, 3000, frames + 16 * (i % 50), dtype=np.int16)
        soundfile.write(folder / f"clip{i:04d}.wav", samples, 16000)
        clips[f"clip{i:04d}"] = samples, f"take {seed} number {i}"
        lines.append({"audio_filepath": f"clip{i:04d}.wav", "text": clips[f"clip{i:04d}"][1]})
    manifest = folder / "manifest.jsonl"
    manifest.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return manifest, clips


def read_back(problem, data_dir):
    """What `write_clips` gives, from prepared data."""
    found = {}
    for split in ("train", "dev"):
        examples = problem.examples(split, data_dir)
        decode = problem.get_feature_encoders()["targets"].decode
        for i, example in enumerate(examples):
            samples = np.rint(example["inputs"] * 32768).astype(np.int16)
            assert examples.id(i) not in found
            found[examples.id(i)] = samples, decode(example["targets"]).removesuffix("<EOS>")
    return found


def same(found, clips):
    return found.keys() == clips.keys() and all(
        np.array_equal(found[name][0], samples) and found[name][1] == text
        for name, (samples, text) in clips.items()
    )


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "lock")
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in files}
