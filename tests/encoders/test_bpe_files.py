import json

import huggingface_hub
import pytest
import tokenizers
from encoder_samples import MERGES, save_as_on_windows, write_bpe
from huggingface_hub import errors

from utterset.encoders import BpeEncoder
from utterset.errors import ConfigError, DataError, NotFoundError

TEXT = "the cat <s> sat # on aaaa 日"


@pytest.fixture
def files(tmp_path):
    return write_bpe(tmp_path)


@pytest.fixture
def tokenizer_json(files, tmp_path):
    """Writes the small vocabulary as a `tokenizer.json`, with changes."""

    def write(model=None, **changes):
        spec = json.loads(BpeEncoder(*files).files()["tokenizer.json"])
        spec["model"].update(model or {})
        path = tmp_path / "tokenizer.json"
        path.write_text(json.dumps({**spec, **changes}, indent=1) + "\n")
        return path

    return write


def test_the_library_reads_our_file_and_we_read_the_librarys(files, tokenizer_json, tmp_path):
    ours = BpeEncoder(*files)
    theirs = tokenizers.Tokenizer.from_file(str(tokenizer_json()))
    theirs.save(str(tmp_path / "theirs.json"))
    runnable = theirs.compile() if hasattr(theirs, "compile") else theirs
    assert runnable.encode("the cat é").ids == ours.encode("the cat é")
    again = BpeEncoder(tmp_path / "theirs.json")
    assert (again.encode(TEXT), again.special_ids) == (ours.encode(TEXT), ours.special_ids)
    assert again.decode(again.encode(TEXT)) == TEXT


def test_truncation_padding_dropout_and_added_marks_are_ignored(files, tokenizer_json):
    path = tokenizer_json(
        model={"dropout": 0.9, "merges": list(map(" ".join, MERGES))},
        truncation={"max_length": 2, "strategy": "LongestFirst", "stride": 0},
        padding={"strategy": {"Fixed": 99}, "direction": "Right", "pad_id": 1},
        post_processor={"type": "RobertaProcessing", "sep": ["</s>", 2], "cls": ["<s>", 0]},
    )
    assert BpeEncoder(path).encode(TEXT) == BpeEncoder(*files).encode(TEXT)
    assert BpeEncoder(path).fingerprint == BpeEncoder(*files).fingerprint


def test_added_tokens_count_and_only_ordinary_ones_match(files, tokenizer_json):
    size = BpeEncoder(*files).vocab_size
    added = [
        {"id": size, "content": "dog", "special": False},
        {"id": size + 1, "content": "<|end_of_text|>", "special": True},
    ]
    encoder = BpeEncoder(tokenizer_json(added_tokens=added))
    assert encoder.vocab_size == size + 2
    assert encoder.tokenize("adog") == ["a", "dog"]
    assert encoder.decode(encoder.encode("dog<|end_of_text|>")) == "dog<|end_of_text|>"


def test_files_saved_on_windows_give_the_same_ids(files, tokenizer_json):
    clean, whole = BpeEncoder(*files), tokenizer_json()
    for path in (*files, whole):
        save_as_on_windows(path)
    for encoder in (BpeEncoder(*files), BpeEncoder(whole)):
        assert (encoder.encode(TEXT), encoder.fingerprint) == (
            clean.encode(TEXT),
            clean.fingerprint,
        )


@pytest.mark.parametrize(
    ("file", "line"),
    [(0, '"<pad>" 1,'), (0, '"<pad>": "1",'), (0, '"<pad>": 0,'), (1, "th"), (1, "q q")],
)
def test_a_damaged_line_is_named(files, file, line):
    lines = files[file].read_text("utf-8").split("\n")
    lines[2] = line
    files[file].write_text("\n".join(lines), "utf-8")
    with pytest.raises(DataError, match=f"{files[file].name}:3: "):
        BpeEncoder(*files)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"model": {"type": "WordPiece"}}, "not plain byte-level BPE"),
        ({"pre_tokenizer": {"type": "Whitespace"}}, "not plain byte-level BPE"),
        ({"model": {"merges": [["t", "h"], ["q", "q"]]}}, "merge 2: .*'qq'"),
        ({"added_tokens": [{"content": "x"}]}, "damaged"),
        ({"normalizer": {"type": "NoSuchStep"}}, "refuses"),
    ],
)
def test_a_tokenizer_json_that_cannot_serve(tokenizer_json, changes, said):
    with pytest.raises(DataError, match=rf"tokenizer\.json.*{said}"):
        BpeEncoder(tokenizer_json(**changes))


def test_merges_are_needed_exactly_once(files, tokenizer_json):
    with pytest.raises(ConfigError, match="its own merges"):
        BpeEncoder(tokenizer_json(), files[1])
    files[1].unlink()
    with pytest.raises(NotFoundError, match="merges_file"):
        BpeEncoder(files[0])


def test_a_model_without_tokenizer_json_is_read_from_its_two_files(files, tmp_path, monkeypatch):
    def download(model, file, revision):
        if (model, revision) != ("some/model", "v1"):
            raise OSError("no such model")
        if not (tmp_path / file).exists():
            raise errors.EntryNotFoundError(file)
        return str(tmp_path / file)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    fetched = BpeEncoder.from_pretrained("some/model", revision="v1")
    assert fetched.fingerprint == BpeEncoder(*files).fingerprint
    with pytest.raises(NotFoundError, match=r"'other/model'.*no such model"):
        BpeEncoder.from_pretrained("other/model")
