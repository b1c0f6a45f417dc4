import shutil
from collections import Counter

import pytest

from utterset import Batching, ConfigError, DataError, registry
from utterset.encoders import ByteTextEncoder, LabelEncoder
from utterset.testing import write_timit


def sizes(summary):
    return [split["examples"] for split in summary["splits"].values()]


def gold_output(problem, split):
    """Decodes whole padded rows, as a model's would be."""
    encoder, output = problem.get_feature_encoders()["targets"], {}
    for batch in problem.numpy_batches("eval", None, Batching(batch_size=8), dataset_split=split):
        output.update(
            zip(batch["example_index"], map(encoder.decode, batch["targets"]), strict=True)
        )
    return output


def test_the_whole_corpus_is_standard_until_an_utterance_is_lost(tmp_path):
    corpus = write_timit(tmp_path / "corpus", full=True, phone_seconds=0.001)
    assert Counter(p.parts[-4] for p in corpus.rglob("*.WAV")) == {"TRAIN": 4620, "TEST": 1680}
    problem = registry.problem("timit_phones")
    summary = problem.prepare(tmp_path / "data", corpus, workers=1)
    assert (sizes(summary), summary["facts"]["standard"]) == ([3696, 400, 192], True)
    speakers = [
        {problem.examples(split).extras(i)["speaker"] for i in range(0, size, 8)}
        for split, size in (("dev", 400), ("test", 192))
    ]
    assert [len(names) for names in speakers] == [50, 24]
    assert {"fadg0", "mwjg0"} <= speakers[0] and {"fdhc0", "mwew0"} <= speakers[1]
    scores = problem.score(gold_output(problem, "test"), "test")
    assert (scores["per"], scores["standard"]) == (0, True)
    assert scores["signature"].endswith("|standard:yes")

    next(corpus.glob("*/TEST/*/FDHC0/SX*.WAV")).write_bytes(b"")
    summary = problem.prepare(tmp_path / "lost", corpus, workers=1, on_error="skip")
    assert not summary["facts"]["standard"]
    (note,) = (note for note in summary["notes"] if "standard TIMIT" in note)
    assert note.startswith("This is not the standard TIMIT benchmark: prepare kept 191 of")
    signature = problem.score({}, "test")["signature"]
    assert signature.endswith("standard:no (prepare kept 191 of the 192 examples of test)")


@pytest.mark.parametrize("size", [61, 48, 39, None])
def test_gold_targets_of_the_real_sample_score_perfectly(corpora, tmp_path, size):
    settings = {"num_phones": size} if size else {}
    name = "timit_phones" if size else "timit_characters"
    summary = registry.problem(name, **settings).prepare(
        tmp_path, corpora / "timit_sample", workers=1
    )
    assert (sizes(summary), summary["facts"]["standard"]) == ([72, 24], False)
    assert "by 9, 3, 0 speakers" in summary["facts"]["reason"]
    problem = registry.problem(name)
    hparams = problem.get_hparams(data_dir=tmp_path)
    assert hparams.target_modality == ("ctc_symbol", (size or 28) + 1)
    assert hparams.blank_id == hparams.pad_id["targets"] == 0
    for split in ("train", "dev"):
        scores = problem.score(gold_output(problem, split), split)
        assert [scores[key] for key in scores["details"]] == ([0] if size else [0, 0])
        assert summary["facts"]["reason"] in scores["signature"]
    if size in (61, None):
        examples = problem.examples("dev")
        speaker, sentence = examples.id(0).split("_")
        file = next(corpora.glob(f"timit_sample/*{speaker}/{sentence}.{'phn' if size else 'wrd'}"))
        labels = file.read_text().split()[2::3]
        tokens = hparams.vocabulary["targets"].ids_to_tokens(examples[0]["targets"])
        assert tokens == (labels if size else list(" ".join(labels)))


@pytest.mark.parametrize(
    ("remove", "expected"),
    [
        ([], [32, 16, 8]),
        (["TEST"], [24, 8]),
        (["TRAIN"], [16, 8, 8]),
        (["TEST/*/FADG0", "TEST/*/FAKS0"], [24, 8, 8]),
        (["TRAIN", "TEST/*/FA*"], [8]),
    ],
)
def test_a_partial_copy_prepares(tmp_path, remove, expected):
    corpus = write_timit(tmp_path / "corpus", phone_seconds=0.002)
    for path in [path for pattern in remove for path in corpus.glob(f"TIMIT/{pattern}")]:
        shutil.rmtree(path)
    summary = registry.problem("timit_characters").prepare(tmp_path / "data", corpus, workers=1)
    assert (sizes(summary), summary["facts"]["standard"]) == (expected, False)


def test_an_unknown_phone_is_named_with_its_line(tmp_path):
    corpus = write_timit(tmp_path / "corpus", phone_seconds=0.002)
    next(corpus.glob("*/TRAIN/*/*/SX3.PHN")).write_text("0 1 H#\n1 2 oh\n")
    with pytest.raises(DataError, match=r"SX3.PHN:2: 'oh' is not one of the 61 phones"):
        registry.problem("timit_phones").prepare(tmp_path / "data", corpus, workers=1)


def test_another_encoder_needs_an_id_to_spare_for_the_blank():
    hparams = registry.problem("timit_characters", targets_encoder=ByteTextEncoder()).get_hparams()
    assert (hparams.blank_id, hparams.vocab_size["targets"]) == (0, 258)
    with pytest.raises(ConfigError, match="neither a blank nor a pad"):
        registry.problem("timit_characters", targets_encoder=LabelEncoder(["a"])).get_hparams()
