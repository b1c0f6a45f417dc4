import pickle
import re
from pathlib import Path

import gin
import pytest

from utterset import Batching, ConfigError, MismatchError, Text2TextProblem, read_gin, registry
from utterset.demo import demo_speech, demo_trees

pytestmark = pytest.mark.usefixtures("own_registry")


def repeater(decorate=lambda cls: cls, name="Repeater"):
    class Base(Text2TextProblem):
        def __init__(self, was_reversed=False, was_copy=False, times=1):
            super().__init__(was_reversed, was_copy)
            self.times = times

        @property
        def vocab_type(self):
            return "character"

        def generate_samples(self, data_dir, tmp_dir, dataset_split):
            yield {"inputs": "a", "targets": "b" * self.times}

    return registry.register_problem(decorate(type(name, (Base,), {})))


def test_gin_overrides_a_property_and_a_subclass_overrides_its_base():
    repeater()
    read_gin(
        params=[
            "Text2TextProblem.vocab_type = 'tokens'",
            "Problem.lang = 'de'",
            "Repeater.lang = 'fr'",
        ]
    )
    problem = registry.problem("repeater")
    assert (problem.vocab_type, problem.lang) == ("tokens", "fr")
    assert registry.problem("speech_to_text").lang == "de"
    assert registry.problem("repeater", lang="es").lang == "es"


@pytest.mark.parametrize(
    ("decorate", "name"), [(lambda cls: cls, "Plain"), (gin.configurable, "Decorated")]
)
def test_arguments_of_init_are_kept_with_the_data(tmp_path, decorate, name):
    repeater(decorate, name)
    read_gin(params=[f"{name}.times = 3"])
    registry.problem(name.lower()).prepare(tmp_path / "three")
    gin.clear_config()
    registry.problem(name.lower()).prepare(tmp_path / "one")
    problem = registry.problem(f"{name.lower()}_rev")
    assert len(problem.examples("train", tmp_path / "three")[0]["inputs"]) == 4
    assert problem.times == 3 and problem.prepare(tmp_path / "three")["unchanged"]
    assert len(problem.examples("train", tmp_path / "one")[0]["inputs"]) == 2
    assert problem.times == 1
    with pytest.raises(MismatchError, match="times is 2, and was 3"):
        registry.problem(name.lower(), times=2).examples("train", tmp_path / "three")


def test_two_problems_never_see_each_others_stored_settings(tmp_path):
    registry.problem("speech_to_text", sample_rate=8000).prepare(tmp_path / "a", demo_speech())
    registry.problem("speech_to_text").prepare(tmp_path / "b", demo_speech())
    low, high = registry.problem("speech_to_text"), registry.problem("speech_to_text")
    frames = len(low.examples("dev", tmp_path / "a")[0]["inputs"])
    assert len(high.examples("dev", tmp_path / "b")[0]["inputs"]) == 2 * frames
    assert (low.sample_rate, high.sample_rate) == (8000, 16000)
    assert "8000" not in gin.config_str()
    assert len(pickle.loads(pickle.dumps(low)).examples("dev")[0]["inputs"]) == frames


def test_a_changed_setting_is_refused_until_overwritten(tmp_path):
    name = "parsing_english_ptb8k"
    registry.problem(name, target_vocab_size=200, clean_trees=False).prepare(tmp_path, demo_trees())
    changed = registry.problem(name, target_vocab_size=300)
    for use in (
        changed.prepare,
        changed.get_feature_encoders,
        lambda d: changed.examples("dev", d),
    ):
        with pytest.raises(MismatchError, match="target_vocab_size is 300, and was 200"):
            use(tmp_path)
    assert (
        "clean_trees was False, and is now True."
        in changed.prepare(tmp_path, overwrite=True)["notes"]
    )
    assert len(changed.examples("dev")) == 4


def test_a_changed_default_is_refused(tmp_path):
    cls = repeater()
    cls().prepare(tmp_path)
    edited = type("Repeater", (cls,), {"normalize_text": True})
    with pytest.raises(MismatchError, match="normalize_text is True, and was False"):
        edited().examples("train", tmp_path)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sample_rate": "16k"}, "SpeechToText.sample_rate must be a whole number"),
        ({"audio_format": "wav"}, "'pcm_bytes' or 'waveform'"),
        ({"sampel_rate": 1}, "Did you mean sample_rate"),
        ({"targets_encoder": 7}, "a registered name"),
    ],
)
def test_a_wrong_setting_is_named(settings, message):
    with pytest.raises(ConfigError, match=message):
        registry.problem("speech_to_text", **settings)


@pytest.mark.parametrize("value", [(1, [2]), {1: "a", (2, 3): {"b": (4,)}}, {"a", "b"}, Path("a")])
def test_an_argument_comes_back_with_its_type(tmp_path, value):
    @registry.register_problem
    class Holder(repeater()):
        def __init__(self, held=None, **settings):
            super().__init__(**settings)
            self.held = held

    registry.problem("holder", held=value).prepare(tmp_path)
    later = registry.problem("holder")
    assert later.prepare(tmp_path)["unchanged"] and later.held == value
    with pytest.raises(MismatchError, match=r"held is \(9,\), and was"):
        registry.problem("holder", held=(9,)).prepare(tmp_path)


def test_a_bases_argument_reaches_it_through_kwargs_or_is_reported(tmp_path, caplog):
    @registry.register_problem
    class Passing(repeater(name="Parent")):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            self._encoders = None

    @registry.register_problem
    class Closed(Passing):
        def __init__(self):
            super().__init__()

    read_gin(params=["Parent.times = 3"])
    registry.problem("passing").prepare(tmp_path)
    assert "no effect" not in caplog.text
    assert registry.problem("closed").times == 1
    assert "Parent.times has no effect on Closed" in caplog.text
    gin.clear_config()
    later = registry.problem("passing")
    assert len(later.examples("train", tmp_path)[0]["targets"]) == 4 and later.times == 3


def test_overwriting_says_when_an_encoder_falls_back(tmp_path):
    def notes(**settings):
        problem = registry.problem("speech_to_text", **settings)
        return " ".join(problem.prepare(tmp_path, demo_speech(), overwrite=True)["notes"])

    assert "CharTokenizer" not in notes(targets_encoder="char") + notes(targets_encoder="char")
    assert re.search("targets a CharTokenizer.*now .* ByteTextEncoder", notes())


def test_arguments_out_of_order_are_refused(tmp_path):
    problem = registry.problem("speech_to_text")
    with pytest.raises(ConfigError, match="by keyword: data_dir="):
        problem.get_hparams(tmp_path)
    with pytest.raises(ConfigError, match="order of the arguments"):
        problem.numpy_batches("train", Batching(batch_size=2))
