import gc
import json
import pickle
from collections import Counter

import gin
import numpy as np
import pytest
from batch_samples import CallsBase, Letters, assert_same, examples_of

from utterset import Batching, ConfigError, MismatchError, SpeechRecognitionProblem, registry
from utterset.cli import main
from utterset.demo import demo_speech
from utterset.problems.mixture import Mixture


class MixedMany(Letters):
    count = 120


class MixedFew(Letters):
    count, letter = 10, "bbb"


class MixedHooked(CallsBase, MixedFew):
    pass


class MixedWords(Letters):
    vocab_type = "tokens"


class MixedShort(SpeechRecognitionProblem):
    is_generate_per_split = True
    samples = 800

    def generate_samples(self, data_dir, tmp_dir, dataset_split):
        return [{"inputs": np.ones(self.samples, np.int16), "targets": "a"} for _ in range(12)]


class MixedLong(MixedShort):
    samples = 2400


class MixedBoth(Mixture):
    members = ("mixed_many", "mixed_few")


@pytest.fixture(autouse=True)
def _registered(own_registry):
    for cls in (MixedMany, MixedFew, MixedHooked, MixedWords, MixedShort, MixedLong):
        registry.register_problem(cls)
    registry.register_mixture(MixedBoth)


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("members")
    for cls in (MixedMany, MixedFew, MixedHooked, MixedWords, MixedShort, MixedLong):
        cls().prepare(folder, workers=1)
    return folder


def test_without_weights_an_epoch_is_one_pass_over_every_member(data_dir):
    mixture = registry.problem("mixed_both")
    examples = mixture.examples("train", data_dir)
    plan = mixture.batch_plan("train", batching=Batching(max_tokens=80, epochs=1))
    found = []
    for batch in plan:
        assert (batch["member_index"] == (batch["example_index"] >= 120)).all()
        found += examples_of(batch)
    wanted = [{name: ids.tolist() for name, ids in example.items()} for example in examples]
    assert sorted(found) == list(enumerate(wanted)) and len(wanted) == 130
    assert examples.id(120).startswith("mixed_few/")
    assert Counter(int(e["member_index"]) for e in mixture.dataset("train")) == {0: 120, 1: 10}


@pytest.mark.parametrize(
    ("settings", "share"),
    [
        ({"temperature": 2}, 120**0.5 / (120**0.5 + 10**0.5)),
        ({"temperature": float("inf")}, 0.5),
        ({"members": {"mixed_many": 1, "mixed_few": 3}}, 0.25),
        ({"members": {"mixed_many": 1, "mixed_few": 0}}, 1.0),
        ({"members": {"mixed_many": 1, "mixed_few": 9}, "temperature": 2.0}, 0.25),
        ({"members": {"mixed_many": 7, "mixed_few": 3}, "weight_by": "tokens"}, 0.7),
        ({"members": {"mixed_short": 1, "mixed_long": 1}, "weight_by": "hours"}, 0.5),
        ({"members": ["mixed_short", "mixed_long"], "weight_by": "hours"}, 0.25),
    ],
)
def test_shares_are_reached_and_reported(data_dir, settings, share):
    mixture, unit = MixedBoth(**settings), settings.get("weight_by", "examples")
    plan = mixture.batch_plan("train", data_dir, Batching(batch_size=4, start_step=7))
    amounts = np.zeros(2)
    for batch in map(plan.__getitem__, range(500)):
        tokens = batch["inputs_length"] + batch["targets_length"]
        rows = {"examples": 1, "tokens": tokens, "hours": batch["inputs_length"] / 16_000 / 3600}
        np.add.at(amounts, batch["member_index"], rows[unit])
    assert amounts[0] / amounts.sum() == pytest.approx(share, abs=0.01)
    reported = list(plan.shares(500).values())
    assert [member[unit] for member in reported] == pytest.approx(amounts)
    assert reported[0][f"{unit}_share"] == pytest.approx(amounts[0] / amounts.sum())


