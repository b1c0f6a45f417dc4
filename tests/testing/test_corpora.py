import numpy as np
import pytest
import soundfile

from utterset import ConfigError
from utterset.sources.timit_phones import PHONES
from utterset.testing import write_timit, write_treebank


def content(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


@pytest.mark.parametrize("write", [write_timit, write_treebank])
def test_a_seed_fixes_the_corpus_and_nothing_is_overwritten(tmp_path, write):
    first = content(write(tmp_path / "a"))
    assert first == content(write(tmp_path / "b")) != content(write(tmp_path / "c", seed=1))
    with pytest.raises(ConfigError, match="not empty"):
        write(tmp_path / "a", seed=1)
    assert content(tmp_path / "a") == first


def test_timits_audio_is_sphere_with_one_tone_a_phone(tmp_path):
    pitches = {}
    for path in write_timit(tmp_path).glob("TIMIT/*/DR?/*/*.WAV"):
        audio, rate = soundfile.read(path)
        assert (soundfile.info(path).format, rate) == ("NIST", 16_000)
        for start, end, phone in map(str.split, path.with_suffix(".PHN").read_text().splitlines()):
            pitch = np.abs(np.fft.rfft(audio[int(start) : int(end)], rate)).argmax()
            assert pitches.setdefault(phone, pitch) == pitch
        assert int(end) == len(audio) == int(path.with_suffix(".TXT").read_text().split()[1])
    assert sorted(pitches) == list(PHONES[61])
    assert len(set(pitches.values())) == 61


def test_the_trees_need_cleaning_as_real_ones_do(tmp_path):
    files = sorted(write_treebank(tmp_path).glob("parsed/mrg/wsj/??/wsj_????.mrg"))
    assert [path.parent.name for path in files] == [f"{section:02d}" for section in range(25)]
    text = "".join(path.read_text() for path in files)
    assert all(part in text for part in ("( (S \n    (", "(-NONE- *-1)", "NP-SBJ-1", "-LRB-"))


def test_the_full_treebank_has_the_standard_sizes(tmp_path):
    trees = [0] * 25
    for path in write_treebank(tmp_path, full=True).rglob("*.mrg"):
        trees[int(path.parent.name)] += path.read_text().count("\n( (")
    assert (sum(trees[2:22]), trees[22], trees[23]) == (39_832, 1700, 2416)
