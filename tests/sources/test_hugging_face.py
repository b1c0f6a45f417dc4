import json
import re
import sys
import traceback
import zipfile

import datasets
import numpy as np
import pyarrow as pa
import pytest
from hub_sets import clip, flac, hub, serving, speech_row, write_rows, write_speech
from sources.made_up import CLASSES, PROSE, recognised, write

from utterset import Batching, registry
from utterset.audio.chain import AudioChain
from utterset.encoders import ByteTextEncoder
from utterset.errors import ConfigError, DataError, MissingExtraError, NotFoundError, UttersetError
from utterset.sources.layouts.hugging_face.source import HuggingFaceSource
from utterset.sources.layouts.tables.parquet import ParquetSource
from utterset.sources.sample import Fault, Note, Omission, Sample

SPEECH = {"inputs": "audio", "targets": "text"}

pytestmark = pytest.mark.usefixtures("only_this_machine")


def read(cfg, wanted=SPEECH, kind=Sample, **keys):
    items = HuggingFaceSource(hf_data_cfg=cfg, **keys).read_named(None, wanted)
    return [item for item in items if isinstance(item, kind)]


def parquet(path, rows, **more):
    return {"path": "parquet", "data_files": write_rows(path, rows), **more}


def heard(sample):
    return AudioChain(16000).load(sample.fields["inputs"])


def test_prepares_by_name_and_keeps_the_sets_splits(tmp_path, cli):
    folder = write_speech(tmp_path / "set", train=[3, 2], validation=[1], test=[2], other=[1])
    flags = ["--problem=speech_to_text", f"--data_dir={tmp_path / 'data'}"]
    assert "other is passed over" in cli("prepare", *flags, f"--source=hf:{folder}").out
    shown = cli("show", *flags, "--split=all", "--limit=0", "--json").json
    splits = ["train"] * 5 + ["dev"] + ["test"] * 2
    assert [(e["id"], e["split"], e["targets"], e["inputs"]["samples"]) for e in shown] == [
        (f"u{i}", split, f"clip {i}", len(clip(i))) for i, split in enumerate(splits)
    ]
    assert cli("prepare", *flags, "--json").json[0]["unchanged"]


def test_gin_alone_names_the_set(tmp_path, cli):
    folder = write_speech(tmp_path / "set", train=[2], test=[3])
    cfg = {"path": str(folder), "split": "test", "dataset_split": "train"}
    cli(
        *("prepare", "--problem=speech_to_text", f"--data_dir={tmp_path}"),
        "--gin_param=Problem.source=@HuggingFaceSource()",
        f"--gin_param=HuggingFaceSource.hf_data_cfg={cfg!r}",
        "--gin_param=HuggingFaceSource.audio_key='audio.array'",
        "--gin_param=HuggingFaceSource.sample_rate_key='audio.sampling_rate'",
    )
    examples = registry.problem("speech_to_text").examples("train", tmp_path)
    assert [examples.id(i) for i in range(len(examples))] == ["u2", "u3", "u4"]
    assert np.array_equal(examples[1]["inputs"] * 32768, clip(3))


def test_sets_are_joined_with_their_own_keys_and_languages(tmp_path):
    (tmp_path / "0.flac").write_bytes(flac(clip(0)))
    array = {"wave": {"x": pa.array(clip(1)).to_numpy(), "hz": 16000}, "m": {"t": "b", "l": "fr"}}
    samples = read(
        [
            parquet(tmp_path / "a.parquet", [{"path": "0.flac", "sentence": " a "}], lang="de"),
            parquet(tmp_path / "b.parquet", [array], audio_key="wave.x", text_key="m.t")
            | {"sample_rate_key": "wave.hz", "lang_key": "m.l"},
            parquet(tmp_path / "c.parquet", [{"audio": flac(clip(2)), "text": "c"}]),
        ],
        lang="en",
    )
    assert [(s.fields["targets"], s.lang) for s in samples] == [
        ("a", "de"),
        ("b", "fr"),
        ("c", "en"),
    ]
    assert all(np.array_equal(heard(sample), clip(i)) for i, sample in enumerate(samples))
    assert len({sample.id for sample in samples}) == 3


