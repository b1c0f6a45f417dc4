import json

import pytest

from utterset import DataError
from utterset.sources import read_conll, read_conllu, read_squad


def test_conll_is_the_same_however_it_is_saved():
    clean = "-DOCSTART- -X- O\n\n#EU NNP B-ORG\n\u00a0 NN O\n\nGo VB O\n"
    saved = "\ufeff" + clean.replace(" ", "\t").replace("\n\n", "\n\t\n").replace("\n", "\r\n")
    for text in (clean, saved, clean.replace(" ", "  ").rstrip()):
        assert list(read_conll(text, "f")) == [
            ("f:3", [["#EU", "\u00a0"], ["NNP", "NN"], ["B-ORG", "O"]]),
            ("f:6", [["Go"], ["VB"], ["O"]]),
        ]


@pytest.mark.parametrize(
    ("text", "message"),
    [("a O\n\nb\n", "f:3: the number of columns is 1 here"), ("a\tO\n\tO", "f:2: column 1 is")],
)
def test_conll_refuses_uneven_rows(text, message):
    with pytest.raises(DataError, match=message):
        list(read_conll(text, "f"))


def conllu(*rows):
    line = "{}\t{}\t_\tX\t_\t_\t{}\tdep\t_\t_".format
    return "\n".join(row if row[:1] in "#" else line(*row.split()) for row in rows)


def test_conllu_tells_words_from_tokens_and_empty_nodes():
    text = conllu("# text = au = x", "1-2 au _", "1 à 3", "2 le 3", "2.1 e _", "3 x 0", "", "1 y _")
    first, second = read_conllu(text, "f")
    assert first.comments == {"text": "au = x"}
    assert [(word.form, word.head) for word in first.words] == [("à", 3), ("le", 3), ("x", 0)]
    assert first.tokens == [("au", 2), ("x", 1)]
    assert (second.place, second.words[0].head) == ("f:8", None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (conllu("1 a 0") + "\n2\tb\t_", "f:2: CoNLL-U has 10 fields"),
        (conllu("1 a 0", "1 b 0"), "f:2: the ID is 1, but word 2"),
        (conllu("one a 0"), "f:1: the ID is 'one'"),
        (conllu("1-2 ab _", "1 a 0"), "f:2: the sentence ends before its word 2"),
        (conllu("1-2 ab _", "1 a 0", "2-3 bc _"), "f:3: the ID is 2-3"),
        (conllu("1 a 0", "2 b 3"), "f:2: the HEAD is 3"),
        (conllu("1 a 0", "2 b _"), "f:2: the HEAD is _"),
        (conllu("1 a -1"), "f:1: the HEAD is '-1'"),
        (conllu("1 a 0", "2 b 0"), "f:2: this is the sentence's second root"),
        (conllu("1 a 0", "2 b 3", "3 c 2"), "f:2: the heads form a cycle"),
    ],
)
def test_conllu_refuses(text, message):
    with pytest.raises(DataError, match=message):
        list(read_conllu(text, "f"))


def squad(*questions):
    return json.dumps({"data": [{"paragraphs": [{"context": "😀 Rome", "qas": questions}]}]})


def asked(start=2, name=7):
    return {"id": name, "question": "Where?", "answers": [{"text": "Rome", "answer_start": start}]}


def test_a_misplaced_answer_can_be_a_fault():
    right, wrong = read_squad(squad(asked(), asked(3, "b")), "f", strict=False)
    assert (right.id, right.answers, right.starts, right.fault) == ("7", ["Rome"], [2], None)
    assert (wrong.fault.id, wrong.fault.place) == ("b", "f: data[0].paragraphs[0].qas[1]")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"data":\n[', "f:2: this is not one JSON value"),
        ("[]", "f: data is missing"),
        (squad(asked("2")), r"qas\[0\].answers\[0\].answer_start is '2'"),
        (squad(asked(3)), "where the context has 'ome'"),
        (squad(asked(), asked()), r"qas\[1\]: its id 7"),
    ],
)
def test_squad_refuses(text, message):
    with pytest.raises(DataError, match=message):
        list(read_squad(text, "f"))


def test_the_samples_have_the_official_scorers_counts(corpora):
    def read(parser, name):
        return list(parser((corpora / name).read_text("utf-8"), name))

    trees = read(read_conllu, "ud/en_ewt-ud-dev.conllu")
    assert (len(trees), sum(len(each.tokens) for each in trees)) == (161, 2155)
    assert sum(len(each.words) for each in trees) == 2179
    tagged = read(read_conll, "wnut17/emerging.test.annotated")
    assert sum(len(each.columns[0]) for each in tagged) == 23394
    assert len(read(read_conll, "wnut17/wnut17train.conll")) == 300
    assert len(read(read_squad, "squad/dev-v1.1.json")) == 761