@pytest.mark.parametrize("mode", ["train", "eval"])
def test_a_member_with_a_hook_is_mixed_as_one_without(data_dir, mode):
    batching = Batching(batch_size=5, epochs=2, start_step=3, rank=1, world_size=2)
    plain, hooked = (
        Mixture(members={"mixed_many": 1, name: 2}) for name in ("mixed_few", "mixed_hooked")
    )
    wanted = list(plain.numpy_batches(mode, data_dir, batching))
    found = hooked.numpy_batches(mode, data_dir, batching)
    gc.collect()
    assert_same(found, wanted)
    assert_same(plain.batches(mode, data_dir, batching).as_numpy_iterator(), wanted)


def test_settings_and_suffixes_reach_the_members(data_dir):
    mixture = registry.problem("mixed_both_rev", packed_length=128)
    plan = mixture.batch_plan("eval", data_dir, Batching(batch_size=2))
    assert mixture.get_hparams().was_reversed and plan[0]["inputs"].shape == (2, 128)
    assert_same(pickle.loads(pickle.dumps(plan)), plan)
    decode = mixture.get_feature_encoders()["inputs"].decode
    assert {decode(e["inputs"][:1]) for batch in plan for _, e in examples_of(batch)} == {"u"}


def test_speech_in_two_folders_resumes_with_its_augmentation(tmp_path):
    for folder in ("one", "two"):
        registry.problem("speech_to_text").prepare(tmp_path / folder, demo_speech(), workers=1)
    gin.parse_config(
        """
        SpeechRecognitionProblem.audio_format = "log_mel"
        SpeechRecognitionProblem.augmentor = [(1.0, @SpeedPerturbation())]
        """
    )

    def plan(state=None, **ranks):
        mixture = Mixture(members=["speech_to_text:one", "speech_to_text:two"], weight_by="hours")
        return mixture.batch_plan("train", tmp_path, Batching(3, **ranks), resume_from=state)

    whole = plan()
    ranks = [plan(whole.state(5), rank=rank, world_size=2) for rank in (0, 1)]
    for index in range(3):
        parts, wanted = [rank[index] for rank in ranks], examples_of(whole[5 + index])
        assert parts[0]["inputs"].shape == parts[1]["inputs"].shape
        found = [example for part in parts for example in examples_of(part)]
        assert [number for number, _ in found] == [number for number, _ in wanted]
        for (_, one), (_, other) in zip(found, wanted, strict=True):
            np.testing.assert_allclose(one["inputs"], other["inputs"], atol=1e-3)
    gin.parse_config("SpeedPerturbation.max_speed_rate = 1.2")
    with pytest.raises(MismatchError, match=r"max_speed_rate is 1.2, and was 1.1"):
        plan(whole.state(5))


def test_a_worker_that_read_no_gin_gets_the_same_batches(data_dir):
    gin.parse_config(
        """
        Problem.packed_length = 64
        MixedFew.packed_length = 96
        MixedMany.shorten_method = "truncate"
        MixedMany.tokens_per_sample = 5
        """
    )
    plan = MixedBoth().batch_plan("eval", data_dir, Batching(batch_size=2))
    assert {batch["inputs"].shape[1] for batch in plan} == {64, 96}
    sent = pickle.dumps(plan)
    gin.clear_config()
    assert_same(pickle.loads(sent), plan)


def test_a_default_that_a_mixture_chooses_replaces_its_members_own(data_dir):
    class Unpacked(MixedBoth):
        packed_length = None

    gin.parse_config("MixedMany.packed_length = 64\nMixedFew.packed_length = 64")
    mixtures = (MixedBoth(), MixedBoth(packed_length=None), Unpacked())
    batches = [next(mixture.numpy_batches("eval", data_dir)) for mixture in mixtures]
    assert ["inputs_position" in batch for batch in batches] == [True, False, False]


