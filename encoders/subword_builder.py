"""Builds the subword vocabulary that Tensor2Tensor would, from word counts.

Each round, Tensor2Tensor counts every substring that starts where a piece starts. From the longest
down, it keeps those that reach a threshold and takes their counts off their prefixes. On a tree of
the words' suffixes that is one pass from the leaves up: a node that is not kept hands its count to
its parent. The tree does not depend on the threshold, so it is built once for all rounds.
"""

import logging
import reprlib
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from utterset.encoders.checks import ordered
from utterset.encoders.text import EOS, PAD
from utterset.encoders.words import ESCAPE_CHARACTERS, Escaper
from utterset.errors import ConfigError, DataError

_log = logging.getLogger(__name__)

# The work on one word can grow with the square of its length.
MAX_WORD_LENGTH = 10_000
_CODE_POINTS = 0x110000

_Indices = NDArray[np.intp]


class _SuffixTree:
    """The substrings that can become pieces, with the text's positions as their places.

    A substring that always goes on in the same way has no node: it has the count of the longer
    one, which would be kept first. That holds the tree to two nodes a position. Node 0 is the
    root, and every single character has a node.
    """

    def __init__(self, text: str, reach: _Indices) -> None:
        """`reach` is the length of the longest substring to count from each position."""
        codes = np.frombuffer(text.encode("utf-32-le"), "<u4")
        room = 2 * len(text) + len(set(text)) + 1
        parent, length, place, passing = (np.zeros(room, np.intp) for _ in range(4))
        self.leaf = np.zeros(len(text), np.intp)
        """The node of the longest substring at each position."""
        self.levels: list[slice] = []
        """Runs of nodes, each with its parents in earlier runs. The first is the characters."""
        active, depth, size = np.arange(len(text)), 0, 1
        while len(active):
            keys = self.leaf[active] * _CODE_POINTS + codes[active + depth]
            order = keys.argsort(kind="stable")
            active, depth = active[order], depth + 1
            firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
            sizes = np.diff(firsts, append=len(active))
            places = active[firsts]
            nodes = self.leaf[places]
            # Where all of a node's positions go on together, the node only grows longer.
            is_new = sizes != passing[nodes]
            if added := int(is_new.sum()):
                level = slice(size, size + added)
                parent[level], place[level] = nodes[is_new], places[is_new]
                nodes[is_new] = np.arange(size, size + added)
                self.levels.append(level)
                size += added
            self.leaf[active] = nodes.repeat(sizes)
            if depth == 1:
                length[nodes] = 1
            else:
                passing[nodes] = sizes
                length[nodes] = np.where(sizes == 1, reach[places], depth)
            active = active[length[self.leaf[active]] < reach[active]]
        self.parent, self.length, self.place = (a[:size].copy() for a in (parent, length, place))

    def remaining_counts(self, counts: NDArray[np.float64], threshold: float) -> None:
        """Adds to each node, in place, the counts below it that no kept node has taken."""
        for level in reversed(self.levels[1:]):
            own = counts[level]
            np.add.at(counts, self.parent[level], np.where(own < threshold, own, 0.0))

    def longest_matches(self, is_kept: NDArray[np.bool_]) -> _Indices:
        """For each node, the length of the longest piece that begins it."""
        longest: _Indices = np.where(is_kept, self.length, 1)
        for level in self.levels[1:]:
            np.maximum(longest[level], longest[self.parent[level]], out=longest[level])
        return longest


class _Attempt(NamedTuple):
    """The outcome of one threshold. Only the best attempt's pieces are ever spelt out."""

    size: int
    counts: NDArray[np.float64]
    is_kept: NDArray[np.bool_]


