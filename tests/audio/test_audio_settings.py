"""The audio settings of a speech problem, from `prepare` to batches."""

import json
import pickle
import sys
from dataclasses import dataclass

import numpy as np
import pytest
import soundfile

import utterset
from utterset import Batching, SpeechRecognitionProblem, audio, registry
from utterset.audio.log_mel import LogMel
from utterset.encoders import ByteTextEncoder
from utterset.errors import ConfigError, DataError, MismatchError, MissingExtraError
from utterset.problems.timit import AudioTimitCharactersTune

RATE = 16000
LENGTHS = {"train": [4000, 16000, 8000, 24000, 12000, 6000], "eval": [5000, 20000]}
RANDOM = {
    "augmentor": {"speed": {"prob": 0.8}, "gain": {"prob": 1}},
    "audio_format": "log_mel",
    "mel_normalize": "global",
    "spec_augment": {"time_masks": 2},
}


def clips(split, channels=()):
    rng = np.random.default_rng(len(split))
    return [rng.integers(-n // 2, n // 2, (n, *channels)).astype(np.int16) for n in LENGTHS[split]]


class Noises(SpeechRecognitionProblem):
    is_generate_per_split = True
    channels = ()

    def generate_samples(self, data_dir, tmp_dir, dataset_split):
        for clip in clips(dataset_split, self.channels):
            yield {"inputs": clip, "targets": str(len(clip))}


class Stereo(Noises):
    channels = (2,)


class Hook:
    def preprocess_example(self, example, mode, hparams):
        return super().preprocess_example(example, mode, hparams)


class HookedNoises(Hook, Noises):
    name = "noises"


class Recorded(SpeechRecognitionProblem):
    """Has only TFRecords."""


class HookedRecorded(Hook, Recorded):
    name = "recorded"


class HookedTimit(Hook, AudioTimitCharactersTune):
    name = "audio_timit_characters_tune"


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("noises")
    Noises().prepare(folder, workers=1)
    return folder


def rows(problem, data_dir, mode="train", **batching):
    """(index, inputs) of each example, in the order of the batches."""
    batches = problem.numpy_batches(mode, data_dir, Batching(**{"epochs": 1} | batching))
    return [
        (int(index), values[:length])
        for batch in batches
        for index, values, length in zip(
            batch["example_index"], batch["inputs"], batch["inputs_length"], strict=True
        )
    ]


def manifest(folder, paths):
    lines = [json.dumps({"audio_filepath": str(path), "text": "a"}) for path in paths]
    (folder / "train.json").write_text("\n".join(lines))
    return folder / "train.json"


def test_filters_count_what_they_leave_out_and_later_readers_keep_them(tmp_path):
    summary = Noises(min_duration=0.5, max_duration=1).prepare(tmp_path, workers=1)
    assert summary["filtered"] == {
        "min_duration": {"train": 2, "dev": 1},
        "max_duration": {"train": 1, "dev": 1},
    }
    assert "min_duration left out 2 of train, 1 of dev." in summary["notes"]
    assert (summary["skipped"], summary["splits"]["train"]["seconds"]) == (0, 2.25)
    examples = Noises().examples("train", tmp_path)
    assert [len(example["inputs"]) for example in examples] == [16000, 8000, 12000]
    assert bytes(examples[1]["targets"][:-1].astype(np.uint8) - 2) == b"8000"
    with pytest.raises(MismatchError, match="trim is True, and was False"):
        Noises(trim=True).examples("train", tmp_path)
    with pytest.raises(DataError, match="min_duration left out 6 of train"):
        Noises(min_duration=9).prepare(tmp_path / "none", workers=1)


def test_files_are_filtered_by_their_length_after_trimming(tmp_path):
    sound = clips("train")[2]
    for name, samples in (
        ("padded", np.pad(sound, RATE)),
        ("long", np.tile(sound, 4)),
        ("a", sound),
    ):
        soundfile.write(tmp_path / f"{name}.wav", samples, RATE)
    source = manifest(tmp_path, sorted(tmp_path.glob("*.wav")))
    for trim, left_out in ((False, 2), (True, 1)):
        problem = registry.problem("speech_to_text", trim=trim, max_duration=1)
        summary = problem.prepare(tmp_path / str(trim), source, workers=1)
        assert sum(summary["filtered"]["max_duration"].values()) == left_out


def test_a_missing_extra_is_not_skipped(tmp_path, speech_files, monkeypatch):
    (tmp_path / "a.m4a").write_bytes(b"\0\0\0\x20ftypM4A ")
    source = manifest(tmp_path, [*speech_files, tmp_path / "a.m4a"])
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(MissingExtraError):
        registry.problem("speech_to_text").prepare(tmp_path, source, workers=1, on_error="skip")


def test_a_list_of_channels_reaches_the_batches(tmp_path):
    summary = Stereo(channel_selector=[1, 0]).prepare(tmp_path, workers=1)
    assert summary["splits"]["train"]["seconds"] == sum(LENGTHS["train"]) / RATE
    expected = [clip[:, ::-1] / 32768 for clip in clips("train", (2,))]
    for index, values in rows(Stereo(), tmp_path, max_seconds=3):
        np.testing.assert_array_equal(values, expected[index])
    louder = Stereo(augmentor=[(1, audio.GainPerturbation(20, 20))])
    for index, values in rows(louder, tmp_path, batch_size=4):
        np.testing.assert_allclose(values, 10 * expected[index], rtol=1e-6)
    assert Stereo().get_hparams(data_dir=tmp_path).audio_feature_shape == (2,)
    with pytest.raises(ConfigError, match="log_mel is of one channel"):
        rows(Stereo(audio_format="log_mel"), tmp_path)


def test_log_mel_needs_no_new_prepare_and_sizes_a_model(data_dir):
    problem = Noises(audio_format="log_mel", mel_preset="whisper", num_mel_bins=40, mel_deltas=1)
    for index, values in rows(problem, data_dir, "eval"):
        samples = clips("eval")[index] / np.float32(32768)
        np.testing.assert_array_equal(values, LogMel(RATE, "whisper", 40, 1)(samples))
    hparams = problem.get_hparams()
    assert (hparams.num_mel_bins, hparams.audio_feature_shape) == (40, (80,))
    assert hparams.frames_per_second == 100
    assert Noises().get_hparams(data_dir=data_dir).get("num_mel_bins") is None


def test_global_statistics_are_the_training_splits(data_dir):
    plain, problem = (Noises(audio_format="log_mel", mel_normalize=n) for n in (None, "global"))
    train = np.concatenate([values for _, values in rows(plain, data_dir)], dtype=float)
    mean, std = train.mean(axis=0), train.std(axis=0)
    np.testing.assert_allclose(problem.log_mel_statistics(data_dir), (mean, std), rtol=1e-5)
    raw = dict(rows(plain, data_dir, "eval"))
    for index, values in rows(problem, data_dir, "eval"):
        np.testing.assert_allclose(values, (raw[index] - mean) / std, atol=1e-4)


def test_randomness_is_of_seed_epoch_and_example(data_dir):
    problem = Noises(**RANDOM)
    both = rows(problem, data_dir, batch_size=4, epochs=2)
    first, second = dict(both[:6]), dict(both[6:])
    alone = dict(rows(pickle.loads(pickle.dumps(problem)), data_dir, batch_size=1))
    reseeded = dict(rows(problem, data_dir, batch_size=4, seed=99))
    for index, values in first.items():
        assert np.array_equal(values, alone[index])
        assert not np.array_equal(values, second[index])
        assert not np.array_equal(values, reseeded[index])
    steady = Noises(audio_format="log_mel", mel_normalize="global")
    np.testing.assert_equal(rows(problem, data_dir, "eval"), rows(steady, data_dir, "eval"))
    np.testing.assert_equal(problem.examples("train")[0], steady.examples("train")[0])


@pytest.mark.parametrize(("audio_format", "rate"), [("waveform", RATE), ("log_mel", 100)])
def test_slowed_audio_keeps_the_budget_in_seconds(data_dir, audio_format, rate):
    slow = [(1, audio.SpeedPerturbation(0.5, 0.5))]
    problem = Noises(augmentor=slow, audio_format=audio_format)
    batches = list(problem.numpy_batches("train", data_dir, Batching(max_seconds=3.1, epochs=1)))
    assert sum(len(batch["inputs"]) for batch in batches) == 6
    assert 2.9 < max(np.prod(batch["inputs"].shape[:2]) for batch in batches) / rate <= 3.1


def test_gin_sets_a_users_own_perturbation(data_dir):
    @registry.register_perturbation
    @dataclass(frozen=True)
    class Repeat(audio.Perturbation):
        times: int = 1
        max_stretch = 3

        def perturb(self, samples, sample_rate, rng):
            return np.tile(samples, self.times)

    for setting in ("[(1, @Repeat())]", "{'repeat': {'prob': 1, 'times': 3}}"):
        utterset.read_gin(
            params=[f"SpeechRecognitionProblem.augmentor={setting}", "Repeat.times=3"]
        )
        for index, values in rows(Noises(), data_dir, batch_size=4):
            np.testing.assert_array_equal(values * 32768, np.tile(clips("train")[index], 3))


@pytest.mark.parametrize(
    "settings",
    [
        {"channel_selector": "mean"},
        {"channel_selector": []},
        {"channel_selector": [0, -1]},
        {"normalize_db": 20},
        {"max_duration": float("nan")},
        {"trim": "yes"},
        {"mel_deltas": True},
        {"mel_normalize": "per_feature"},
        {"augmentor": [audio.GainPerturbation()]},
        {"augmentor": [(50, audio.GainPerturbation())]},
        {"augmentor": [(1, audio.GainPerturbation)]},
        {"augmentor": {"gain": {}}},
        {"spec_augment": True},
        {"spec_augment": audio.SpecAugment()},
    ],
    ids=str,
)
def test_a_wrong_setting_is_named(data_dir, settings):
    with pytest.raises(ConfigError, match=next(iter(settings))):
        rows(Noises(**settings), data_dir)


def test_a_stream_gets_the_same_audio_or_says_what_it_lacks(tmp_path, speech_files):
    source, batching = manifest(tmp_path, speech_files), Batching(batch_size=8, epochs=1)
    settings = RANDOM | {"trim": True, "normalize_db": -25, "targets_encoder": ByteTextEncoder()}
    problem = registry.problem("speech_to_text", **settings)
    with pytest.raises(ConfigError, match=r"prepared training split.*'utterance'"):
        problem.stream("train", source, batching)
    problem.prepare(tmp_path / "data", source, workers=1)
    stored = dict(rows(problem, None, batch_size=8))
    (batch,) = problem.stream("train", source, batching, data_dir=tmp_path / "data")
    assert sorted(batch["example_index"]) == sorted(stored)
    for row, index in enumerate(batch["example_index"]):
        found = batch["inputs"][row, : batch["inputs_length"][row]]
        np.testing.assert_array_equal(found, stored[index])


def assert_alike(problem, hooked, data_dir):
    for mode in ("train", "eval"):
        expected = rows(problem, data_dir, mode, batch_size=4)
        np.testing.assert_equal(rows(hooked, data_dir, mode, batch_size=4), expected)
    dataset = problem.batches("train", data_dir, Batching(batch_size=4, epochs=1))
    first = next(problem.numpy_batches("train", data_dir, Batching(batch_size=4)))
    np.testing.assert_equal(next(dataset.as_numpy_iterator()), first)


def test_a_users_hook_changes_nothing_by_being_there(data_dir):
    assert_alike(Noises(**RANDOM), HookedNoises(**RANDOM), data_dir)


def test_tfrecords_are_augmented_and_converted_too(tmp_path, data_dir):
    from utterset.problems.generator_utils import generate_files

    for split, name in (("train", "train"), ("eval", "dev")):
        records = (
            {"waveforms": (clip / 32768).tolist(), "targets": [2, 1]} for clip in clips(split)
        )
        generate_files(records, [str(tmp_path / f"recorded-{name}-00000-of-00001")])
    with pytest.raises(ConfigError, match="trim would do nothing"):
        rows(Recorded(trim=True), tmp_path)
    np.testing.assert_equal(rows(Recorded(**RANDOM), tmp_path), rows(Noises(**RANDOM), data_dir))
    assert_alike(Recorded(**RANDOM), HookedRecorded(**RANDOM), tmp_path)


@pytest.mark.parametrize("audio_format", ["waveform", "pcm_bytes"])
def test_a_records_channels_are_taken_apart_as_a_batchs_are(tmp_path, audio_format):
    problem = Stereo(channel_selector=[0, 1], audio_format=audio_format)
    problem.prepare(tmp_path, workers=1)
    record = {"waveforms": clips("eval", (2,))[0].reshape(-1) / np.float32(32768), "targets": [1]}
    found = problem.preprocess_example(record, "eval", {})["inputs"]
    np.testing.assert_array_equal(found, problem.examples("dev")[0]["inputs"])


def test_timit_is_augmented_as_bytes_and_converted(tmp_path):
    for speaker, clip in enumerate(clips("train")):
        (folder := tmp_path / f"TRAIN/DR1/FABC{speaker}").mkdir(parents=True)
        soundfile.write(folder / "SX1.WAV", clip, RATE, format="NIST")
        (folder / "SX1.WRD").write_text("0 5 word\n")
    AudioTimitCharactersTune().prepare(data_dir := tmp_path / "data", tmp_path, workers=1)
    shifted = {"augmentor": [(1, audio.ShiftPerturbation(1, 1))]}
    plain = dict(rows(AudioTimitCharactersTune(), data_dir))
    for index, values in rows(AudioTimitCharactersTune(**shifted), data_dir):
        np.testing.assert_array_equal(values[:-16], plain[index][16:], strict=True)
    for settings in (shifted, RANDOM | shifted):
        assert_alike(AudioTimitCharactersTune(**settings), HookedTimit(**settings), data_dir)


def test_mel_settings_without_log_mel_are_told_once(tmp_path, caplog):
    problem = Noises(num_mel_bins=40, mel_deltas=1)
    problem.prepare(tmp_path)
    for audio_format in ("log_mel", "waveform", "waveform"):
        problem.audio_format = audio_format
        next(problem.numpy_batches("train"))
        told = caplog.text.count("not changed by num_mel_bins or mel_deltas")
        assert told == (audio_format == "waveform")
