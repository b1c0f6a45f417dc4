import json
import random
import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
from hub_sets import clip, flac, keep_local, serving, speech_row, write_rows, write_speech
from hypothesis import given, settings
from hypothesis import strategies as st

from utterset import Batching, Text2TextProblem, formats, registry
from utterset.audio.chain import AudioChain
from utterset.demo import demo_speech, demo_trees
from utterset.encoders import ByteTextEncoder
from utterset.errors import ConfigError, DataError, MismatchError, NotFoundError
from utterset.sources import HuggingFaceSource
from utterset.sources.sample import Sample
from utterset.sources.sharded import Shard, ShardedSource


@pytest.fixture(autouse=True)
def _local(monkeypatch, tmp_path):
    asked = keep_local(monkeypatch, tmp_path / "cache")
    yield
    assert not asked


class Lines(ShardedSource):
    """Shards of texts that start with their number. It notes which shards are opened."""

    name = "lines"

    def __init__(self, *, counts):
        self.counts, self.opened, self.filler = list(counts), [], "x"

    def shards(self, where, wanted, streaming):
        return [Shard("train", lambda n=n: self.shard(n)) for n in range(len(self.counts))]

    def shard(self, number):
        self.opened.append(number)
        for i in range(sum(self.counts[:number]), sum(self.counts[: number + 1])):
            text = f"{i} " + self.filler * (i * 7 % 11)
            yield Sample(str(i), "train", {"inputs": text, "targets": text[::-1]}, f"line {i}")


def text_problem(**options):
    return registry.problem("text_to_text", shared_encoder=ByteTextEncoder(), **options)


def speech_problem(**options):
    return registry.problem("speech_to_text", **options)


def indices(batches):
    return [i for batch in batches for i in batch["example_index"].ravel().tolist() if i >= 0]


def rows(batches):
    """Each example's features without padding, by its index."""
    found = {}
    for batch in batches:
        for row, index in enumerate(batch["example_index"].tolist()):
            if index >= 0:
                assert index not in found
                found[index] = [
                    batch[name][row, : batch[f"{name}_length"][row]].tobytes()
                    for name in ("inputs", "targets")
                ]
    return found


def same(one, other):
    one, other = list(one), list(other)
    return len(one) == len(other) and all(
        a.keys() == b.keys() and all(np.array_equal(a[name], b[name]) for name in a)
        for a, b in zip(one, other, strict=True)
    )


def resumed_twice(make, first, second):
    batches, state = [], None
    for steps in (first, second, None):
        stream = make(resume_from=state)
        batches += islice(stream, steps)
        state = json.loads(json.dumps(stream.state(len(batches))))
    return batches


@settings(max_examples=40)
@given(
    counts=st.lists(st.integers(0, 14), min_size=1, max_size=4).filter(sum),
    budget=st.sampled_from([{"batch_size": 1}, {"batch_size": 4}, {"max_tokens": 40}]),
    shuffle_n=st.sampled_from([0, 3, 8, None]),
    world_size=st.integers(1, 3),
    stops=st.tuples(st.integers(0, 12), st.integers(0, 12)),
)
def test_ranks_share_every_epoch_and_resume_exactly(counts, budget, shuffle_n, world_size, stops):
    problem, total = text_problem(), sum(counts)

    def make(rank=0, world_size=1, start_step=0, **options):
        batching = Batching(
            **budget, epochs=3, rank=rank, world_size=world_size, start_step=start_step
        )
        source = Lines(counts=counts)
        return problem.stream("train", source, batching, shuffle_n=shuffle_n, **options)

    whole = list(make())
    seen = indices(whole)
    assert [sorted(seen[i : i + total]) for i in range(0, len(seen), total)] == [
        [*range(total)]
    ] * 3
    for batch in whole:
        starts = [ByteTextEncoder().decode(ids).split()[0] for ids in batch["inputs"]]
        assert starts == [str(i) for i in batch["example_index"]]
    parts = [
        resumed_twice(lambda r=rank, **options: make(r, world_size, **options), *stops)
        for rank in range(world_size)
    ]
    for batch, *shares in zip(whole, *parts, strict=True):
        assert rows(shares) == rows([batch])
        assert len({share["inputs"].shape for share in shares}) == 1
    assert same(make(start_step=stops[0]), whole[stops[0] :])


