import shutil
import tarfile
import wave

import numpy as np
import pytest

from utterset import registry

TIMIT = ["audio_timit_characters_tune", "audio_timit_tokens8k_tune", "audio_timit_tokens8k_test"]


@pytest.fixture(scope="module")
def timit(corpora, tmp_path_factory):
    """The sample in three layouts, and each utterance's bytes and words."""
    sample, root = corpora / "timit_sample", tmp_path_factory.mktemp("timit") / "mon corpus é"
    right = {}
    for number, folder in enumerate(sorted(sample.glob("dr*-*"))):
        region, speaker = folder.name.split("-")
        copy = (
            root
            / "TIMIT"
            / ("TEST" if number % 4 == 0 else "TRAIN")
            / f"{region}/{speaker}".upper()
        )
        copy.mkdir(parents=True)
        for words in folder.glob("*.wrd"):
            stem = words.stem.upper()
            shutil.copyfile(words, copy / f"{stem}.WRD")
            if words.with_suffix(".sph").exists():
                shutil.copyfile(words.with_suffix(".sph"), copy / f"{stem}.WAV")
            shutil.copyfile(words.with_suffix(".wav"), copy / f"{stem}.WAV.wav")
            with wave.open(str(words.with_suffix(".wav"))) as audio:
                pcm = audio.readframes(audio.getnframes())
            text = " ".join(line.split()[2] for line in words.read_text().splitlines())
            right[f"{speaker}_{words.stem}"] = pcm, text
    with tarfile.open(root.parent / "timit.tar", "w") as archive:
        archive.add(root, "timit")
    return {"nltk": sample, "ldc": root, "tar": root.parent / "timit.tar"}, right


@pytest.mark.parametrize("layout", ["nltk", "ldc", "tar"])
@pytest.mark.parametrize("name", TIMIT)
def test_timit_is_exact(timit, name, layout, tmp_path):
    sources, right = timit
    summary = registry.problem(name).prepare(tmp_path, source=sources[layout])
    problem, found = registry.problem(name), []
    encoder = problem.get_feature_encoders(tmp_path)["targets"]
    for split in summary["splits"]:
        examples = problem.examples(split)
        for i, example in enumerate(examples):
            assert example["inputs"].shape[1:] == (2, 1) and example["targets"][-1] == 1
            pcm = example["inputs"].astype(np.uint8).tobytes()
            found.append((examples.id(i), (pcm, encoder.decode(example["targets"][:-1]))))
    assert len(found) == 120
    assert dict(found) == right


@pytest.mark.parametrize(
    ("name", "corpus", "trees", "words"),
    [
        ("parsing_english_ptb8k", "ptb_sample", 3914, 94084),
        ("parsing_english_ptb16k", "ptb_sample", 3914, 94084),
        ("parsing_english_ptb16k", "gum", 3038, None),
    ],
)
def test_treebanks_are_whole(corpora, tmp_path, cli, name, corpus, trees, words):
    flags = f"--problem={name}", f"--data_dir={tmp_path}"
    cli("prepare", *flags, f"--source={corpora / corpus}")
    shown = cli("show", *flags, "--split=all", "--limit=0", "--json").json
    assert len({example["id"] for example in shown}) == len(shown) == trees
    assert words in (None, sum(len(example["inputs"].split(" ")) for example in shown))


def test_the_parser_never_gets_a_vocabulary_from_timit(corpora, tmp_path):
    registry.problem("audio_timit_tokens8k_tune").prepare(tmp_path, corpora / "timit_sample")
    parser = registry.problem("parsing_english_ptb8k")
    parser.prepare(tmp_path, corpora / "gum")
    assert not (tmp_path / "vocab.endefr.8192").exists()
    assert len(parser.feature_encoders(tmp_path)["targets"].encode("NP")) == 1