class SubwordBuilder:
    """Makes lists of pieces, in the order of their ids, from one set of word counts."""

    def __init__(
        self,
        word_counts: Mapping[str, int],
        reserved_tokens: Sequence[str] | None = None,
        max_subtoken_length: int | None = None,
        rounds: int = 4,
    ) -> None:
        check_settings(reserved_tokens, max_subtoken_length)
        if rounds < 1:
            raise ConfigError(f"num_iterations must be 1 or more, not {rounds!r}.")
        self._rounds = rounds
        reserved = reserved_tokens or (PAD, EOS)
        counts = _usable_counts(word_counts)
        # UTF-8 cannot hold a lone surrogate, so one stays out of the alphabet and is escaped.
        characters = ESCAPE_CHARACTERS.union(*word_counts, *reserved)
        self._alphabet = [char for char in characters if not "\ud800" <= char <= "\udfff"]
        escape = Escaper(self._alphabet).escape
        self._reserved = [escape(token) for token in reserved]

        words = [escape(word) for word in counts]
        self._text = "".join(words)
        lengths = np.fromiter(map(len, words), np.intp, len(words))
        ends = lengths.cumsum()
        self._word_starts = ends - lengths
        self._weights = np.fromiter(counts.values(), np.float64, len(words)).repeat(lengths)
        self._to_word_end = ends.repeat(lengths) - np.arange(len(self._text))
        # Reserved pieces are matched whatever their counts. Each ends in `_`, as only words do.
        self._reserved_match = np.zeros(len(self._text), np.intp)
        for piece in self._reserved:
            start = -1
            while (start := self._text.find(piece, start + 1)) >= 0:
                self._reserved_match[start] = len(piece)

        reach = self._to_word_end
        if max_subtoken_length is not None:
            reach = np.minimum(reach, min(max_subtoken_length - 1, len(self._text)))
        self._tree = _SuffixTree(self._text, reach)
        # The first round's pieces are single characters, so one starts at every position.
        self._first_counts = self._count(np.arange(len(self._text)))

    def with_threshold(self, min_count: float) -> list[str]:
        """The pieces that occur `min_count` times or more."""
        return self._pieces(self._attempt(min_count))

    def with_size(self, target_size: int, low: float = 1, high: float = 1000) -> list[str]:
        """The pieces nearest in number to `target_size`, by bisecting the threshold."""
        if low > high:
            raise ConfigError(f"min_val ({low}) must not be above max_val ({high}).")
        best, sizes = None, []
        while True:
            threshold = (low + high) // 2
            attempt = self._attempt(threshold)
            sizes.append(attempt.size)
            miss = abs(attempt.size - target_size)
            if best is None or miss < abs(best.size - target_size):
                best = attempt
            if miss * 100 < target_size:
                return self._pieces(best)
            if low >= high or threshold < 2:
                break
            if attempt.size > target_size:
                low = threshold + 1
            else:
                high = threshold - 1
        if max(sizes) < target_size:
            message = "The text cannot fill a vocabulary of %d pieces. The largest found has %d."
            _log.warning(message, target_size, best.size)
        elif min(sizes) > target_size:
            message = "The text needs more than %d pieces. The smallest vocabulary found has %d."
            _log.warning(message, target_size, best.size)
        return self._pieces(best)

    def _attempt(self, threshold: float) -> _Attempt:
        threshold = max(threshold, 1)
        counts = self._first_counts.copy()
        for rounds_left in reversed(range(self._rounds)):
            self._tree.remaining_counts(counts, threshold)
            is_kept = (counts >= threshold) & (self._tree.length > 1)
            if rounds_left:
                counts = self._count(self._piece_starts(is_kept))
        size = len(self._reserved) + len(self._alphabet) + int(is_kept.sum())
        return _Attempt(size, counts, is_kept)

    def _count(self, starts: _Indices) -> NDArray[np.float64]:
        counts = np.zeros(len(self._tree.parent))
        np.add.at(counts, self._tree.leaf[starts], self._weights[starts])
        return counts

    def _piece_starts(self, is_kept: NDArray[np.bool_]) -> _Indices:
        """Where pieces start when all the words are cut at once, a piece a step."""
        longest = self._tree.longest_matches(is_kept)
        starts = [self._word_starts]
        while len(here := starts[-1]):
            steps = np.maximum(longest[self._tree.leaf[here]], self._reserved_match[here])
            starts.append((here + steps)[steps < self._to_word_end[here]])
        return np.concatenate(starts)

    def _pieces(self, attempt: _Attempt) -> list[str]:
        tree = self._tree
        nodes = np.flatnonzero(attempt.is_kept | (tree.length == 1))
        counts = dict.fromkeys(self._alphabet, 0.0)
        for place, length, count in zip(
            tree.place[nodes].tolist(),
            tree.length[nodes].tolist(),
            attempt.counts[nodes].tolist(),
            strict=True,
        ):
            counts[self._text[place : place + length]] = count
        return self._reserved + sorted(counts, key=lambda p: (counts[p], p), reverse=True)


def check_settings(reserved_tokens: Sequence[str] | None, max_subtoken_length: int | None) -> None:
    """Refuses settings that no vocabulary can be built with."""
    if reserved_tokens is not None and not (
        ordered("reserved_tokens", reserved_tokens)[:2] == [PAD, EOS]
        and all(isinstance(token, str) and token for token in reserved_tokens)
    ):
        raise ConfigError(
            f"reserved_tokens is a list of strings that starts with {PAD!r} and {EOS!r}, not "
            f"{reprlib.repr(reserved_tokens)}. Give RESERVED_TOKENS plus your own."
        )
    if max_subtoken_length is not None and (
        type(max_subtoken_length) is not int or max_subtoken_length < 2
    ):
        raise ConfigError(
            "Pieces are shorter than max_subtoken_length, so it must be an integer of 2 or more, "
            f"not {max_subtoken_length!r}."
        )


def _usable_counts(word_counts: Mapping[str, int]) -> dict[str, int]:
    for word, count in word_counts.items():
        if not isinstance(word, str) or not isinstance(count, (int, Real)) or count < 0:
            raise DataError(
                "token_counts maps each word to a count of 0 or more, not "
                f"{reprlib.repr(word)} to {reprlib.repr(count)}."
            )
    counts = {word: count for word, count in word_counts.items() if len(word) <= MAX_WORD_LENGTH}
    if len(counts) < len(word_counts):
        _log.warning(
            "Words of over %d characters add only their characters to the vocabulary, and can "
            "still be encoded. The text has %d, such as %s.",
            MAX_WORD_LENGTH,
            len(word_counts) - len(counts),
            reprlib.repr(max(word_counts, key=len)),
        )
    return counts
