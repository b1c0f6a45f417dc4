"""Data that a release prepared opens, whole, for ever."""

import json
import shutil

import numpy as np
import pytest
from promises.stored_examples import BATCHING, FIELDS, LABELS, STORES, TEXTS, Fields, samples

from utterset import registry
from utterset.encoders.identity import identity
from utterset.store.manifest import FORMAT_VERSION

AUDIO = [samples(i) / 32768 for i in range(4)]
LEVELLED = [x * 0.1 / np.sqrt(np.mean(x**2)) for x in AUDIO]
HELD = {
    "pcm16": ("speech_to_text", AUDIO, TEXTS),
    "float32": ("speech_to_text", LEVELLED, TEXTS),
    "stereo": ("speech_to_text", [np.stack([x, -x], 1) for x in AUDIO], TEXTS),
    "export": ("speech_to_text", AUDIO, TEXTS),
    "bpe": ("speech_to_text", AUDIO, TEXTS),
    "labels": ("speech_to_text", AUDIO, TEXTS),
    "languages": ("speech_to_text", AUDIO, TEXTS),
    "audio_class": ("audio_to_class", AUDIO, LABELS),
    "text_class": ("text_to_class", TEXTS, LABELS),
    "pairs": ("text_to_text", TEXTS, [text[::-1] for text in TEXTS]),
    "trees": ("parsing_english_ptb8k", ["We rowed"], ["S NP PRP /NP VP VBD /VP /S"]),
    "records": ("parsing_english_ptb8k", TEXTS, TEXTS),
}
every_version = pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))


@pytest.mark.parametrize("kind", HELD)
@every_version
def test_a_released_store_opens_whole(tmp_path, version, kind):
    name, inputs, targets = HELD[kind]
    data_dir = shutil.copytree(STORES / f"v{version}" / kind, tmp_path / "data")
    problem = registry.problem(name)
    encoders = problem.get_hparams(data_dir=data_dir).vocabulary
    splits = ["train"] if kind in ("trees", "records") else ["dev", "train"]
    parts = [problem.examples(split) for split in splits]
    by_id = {part.id(i): example for part in parts for i, example in enumerate(part)}
    examples = [by_id[name] for name in sorted(by_id)]
    for feature, values in (("inputs", inputs), ("targets", targets)):
        for example, right in zip(examples, values, strict=True):
            if isinstance(right, str):
                ids = example[feature].tolist()
                has_eos = ids[-1] == encoders[feature].special_ids.get("eos")
                assert encoders[feature].decode(ids[: len(ids) - has_eos]) == right
                lang = {"lang": "en"} if kind == "languages" else {}
                again = np.ravel(encoders[feature].encode(right, **lang)).tolist()
                assert again == ids[: len(ids) - has_eos]
            else:
                np.testing.assert_allclose(example[feature], right, rtol=1e-5)


@every_version
def test_ids_splits_and_extras_open_whole(tmp_path, version):
    data_dir = shutil.copytree(STORES / f"v{version}/pcm16", tmp_path / "data")
    found = {}
    for split in ("dev", "train"):
        part = registry.problem("speech_to_text").examples(split, data_dir)
        found |= {part.id(i): (split, part.extras(i)) for i in range(len(part))}
    assert found == {
        f"n{i}": ("train" if i else "dev", {"lang": "en", "targets": text})
        for i, text in enumerate(TEXTS)
    }


@every_version
def test_floats_bytes_and_wide_integers_open_whole(tmp_path, version):
    data_dir = shutil.copytree(STORES / f"v{version}/fields", tmp_path / "data")
    (example,) = Fields().examples("train", data_dir)
    found = {name: np.asarray(value, object).tolist() for name, value in example.items()}
    assert found == {"inputs": [5, 1], "targets": [6, 7, 1], **FIELDS}


@every_version
def test_a_released_state_resumes(tmp_path, version):
    data_dir = shutil.copytree(STORES / f"v{version}/pcm16", tmp_path / "data")
    state = json.loads((STORES / f"v{version}/state.json").read_text())
    plan = registry.problem("speech_to_text").batch_plan
    whole, rest = (plan("train", data_dir, BATCHING, resume_from=s) for s in (None, state))
    assert [b["example_index"][0] for b in rest] == [b["example_index"][0] for b in whole][2:]
    assert len(rest) == 4


@pytest.mark.parametrize(
    ("phones", "digest"), [(61, "7ef17b1742fa"), (48, "420edc2633e8"), (39, "fd585d428e55")]
)
def test_stores_of_timit_phones_know_their_encoder_by_this(phones, digest):
    encoder = registry.problem("timit_phones", num_phones=phones).get_feature_encoders()["targets"]
    assert (type(encoder).__name__, identity(encoder)[:12]) == ("PhoneEncoder", digest)
