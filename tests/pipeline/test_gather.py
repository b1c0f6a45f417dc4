import gc

import numpy as np
import pytest
from batch_samples import BOS, EOS, MemorySplit, framed, ids, text_view
from hypothesis import given
from hypothesis import strategies as st

from utterset import Batching, ConfigError, Transform
from utterset.features import Audio
from utterset.pipeline.feed import Feed
from utterset.pipeline.preprocessing import Preprocessing
from utterset.pipeline.view import View
from utterset.store.buffers import BufferPool
from utterset.store.manifest import Column
from utterset.transforms import Crop

AUDIO = Column("audio", sample_rate=100)
CLIPS = [np.array([-32768, -1, 258, 32767], np.int16), np.array([5], np.int16)]


def audio_view(clips, *transforms, column=AUDIO, audio_format="waveform", **others):
    stored = MemorySplit({"inputs": clips, **others}, {"inputs": column})
    audio = Audio(
        100, channel_selector=[0, 1] if column.shape[1:] else 0, audio_format=audio_format
    )
    return View(stored, {"inputs": audio}, Preprocessing(), [each for each in transforms if each])


class Stretch(Transform):
    """Repeats each sample up to `most` times."""

    def __init__(self, most=2):
        self.most = most

    def max_lengths(self, lengths):
        return {"inputs": self.most * lengths["inputs"]}

    def apply(self, example, rng):
        return {"inputs": example["inputs"].repeat(rng.integers(1, self.most + 1))}


@given(st.lists(st.integers(1, 700), min_size=1, max_size=40), st.integers(1, 3), st.data())
def test_rows_are_gathered_whole_and_padded(lengths, shards, data):
    rows = data.draw(st.lists(st.integers(0, len(lengths) - 1), min_size=1, max_size=60))
    batch = text_view(lengths, pad_id=7, shards=shards).batch(np.array(rows))
    width = max(lengths[row] for row in rows)
    wanted = [ids(row, lengths[row]) + [7] * (width - lengths[row]) for row in rows]
    assert batch["inputs"].dtype == np.int32 and batch["inputs"].tolist() == wanted
    assert batch["inputs_length"].tolist() == [lengths[row] for row in rows]


@given(st.lists(st.integers(0, 9), min_size=3, max_size=30), st.integers(1, 3), st.data())
def test_short_rows_take_nothing_from_their_neighbours(lengths, shards, data):
    values = [np.full(n, np.nan if i % 3 else i, np.float32) for i, n in enumerate(lengths)]
    stored = MemorySplit({"inputs": values}, {"inputs": Column("float")}, shards=shards)
    last = data.draw(st.integers(0, len(lengths) - 1))
    rows = data.draw(st.lists(st.integers(0, last), min_size=48, max_size=60))
    width = max(lengths[row] for row in rows)
    wanted = [np.pad(values[row], (0, width - lengths[row])) for row in rows]
    batch = View(stored, {}, Preprocessing()).batch(np.array(rows))
    np.testing.assert_array_equal(batch["inputs"], wanted)


def test_rows_of_nothing_are_gathered():
    view = View(MemorySplit({"inputs": [[]] * 20}), {}, Preprocessing())
    assert view.batch(np.arange(20))["inputs"].shape == (20, 0)


@pytest.mark.parametrize("transform", [None, Stretch(1)])
def test_audio_comes_as_floats_or_as_bytes(transform):
    floats = audio_view(CLIPS, transform).batch(np.arange(2))["inputs"]
    assert (floats * 32768).tolist() == [[-32768, -1, 258, 32767], [5, 0, 0, 0]]
    pcm = audio_view(CLIPS, transform, audio_format="pcm_bytes").batch(np.arange(2))["inputs"]
    assert pcm.shape == (2, 4, 2, 1) and pcm[0].astype(np.uint8).tobytes() == CLIPS[0].tobytes()


def test_channels_stay_apart():
    stereo = [np.array([[1, 2], [3, 4], [5, 6]], np.int16), np.array([[7, 8]], np.int16)]
    view = audio_view(stereo, Crop(2), column=Column("audio", (None, 2), 100))
    feed = Feed(view, Batching(batch_size=2), True, "")
    seen = {tuple(row.ravel() * 32768) for s in range(30) for row in feed.batch(s)["inputs"]}
    assert seen == {(1, 2, 3, 4), (3, 4, 5, 6), (7, 8, 0, 0)}


def test_max_seconds_allows_for_a_transform_and_its_draws_ignore_ranks():
    clips = [np.full(n, n, np.int16) for n in range(10, 50)]
    view = audio_view(clips, Stretch())
    whole = Feed(view, Batching(max_seconds=3), True, "")
    ranks = [Feed(view, Batching(max_seconds=3, rank=r, world_size=3), True, "") for r in range(3)]
    stretched = {}
    for step in range(8 * whole.steps_per_epoch):
        batch, parts = whole.batch(step), [feed.batch(step) for feed in ranks]
        assert batch["inputs"].size <= 300 and len({part["inputs"].shape for part in parts}) == 1
        lengths = np.concatenate([part["inputs_length"] for part in parts])
        assert lengths[lengths > 0].tolist() == batch["inputs_length"].tolist()
        for index, length in zip(batch["example_index"], batch["inputs_length"], strict=True):
            stretched.setdefault(index, set()).add(length)
    assert sum(len(lengths) == 2 for lengths in stretched.values()) > 35


def test_a_buffer_is_lent_again_only_when_nothing_refers_to_it():
    pool = BufferPool()
    first = pool.empty((300, 1000), np.float32)
    address, corner = first.ctypes.data, first[:1, :1]
    del first
    gc.collect()
    second = pool.empty((300, 1000), np.float32)
    assert address % 64 == 0 and second.ctypes.data != address
    del corner
    assert pool.empty((200, 1000), np.float32).ctypes.data == address


def test_crops_reach_every_window_between_bos_and_eos():
    stored = MemorySplit({"targets": [[BOS, 10, 11, 12, 13, 14, EOS], [BOS, 20, EOS]]})
    features = {"targets": framed(bos=True)}

    def windows(method, training):
        view = View(stored, features, Preprocessing(), [Crop(4, method == "random_crop")])
        feed = Feed(view, Batching(max_tokens=4), training, "")
        assert feed.left_out == 0
        return {tuple(feed.batch(step)["targets"][0].tolist()) for step in range(100)}

    every = {(BOS, first, first + 1, EOS) for first in range(10, 14)} | {(BOS, 20, EOS)}
    assert windows("random_crop", True) == windows("random_crop", False) == every
    assert windows("truncate", True) == {(BOS, 10, 11, EOS), (BOS, 20, EOS)}


def test_sides_of_one_length_are_cropped_alike():
    view = text_view([30] * 20, [30] * 20, shortening=Crop(5))
    batch = Feed(view, Batching(batch_size=20), True, "").batch(3)
    assert (batch["targets"][:, :-1] - batch["inputs"][:, :-1] == 1000).all()
    assert len(set(batch["inputs"][:, 0] % 1000)) > 5


@pytest.mark.parametrize("method", ["truncate", "random_crop"])
def test_audio_is_cut_beside_a_label_but_not_beside_a_transcript(method):
    view = audio_view(CLIPS, Crop(2, method == "random_crop"), targets=[[3], [4]])
    assert view.batch(np.arange(2))["inputs_length"].tolist() == [2, 1]
    with pytest.raises(ConfigError, match="transcript"):
        audio_view(CLIPS, Crop(2, method == "random_crop"), targets=[[3, EOS], [4, EOS]])
