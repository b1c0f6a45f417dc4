import json
from functools import partial

import numpy as np
import pytest
from sounds import RATE, encoded, sound, written

from utterset import DataError, registry
from utterset.audio import decoding
from utterset.audio.clip import Clip, read_clip, to_float
from utterset.preparing import scan, segments

WRITERS = {
    "mp3": partial(written, kind="MP3"),
    "ogg": partial(written, kind="OGG"),
    "opus": partial(written, kind="OGG", subtype="OPUS"),
    "wav": partial(written, kind="WAV", subtype="GSM610"),
    "m4a": partial(encoded, kind="ipod", codec="aac"),
    "flac": partial(written, kind="FLAC"),
}


@pytest.fixture(autouse=True)
def small_tasks(monkeypatch):
    monkeypatch.setattr(scan, "_TASK_BYTES", 3 * scan._CLIP_WEIGHT)
    monkeypatch.setattr(segments, "_ROUND", 2)
    monkeypatch.setattr(segments, "_LEFT_TO_TASKS", 1)


def write_corpus(folder, endings, more=()):
    """Overlapping segments of each recording, all shuffled. Gives the manifest's lines."""
    lines = list(more)
    for seed, ending in enumerate(endings):
        (folder / f"{seed}.{ending}").write_bytes(WRITERS[ending](sound(5, seed)))
        lines += [(f"{seed}.{ending}", i / 2, 0.75) for i in range(9)]
    order = np.random.default_rng(0).permutation(len(lines))
    keys = "audio_filepath", "offset", "duration"
    lines = [dict(zip(keys, lines[i], strict=True), id=f"u{i}", text="a") for i in order]
    (folder / "m.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return lines


def prepared(folder, name="data", settings=None, **options):
    problem = registry.problem("speech_to_text", **settings or {})
    summary = problem.prepare(folder / name, folder / "m.jsonl", **options)
    splits = [problem.examples(split) for split in summary["splits"]]
    return summary, {part.id(i): part[i]["inputs"] for part in splits for i in range(len(part))}


def test_segments_equal_the_whole_file_with_any_number_of_workers(tmp_path):
    lines = write_corpus(tmp_path, [*WRITERS, "mp3"])
    for workers in (1, 2):
        _, found = prepared(tmp_path, str(workers), workers=workers)
        assert len(found) == len(lines)
        for line in lines:
            whole = to_float(read_clip(Clip(tmp_path / line["audio_filepath"]), RATE))
            assert np.array_equal(found[line["id"]], whole[int(line["offset"] * RATE) :][:12000])
    one, two = ([p.read_bytes() for p in sorted(tmp_path.glob(f"{n}/*/*/*.audio"))] for n in "12")
    assert len(one) > 10 and one == two


@pytest.mark.parametrize("workers", [1, 2])
def test_each_recording_is_decoded_once(tmp_path, monkeypatch, workers):
    real = decoding._part_blocks

    def logged(source, part):
        with (tmp_path / "log").open("a") as log:
            print(source.name, file=log)
        return real(source, part)

    monkeypatch.setattr(decoding, "_part_blocks", logged)
    write_corpus(tmp_path, ["opus", "wav", "m4a", "opus"])
    prepared(tmp_path, workers=workers)
    assert sorted((tmp_path / "log").read_text().split()) == ["0.opus", "1.wav", "2.m4a", "3.opus"]


@pytest.mark.parametrize("ending", ["opus", "mp3"])
def test_a_bad_or_filtered_segment_leaves_the_others(tmp_path, ending):
    name = f"0.{ending}"
    write_corpus(tmp_path, [ending], [(name, 4.5, 0.9), (name, 1, 3), (name, 9, 1)])
    with pytest.raises(DataError, match=rf"m\.jsonl:\d+: .*{name}: .*past the file's end"):
        prepared(tmp_path, workers=1)
    summary, found = prepared(tmp_path, settings={"max_duration": 2}, workers=1, on_error="skip")
    assert summary["skipped"] == 2 and sum(summary["filtered"]["max_duration"].values()) == 1
    assert found.keys() == {f"u{i}" for i in range(3, 12)}
