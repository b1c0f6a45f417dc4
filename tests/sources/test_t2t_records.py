import shutil

import pytest
from sources.made_up import PAIRS, recognised

from utterset import registry
from utterset.encoders import SubwordTextEncoder
from utterset.errors import DataError, MismatchError, NotFoundError
from utterset.sources import T2tRecordsSource

VOCABULARY = "vocab.translate_ende_wmt32k.32768.subwords"


def test_wmt_decodes_to_english_and_german(corpora, tmp_path):
    problem = registry.problem("text_to_text")
    problem.prepare(tmp_path, corpora / "t2t_wmt", workers=1)
    example, encoders = problem.examples("train")[0], problem.get_feature_encoders()
    assert encoders["inputs"].decode(example["inputs"]).startswith("Madam President")
    assert encoders["targets"].decode(example["targets"]).startswith("Frau Präsidentin")
    assert example["targets"].tolist().count(1) == 1


def test_another_vocabulary_of_the_same_name_is_refused(corpora, tmp_path):
    source = T2tRecordsSource(vocabulary=f"other_vocab/{VOCABULARY}")
    encoder = SubwordTextEncoder(str(corpora / "t2t_wmt" / "other_vocab" / VOCABULARY))
    settings = {"source": corpora / "t2t_wmt", "source_format": source, "shared_encoder": encoder}
    problem = registry.problem("text_to_text", **settings)
    message = r"not the vocabulary that made these inputs.*T2tRecordsSource\.vocabulary"
    with pytest.raises(MismatchError, match=message):
        problem.prepare(tmp_path, workers=1)
    with pytest.raises(MismatchError, match=message):
        next(iter(problem.stream("train")))


def test_a_missing_vocabulary_and_a_cut_off_file(corpora, tmp_path):
    name = "translate_ende_wmt32k-train-00000-of-00001"
    (tmp_path / name).write_bytes((corpora / "t2t_wmt" / name).read_bytes()[:-9])
    with pytest.raises(NotFoundError, match="need their vocabulary"):
        recognised(tmp_path, PAIRS)
    shutil.copy(corpora / "t2t_wmt" / VOCABULARY, tmp_path)
    with pytest.raises(DataError, match="cut off"):
        recognised(tmp_path, PAIRS)
