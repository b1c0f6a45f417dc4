import numpy as np
import pytest
from hub_sets import clip, flac
from sources.made_up import CLASSES, recognised

from utterset import Batching, registry
from utterset.audio.chain import AudioChain
from utterset.encoders import ByteTextEncoder
from utterset.errors import ConfigError, DataError, NotFoundError
from utterset.sources.layouts.tfds import TfdsSource
from utterset.sources.sample import Sample
from utterset.tfds_offline import import_tfds

SPEECH = {"inputs": "audio", "targets": "text"}

pytestmark = pytest.mark.usefixtures("only_this_machine")


@pytest.fixture(scope="module")
def tfds():
    return import_tfds()


def build(root, features, splits, file_format="tfrecord", **more):
    tfds, folder = import_tfds(), root / "toy" / "1.0.0"
    folder.mkdir(parents=True)
    identity = tfds.core.DatasetIdentity("toy", tfds.core.Version("1.0.0"), str(folder), "toy")
    features = tfds.features.FeaturesDict(features)
    info = tfds.core.DatasetInfo(builder=identity, features=features, **more)
    writer = tfds.core.SequentialWriter(info, 3, file_format=file_format)
    writer.initialize_splits(list(splits))
    writer.add_examples(splits)
    writer.close_all()
    return folder


def speech(root, tfds, rate=16000, **more):
    features = {"speech": tfds.features.Audio(sample_rate=rate), "text": tfds.features.Text()}
    rows = [{"speech": clip(i).astype(np.int64), "text": f"clíp {i}"} for i in range(9)]
    return build(root, features, {"train": rows[:7], "validation": rows[7:]}, **more)


def read(root, wanted=SPEECH, name="toy", **options):
    items = TfdsSource(data_dir=str(root), **options).read_named(name, wanted)
    return [item for item in items if isinstance(item, Sample)]


@pytest.mark.parametrize("by_name", [True, False])
def test_prepares_speech_exactly(tmp_path, tfds, cli, by_name):
    speech(tmp_path / "tfds", tfds)
    source = [f"--source={tmp_path / 'tfds' / 'toy'}"]
    if by_name:
        source = ["--source=tfds:toy", f"--gin_param=TfdsSource.data_dir='{tmp_path / 'tfds'}'"]
    cli("prepare", "--problem=speech_to_text", f"--data_dir={tmp_path}", *source)
    problem = registry.problem("speech_to_text")
    examples = [*problem.examples("train", tmp_path), *problem.examples("dev", tmp_path)]
    decode = problem.get_feature_encoders()["targets"].decode
    assert [decode(e["targets"][:-1]) for e in examples] == [f"clíp {i}" for i in range(9)]
    assert all(np.array_equal(e["inputs"] * 32768, clip(i)) for i, e in enumerate(examples))


def test_array_record_files(tmp_path, tfds):
    speech(tmp_path, tfds, file_format="array_record")
    samples = read(tmp_path, splits=["validation"])
    assert [(s.split, s.fields["targets"]) for s in samples] == [
        ("dev", "clíp 7"),
        ("dev", "clíp 8"),
    ]
    assert np.array_equal(samples[0].fields["inputs"].samples, clip(7))


def test_audio_with_no_rate_needs_one(tmp_path, tfds):
    speech(tmp_path, tfds, rate=None)
    with pytest.raises(ConfigError, match=r"TfdsSource\.sample_rate"):
        read(tmp_path)
    assert read(tmp_path, sample_rate=8000)[0].fields["inputs"].sample_rate == 8000


def test_encoded_audio_and_class_names(tmp_path, tfds):
    (tmp_path / "0.ogg").write_bytes(flac(clip(0)))
    features = {
        "sound": tfds.features.Audio(file_format="ogg", lazy_decode=True),
        "word": tfds.features.ClassLabel(names=["down", "up"]),
    }
    rows = [{"sound": str(tmp_path / "0.ogg"), "word": 1}]
    build(tmp_path, features, {"train": rows}, supervised_keys=("sound", "word"))
    (sample,) = read(tmp_path, {"inputs": "audio", "targets": "label"})
    assert sample.fields["targets"] == "up"
    assert np.array_equal(AudioChain(16000).load(sample.fields["inputs"]), clip(0))


