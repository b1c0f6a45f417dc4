import json
import shutil

import numpy as np
import pytest
import soundfile
from hooked_problems import prepared, problem_of
from hypothesis import given, settings
from hypothesis import strategies as st
from promises.stored_examples import STORES
from spoken import read_back, same, snapshot, write_clips

from utterset import Batching, DataError, MismatchError, Mixture, Text2TextProblem, registry
from utterset.audio.chain import AudioChain
from utterset.encoders import CharTokenizer
from utterset.errors import ConfigError
from utterset.features import Array, Label, Text


def speech(**settings):
    return registry.problem("speech_to_text", **settings)


def pairs():
    return {"inputs": Text("byte"), "targets": Text("byte")}


def row(name, split="train", **more):
    return {"id": name, "split": split, "inputs": f"in {name}", "targets": f"out {name}"} | more


def ids(problem, split, data_dir=None):
    examples = problem.examples(split, data_dir)
    return [examples.id(i) for i in range(len(examples))]


def append(folder, features, examples, **options):
    return problem_of(features, examples).prepare(folder, append=True, workers=1, **options)


def table(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps({"split": "train"} | each) + "\n" for each in rows))
    return path


def texts(data_dir):
    examples = registry.problem("text_to_text").examples("train", data_dir)
    return [examples.extras(i)["inputs"] for i in range(len(examples))]


def text_to_text():
    return registry.problem("text_to_text", vocab_type="character")


SPLITS = ["train", "train-more", "dev", "test-a", "test-b"]


@settings(max_examples=25)
@given(st.lists(st.lists(st.integers(0, 19), min_size=1, unique=True), min_size=2, max_size=4))
def test_each_example_is_there_once_and_keeps_its_place(tmp_path_factory, runs):
    folder, right = tmp_path_factory.mktemp("appended"), {}
    for numbers in runs:
        summary = append(folder, pairs, [row(f"u{n}", SPLITS[n % 5]) for n in numbers])
        for n in numbers:
            right.setdefault(SPLITS[n % 5], {})[f"u{n}"] = None
    problem = problem_of(pairs, [])
    for split, names in right.items():
        found = ids(problem, split, folder)
        assert [name for name in found if name in names] == list(names)
        for name, example in zip(found, problem.examples(split), strict=True):
            assert bytes((example["targets"][:-1] - 2).tolist()).decode() == f"out {name}"
    whole = problem_of(pairs, [row(n, s) for s, names in right.items() for n in names])
    fresh = whole.prepare(folder / "fresh", workers=1)
    assert (summary["splits"], summary["vocabularies"]) == (fresh["splits"], fresh["vocabularies"])


def test_a_corpus_that_has_grown_has_only_its_new_audio_decoded(tmp_path, monkeypatch, cli):
    manifest, clips = write_clips(tmp_path / "corpus", 30)
    lines = manifest.read_text().splitlines(True)
    manifest.write_text("".join(lines[5:25]))
    flags = "prepare", "--problem=speech_to_text", f"--data_dir={tmp_path}", "--workers=1"
    cli(*flags, f"--source={manifest}")
    before, files = ids(speech(), "train", tmp_path), list(tmp_path.rglob("*.audio"))
    inodes = {path.stat().st_ino for path in files}
    manifest.write_text("".join(lines))
    assert "--append" in cli(*flags, status=1).err
    decoded, load = [], AudioChain.load
    monkeypatch.setattr(AudioChain, "load", lambda *given: decoded.append(1) or load(*given))
    assert "Passed over 20 examples" in cli(*flags, "--append").out
    assert len(decoded) == 10 and inodes < {p.stat().st_ino for p in tmp_path.rglob("*.audio")}
    assert same(read_back(speech(), tmp_path), clips)
    assert ids(speech(), "train", tmp_path)[: len(before)] == before
    unchanged = snapshot(tmp_path / "speech_to_text.store")
    assert all(cli(*flags, "--json", *more).json[0]["unchanged"] for more in ([], ["--append"]))
    assert snapshot(tmp_path / "speech_to_text.store") == unchanged


