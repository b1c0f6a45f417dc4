"""Checks that a published model hears the same from our batches as from LibriSpeech's own files.

    python benchmarks/wav2vec2_check.py LIBRISPEECH_FOLDER

It needs torch and transformers, downloads facebook/wav2vec2-base-960h, and runs it twice on each
utterance, so give it a chapter or two. It exits non-zero if a transcript differs.
"""

import json
import sys
import tempfile
from pathlib import Path

import soundfile
import torch
from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

from utterset import Batching, cli, registry

MODEL = "facebook/wav2vec2-base-960h"


def main(source: Path) -> int:
    processor = Wav2Vec2Processor.from_pretrained(MODEL)
    # Only the weights are to be downloaded, and no compiled kernels.
    model = Wav2Vec2ForCTC.from_pretrained(MODEL, use_kernels=False).eval()

    def transcribe(waveform):
        inputs = processor(waveform, sampling_rate=16_000, return_tensors="pt").input_values
        with torch.inference_mode():
            return processor.batch_decode(model(inputs).logits.argmax(-1))[0]

    files = {path.stem: path for path in source.rglob("*.flac")}
    same = 0
    with tempfile.TemporaryDirectory() as folder:
        problem = registry.problem("speech_to_text")
        for split in problem.prepare(folder, source)["splits"]:
            examples, lines = problem.examples(split), []
            # This model has no attention mask, so padding would change what it hears.
            one_each = Batching(batch_size=1)
            for batch in problem.numpy_batches("eval", folder, one_each, dataset_split=split):
                index = int(batch["example_index"][0])
                ours = transcribe(batch["inputs"][0])
                path = files[examples.id(index)]
                theirs = transcribe(soundfile.read(path, dtype="float32")[0])
                same += ours == theirs
                if ours != theirs:
                    print(f"{path}:\n  from its batch: {ours}\n  from its file:  {theirs}")
                lines.append(json.dumps({"example_index": index, "text": ours}) + "\n")
            hypotheses = Path(folder, f"{split}.jsonl")
            hypotheses.write_text("".join(lines))
            where = ["--problem=speech_to_text", f"--data_dir={folder}", f"--split={split}"]
            if cli.main(["score", *where, f"--hypotheses={hypotheses}"]):
                return 1
    print(f"{same} of {len(files)} transcripts are the same from batches and from files.")
    return int(same != len(files))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
