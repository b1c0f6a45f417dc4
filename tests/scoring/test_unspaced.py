import re

import pytest

from utterset.scoring import score

CLAUSES = {
    "Chinese": ["我们 今天 下午 去 公园 散步", "他 昨天 在 家里 看 了 一本 书"],
    "Japanese": ["私 は 毎朝 コーヒー を 飲み ます"],
    "Thai": ["วันนี้ เรา ไป เดิน เล่น ที่ สวน"],
    "Lao": ["ມື້ນີ້ ພວກເຮົາ ໄປ ຕະຫຼາດ ນຳກັນ"],
    "Khmer": ["ថ្ងៃនេះ យើង ទៅ ផ្សារ ជាមួយ គ្នា"],
    "Burmese": ["ဒီနေ့ ကျွန်တော် ဈေး ကို သွား မယ်"],
    "Tibetan": ["ང་ དེ་རིང་ ཁྲོམ་ ལ་ འགྲོ་ གི་ ཡིན"],
}
UNSPACED = {name: [text.replace(" ", "") for text in texts] for name, texts in CLAUSES.items()}
each_script = pytest.mark.parametrize("script", CLAUSES)


def scored(references, hypotheses, metric, **options):
    return score(references, hypotheses, metric, resamples=0, **options)


def advised(note, flag):
    return re.search(rf"--{flag}=(\w+)", note)[1]


@each_script
@pytest.mark.parametrize("tokenizer", ["13a", "none"])
def test_bleu_names_the_tokenizer_that_splits_the_script(script, tokenizer):
    texts = UNSPACED[script]
    (note,) = scored(texts, texts, "bleu", tokenizer=tokenizer)["notes"]
    assert note.startswith(f"The {script} text")
    followed = scored(texts, texts, "bleu", tokenizer=advised(note, "tokenizer"))
    assert (followed["bleu"], followed["notes"]) == (100, [])


@each_script
def test_wer_names_cer(script):
    texts = UNSPACED[script]
    output = [texts[0][:-1], *texts[1:]]
    (note,) = scored(texts, output, "wer")["notes"]
    followed = scored(texts, output, advised(note, "metric"))
    assert followed["cer"] == pytest.approx(100 / len("".join(texts)))
    assert followed["notes"] == []


@each_script
def test_text_that_was_given_spaces_gets_no_note(script):
    assert scored(CLAUSES[script], CLAUSES[script], ["wer", "cer", "bleu"])["notes"] == []


@pytest.mark.parametrize("order", [1, -1])
def test_spaces_on_one_side_only(order):
    sides = [CLAUSES["Chinese"], UNSPACED["Chinese"]][::order]
    wer, cer = scored(*sides, ["wer", "cer"])["notes"]
    assert "WER counts" in wer and "each space as an error" in cer
    followed = scored(*sides, advised(cer, "metric"))
    assert (followed["chrf"], followed["notes"]) == (100, [])


def test_zh_splits_only_chinese():
    texts = UNSPACED["Chinese"] + UNSPACED["Thai"] + UNSPACED["Japanese"]
    (note,) = scored(texts, texts, "bleu", tokenizer="zh")["notes"]
    assert note.startswith("The Thai and Japanese text") and advised(note, "tokenizer") == "char"


@pytest.mark.parametrize(
    ("texts", "count"),
    [
        (["开灯", "你好吗"], 1),
        (["we went to the park"] * 50 + UNSPACED["Chinese"], 1),
        (["he wrote 中华人民共和国 on the board that morning"], 0),
        (["是", "不"], 0),
    ],
    ids=["commands", "a minority", "a quotation", "single characters"],
)
def test_how_much_of_the_script_it_takes(texts, count):
    assert len(scored(texts, texts, "wer")["notes"]) == count


def test_only_the_unspaced_translations_of_a_real_text_are_noted(corpora):
    noted = set()
    for path in (corpora / "udhr").glob("*.txt"):
        lines = [line for line in path.read_text("utf-8").splitlines() if line.strip()][:25]
        if lines and scored(lines, lines, "wer")["notes"]:
            noted.add(path.stem)
    assert noted == {
        *("cmn_hans", "cmn_hant", "jpn", "tha", "lao", "khm", "mya", "bod", "dzo", "iii", "amh")
    }