def test_text_that_the_vocabulary_lacks_is_reported(tmp_path, caplog):
    first = table(tmp_path / "one.jsonl", [{"inputs": "abc", "targets": "cab"}])
    second = table(tmp_path / "two.jsonl", [{"inputs": "abcabcxy", "targets": "bac"}])
    problem = registry.problem("text_to_text", shared_encoder=CharTokenizer())
    size = problem.prepare(tmp_path, first)["vocabularies"]["inputs"]["vocab_size"]
    summary = problem.prepare(tmp_path, second, append=True)
    assert summary["vocabularies"]["inputs"]["vocab_size"] == size
    assert summary["appended"]["vocabularies"]["inputs"]["dropped"] == 2
    assert "cannot encode 2 of the 8 new characters" in caplog.text


def test_a_new_label_is_a_fault(tmp_path):
    def features():
        return {"inputs": Text("byte"), "targets": Label()}

    prepared(tmp_path, features, [row("a", targets="yes"), row("b", targets="no")])
    new = [row("c", targets="yes"), row("d", targets="maybe")]
    with pytest.raises(DataError, match="maybe"):
        append(tmp_path, features, new)
    for _ in range(2):
        summary = append(tmp_path, features, new, on_error="skip")
        assert summary["labels"]["targets"] == {"no": {"train": 1}, "yes": {"train": 2}}
        assert summary["skipped"] == 1


def test_a_changed_example_is_refused_and_nothing_is_lost(tmp_path):
    def features():
        return {"inputs": Array("int32"), "targets": Text("byte")}

    prepared(tmp_path, features, [row("a", inputs=[1, 2]), row("b", inputs=[3])])
    before = snapshot(tmp_path)
    for change, name in (({"targets": "new"}, "targets"), ({"inputs": [1, 3]}, "inputs")):
        with pytest.raises(DataError, match=f"has a already, with other {name}.*--overwrite"):
            append(tmp_path, features, [row("c", inputs=[0]), row("a", inputs=[1, 2]) | change])
    assert snapshot(tmp_path) == before
    notes = append(tmp_path, features, [row("a", "dev", inputs=[1, 2])])["appended"]["notes"]
    assert any("another split or other metadata, such as a" in note for note in notes)


def test_moved_audio_is_known_by_its_samples(tmp_path):
    manifest, clips = write_clips(tmp_path / "corpus")
    speech().prepare(tmp_path, manifest)
    moved = shutil.move(manifest.parent, tmp_path / "moved")
    assert speech().prepare(tmp_path, moved / manifest.name, append=True)["unchanged"]
    assert speech().prepare(tmp_path)["unchanged"]
    soundfile.write(moved / "clip0003.wav", clips["clip0003"][0][::-1], 16000)
    with pytest.raises(DataError, match="has clip0003 already, with other inputs"):
        speech().prepare(tmp_path, append=True)


@pytest.mark.parametrize("together", [True, False])
def test_other_sources_may_use_the_same_ids(tmp_path, together):
    (one, first), (two, second) = (write_clips(tmp_path / str(n), seed=n) for n in (1, 2))
    if together:
        notes = speech().prepare(tmp_path, [one, two])["notes"]
    else:
        speech().prepare(tmp_path, one)
        notes = speech().prepare(tmp_path, two, append=True)["appended"]["notes"]
    assert any("Gave 12 examples a longer id" in note for note in notes)
    both = first | {f"{name}~2": clip for name, clip in second.items()}
    for source in (None, one, two, [one, two]):
        assert same(read_back(speech(source=source), tmp_path), both)
    assert speech().prepare(tmp_path, [two, one], append=True)["unchanged"]
    assert speech().prepare(tmp_path, [one, two])["unchanged"]
    assert not speech().prepare(tmp_path, overwrite=True)["unchanged"]
    assert same(read_back(speech(), tmp_path), both)
    with pytest.raises(MismatchError, match="its sources were"):
        speech().prepare(tmp_path, one)


def test_several_sources_have_their_own_layouts_and_train_one_vocabulary(tmp_path, cli):
    table(tmp_path / "one/train.jsonl", [{"inputs": "aa", "targets": "b"}])
    (tmp_path / "train.csv").write_text("inputs,targets\nxx,y\n")
    flags = "prepare", "--problem=text_to_text", f"--data_dir={tmp_path / 'data'}", "--json"
    sources = f"--source={tmp_path / 'one'}", f"--source={tmp_path / 'train.csv'}"
    (summary,) = cli(*flags, *sources, "--gin_param=Problem.shared_encoder=@CharTokenizer()").json
    assert texts(tmp_path / "data") == ["aa", "xx"]
    assert summary["vocabularies"]["inputs"]["dropped"] == 0
    assert cli(*flags).json[0]["unchanged"]
    with pytest.raises(ConfigError, match="a stream reads one"):
        speech(source=["a", "b"]).stream("eval")