def test_shuffling_follows_its_seed_and_changes_by_epoch():
    def order(mode="train", **options):
        source, batching = Lines(counts=[20, 13, 7]), Batching(batch_size=4, epochs=2)
        batches = text_problem().stream(mode, source, batching, dataset_split="train", **options)
        return [frozenset(indices([batch])) for batch in batches]

    first = order(shuffle_n=16, shuffle_seed=1)
    assert first == order(shuffle_n=16, shuffle_seed=1) != order(shuffle_n=16, shuffle_seed=2)
    assert set(first[:10]) != set(first[10:])
    assert set().union(*first[:4]) == set(range(16))
    assert order(shuffle_n=0) == [set(range(i, i + 4)) for i in range(0, 40, 4)] * 2
    assert order("eval", shuffle_seed=1) == order("eval", shuffle_seed=2)


def test_a_state_spares_the_earlier_shards_and_refuses_changes():
    def make(source, size=2, **options):
        batching = Batching(batch_size=size, epochs=1)
        return text_problem().stream("train", source, batching, shuffle_n=4, **options)

    stream = make(Lines(counts=[5] * 6))
    whole, state = list(stream), stream.state(11)
    source = Lines(counts=[5] * 6)
    assert same(make(source, resume_from=state), whole[11:])
    assert source.opened == [3, 4, 5]
    with pytest.raises(MismatchError, match="batch_size is 4, and was 2"):
        make(source, 4, resume_from=state)
    source.filler = "y"
    with pytest.raises(MismatchError, match="other examples there now"):
        list(make(source, resume_from=state))
    with pytest.raises(ConfigError, match=r"Stream\.state"):
        make(source, resume_from={"step": 3})


@pytest.mark.parametrize("count", [2, 4])
def test_an_epoch_of_another_size_is_an_error(count):
    source = Lines(counts=[3])
    batches = iter(text_problem().stream("train", source, Batching(batch_size=3)))
    next(batches)
    source.counts = [count]
    with pytest.raises(DataError, match="gave 3 examples before"):
        list(islice(batches, 5))


def test_no_length_and_a_spec_without_reading():
    source = Lines(counts=[3])
    stream = text_problem().stream("train", source, Batching(batch_size=2, epochs=1))
    assert stream.spec["inputs"] == (np.int32, (None,)) and not source.opened
    with pytest.raises(TypeError, match="no length"):
        len(stream)
    assert {name: a.dtype for name, a in next(iter(stream)).items()} == {
        name: spec.dtype for name, spec in stream.spec.items()
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"source": {"path": "name"}}, "not a dict"),
        ({"shuffle_n": -1}, "shuffle_n must be"),
        ({"shuffle_seed": "1"}, "shuffle_seed must be"),
        ({"on_error": "warn"}, "on_error is"),
        ({"global_rank": 2, "world_size": 2}, "rank"),
        ({"batching": Batching(world_size=3), "world_size": 2}, "only one of them"),
        ({"batching": Batching(fixed_shapes=2)}, "fixed_shapes"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ConfigError, match=message):
        text_problem().stream("train", **{"source": Lines(counts=[3])} | options)


def test_a_window_of_long_examples_is_left_out_but_not_a_whole_epoch(caplog):
    def stream(max_tokens):
        batching = Batching(max_tokens=max_tokens, epochs=1)
        return text_problem().stream("train", Lines(counts=[5]), batching, shuffle_n=1)

    assert indices(stream(9)) == [0, 2, 4]
    assert "too long for max_tokens=9" in caplog.text
    with pytest.raises(DataError, match="gave no batch"):
        list(stream(2))