def test_an_attribute_sets_what_only_the_members_have(data_dir):
    class Spoken(Mixture):
        members = ("mixed_short", "mixed_long")
        audio_format = "log_mel"

    mixture = Spoken()
    assert {b["inputs"].shape[2:] for b in mixture.numpy_batches("eval", data_dir)} == {(80,)}
    mixture.num_mel_bins = 20
    assert {b["inputs"].shape[2:] for b in mixture.numpy_batches("eval")} == {(20,)}
    assert mixture.get_hparams().num_mel_bins == 20


@pytest.mark.parametrize(
    ("other", "binding", "cause"),
    [
        ("mixed_long", "mel_preset = 'whisper'", "mel_preset: 'kaldi' and 'whisper'"),
        ("mixed_long", "mel_normalize = 'utterance'", "mel_normalize: None and 'utterance'"),
        ("mixed_long", "audio_format = 'waveform'", "audio_format: 'log_mel' and 'waveform'"),
        ("mixed_long_rev", "mel_deltas = 0", "inputs are ids in one, and audio in the other"),
    ],
)
def test_audio_that_would_mean_two_things_is_refused(data_dir, other, binding, cause):
    gin.parse_config(f"SpeechRecognitionProblem.audio_format = 'log_mel'\nMixedLong.{binding}")
    with pytest.raises(MismatchError, match=cause):
        Mixture(members=["mixed_short", other]).numpy_batches("train", data_dir)


def test_a_feature_that_one_member_lacks_is_named(tmp_path):
    @registry.register_problem
    class MixedAlone(Letters):
        has_inputs = False

        def generate_samples(self, data_dir, tmp_dir, dataset_split):
            yield {"targets": "a"}

    with pytest.raises(MismatchError, match="only mixed_few has inputs"):
        Mixture(members=["mixed_alone", "mixed_few"]).prepare(tmp_path, workers=1)


def test_a_state_refuses_other_weights(data_dir):
    state = MixedBoth().batch_plan("train", data_dir).state(9)
    assert MixedBoth().batch_plan("train", data_dir, resume_from=state).start_step == 9
    with pytest.raises(MismatchError, match="temperature is 3, and was 1"):
        MixedBoth(temperature=3).batches("train", data_dir, resume_from=state)


def test_members_that_differ_are_refused(data_dir):
    mixture = Mixture(members=["mixed_many", "mixed_words"])
    for use in (mixture.prepare, lambda folder: mixture.numpy_batches("train", folder)):
        with pytest.raises(MismatchError, match="mixed_many and mixed_words: their inputs"):
            use(data_dir)
    with pytest.raises(ConfigError, match="weighted by hours, but mixed_many has none"):
        MixedBoth(weight_by="hours").numpy_batches("train", data_dir)
    with pytest.raises(ConfigError, match="members is empty"):
        Mixture().numpy_batches("train", data_dir)


@pytest.mark.parametrize("weight", [-1, float("nan"), float("inf"), "2", None, True])
def test_a_bad_weight_is_named(weight):
    with pytest.raises(ConfigError, match=f"weight of mixed_few .*{weight}"):
        Mixture(members={"mixed_many": 1, "mixed_few": weight})


def test_a_mixture_runs_through_the_commands(tmp_path, capsys):
    def run(command, *flags):
        members = "MixedBoth.members={'mixed_many': 1, 'mixed_few:own': 1}"
        common = ["--problem=mixed_both", f"--data_dir={tmp_path}", f"--gin_param={members}"]
        assert not main([command, *common, *flags])
        return capsys.readouterr().out

    assert "mixed_few is prepared" in run("prepare", "--workers=1")
    assert (tmp_path / "own" / "mixed_few.store").is_dir()
    assert len(run("show", "--json", "--limit=0").splitlines()) == 130
    assert json.loads(run("hparams", "--json"))["target_modality"] == ["symbol", 258]
    report = json.loads(run("batches", "--json", "--batch_size=5", "--batch_format=keras"))
    assert report["examples"] == 130 and "0/member_index" in report["spec"]
    assert report["shares"]["mixed_few:own"]["examples_share"] == 0.5
    assert "50.0% of examples" in run("batches", "--batch_size=5")