def test_the_same_corpus_twice_is_a_fault(tmp_path):
    manifest, clips = write_clips(tmp_path / "corpus")
    copy = shutil.copytree(manifest.parent, tmp_path / "copy") / manifest.name
    with pytest.raises(DataError, match=r"manifest.jsonl:1 is the same example, clip0000"):
        speech().prepare(tmp_path, [manifest, copy])
    assert speech().prepare(tmp_path, [manifest, copy], on_error="skip")["skipped"] == 12
    assert same(read_back(speech(), tmp_path), clips)


def test_stored_examples_under_other_ids_are_not_added_in_silence(tmp_path, caplog):
    rows = [{"inputs": f"in {i}", "targets": "out"} for i in range(60)]
    text_to_text().prepare(tmp_path, table(tmp_path / "v1.jsonl", rows[:30]))
    with pytest.raises(DataError, match="30 of the 60 new examples equal stored ones"):
        text_to_text().prepare(tmp_path, table(tmp_path / "v2.jsonl", rows), append=True)
    text_to_text().prepare(tmp_path, table(tmp_path / "v2.jsonl", rows[29:]), append=True)
    assert "1 of the 31 new examples equal stored ones" in caplog.text
    assert texts(tmp_path) == [each["inputs"] for each in rows[:30] + rows[29:]]
    notes = text_to_text().prepare(tmp_path, tmp_path / "v1.jsonl", overwrite=True)["notes"]
    assert any("31 examples of the earlier data" in note for note in notes)


def test_a_split_keeps_its_features(tmp_path):
    prepared(tmp_path, pairs, [row("a"), row("b", "test")])
    with pytest.raises(MismatchError, match="The new examples of test have no targets"):
        append(tmp_path, pairs, [{"id": "c", "split": "test", "inputs": "x"}])


@pytest.mark.parametrize("kind", ["pcm16", "float32", "bpe"])
def test_data_of_version_1_is_appended_to(tmp_path, kind):
    data_dir = shutil.copytree(STORES / "v1" / kind, tmp_path / "data")
    examples = speech().examples("train", data_dir)
    before = [(examples.id(i), examples.extras(i), e) for i, e in enumerate(examples)]
    soundfile.write(tmp_path / "new.wav", np.full(900, 0.1), 16000)
    rows = [{"audio_filepath": "new.wav", "text": before[0][1]["targets"]}]
    speech().prepare(data_dir, table(tmp_path / "new.jsonl", rows), append=True)
    examples = speech().examples("train", data_dir)
    now = [(examples.id(i), examples.extras(i), e) for i, e in enumerate(examples)]
    np.testing.assert_equal(now[:-1], before)
    np.testing.assert_equal(now[-1][2]["targets"], before[0][2]["targets"])


def test_a_run_from_before_is_not_resumed_in_silence(tmp_path):
    state = prepared(tmp_path, pairs, [row("a")]).batch_plan("train").state(3)
    append(tmp_path, pairs, [row("b")])
    with pytest.raises(MismatchError, match=r"data\.examples is 2, and was 1"):
        problem_of(pairs, []).batch_plan("train", tmp_path, resume_from=state)


def test_generate_samples_sees_each_source(tmp_path):
    class Echo(Text2TextProblem):
        vocab_type, is_generate_per_split = "character", True
        dataset_splits = ({"split": "train", "shards": 1},)

        def generate_samples(self, data_dir, tmp_dir, dataset_split):
            yield {"inputs": self.source, "targets": "x"}

    problem = Echo()
    problem.prepare(tmp_path, ["/one", "/two"])
    examples = problem.examples("train")
    assert [examples.extras(i)["inputs"] for i in range(len(examples))] == ["/one", "/two"]

    Echo().prepare(appended := tmp_path / "appended", "/one")
    Echo().prepare(appended, "/two", append=True)
    for data_dir in (tmp_path, appended):
        problem = Echo()  # It has no source, so those that the data remembers are read.
        for options in ({}, {"overwrite": True}, {"overwrite": True}):
            problem.prepare(data_dir, **options)
            examples = problem.examples("train")
            assert [examples.extras(i)["inputs"] for i in range(len(examples))] == ["/one", "/two"]