def test_packing_and_suffixes():
    problem = registry.problem(
        "text_to_text_rev", shared_encoder=ByteTextEncoder(), packed_length=32
    )
    batches = list(problem.stream("train", Lines(counts=[30]), Batching(batch_size=2, epochs=1)))
    assert sorted(indices(batches)) == [*range(30)]
    first = batches[0]
    assert first["targets"].shape == (2, 32) and first["targets_segmentation"].max() > 1
    text = ByteTextEncoder().decode(first["targets"][0])
    assert text.startswith(f"{first['example_index'][0, 0]} ")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sample_rate": 22050, "normalize_db": -20.0, "trim": True},
        {"audio_format": "pcm_bytes", "targets_encoder": "char"},
        {
            "audio_format": "log_mel",
            "augmentor": {"speed": {"prob": 1.0}, "white_noise": {"prob": 0.5}},
        },
    ],
)
def test_a_stream_gives_what_the_store_gives(tmp_path, options):
    source = f"hf:{write_speech(tmp_path / 'set', train=[6, 1, 4], test=[2])}"
    stored, batching = speech_problem(**options), Batching(max_seconds=0.4, epochs=1)
    stored.prepare(tmp_path / "data", source, workers=1)
    hparams = {"max_target_seq_length": 7}
    expected = rows(stored.numpy_batches("train", None, batching, hparams=hparams))
    data_dir = tmp_path / "data" if "targets_encoder" in options else None
    shares = [
        list(
            speech_problem(**options).stream(
                *("train", source, batching),
                **{"data_dir": data_dir, "hparams": hparams, "shuffle_n": 5},
                **{"global_rank": rank, "world_size": 2},
            )
        )
        for rank in range(2)
    ]
    assert len(expected) == 11 and rows(shares[0] + shares[1]) == expected
    assert [b["inputs"].shape for b in shares[0]] == [b["inputs"].shape for b in shares[1]]


def test_a_rank_decodes_only_its_own_audio(tmp_path, monkeypatch):
    loaded, load = [], AudioChain.load

    def noting(chain, clip, decoder):
        loaded.append(clip.path.stem)
        return load(chain, clip, decoder)

    monkeypatch.setattr(AudioChain, "load", noting)
    batching = Batching(batch_size=4, epochs=1, rank=1, world_size=2, start_step=1)
    source = f"hf:{write_speech(tmp_path, train=[12])}"
    mine = indices(speech_problem().stream("train", source, batching))
    assert loaded == [str(i) for i in mine] and len(mine) == 4


def test_faults_stop_a_stream_or_are_skipped_in_step(tmp_path):
    made = [speech_row(i) for i in range(7)]
    made[1]["text"], made[2]["audio"]["bytes"] = "", b"not audio"
    made[4]["audio"]["bytes"] = flac(clip(4))[:-200]
    made[5]["audio"]["bytes"] = flac(np.tile(clip(5), 20))
    cfg = {"path": "parquet", "data_files": write_rows(tmp_path / "a.parquet", made)}

    def stream(**options):
        source, batching = HuggingFaceSource(hf_data_cfg=cfg), Batching(batch_size=1, epochs=1)
        return speech_problem(max_duration=1.0).stream("train", source, batching, **options)

    with pytest.raises(DataError, match=r"row 1: .*is missing.*on_error='skip'"):
        list(stream())
    streams = [stream(on_error="skip", global_rank=rank, world_size=2) for rank in range(2)]
    one, other = map(list, streams)
    assert sorted(indices(one + other)) == [0, 2, 5]  # The row with no text has no number.
    assert [b["inputs"].shape for b in one] == [b["inputs"].shape for b in other]
    assert sorted(place[-1] for place in streams[0].skipped) == ["1", "2", "4"]


def test_a_server_that_fails_midway_is_an_error(tmp_path):
    write_speech(tmp_path, train=[4, 4])
    names = sorted(path.name for path in (tmp_path / "data").iterdir())
    with serving(tmp_path / "data") as server:
        cfg = {"path": "parquet", "data_files": [f"{server.url}/{name}" for name in names]}
        source, batching = HuggingFaceSource(hf_data_cfg=cfg), Batching(batch_size=2, epochs=1)
        stream = speech_problem().stream("train", source, batching, shuffle_n=2)
        assert sorted(indices(stream)) == [*range(8)]
        batches = iter(stream)
        next(batches)
        server.cut.add(names[1])
        with pytest.raises(DataError, match="shard 1 breaks off"):
            list(batches)
    assert not [p for p in (tmp_path / "cache").rglob("*") if p.is_file() and p.stat().st_size]


