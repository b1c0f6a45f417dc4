"""Parts that share a role keep their names, unless that would change the order of its examples."""

import json

import pytest
from hub_sets import clip, flac
from sources.made_up import PAIRS, PROSE, SOUNDS, SPEECH, recognised, write

from utterset import registry
from utterset.sources import HuggingFaceSource, LibriSpeechSource, Sample

NAMES = ["dev", "test-clean", "test_other", "train"]

pytestmark = pytest.mark.usefixtures("only_this_machine")


def splits(*arguments, **keywords):
    return [sample.split for sample in recognised(*arguments, **keywords).samples]


def chapters(root, *subsets):
    for n, subset in enumerate(subsets):
        chapter = f"{subset}/{n}/1/{n}-1"
        write(root, {f"{chapter}.trans.txt": f"{n}-1-0 SO", f"{chapter}-0.flac": flac(clip(n))})
    return root


def manifest(*stems):
    return "\n".join(json.dumps({"audio_filepath": f"{stem}.wav", "text": "so"}) for stem in stems)


def test_librispeech_s_test_is_both_of_its_subsets(tmp_path):
    source = chapters(tmp_path / "c", "train-clean-100", "TEST_OTHER", "test-clean")
    assert splits(source) == ["test-clean", "test-other", "train-clean-100"]
    problem = registry.problem("speech_to_text")
    problem.prepare(tmp_path / "data", source)
    assert [len(example["inputs"]) for example in problem.examples("test")] == [
        len(clip(2)),
        len(clip(1)),
    ]


def test_subsets_that_take_turns_stay_merged(tmp_path):
    chapters(tmp_path, "a/test-clean", "a/test-other", "b/test-clean")
    assert splits(tmp_path) == ["test"] * 3


def test_a_subclass_that_overrides_read_is_given_roles(tmp_path):
    class NoTest(LibriSpeechSource):
        def read(self, corpus, wanted):
            for item in super().read(corpus, wanted):
                if not (isinstance(item, Sample) and item.split == "test"):
                    yield item

    class Renamed(LibriSpeechSource):
        name = "renamed"

    chapters(tmp_path, "dev-clean", "test-clean")
    assert splits(tmp_path, source=NoTest()) == ["dev"]
    assert splits(tmp_path, source=Renamed()) == ["dev-clean", "test-clean"]


@pytest.mark.parametrize(
    ("files", "wanted"),
    [
        ({"{0}/{0}.wav": "", "{0}/{0}.txt": "so"}, SPEECH),
        ({"{0}/wav.scp": "{0} a.wav", "{0}/text": "{0} so", "{0}/a.wav": ""}, SPEECH),
        ({"{0}/metadata.csv": "{0}|so", "{0}/wavs/{0}.wav": ""}, SPEECH),
        ({"{0}.json": '{{"audio_filepath": "{0}.wav", "text": "so"}}', "{0}.wav": ""}, SPEECH),
        ({"{0}/cat/a.wav": "", "{0}/dog/a.wav": ""}, SOUNDS),
        ({"{0}.csv": "text\nso"}, PROSE),
        ({"{0}-00000-of-00002.csv": "text\nso", "{0}-00001-of-00002.csv": "text\nso"}, PROSE),
        ({"{0}.txt": "so"}, PROSE),
        ({"{0}.en": "so", "{0}.de": "also"}, PAIRS),
    ],
)
def test_each_layout_keeps_the_names_of_its_parts(tmp_path, files, wanted):
    for name in NAMES:
        write(tmp_path, {path.format(name): text.format(name) for path, text in files.items()})
    assert list(dict.fromkeys(splits(tmp_path, wanted))) == NAMES


@pytest.mark.parametrize(
    "files",
    [
        ["test_1.txt", "test_2.txt"],
        ["test_a.txt", "the_test.txt"],
        ["test_clean.txt"],
        ["de/test_a.txt", "de/test_b.txt", "en/test_a.txt"],
        ["test/a.txt", "test/test_b/b.txt", "test/z.txt"],
        [f"test_{letter}.txt" for letter in "abcdefghijklmnopqrstuvwxyz"],
    ],
)
def test_shards_a_lone_part_and_parts_that_take_turns_have_only_their_role(tmp_path, files):
    write(tmp_path, dict.fromkeys([*files, "train.txt"], "so"))
    assert splits(tmp_path, PROSE) == ["test"] * len(files) + ["train"]


def test_a_column_of_splits_wins_over_names(tmp_path):
    files = {
        "test_a.csv": "text,split\na,test",
        "test_b.csv": "text\nb",
        "train.csv": "text,split\nc,train\nd,test",
    }
    assert splits(write(tmp_path, files), PROSE) == ["test", "test", "train", "test"]


def test_manifests_that_share_lines_stay_merged(tmp_path):
    lists = {"dev_a": "a", "dev_b": "b", "test_a": "cd", "test_b": "de"}
    write(tmp_path, {f"{name}.json": manifest(*stems) for name, stems in lists.items()})
    write(tmp_path, {f"{stem}.wav": "" for stem in "abcde"})
    result = recognised(tmp_path)
    assert result.splits == {"a": "dev_a", "b": "dev_b", "c": "test", "d": "test", "e": "test"}
    assert "Passed over 1 line of test_b.json" in result.notes


def test_a_hugging_face_set_keeps_its_names_unless_it_is_joined_or_forced(tmp_path):
    names = ["validation_matched", "validation_mismatched", "test.other", "train"]
    write(tmp_path, {f"{name}.txt": "so" for name in names})
    cfg = {"path": "text", "data_files": {name: str(tmp_path / f"{name}.txt") for name in names}}
    assert splits(HuggingFaceSource(hf_data_cfg=cfg), PROSE) == [*names[:2], "test", "train"]
    joined = HuggingFaceSource(hf_data_cfg=[cfg, cfg])
    assert splits(joined, PROSE) == ["dev", "dev", "test", "train"] * 2
    forced = HuggingFaceSource(hf_data_cfg=cfg | {"dataset_split": "dev"})
    assert splits(forced, PROSE) == ["dev"] * 4