def test_a_mixture_appends_to_each_member(tmp_path):
    class Both(Mixture):
        members = {n: {"problem": "text_to_text", "source": tmp_path / f"{n}.jsonl"} for n in "ab"}  # noqa: RUF012

    for count in (2, 3):
        for name in "ab":
            rows = [{"inputs": f"{name} {i}", "targets": "210"} for i in range(count)]
            table(tmp_path / f"{name}.jsonl", rows)
        Both().prepare(tmp_path / "data", append=True)
    plan = Both().batch_plan(
        "eval", tmp_path / "data", Batching(batch_size=9), dataset_split="train"
    )
    assert [len(batch["inputs"]) for batch in plan] == [3, 3]


def test_append_and_overwrite_exclude_each_other(tmp_path):
    with pytest.raises(ConfigError, match="Give one"):
        append(tmp_path, pairs, [row("a")], overwrite=True)


def test_a_copy_with_other_samples_is_another_source(tmp_path):
    manifest, clips = write_clips(tmp_path / "clean")
    noisy = shutil.copytree(manifest.parent, tmp_path / "noisy")
    for name, (samples, _) in clips.items():
        soundfile.write(noisy / f"{name}.wav", samples[::-1], 16000)
    speech().prepare(tmp_path, manifest)
    speech().prepare(tmp_path, noisy / manifest.name, append=True)
    speech().prepare(tmp_path, overwrite=True)
    assert len(read_back(speech(), tmp_path)) == 24


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("name", ["test_pairs.csv", "test/pairs.csv"])
def test_a_further_source_that_is_named_for_test_is_test(tmp_path, together, name):
    sources = [tmp_path / "train_pairs.csv", tmp_path / name]
    for path, word in zip(sources, "ab", strict=True):
        path.parent.mkdir(exist_ok=True)
        path.write_text("inputs,targets\n" + "".join(f"{word} {i},x\n" for i in range(30)))
    sources[1] = tmp_path / name.partition("/")[0]
    for source in [sources] if together else sources:
        text_to_text().prepare(tmp_path / "data", source, append=True)
    for options in ({}, {"overwrite": True}, {}):
        splits = text_to_text().prepare(tmp_path / "data", **options)["splits"]
        assert [splits[role]["examples"] for role in ("train", "dev", "test")] == [27, 3, 30]


def test_overwrite_does_not_lose_what_only_the_data_still_has(tmp_path):
    rows = [row(f"u{i}") for i in range(8)]
    for some in (rows[:5], rows[5:]):
        text_to_text().prepare(tmp_path, table(tmp_path / "inbox.jsonl", some), append=True)
    with pytest.raises(MismatchError, match="5 examples of the earlier data, such as u0"):
        text_to_text().prepare(tmp_path, overwrite=True)
    assert len(texts(tmp_path)) == 8


def test_sources_that_overlap_are_made_anew_as_they_were_appended(tmp_path):
    rows = [row(f"u{i}") for i in range(8)]
    for name, some in (("v1.jsonl", rows[:5]), ("v2.jsonl", rows)):
        text_to_text().prepare(tmp_path, table(tmp_path / name, some), append=True)
    for options in ({"overwrite": True}, {"overwrite": True}, {}):
        text_to_text().prepare(tmp_path, **options)
        assert texts(tmp_path) == [each["inputs"] for each in rows]


def test_an_example_with_a_longer_id_is_known_again(tmp_path):
    sources = [
        table(tmp_path / f"{n}/train.jsonl", [{"inputs": "Ja.", "targets": n}]) for n in "ab"
    ]
    text_to_text().prepare(tmp_path / "data", sources)
    assert text_to_text().prepare(tmp_path / "data", append=True)["unchanged"]


def test_a_mended_example_is_no_longer_listed_as_skipped(tmp_path):
    rows = [row("a"), row("b")]
    source = table(tmp_path / "rows.jsonl", [rows[0], rows[1] | {"targets": None}])
    assert text_to_text().prepare(tmp_path, source, on_error="skip")["skipped"] == 1
    assert text_to_text().prepare(tmp_path, table(source, rows), append=True)["skipped"] == 0
