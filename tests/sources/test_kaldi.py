import numpy as np
import pytest
import soundfile
from sources.made_up import SOUNDS, recognised, write

from utterset.errors import DataError
from utterset.sources import Clip
from utterset.sources.layouts.kaldi_commands import Decoding, decoding


def test_the_real_folders(corpora):
    wenet = recognised(corpora / "kaldi/wenet/dataset")
    assert [clip.path.stem for clip in wenet.field("inputs")] == [
        sample.id.rpartition("/")[2] for sample in wenet.samples
    ]
    assert (len(wenet.samples), wenet.faults) == (2, [])
    made = recognised(corpora / "kaldi/mini_librispeech")
    assert not made.samples
    assert {"synth" in fault.reason for fault in made.faults} == {True}


def test_segments_speakers_and_splits(tmp_path):
    train = {
        "wav.scp": "r1 audio/a b.wav\nr2 sph2pipe -f wav -p -c 2 audio/c.sph |\n",
        "segments": "u2 r1 1.5 -1\nu1\tr1 0.1 0.3\nu3 r2 0 1\n",
        "text": "u1 one  two \r\nu2 007\nu3 three\n",
        "utt2spk": "u1 ann\nu2 ann\nu3 bo\n",
    }
    files = {
        f"data/train/{part}{name}": train[name] for name in train for part in ("", "split1/1/")
    }
    files |= {"data/test/wav.scp": "t audio/d.wav", "data/test/text": "t four"}
    write(tmp_path, files | dict.fromkeys(["audio/a b.wav", "audio/c.sph", "audio/d.wav"], ""))
    result = recognised(tmp_path / "data")
    assert result.content == [
        ("t", "test", "four"),
        ("u1", "train", "one  two"),
        ("u2", "train", "007"),
        ("u3", "train", "three"),
    ]
    assert result.field("inputs")[1:] == [
        Clip(tmp_path / "audio/a b.wav", 0.1, 0.2),
        Clip(tmp_path / "audio/a b.wav", 1.5),
        Clip(tmp_path / "audio/c.sph", 0, 1, channel=1),
    ]
    assert (result.samples[3].extras, result.faults) == ({"speaker": "bo"}, [])
    assert recognised(tmp_path / "data/train", SOUNDS).field("targets") == ["ann", "ann", "bo"]


def test_every_line_that_has_no_partner_is_a_fault(tmp_path):
    files = {
        "wav.scp": f"r a.wav\nbad touch {tmp_path}/ran |\n",
        "segments": "ok r 0 1\nempty r 1 2\nlost gone 0 1\nback r 2 1\nrun bad 0 1\nmute r 3 4\n",
        "text": "ok a\nok b\nempty\nlost c\nback d\nrun e\nuncut f\n",
    }
    result = recognised(write(tmp_path, files | {"a.wav": ""}))
    assert list(result.splits) == ["ok"]
    assert [f.id for f in result.faults] == ["ok", "empty", "lost", "back", "run", "uncut", "mute"]
    assert not (tmp_path / "ran").exists()


def test_sox_may_not_narrow_the_band(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(9), 11025)
    scp = "".join(f"u{r} sox a.wav -r {r} -t wav - |\n" for r in (8000, 11025, 16000))
    result = recognised(write(tmp_path, {"wav.scp": scp, "text": "u8000 a\nu11025 b\nu16000 c"}))
    assert (result.field("targets"), result.faults[0].id) == (["b", "c"], "u8000")


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("flac -c -d -s a.flac |", Decoding("a.flac")),
        ("/usr/bin/flac -cds 'a b#.flac'|", Decoding("a b#.flac")),
        ("$KALDI_ROOT/tools/sph2pipe -f rif a.sph |", Decoding("a.sph")),
        ("sph2pipe -f wav -p -c 1 a.sph |", Decoding("a.sph", 0)),
        ("sox a.mp3 -t wav -r 16k -b16 -e signed-integer -c 1 - |", Decoding("a.mp3", None, 16000)),
        ("sox -t sph a.sph --type=wav - remix 2 |", Decoding("a.sph", 1)),
    ],
)
def test_commands_that_only_decode(entry, expected):
    assert decoding(entry) == expected


@pytest.mark.parametrize(
    ("entry", "named"),
    [
        ("sox a.wav -t wav - speed 0.9 |", "speed 0.9"),
        ("sox -v 2 a.wav -t wav - |", "-v"),
        ("sox -r 8000 a.wav -t wav - |", "-r 8000"),
        ("sox a.wav b.wav -t wav - |", "a.wav b.wav"),
        ("sox a.wav -t gsm - |", "-t gsm"),
        ("flac -cd --skip=100 a.flac |", "--skip"),
        ("flac -cd a.flac | sox - -t wav - |", "sox"),
        ("flac -cd $(ls) |", "ls"),
        ("sph2pipe -t 1:2 a.sph |", "-t"),
        ("ffmpeg -i a.mp4 -f wav - |", "ffmpeg"),
        ("sox 'a.wav |", "taken apart"),
        ("|", "taken apart"),
        ("data.ark:123", "archive"),
    ],
)
def test_other_commands_are_refused_by_name(entry, named):
    with pytest.raises(DataError, match=named):
        decoding(entry)


def test_an_accent_written_in_two_ways_is_one_label(tmp_path):
    files = {
        "wav.scp": "u a.wav\nv b.wav",
        "utt2label": "u e\u0301\nv \xe9",
        "a.wav": "",
        "b.wav": "",
    }
    assert recognised(write(tmp_path, files), SOUNDS).field("targets") == ["\xe9", "\xe9"]


def test_a_lone_return_does_not_cut_a_transcript(tmp_path):
    write(tmp_path, {"a.wav": "", "wav.scp": "u a.wav\n", "text": "u one\rtwo\n"})
    assert recognised(tmp_path).field("targets") == ["one\rtwo"]