def test_prepare_builds_a_named_set_which_then_streams(tmp_path, tfds, capsys):
    class ToyPairs(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            features = tfds.features.Translation(["de", "en"])
            return tfds.core.DatasetInfo(
                builder=self, features=features, supervised_keys=("en", "de")
            )

        def _split_generators(self, downloads):
            return {"train": self._generate_examples()}

        def _generate_examples(self):
            return ((i, {"de": f"d{i}", "en": f"e{i}"}) for i in range(5))

    source, encoder = TfdsSource(name="toy_pairs", data_dir=str(tmp_path)), ByteTextEncoder()
    problem = registry.problem("text_to_text", shared_encoder=encoder)
    with pytest.raises(NotFoundError, match="a stream stores nothing"):
        problem.stream("train", source)
    problem.prepare(tmp_path / "data", source, workers=1)
    assert not capsys.readouterr().out
    (batch,) = problem.stream("train", source, Batching(epochs=1)).as_dataset().as_numpy_iterator()
    pairs = zip(batch["inputs"][:, :-1], batch["targets"][:, :-1], strict=True)
    assert sorted(tuple(map(encoder.decode, pair)) for pair in pairs) == [
        (f"e{i}", f"d{i}") for i in range(5)
    ]


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_shard_that_is_cut_off_is_an_error(tmp_path, tfds, share):
    shard = sorted(speech(tmp_path, tfds).glob("*train*"))[1]
    shard.write_bytes(shard.read_bytes()[: int(shard.stat().st_size * share)])
    with pytest.raises(DataError, match="train breaks off"):
        read(tmp_path)


def test_what_is_not_there(tmp_path, tfds):
    speech(tmp_path, tfds)
    with pytest.raises(NotFoundError, match="knows no set no_such_set"):
        read(tmp_path, name="no_such_set")
    with pytest.raises(NotFoundError, match="no split 'test', only train, validation"):
        read(tmp_path, splits=["test"])


def classes(root, tfds, **labels):
    features = {
        "text": tfds.features.Text(),
        "label": tfds.features.ClassLabel(names=["no", "yes"]),
        "language": tfds.features.ClassLabel(names=["en", "de"]),
    }
    row = {"text": "a", "language": 1}
    return build(
        root, features, {s: [row | {"label": n} for n in each] for s, each in labels.items()}
    )


@pytest.mark.parametrize("count", [2, 4])
def test_classes_have_names_and_a_split_with_none_is_passed_over(tmp_path, tfds, count):
    result = recognised(classes(tmp_path, tfds, train=[1, 0], test=[-1] * count), CLASSES)
    assert [(s.fields["targets"], s.lang) for s in result.samples] == [("yes", "de"), ("no", "de")]
    assert not result.faults
    assert result.notes.count(f"Passed over the split test of toy/1.0.0, with {count} ex") == 1


def test_a_missing_label_among_real_ones_is_a_fault(tmp_path, tfds):
    result = recognised(classes(tmp_path, tfds, train=[1], test=[-1, -1, -1, 0]), CLASSES)
    assert result.splits == {"train-0": "train", "test-3": "test"}
    assert ["is -1, which marks" in fault.reason for fault in result.faults] == [True] * 3


def test_metadata_has_the_names_of_classes_and_plain_numbers(tmp_path, tfds):
    kinds = tfds.features
    features = {"text": kinds.Text(), "genre": kinds.ClassLabel(names=["a", "b"]), "n": np.int64}
    build(tmp_path, features, {"train": [{"text": "so", "genre": 1, "n": 7}]})
    [sample] = read(tmp_path, {"targets": "text"}, metadata_keys=["genre", "n"])
    assert (sample.extras, type(sample.extras["n"])) == ({"genre": "b", "n": 7}, int)
    with pytest.raises(ConfigError, match="metadata_keys names 'year'"):
        read(tmp_path, {"targets": "text"}, metadata_keys=["year"])


def test_splits_that_share_a_role_keep_their_names(tmp_path, tfds):
    names = ["test_clean", "test_other", "validation"]
    build(tmp_path, {"text": tfds.features.Text()}, {name: [{"text": name}] for name in names})
    samples = read(tmp_path, {"targets": "text"}, splits=names)
    assert [sample.split for sample in samples] == ["test_clean", "test_other", "dev"]
