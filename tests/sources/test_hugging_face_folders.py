import io
import json
from contextlib import nullcontext

import numpy as np
import pyarrow as pa
import pytest
from hub_sets import clip, flac, hub, zipped
from pyarrow import parquet
from sources.made_up import SOUNDS, SPEECH, recognised, write

from utterset import Batching, registry
from utterset.audio.chain import AudioChain
from utterset.errors import ConfigError
from utterset.sources import HuggingFaceSource

WORDS = ["eins", "null", "NA", "007"]
CLIPS = {f"{i}.flac": flac(clip(i)) for i in range(len(WORDS))}

pytestmark = pytest.mark.usefixtures("only_this_machine")


@pytest.fixture(params=["local", "hub"])
def published(request, tmp_path, monkeypatch):
    """Gives the name of the set that is written to `tmp_path / "set"`."""
    folder = tmp_path / "set"
    with hub(folder, monkeypatch) if request.param == "hub" else nullcontext(folder) as name:
        yield lambda files: write(folder, files) and name


def read(path, wanted=SPEECH, **cfg):
    return recognised(f"hf:{path}", wanted, HuggingFaceSource(hf_data_cfg=cfg))


def heard(result):
    """Each sample's split and targets, with the number of its clip."""
    numbers = {clip(i).tobytes(): i for i in range(len(WORDS))}
    audio = [AudioChain(16000).load(value).tobytes() for value in result.field("inputs")]
    pairs = zip(result.samples, audio, strict=True)
    return [(sample.split, sample.fields["targets"], numbers[each]) for sample, each in pairs]


def metadata(ending):
    rows = [{"file_name": f"./{i}.flac", "transcription": word} for i, word in enumerate(WORDS)]
    if ending == "parquet":
        parquet.write_table(pa.Table.from_pylist(rows), file := io.BytesIO())
        return file.getvalue()
    if ending == "jsonl":
        return "\n".join(map(json.dumps, rows))
    return "\n".join(",".join(row) for row in [rows[0], *map(dict.values, rows)])


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("is_zipped", [False, True])
def test_transcripts_stay_as_they_are_written(published, ending, is_zipped):
    files = CLIPS | {f"metadata.{ending}": metadata(ending)}
    files = {"train.zip": zipped(files)} if is_zipped else files
    result = read(published(files), audio_key="audio.array", sample_rate_key="audio.sampling_rate")
    assert heard(result) == [("train", word, i) for i, word in enumerate(WORDS)]
    assert not result.faults and "Passed over" not in result.notes


@pytest.mark.parametrize("form", ["plain", "data_files", "zip"])
def test_folders_are_classes(published, form):
    files = {f"{'cat' if i < 2 else 'dog'}/{i}.flac": flac(clip(i)) for i in range(4)}
    packed = {"train.zip": zipped(files)}
    name = published(packed if form == "zip" else {f"train/{n}": c for n, c in files.items()})
    cfg = {"data_files": "train/*/[02].flac"} if form == "data_files" else {}
    expected = [("train", "cat" if i < 2 else "dog", i) for i in range(0, 4, 2 if cfg else 1)]
    assert heard(read(name, SOUNDS, **cfg)) == expected


def test_a_folder_is_prepared_and_streamed_without_its_unlabelled_split(published, tmp_path):
    names = ["train/cat/0.flac", "train/dog/1.flac", "test/2.flac"]
    source = f"hf:{published({name: flac(clip(i)) for i, name in enumerate(names)})}"
    problem = registry.problem("audio_to_class")
    notes = problem.prepare(tmp_path / "data", source, workers=1)["notes"]
    assert any("the split test" in note and "with 1 example:" in note for note in notes)
    options = {"data_dir": tmp_path / "data", "dataset_split": "all", "shuffle_n": 0}
    batches = problem.stream("eval", source, Batching(batch_size=1), **options)
    for i, (stored, batch) in enumerate(zip(problem.examples("train"), batches, strict=True)):
        assert np.array_equal(stored["inputs"] * 32768, clip(i))
        assert batch["targets"].ravel().tolist() == stored["targets"].tolist() == [i]


def test_the_folders_of_splits_are_no_classes(tmp_path):
    folder = write(
        tmp_path / "set", {"train/0.flac": CLIPS["0.flac"], "test/1.flac": CLIPS["1.flac"]}
    )
    with pytest.raises(ConfigError, match="no column for the label"):
        read(folder, SOUNDS)


def test_a_filter(published):
    name = published({"cat/0.flac": CLIPS["0.flac"], "dog/1.flac": CLIPS["1.flac"]})
    assert heard(read(name, SOUNDS, filters=[("label", "==", "dog")])) == [("train", "dog", 1)]


def test_audio_that_no_row_lists_is_counted(tmp_path):
    files = {
        f"{split}/{name}": audio for split in ("train", "test") for name, audio in CLIPS.items()
    }
    result = read(
        write(tmp_path / "set", files | {"train/metadata.csv": "file_name,text\n1.flac,a"})
    )
    assert heard(result) == [("train", "a", 1)]
    assert "3 audio files that no metadata file of the split train lists" in result.notes
    assert "4 audio files that no metadata file of the split test lists" in result.notes


def test_rows_whose_audio_is_absent_or_elsewhere_are_faults(tmp_path, monkeypatch):
    write(tmp_path, {"other.flac": CLIPS["1.flac"]})
    names = ["0.flac", "absent.flac", "../other.flac", tmp_path / "other.flac"]
    table = "file_name,text\n" + "".join(f"{name},a\n" for name in names)
    folder = write(tmp_path / "set", {"0.flac": CLIPS["0.flac"], "metadata.csv": table})
    with hub(folder, monkeypatch) as name:
        result = read(name)
    assert heard(result) == [("train", "a", 0)]
    assert [fault.place[-14:] for fault in result.faults] == [
        f"metadata.csv:{n}" for n in (3, 4, 5)
    ]
    assert "there is no audio file" in result.faults[0].reason
    assert all("not within the folder" in fault.reason for fault in result.faults[1:])


def test_times_beside_a_file_of_its_own_do_not_cut_it(tmp_path):
    table = "file_name,text,start,end\n0.flac,a,60.01,60.03\n"
    result = read(write(tmp_path / "set", {"0.flac": CLIPS["0.flac"], "metadata.csv": table}))
    assert np.array_equal(AudioChain(16000).load(*result.field("inputs")), clip(0))
    assert "'start' is not read" in result.notes


def test_a_file_with_several_rows_needs_a_word_on_their_times(tmp_path):
    table = "file_name,text,start,end\n0.flac,a,0.01,0.03\n0.flac,b,0.03,0.04\n"
    folder = write(tmp_path / "set", {"0.flac": CLIPS["0.flac"], "metadata.csv": table})
    with pytest.raises(ConfigError, match=r"metadata\.csv:3: .* 'offset_key': 'start'"):
        read(folder)
    for key, expected in [("start", clip(0)[160:480]), ("", clip(0))]:
        audio, _ = read(folder, offset_key=key).field("inputs")
        assert np.array_equal(AudioChain(16000).load(audio), expected)
