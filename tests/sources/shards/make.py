"""Has Lhotse and WebDataset write the files in this folder, from noise, and read them back.

Run it with both installed. These files are from Lhotse 1.33.0 and WebDataset 1.0.2.
"""

import hashlib
import io
import json
import os
import shutil
from pathlib import Path

import lhotse
import numpy as np
import soundfile
import webdataset
from lhotse import CutSet, Recording, SupervisionSegment, fastcopy

RATE = 8000
random = np.random.default_rng(0)


def noise(frames, channels=1):
    return random.integers(-3000, 3000, (frames, channels), dtype=np.int16)


def facts(samples, text, lang, speaker):
    """`samples` are floats, shaped [frames, channels]."""
    pcm = np.rint(samples * 32768).astype("<i2")
    return [len(pcm), hashlib.sha256(pcm.tobytes()).hexdigest()[:16], text, lang, speaker]


def recording(name, frames, channels=1):
    soundfile.write(f"cuts/audio/{name}.wav", noise(frames, channels), RATE)
    return Recording.from_file(f"cuts/audio/{name}.wav")


def spoken(cut, name, *spans):
    supervisions = [
        SupervisionSegment(
            f"{name}-s{n}",
            cut.recording_id,
            start,
            duration,
            cut.channel,
            text=f"café {name} {n}",
            language="French",
            speaker=f"speaker{n}",
            gender="f",
            custom={"mood": "calm" if n else "glad"},
        )
        for n, (start, duration) in enumerate(spans or [(0, cut.duration)])
    ]
    return fastcopy(cut, id=name, supervisions=supervisions, custom={"snr": 12.5})


def read_by_lhotse(cuts):
    found = {}
    for cut in cuts:
        parts = cut.trim_to_supervisions(keep_overlapping=False)
        for part, own in zip(parts, cut.supervisions, strict=True):
            name = cut.id if len(cut.supervisions) == 1 else f"{cut.id}/{own.id}"
            found[name] = facts(part.load_audio().T, own.text, own.language, own.speaker)
    return found


def write_lhotse():
    Path("cuts/audio").mkdir(parents=True)
    short, long = recording("short", 403).to_cut(), recording("long", 1000).to_cut()
    stereo = recording("stereo", 300, 2).to_cut()
    train = CutSet(
        [
            spoken(short, "whole.v1"),
            spoken(long.truncate(duration=0.1), "round"),
            spoken(long.truncate(offset=0.02), "talk", (0.0100625, 0.03), (0.05, 0.0400625)),
            spoken(stereo.to_mono()[1], "right"),
            spoken(stereo, "both"),
        ]
    )
    clean, other = (
        CutSet([spoken(long.truncate(offset=start, duration=0.02), name)])
        for name, start in (("clean", 0.1), ("other", 0.05))
    )
    train.to_file("cuts/made_cuts_train.jsonl.gz")
    clean.to_file("cuts/made_cuts_test-clean.jsonl")
    other.to_file("cuts/made_cuts_test-other.json")
    for name, cuts in (("train", train), ("dev", clean)):
        Path(f"shar/{name}").mkdir(parents=True)
        cuts.to_shar(f"shar/{name}", {"recording": "flac", "snr": "jsonl"}, shard_size=2)
    one = train[0]
    command = fastcopy(one.recording.sources[0], type="command", source="cat short.wav")
    features = lhotse.Features("fbank", 5, 2, 0.01, RATE, 0, one.duration, "numpy_files", "f", "k")
    refused = [
        one.mix(train[1]),
        lhotse.cut.PaddingCut("padding", 0.1, RATE, 0.0, num_samples=800),
        one.perturb_speed(1.1),
        fastcopy(one, recording=None, features=features),
        fastcopy(one, recording=fastcopy(one.recording, sources=[command])),
        one.truncate(offset=0.02),
        one.drop_supervisions(),
    ]
    CutSet(refused).to_file("refused_cuts.jsonl")
    manifests = sorted(Path("cuts").glob("*.json*"))
    shars = (CutSet.from_shar(in_dir=f"shar/{name}") for name in ("dev", "train"))
    return {
        "cuts": read_by_lhotse(cut for path in manifests for cut in CutSet.from_file(path)),
        "shar": read_by_lhotse(cut for cuts in shars for cut in cuts),
    }


def write_webdataset():
    Path("webdataset").mkdir()
    for pattern, numbers in (("train-%03d.tar", range(5)), ("dev-%03d.tar.gz", range(5, 7))):
        with webdataset.ShardWriter(f"webdataset/{pattern}", maxcount=2, verbose=0) as writer:
            for n in numbers:
                audio = io.BytesIO()
                soundfile.write(audio, noise(200 + n), RATE, format="FLAC")
                about = {"language": "de", "speaker": f"s{n % 2}", "snr": n, "start": 7.5}
                fields = {"flac": audio.getvalue(), "txt": f"grüße {n}", "cls": n % 2}
                writer.write({"__key__": f"v1.0/take{n}", **fields, "json": about})
    found = {}
    paths = sorted(map(str, Path("webdataset").iterdir()))
    for row in webdataset.WebDataset(paths, shardshuffle=False).decode():
        samples, about = soundfile.read(io.BytesIO(row["flac"]))[0], row["json"]
        found[row["__key__"]] = facts(samples, row["txt"], about["language"], about["speaker"])
    return {"webdataset": found}


if __name__ == "__main__":
    os.chdir(Path(__file__).parent)
    for folder in ("cuts", "shar", "webdataset"):
        shutil.rmtree(folder, ignore_errors=True)
    Path("read_back.json").write_text(json.dumps(write_lhotse() | write_webdataset()) + "\n")
