"""Members that are described in full, and the vocabulary that they share."""

import json
import logging
import subprocess
import sys
from collections import Counter
from pathlib import Path

import gin
import numpy as np
import pytest
import soundfile
from batch_samples import assert_same, examples_of

from utterset import Batching, ConfigError, DataError, MismatchError, Mixture, read_gin, registry
from utterset.encoders import CharTokenizer

LINES = {"en": [f"aa{'b' * (n % 9)}" for n in range(199)] + ["q"], "cy": ["ŵŷ", "ŷŷŵ"] * 10}


class Listening(CharTokenizer):
    heard = ()

    def train(self, texts):
        Listening.heard = list(texts)
        return super().train(Listening.heard)


@pytest.fixture(autouse=True)
def _corpora(own_registry, tmp_path, monkeypatch):
    registry.register_encoder(Listening)
    monkeypatch.chdir(tmp_path)
    for lang, lines in LINES.items():
        (tmp_path / lang).mkdir()
        for split in ("dev", "test"):
            (tmp_path / lang / f"{split}.txt").write_text(lines[0] + "\n", encoding="utf-8")
        (tmp_path / lang / "train.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")


def texts(*weights, problem="language_model"):
    members = {x: {"problem": problem, "source": x, "lang": x} for x in LINES}
    for member, weight in zip(members.values(), weights, strict=False):
        member["weight"] = weight
    return members


def speech(lang, seconds, rows):
    soundfile.write(f"{lang}.wav", np.full(int(16_000 * seconds), 0.1), 16_000)
    lines = (
        json.dumps({"audio_filepath": f"{lang}.wav", "id": n, "split": "train", **r})
        for n, r in enumerate(rows)
    )
    Path(f"{lang}.jsonl").write_text("\n".join(lines))
    return {"problem": "speech_to_text", "source": f"{lang}.jsonl", "lang": lang}


def test_a_gin_file_alone_defines_a_mixture_and_its_run_can_be_repeated(cli, tmp_path):
    members = {
        "one": speech("en", 0.1, [{"text": "Ab"}, {"text": "c", "lang": "fr"}]),
        "two": speech("cy", 0.2, [{"text": "Dw"}]) | {"normalize_text": True},
    }
    (tmp_path / "mix.gin").write_text(
        f"include 'mixture.gin'\nMixture.members = {members}\nMixture.batch_metadata = ['lang']\n"
        "Mixture.targets_encoder = @CharTokenizer()"
    )
    cli("prepare", "--gin_file=mix.gin", "--data_dir=data", "--workers=1")
    gin.clear_config()
    mixture = registry.problem(read_gin("mix.gin").problem)
    plan = mixture.batch_plan("train", "data", Batching(1, epochs=1))
    langs, decode = (
        mixture.metadata_values("lang"),
        mixture.get_feature_encoders()["targets"].decode,
    )
    found = {
        (
            int(b["member_index"][0]),
            langs[b["lang"][0]],
            decode(b["targets"][0]).removesuffix("<EOS>"),
        )
        for b in plan
    }
    assert found == {(0, "en", "Ab"), (0, "fr", "c"), (1, "cy", "dw")}
    assert (tmp_path / "data/two/speech_to_text.store").is_dir()
    (tmp_path / "again.gin").write_text(plan.gin_config())
    gin.clear_config()
    run = read_gin("again.gin")
    assert_same(registry.problem(run.problem).batch_plan("train", run.data_dir), plan)


def test_a_members_own_setting_wins_over_the_mixtures():
    members = texts()
    members["cy"]["packed_length"] = 16
    mixture = Mixture(members=members, packed_length=32, shared_encoder="char")
    mixture.prepare("data", workers=1)
    batches = mixture.batch_plan("train", "data", Batching(2, epochs=1))
    assert {(b["member_index"][0], b["targets"].shape[1]) for b in batches} == {(0, 32), (1, 16)}


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"a": {"weight": 1}, "b": {}}, "b has a weight too"),
        ({"a": {"problem": 3}}, "problem of a is a registered name"),
        ({"a": {5: 1}}, "the first of them 0"),
        ({"a": {0: 1, 2.5: 1}}, "whole numbers"),
        ({"a": {"weight": {0: -1}}}, "weight of a is a schedule of numbers from 0"),
        ({"a": {0: 1, 7: 0}, "b": 0}, "above 0 at step 7"),
        ({"a": {"problem": "language_model", "sorce": "x"}}, "member a .* no setting 'sorce'"),
        (
            {x: {"problem": "language_model:same", "source": x} for x in LINES},
            "en and cy have different sources",
        ),
    ],
)
def test_a_bad_member_is_named(members, cause):
    with pytest.raises(ConfigError, match=cause):
        Mixture(members=members).prepare("data", workers=1)


@pytest.mark.parametrize(
    ("weights", "settings", "share"),
    [
        ((), {}, 20 / 220),
        ((1, 3), {}, 0.75),
        ((1, 9), {"temperature": 2}, 0.75),
        ((1, 1), {"weight_by": "tokens"}, 0.5),
        (({0: 1, 50: 0}, 1), {}, 0.75),
        ((1, 1), {"max_samples_for_vocab": 200}, 0.5),
        ((0, 1), {}, 1),
    ],
)
def test_one_vocabulary_is_learnt_in_the_members_shares(weights, settings, share):
    mixture = Mixture(members=texts(*weights), shared_encoder=Listening(), **settings)
    mixture.prepare("data", workers=1)
    amounts = Counter()
    for text in Listening.heard:
        amounts[text in LINES["cy"]] += len(text) if "weight_by" in settings else 1
    assert amounts[True] / amounts.total() == pytest.approx(share, abs=0.02)
    decode = mixture.get_feature_encoders()["targets"].decode
    found = [
        decode(example["targets"]).removesuffix("<EOS>") for example in mixture.examples("train")
    ]
    assert found == LINES["en"] + LINES["cy"]