def test_a_missing_key_is_named_with_the_others_and_without_the_row(tmp_path):
    cfg = parquet(tmp_path / "a.parquet", [speech_row(0) | {"text": "private words"}])
    with pytest.raises(ConfigError, match=r"'words\.x'.*'audio\.bytes'.*'text'") as caught:
        read(cfg, text_key="words.x")
    assert "private" not in str(caught.value)


def test_bad_rows_are_faults_with_their_place(tmp_path):
    rows = [speech_row(0) | {"audio": None}, speech_row(1), speech_row(2) | {"text": None}]
    items = read(parquet(tmp_path / "a.parquet", rows), kind=Sample | Fault)
    assert [type(item) for item in items] == [Fault, Sample, Fault]
    assert items[2].place.endswith("a.parquet, train, shard 0, row 2")


def test_numbers_are_ids_only_when_named(tmp_path):
    cfg = parquet(tmp_path / "a.parquet", [speech_row(i) | {"id": 7} for i in range(2)])
    assert [sample.id for sample in read(cfg)] == ["train-0-0", "train-0-1"]
    assert [sample.id for sample in read(cfg, id_key="id")] == ["7", "7"]


@pytest.mark.parametrize("whole", [True, False])
def test_a_saved_set_is_recognised_and_its_labels_have_names(tmp_path, cli, whole):
    features = {"text": datasets.Value("string"), "label": datasets.ClassLabel(names=["no", "yes"])}
    rows = {"text": ["007", "b", "c"], "label": [1, 0, 1]}
    saved = datasets.Dataset.from_dict(rows, datasets.Features(features))
    if whole:
        datasets.DatasetDict(train=saved).save_to_disk(tmp_path / "set", num_shards={"train": 2})
    else:
        saved.save_to_disk(tmp_path / "set")
    flags = ["--problem=text_to_class", f"--data_dir={tmp_path / 'data'}"]
    assert "Read as hf" in cli("prepare", *flags, f"--source={tmp_path / 'set'}").out
    shown = cli("show", *flags, "--limit=0", "--json").json
    assert [(e["inputs"], e["targets"]) for e in shown] == [
        ("007", "yes"),
        ("b", "no"),
        ("c", "yes"),
    ]


def test_saved_audio_is_not_decoded_by_datasets(tmp_path):
    table = pa.Table.from_pylist([speech_row(i) for i in range(3)])
    saved = datasets.Dataset(table).cast_column("audio", datasets.Audio())
    saved.save_to_disk(tmp_path / "set")
    samples = read({"path": tmp_path / "set"})
    assert [heard(sample).tolist() for sample in samples] == [clip(i).tolist() for i in range(3)]


