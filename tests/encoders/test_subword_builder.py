import json
from collections import Counter

import pytest
from encoder_samples import json_lines
from hypothesis import example, given, settings
from hypothesis import strategies as st

from utterset.encoders.subword_builder import MAX_WORD_LENGTH, SubwordBuilder
from utterset.encoders.text_encoder import RESERVED_TOKENS
from utterset.encoders.words import split_words
from utterset.errors import ConfigError, DataError

COUNTS = {"low": 5, "lower": 2, "newest": 6, "widest": 3}


def plain_build(word_counts, threshold, reserved, limit, rounds):
    """The algorithm as it is stated, on strings, with no tree."""

    def escape(word):
        return word.replace("\\", "\\\\").replace("_", "\\u").replace("\n", "\\10;") + "_"

    alphabet = set("".join([*word_counts, *reserved, "\\_u;0123456789"]))
    pieces = list(alphabet)
    for _ in range(rounds):
        counts = Counter()
        for word, count in word_counts.items():
            rest = escape(word)
            while rest:
                for end in range(1, min(len(rest) + 1, limit or 1000)):
                    counts[rest[:end]] += count
                rest = rest[max(len(p) for p in pieces if rest.startswith(p)) :]
        kept = set(alphabet)
        for string in sorted(counts, key=len, reverse=True):
            if counts[string] >= threshold:
                kept.add(string)
                for end in range(1, len(string)):
                    counts[string[:end]] -= counts[string]
        pieces = [*map(escape, reserved), *sorted(kept, key=lambda p: (counts[p], p))[::-1]]
    return pieces


@settings(max_examples=300)
@given(
    st.dictionaries(
        st.text("ab", max_size=9) | st.text("ab_\\\n中😀", max_size=5), st.integers(0, 9)
    ),
    st.integers(1, 12),
    st.sampled_from([RESERVED_TOKENS, [*RESERVED_TOKENS, "ab", "a_"]]),
    st.sampled_from([None, 2, 3, 6]),
    st.integers(1, 4),
)
@example({"ab": 1, "bb": 2, "b": 1}, 4, [*RESERVED_TOKENS, "ab"], None, 2)
def test_the_tree_gives_what_the_plain_algorithm_does(counts, threshold, reserved, limit, rounds):
    built = SubwordBuilder(counts, reserved, limit, rounds).with_threshold(threshold)
    assert built == plain_build(counts, threshold, reserved, limit, rounds)


def test_golden_tiny_builds(golden):
    cases = json_lines(golden / "t2t" / "vocab_build_cases.jsonl")
    assert len(cases) == 3
    for case in cases:
        builder = SubwordBuilder(case["word_counts"], rounds=case["rounds"])
        assert builder.with_threshold(case["min_count"]) == case["vocab"]


def test_golden_size_at_every_threshold_of_the_searches(golden):
    lines = (golden / "t2t" / "austen_train.txt").read_text("utf-8").split("\n")
    builder = SubwordBuilder(Counter(word for line in lines for word in split_words(line)))
    searches = json.loads((golden / "t2t" / "vocab_build_stats.json").read_bytes())
    sizes = dict(pair for s in searches.values() for pair in s["search_min_count_and_size"])
    assert len(sizes) == 15
    assert {threshold: len(builder.with_threshold(threshold)) for threshold in sizes} == sizes


def test_a_size_that_is_met_is_silent(caplog):
    builder = SubwordBuilder(COUNTS)
    assert builder.with_size(36, 1, 6) == builder.with_threshold(3)
    assert not caplog.records


def test_a_size_that_cannot_be_met_gives_the_nearest_and_says_so(caplog):
    builder = SubwordBuilder(COUNTS)
    sizes = [len(builder.with_threshold(threshold)) for threshold in range(1, 20)]
    assert len(builder.with_size(8192)) == max(sizes)
    assert f"of 8192 pieces. The largest found has {max(sizes)}" in caplog.text
    assert len(builder.with_size(5)) == min(sizes)
    assert f"more than 5 pieces. The smallest vocabulary found has {min(sizes)}" in caplog.text


def test_a_huge_word_adds_only_its_characters(caplog):
    pieces = SubwordBuilder({**COUNTS, "xy" * 5_000_000: 1}).with_threshold(1)
    assert set(pieces) == {*SubwordBuilder(COUNTS).with_threshold(1), "x", "y"}
    assert "over 10000 characters" in caplog.text


def test_a_word_at_the_limit_is_counted(caplog):
    word = "".join(map(str, range(MAX_WORD_LENGTH)))[:MAX_WORD_LENGTH]
    assert f"{word}_" in SubwordBuilder({word: 1}).with_threshold(1)
    assert not caplog.records


def test_wrong_arguments_are_refused():
    with pytest.raises(ConfigError, match="RESERVED_TOKENS plus your own"):
        SubwordBuilder(COUNTS, ["<mask>"])
    with pytest.raises(ConfigError, match="max_subtoken_length"):
        SubwordBuilder(COUNTS, max_subtoken_length=1)
    with pytest.raises(ConfigError, match="num_iterations"):
        SubwordBuilder(COUNTS, rounds=0)
    with pytest.raises(ConfigError, match="min_val"):
        SubwordBuilder(COUNTS).with_size(50, 10, 1)
    with pytest.raises(DataError, match="'low' to -1"):
        SubwordBuilder({"low": -1})