def test_each_set_is_read_with_its_own_headers(tmp_path):
    with serving(tmp_path) as server:
        cfg = []
        for number, name in enumerate("ab"):
            write_rows(tmp_path / f"{name}.parquet", [speech_row(number)])
            options = {"storage_options": {"headers": {"Key": name}}}
            cfg.append({"path": "parquet", "data_files": f"{server.url}/{name}.parquet"} | options)
        stream = speech_problem().stream("eval", HuggingFaceSource(hf_data_cfg=cfg))
        assert sorted(indices(stream)) == [0, 1]
    assert {pair for pair in server.keys if pair[1]} == {("a.parquet", "a"), ("b.parquet", "b")}


def test_splits(tmp_path, caplog):
    def read(folder, mode, **options):
        return len(indices(speech_problem().stream(mode, folder, Batching(epochs=1), **options)))

    both = write_speech(tmp_path / "both", train=[3], validation=[2])
    lone = write_speech(tmp_path / "lone", test=[4])
    for prefix in ("hf:", ""):
        source = f"{prefix}{both}"
        assert (read(source, "train"), read(source, "eval")) == (3, 2)
        assert read(source, "eval", dataset_split="all") == 5
        assert read(f"{prefix}{lone}", "train") == 4
        with pytest.raises(NotFoundError, match="no train split, only test"):
            read(f"{prefix}{lone}", "train", dataset_split="train")
    assert "its only one, test, is streamed" in caplog.text


@pytest.mark.parametrize("id_key", ["id", None])
def test_the_nemo_format_as_arrays_and_as_tensors(tmp_path, id_key):
    cfg = {"path": str(write_speech(tmp_path, train=[3, 2]))}
    stream = speech_problem().stream(
        "train",
        HuggingFaceSource(hf_data_cfg=cfg, id_key=id_key),
        Batching(batch_size=2, epochs=1),
        batch_format=formats.NemoFormat(return_sample_id=True),
    )
    batches, tensors = list(stream), list(stream.as_dataset().as_numpy_iterator())
    assert list(batches[0]) == list(stream.spec) and len(tensors) == 3
    for batch, other in zip(batches, tensors, strict=True):
        assert np.array_equal(batch["audio_signal"], other["audio_signal"])
        for name, signal, length in zip(
            other["sample_id"], batch["audio_signal"], batch["a_sig_length"], strict=True
        ):
            number = int(name.removeprefix(b"u")) if id_key else name
            assert np.array_equal(signal[:length] * 32768, clip(number))


class Drawn(Text2TextProblem):
    def feature_encoders(self, data_dir):
        return dict.fromkeys(("inputs", "targets"), ByteTextEncoder())

    def generate_samples(self, data_dir, tmp_dir, dataset_split):
        for _ in range(70):
            yield {"inputs": str(random.random()), "targets": str(np.random.randint(1000))}


class Hooked(Drawn):
    def preprocess_example(self, example, mode, hparams):
        return example | {"inputs": example["inputs"][:3]}


@pytest.mark.parametrize("cls", [Drawn, Hooked])
def test_generate_samples_is_seeded_as_in_prepare(tmp_path, cls):
    stored, batching = cls(), Batching(batch_size=8, epochs=1)
    stored.prepare(tmp_path, workers=1)
    before = random.getstate()
    ranks = [cls().stream("train", None, batching, global_rank=r, world_size=2) for r in range(2)]
    streamed = rows([batch for rank in ranks for batch in rank])
    assert streamed == rows(stored.numpy_batches("train", None, batching))
    assert cls is Hooked or random.getstate() == before