@pytest.mark.parametrize("zipped", [False, True])
def test_an_audio_folder(tmp_path, zipped):
    files = {f"{i}.flac": flac(clip(i)) for i in range(2)}
    files["metadata.csv"] = b"file_name,text\n0.flac,zero\n1.flac,one\n"
    (tmp_path / "set").mkdir()
    if zipped:
        with zipfile.ZipFile(tmp_path / "set" / "train.zip", "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
    else:
        for name, content in files.items():
            (tmp_path / "set" / name).write_bytes(content)
    samples = read({"path": str(tmp_path / "set")})
    assert [sample.fields["targets"] for sample in samples] == ["zero", "one"]
    assert np.array_equal(heard(samples[1]), clip(1))


def test_translation_pairs_and_slices(tmp_path):
    rows = [{"translation": {"de": f"d{i}", "en": f"e{i}"}} for i in range(10)]
    cfg = parquet(tmp_path / "a.parquet", rows, split="train[:20%]")
    keys = {"inputs_key": "translation.en", "targets_key": "translation.de"}
    samples = read(cfg, {"inputs": "text", "targets": "text"}, **keys)
    assert [s.fields for s in samples] == [{"inputs": f"e{i}", "targets": f"d{i}"} for i in (0, 1)]


def test_a_conflicting_streaming_key_is_overridden_with_a_warning(tmp_path, caplog):
    assert len(read(parquet(tmp_path / "a.parquet", [speech_row(0)], streaming=True))) == 1
    assert "streaming=True, which prepare overrides" in caplog.text


def test_what_is_not_there(tmp_path, monkeypatch):
    folder = write_speech(tmp_path / "set", train=[1])
    with pytest.raises(NotFoundError, match="no split 'dev', only train"):
        read({"path": str(folder), "split": "dev"})
    with pytest.raises(NotFoundError, match="is no folder"):
        read({"path": "./absent"})
    with pytest.raises(ConfigError, match="No Hugging Face set is named"):
        read({"split": "train"})
    with pytest.raises(ConfigError, match="must be a dict"):
        read("name")
    monkeypatch.setitem(sys.modules, "datasets", None)
    with pytest.raises(MissingExtraError, match=r"\[hf\]"):
        read({"path": str(folder)})


def test_audio_is_fetched_only_from_the_sets_own_host(tmp_path):
    (tmp_path / "0.flac").write_bytes(flac(clip(0)))
    with serving(tmp_path) as server:
        local = parquet(tmp_path / "a.parquet", [{"audio": f"{server.url}/0.flac", "text": "a"}])
        (sample,) = read(local | {"data_files": f"{server.url}/a.parquet"})
        assert np.array_equal(heard(sample), clip(0))
        (fault,) = read(local, kind=Fault)
        assert "not where the set is" in fault.reason


@pytest.mark.parametrize("harm", ["cut", "down"])
@pytest.mark.parametrize("builder", ["parquet", "json", "csv"])
def test_a_transfer_that_breaks_is_an_error(tmp_path, builder, harm):
    for name in "ab":
        rows = [{"text": f"{name}{i}"} for i in range(10)]
        write_rows(tmp_path / f"{name}.parquet", rows)
        (tmp_path / f"{name}.json").write_text("".join(json.dumps(row) + "\n" for row in rows))
        (tmp_path / f"{name}.csv").write_text(
            "text\n" + "".join(row["text"] + "\n" for row in rows)
        )
    with serving(tmp_path) as server:
        cfg = {"path": builder, "data_files": [f"{server.url}/{n}.{builder}" for n in "ab"]}
        assert len(read(cfg, {"targets": "text"})) == 20
        items = HuggingFaceSource(hf_data_cfg=cfg).read_named(None, {"targets": "text"})
        assert isinstance(next(items), Note)
        getattr(server, harm).add(f"b.{builder}")
        with pytest.raises(DataError, match="shard 1 breaks off after 0 rows"):
            list(items)


def test_secrets_reach_no_file_and_no_message(tmp_path, caplog):
    write_rows(tmp_path / "served" / "a.parquet", [speech_row(0)])
    (tmp_path / "served" / "bad.parquet").write_bytes(b"not parquet")

    def source(url, file, token="hf_SECRET"):
        address = url.replace("//", "//me:SECRETpw@") + f"/{file}?sig=SECRETsig"
        cfg = {"path": "parquet", "data_files": address, "token": token}
        return HuggingFaceSource(hf_data_cfg=cfg | {"storage_options": {"headers": {"K": token}}})

    with serving(tmp_path / "served") as server:
        problem = registry.problem("speech_to_text")
        said = repr(problem.prepare(tmp_path / "data", source(server.url, "a.parquet")))
        assert problem.prepare(tmp_path / "data", source(server.url, "a.parquet", "new"))[
            "unchanged"
        ]
        for file in ("absent.parquet", "bad.parquet"):
            with pytest.raises(UttersetError, match=file) as caught:
                problem.prepare(tmp_path / "other", source(server.url, file))
            said += "".join(traceback.format_exception(caught.value))
    assert "SECRET" not in said + caplog.text
    files = [path for path in (tmp_path / "data").rglob("*") if path.is_file()]
    assert files and not any(b"SECRET" in path.read_bytes() for path in files)


@pytest.mark.parametrize("form", ["by split", "list", "pattern", "folder"])
def test_a_relative_path_starts_from_the_file_of_its_row(tmp_path, form):
    files = {split: tmp_path / "set" / split / "rows.jsonl" for split in ("test", "train")}
    for number, file in enumerate(files.values()):
        file.parent.mkdir(parents=True)
        file.write_text(json.dumps({"audio": "x.bin", "text": str(number)}))
        (file.parent / "x.bin").write_bytes(flac(clip(number)))
    cfg = {
        "by split": {"path": "json", "data_files": files},
        "list": {"path": "json", "data_files": list(files.values())},
        "pattern": {"path": "json", "data_files": f"{tmp_path}/set/*/rows.jsonl"},
        "folder": {"path": str(tmp_path / "set"), "data_files": "*/rows.jsonl"},
    }[form]
    samples = read(cfg)
    assert len(samples) == 2
    for sample in samples:
        assert np.array_equal(heard(sample), clip(int(sample.fields["targets"])))


def test_a_slice_of_parquet_files_cannot_tell_two_relative_paths_apart(tmp_path):
    for name in "ab":
        write_rows(tmp_path / name / "rows.parquet", [{"audio": "x.flac", "text": name}])
        (tmp_path / name / "x.flac").write_bytes(flac(clip(0)))
    cfg = {"path": "parquet", "data_files": f"{tmp_path}/?/rows.parquet", "split": "train[:2]"}
    assert ["could be each of" in fault.reason for fault in read(cfg, kind=Fault)] == [True, True]


@pytest.mark.parametrize("split", ["train", "train[:3]"])
def test_a_csv_files_text_stays_text(tmp_path, split):
    (tmp_path / "t.csv").write_text("text,label\nNA,007\nnull,1\n12,1.50\n")
    cfg = {"path": "csv", "data_files": str(tmp_path / "t.csv"), "split": split}
    samples = read(cfg, {"inputs": "text", "targets": "label"})
    rows = [tuple(sample.fields.values()) for sample in samples]
    assert rows == [("NA", "007"), ("null", "1"), ("12", "1.50")]


def test_one_saved_split_is_known_by_its_folder(tmp_path):
    datasets.Dataset.from_dict({"text": ["a"]}).save_to_disk(tmp_path / "validation")
    [sample] = read({"path": str(tmp_path / "validation")}, {"targets": "text"})
    assert sample.split == "dev"


def test_a_key_within_a_number_and_an_unknown_argument_are_named(tmp_path):
    cfg = parquet(tmp_path / "a.parquet", [{"text": "a", "n": 1}])
    with pytest.raises(ConfigError, match=r"lang_key is 'n\.x'"):
        read(cfg, {"targets": "text"}, lang_key="n.x")
    with pytest.raises(UttersetError, match="splt"):
        read(cfg | {"splt": "train", "data_files": [cfg["data_files"]] * 9})


def test_shards_that_were_chosen_need_not_be_all(tmp_path):
    cfg = parquet(tmp_path / "train-00000-of-00002.parquet", [speech_row(0)])
    assert not read(cfg, kind=Fault)
    notes = " ".join(note.text for note in read(cfg, {"targets": "text"}, Note))
    assert "only 1 of the 2 shards" in notes
    assert "audio_key" not in notes


def test_a_column_of_splits_is_refused(tmp_path):
    with pytest.raises(ConfigError, match="takes no split_key"):
        read(parquet(tmp_path / "a.parquet", [speech_row(0)], split_key="text"))


def write_classes(path, rows, **names):
    features = {name: datasets.Value("string") for name in rows}
    features |= {name: datasets.ClassLabel(names=each) for name, each in names.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    datasets.Dataset.from_dict(rows, datasets.Features(features)).to_parquet(path)


def streamed(source, **options):
    """The inputs of one epoch."""
    encoder = ByteTextEncoder()
    problem = registry.problem("text_to_class", inputs_encoder=encoder, class_labels=["no", "yes"])
    batches = problem.stream("eval", source, Batching(batch_size=1, epochs=1), **options)
    return sorted(encoder.decode(batch["inputs"][0, :-1]) for batch in batches)


@pytest.mark.parametrize("prefix", ["hf:", ""])
def test_a_class_has_its_name_in_any_role(tmp_path, prefix):
    rows = {"text": [1, 0], "language": [1, -1], "speaker": [0, 1]}
    names = {"text": ["up", "down"], "language": ["en", "de"], "speaker": ["Ann", "Bo"]}
    write_classes(tmp_path / "set" / "train.parquet", rows, **names)
    samples = recognised(f"{prefix}{tmp_path / 'set'}", PROSE).samples
    assert sorted((s.fields["targets"], s.lang, s.extras["speaker"]) for s in samples) == [
        ("down", "de", "Ann"),
        ("up", None, "Bo"),
    ]


@pytest.mark.parametrize("form", ["hf", "parquet", "saved"])
def test_a_column_of_json_values_loses_its_quotes(tmp_path, form):
    texts = ["Paris", 12, 'say "hi" é', "007", "1.50", "true", [{"str": "a", "lang": "en"}], None]
    rows = {"text": texts, "meta": [{"who": {"name": "Ann"}}] + [{"other": 1}] * 7}
    features = datasets.Features(text=datasets.Json(), meta=datasets.Json())
    made = datasets.Dataset.from_list(
        [dict(zip(rows, row, strict=True)) for row in zip(*rows.values(), strict=True)], features
    )
    folder = tmp_path / "set"
    if form == "saved":
        made.save_to_disk(folder)
    else:
        made.to_parquet(folder / "train-00000-of-00001.parquet")
    source = (ParquetSource if form == "parquet" else HuggingFaceSource)(
        speaker_key="meta.who.name"
    )
    result = recognised(folder, PROSE, source)
    assert result.field("targets") == ["Paris", "12", *texts[2:7]]
    assert [sample.extras for sample in result.samples[:2]] == [{"speaker": "Ann"}, None]
    assert ["is missing" in fault.reason for fault in result.faults] == [True]


def glue(folder, train=(0, 1, 0), test=([-1, -1], [None])):
    shards = {"train-00000-of-00001": train, "validation-00000-of-00001": [1]}
    shards |= {f"test-{n:05d}-of-{len(test):05d}": labels for n, labels in enumerate(test)}
    for name, labels in shards.items():
        rows = {"sentence": [f"{name[:2]}{i}" for i in range(len(labels))], "label": list(labels)}
        write_classes(folder / f"{name}.parquet", rows, label=["no", "yes"])
    return folder


@pytest.mark.parametrize("prefix", ["hf:", ""])
def test_a_split_with_no_labels_is_passed_over(tmp_path, prefix, caplog):
    source = f"{prefix}{glue(tmp_path / 'set')}"
    problem = registry.problem("text_to_class", vocab_type="character")
    notes = problem.prepare(tmp_path / "data", source, workers=1)["notes"]
    [note] = [note for note in notes if "every label is -1 or empty" in note]
    assert "test" in note and "3 examples" in note
    assert [len(problem.examples(split)) for split in ("train", "dev")] == [3, 1]
    assert streamed(source, dataset_split="all") == ["tr0", "tr1", "tr2", "va0"]
    assert note in caplog.text


@pytest.mark.parametrize("prefix", ["hf:", ""])
@pytest.mark.parametrize(
    ("labels", "missing"),
    [({"train": [0, -1, 1], "test": [[0]]}, 1), ({"test": [[-1, -1], [-1, 1]]}, 3)],
)
def test_a_missing_label_among_real_ones_is_a_fault(tmp_path, prefix, labels, missing):
    source = f"{prefix}{glue(tmp_path / 'set', **labels)}"
    problem = registry.problem("text_to_class", vocab_type="character")
    with pytest.raises(DataError, match=r"is -1, which marks an example that has none.*=skip"):
        problem.prepare(tmp_path / "data", source, workers=1)
    assert problem.prepare(tmp_path / "data", source, on_error="skip")["skipped"] == missing
    assert len(problem.examples("test")) == 1


def test_a_training_split_with_no_labels_is_a_fault(tmp_path):
    result = recognised(f"hf:{glue(tmp_path / 'set', train=[-1, -1])}", CLASSES)
    assert len(result.faults) == 2


@pytest.mark.parametrize("test", ['{"text": "c", "label": -1}', '{"text": "c"}'])
def test_plain_numbers_keep_their_minus_one(tmp_path, test):
    train = '{"text": "a", "label": -1}\n{"text": "b", "label": 1}'
    folder = write(tmp_path / "set", {"train.jsonl": train, "test.jsonl": test})
    result = recognised(f"hf:{folder}", CLASSES)
    assert (result.field("targets"), result.faults) == (["-1", "1"], [])
    assert re.search("Passed over.*test", result.notes)


def test_a_wrong_key_is_no_reason_to_pass_a_split_over(tmp_path):
    source = HuggingFaceSource(hf_data_cfg={"path": glue(tmp_path / "set")}, label_key="gold")
    with pytest.raises(ConfigError, match="label_key is 'gold'"):
        streamed(source)


def carded(folder, ending="parquet", **sizes):
    """Two shards with two rows each, for train."""
    for shard in "01":
        rows = [{"text": f"{shard}{i}", "label": "yes"} for i in range(2)]
        if ending == "parquet":
            write_rows(folder / f"train{shard}.parquet", rows)
        else:
            write(folder, {f"train{shard}.jsonl": "\n".join(map(json.dumps, rows))})
    splits = [{"name": name, "num_examples": size, "num_bytes": 9} for name, size in sizes.items()]
    card = f"---\ndataset_info: {json.dumps({'splits': splits})}\n---\n"
    return {"path": str(write(folder, {"README.md": card}))}


@pytest.mark.parametrize("ending", ["parquet", "jsonl"])
@pytest.mark.parametrize("stated", [3, 5])
def test_a_split_must_have_the_size_on_its_card(tmp_path, ending, stated):
    cfg = carded(tmp_path / "set", ending, train=stated)
    message = rf"states {stated} rows for the split train, but its files hold 4.*'no_checks'"
    with pytest.raises(DataError, match=message):
        read(cfg, CLASSES)
    with pytest.raises(DataError, match=message):
        streamed(HuggingFaceSource(hf_data_cfg=cfg), dataset_split="train")
    assert len(read(cfg | {"verification_mode": "no_checks"}, CLASSES)) == 4


@pytest.mark.parametrize("ending", ["parquet", "jsonl"])
def test_a_part_of_a_set_need_not_have_that_size(tmp_path, ending):
    cfg = carded(tmp_path / "set", ending, train=4)
    parts = [{}, {"split": "train[1:]"}, {"data_files": f"train1.{ending}"}]
    assert [len(read(cfg | part, CLASSES)) for part in parts] == [4, 3, 2]
    if ending == "parquet":
        cfg |= {"filters": [("text", ">", "00")]}
        assert [len(read(cfg | part, CLASSES)) for part in parts] == [3, 2, 2]


def test_a_stream_that_resumes_reads_a_part_of_its_split(tmp_path):
    source = HuggingFaceSource(hf_data_cfg=carded(tmp_path / "set", train=4))
    problem = registry.problem("language_model", targets_encoder=ByteTextEncoder())
    batching = Batching(batch_size=1, epochs=2)
    stream = problem.stream("train", source, batching, shuffle_n=0)
    whole = [batch["example_index"].item() for batch in stream]
    rest = problem.stream("train", source, batching, shuffle_n=0, resume_from=stream.state(3))
    assert [batch["example_index"].item() for batch in rest] == whole[3:] == [3, 0, 1, 2, 3]


def test_a_split_that_only_the_card_has_is_named(tmp_path):
    cfg = carded(tmp_path / "set", train=4, test=2)
    assert any("split test, with no files" in note.text for note in read(cfg, CLASSES, Omission))
    assert not read(cfg | {"split": "train"}, CLASSES, Omission)


def test_a_card_on_the_hub_is_verified(tmp_path, monkeypatch):
    carded(tmp_path / "set", "jsonl", train=5)
    with hub(tmp_path / "set", monkeypatch) as name, pytest.raises(DataError, match="hold 4"):
        read({"path": name}, CLASSES)