def test_shares_of_hours_are_measured_from_the_audio():
    members = {
        x: speech(x, seconds, [{"text": x}] * 20) | {"weight": 1}
        for x, seconds in (("en", 0.3), ("cy", 0.1))
    }
    Mixture(members=members, weight_by="hours", targets_encoder=Listening()).prepare("d", workers=1)
    assert Counter(Listening.heard) == {"en": 10, "cy": 30}


@pytest.mark.parametrize("settings", [{}, {"shared_encoder": "char"}])
def test_a_second_prepare_does_nothing_and_a_fresh_process_needs_no_settings(settings, tmp_path):
    Mixture(members=texts(1, 2), **settings).prepare("data", workers=1)
    files = {path: path.read_bytes() for path in tmp_path.rglob("*.json")}
    again = Mixture(members=texts(5, 1), **settings).prepare("data", workers=1)
    assert [member["unchanged"] for member in again["members"]] == [True, True]
    assert files == {path: path.read_bytes() for path in tmp_path.rglob("*.json")}
    assert sorted(path.name for path in (tmp_path / "data").iterdir()) == ["cy", "en"]
    code = """if True:
        import json, utterset
        mixture = utterset.Mixture(members=["language_model:en", "language_model:cy"])
        decode = mixture.get_feature_encoders("data")["targets"].decode
        texts = [decode(example["targets"]) for example in mixture.examples("train")]
        print(json.dumps([text.removesuffix("<EOS>") for text in texts]))
    """
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert json.loads(printed) == LINES["en"] + LINES["cy"]


def test_an_interrupted_prepare_goes_on_with_the_same_vocabulary(monkeypatch, caplog):
    mixture = Mixture(members=texts(), shared_encoder=CharTokenizer())
    kind = type(registry.problem("language_model"))
    prepare = kind.prepare

    def failing(self, *arguments, **options):
        if self.lang == "cy":
            raise KeyboardInterrupt
        return prepare(self, *arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(kind, "prepare", failing)
        mixture.prepare("data", workers=1)
    with caplog.at_level(logging.WARNING):
        summary = mixture.prepare("data", workers=1)
    assert [member["unchanged"] for member in summary["members"]] == [True, False]
    assert "vocabulary is given to cy" in caplog.text
    decode = mixture.get_feature_encoders()["targets"].decode
    assert decode(mixture.examples("train")[-1]["targets"]).removesuffix("<EOS>") == LINES["cy"][-1]


def test_members_that_were_prepared_apart_are_mended_by_overwrite():
    for lang in LINES:
        registry.problem("language_model", lang=lang).prepare(f"data/{lang}", lang, workers=1)
    with pytest.raises(MismatchError, match=r"different vocabularies.*--overwrite"):
        Mixture(members=texts()).prepare("data", workers=1)
    mixture = Mixture(members=texts())
    mixture.prepare("data", workers=1, overwrite=True)
    decode = mixture.get_feature_encoders()["targets"].decode
    batches = mixture.batch_plan("train", "data", Batching(50, epochs=1))
    found = [
        decode(e["targets"]).removesuffix("<EOS>")
        for batch in batches
        for _, e in examples_of(batch)
    ]
    assert sorted(found) == sorted(LINES["en"] + LINES["cy"])


def test_labels_are_learnt_from_every_member_and_bad_examples_are_reported(tmp_path):
    members = {}
    for name, labels, weight in ("a", ["x"] * 50 + ["rare"], 1), ("b", ["y", "z"], 99):
        rows = "".join(
            json.dumps({"text": "t", "label": label, "split": "train"}) + "\n" for label in labels
        )
        (tmp_path / f"{name}.jsonl").write_text(rows + "{broken\n" * (name == "b"))
        members[name] = {"problem": "text_to_class", "source": f"{name}.jsonl", "weight": weight}
    mixture = Mixture(members=members)
    with pytest.raises(DataError, match=r"b\.jsonl:3"):
        mixture.prepare("data", workers=1)
    summary = mixture.prepare("data", workers=1, on_error="skip")
    assert [member["skipped"] for member in summary["members"]] == [0, 1]
    decode = mixture.get_feature_encoders()["targets"].decode
    assert [decode(e["targets"]) for e in mixture.examples("train")][-4:] == ["x", "rare", "y", "z"]


def test_a_problem_and_its_reverse_share_the_vocabulary_of_both_sides(tmp_path):
    (tmp_path / "pairs.jsonl").write_text('{"inputs": "ab", "targets": "xy", "split": "train"}\n')
    sides = {"inputs_encoder": CharTokenizer(), "targets_encoder": CharTokenizer()}
    mixture = Mixture(members=["text_to_text", "text_to_text_rev"], **sides)
    mixture.prepare("data", "pairs.jsonl", workers=1)
    decode = mixture.get_feature_encoders()["targets"].decode
    assert [decode(e["targets"]).removesuffix("<EOS>") for e in mixture.examples("train")] == [
        "xy",
        "ab",
    ]