def test_a_problems_own_corpus_with_vocabularies_from_a_data_dir(tmp_path, cli):
    with pytest.raises(NotFoundError, match="A stream trains no vocabulary"):
        registry.problem("parsing_english_ptb8k").stream("eval", demo_trees())
    problem = registry.problem("parsing_english_ptb8k")
    problem.prepare(tmp_path, demo_trees(), workers=1)
    stream = registry.problem("parsing_english_ptb8k").stream(
        "eval", demo_trees(), data_dir=tmp_path
    )
    assert rows(stream) == rows(problem.numpy_batches("eval"))


def test_numpy_batches_need_no_tensorflow_and_store_nothing(tmp_path):
    script = f"""
import sys
from utterset import registry
problem = registry.problem("speech_to_text")
stream = problem.stream("eval", {str(demo_speech())!r}, dataset_split="all")
assert sum(len(batch["inputs"]) for batch in stream) == 5
assert "tensorflow" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_process_exits_while_tf_data_reads_a_stream():
    script = f"""
from utterset import registry
problem = registry.problem("speech_to_text", audio_format="log_mel")
live = iter(problem.stream("train", {str(demo_speech())!r}).as_dataset().prefetch(10_000))
next(live)
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=200)


@pytest.mark.parametrize("prefix", ["hf:", ""])
def test_librispeech_and_its_parquet_are_the_same_stored_and_streamed(corpora, tmp_path, prefix):
    found = []
    for number, source in enumerate(
        [corpora / "librispeech", f"{prefix}{corpora / 'librispeech_parquet'}"]
    ):
        problem = speech_problem()
        splits = problem.prepare(tmp_path / str(number), source, workers=1)["splits"]
        examples = [example for split in splits for example in problem.examples(split)]
        found.append(sorted([e["inputs"].tobytes(), e["targets"].tobytes()] for e in examples))
        stream = speech_problem().stream("eval", source, dataset_split="all")
        found.append(sorted(rows(stream).values()))
    assert len(found[0]) == 43 and found == [found[0]] * 4


@pytest.mark.parametrize("world_size", [2, 3])
@pytest.mark.parametrize("budget", [{"batch_size": 6}, {"max_seconds": 40}])
def test_librispeech_parquet_on_several_ranks(corpora, world_size, budget):
    def run(rank):
        batching = Batching(**budget, epochs=1, rank=rank, world_size=world_size)
        source = f"hf:{corpora / 'librispeech_parquet'}"
        return lambda **more: speech_problem().stream(
            "train", source, batching, shuffle_n=16, **more
        )

    ranks = [resumed_twice(run(rank), 2, 3) for rank in range(world_size)]
    assert len({len(batches) for batches in ranks}) == 1
    assert len({audio for audio, _ in rows(sum(ranks, [])).values()}) == 43  # noqa: RUF017
    assert same(ranks[0], run(0)())


@pytest.mark.parametrize("prefix", ["", "hf:"])
def test_a_missing_shard_is_a_fault(tmp_path, caplog, prefix):
    folder = write_speech(tmp_path / "set", train=[1, 1, 1])
    next(folder.rglob("train-00001-*")).unlink()
    arguments = "train", f"{prefix}{folder}", Batching(batch_size=2, epochs=2)
    with pytest.raises(DataError, match="only 2 of the 3 shards"):
        list(speech_problem().stream(*arguments))
    assert len(indices(speech_problem().stream(*arguments, on_error="skip"))) == 4
    [warning] = [r.getMessage() for r in caplog.records if r.levelname == "WARNING"]
    assert "only 2 of the 3 shards" in warning


@pytest.mark.parametrize(("ids", "warnings"), [("abcdef", 0), ("abcabc", 1)])
def test_a_repeated_id_is_warned_of_once(tmp_path, caplog, ids, warnings):
    path = tmp_path / "train-00000-of-00001.csv"
    path.write_text("id,inputs,targets\n" + "".join(f"{name},x,y\n" for name in ids))
    stream = text_problem().stream("train", path, Batching(batch_size=2, epochs=2), shuffle_n=2)
    assert len(indices(stream)) == 12
    assert caplog.text.count("have the id") == warnings
    assert caplog.text.count("examples 0 and 3 have the id a") == warnings
