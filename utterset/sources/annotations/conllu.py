"""CoNLL-U, the format of Universal Dependencies."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from utterset.errors import DataError
from utterset.sources.annotations.conll import blocks

_FIELDS = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
_ID = re.compile(r"([0-9]{1,9})(?:([-.])([0-9]{1,9}))?")


class Word(NamedTuple):
    form: str
    lemma: str
    upos: str
    xpos: str
    feats: str
    head: int | None
    """The number of the word that it depends on, from 1. The root has 0, and `_` is None."""
    deprel: str
    deps: str
    misc: str


class Sentence(NamedTuple):
    place: str
    """`file:line` of its first line."""
    comments: dict[str, str]
    """Those of the form `# key = value`, such as `sent_id` and `text`."""
    words: list[Word]
    tokens: list[tuple[str, int]]
    """The text as it is written: each token, and how many words it stands for."""


def read_conllu(text: str, place: str) -> Iterator[Sentence]:
    """Yields the sentences of a CoNLL-U file, with `place`, `comments`, `words` and `tokens`.

    A word has `form`, `lemma`, `upos`, `xpos`, `feats`, `head`, `deprel`, `deps` and `misc`.
    Multiword tokens, such as `3-4`, and empty nodes, such as `8.1`, are not words. A malformed line
    is a `DataError`, and so are heads that make no tree, unless all of a sentence's are `_`.

        for sentence in read_conllu(corpus.text(path), corpus.place(path)):
            tags = [word.upos for word in sentence.words]

    Args:
        text: All of the file.
        place: The file's name, for messages.
    """
    for block in blocks(text):
        sentence, places = Sentence(f"{place}:{block[0][0]}", {}, [], []), []
        covered = 0
        for number, line in block:
            if line.startswith("#"):
                key, equals, value = line[1:].partition("=")
                sentence.comments.update({key.strip(): value.strip()} if equals else {})
                continue
            here = f"{place}:{number}"
            (first, mark, last), cells = _row(line, here)
            if mark == ".":
                continue
            due = len(sentence.words) + 1
            if int(first) != due or (mark and not covered < due <= int(last)):
                raise DataError(
                    f"{here}: the ID is {cells[0]}, but word {due} comes next. Number each "
                    "sentence's words from 1, and put a blank line after the sentence."
                )
            if due > covered:
                covered = int(last or first)
                sentence.tokens.append((cells[1], covered - due + 1))
            if not mark:
                _, form, lemma, upos, xpos, feats, head, deprel, deps, misc = cells
                parent = None if head == "_" else int(head)
                word = Word(form, lemma, upos, xpos, feats, parent, deprel, deps, misc)
                sentence.words.append(word)
                places.append(here)
        if len(places) < max(covered, 1):
            raise DataError(
                f"{place}:{block[-1][0]}: the sentence ends before its word {len(places) + 1}. "
                "Check that the file is whole, and has no blank line inside a sentence."
            )
        _check_tree([word.head for word in sentence.words], places)
        yield sentence


def _row(line: str, place: str) -> tuple[tuple[str, ...], list[str]]:
    """The parts of the ID, and all the fields."""
    cells = line.split("\t")
    if len(cells) != len(_FIELDS):
        raise DataError(
            f"{place}: CoNLL-U has 10 fields with tabs between them, "
            f"and this line has {len(cells)}."
        )
    if "" in cells:
        raise DataError(f"{place}: {_FIELDS[cells.index('')]} is empty. Write _ for no value.")
    if not (found := _ID.fullmatch(cells[0])):
        raise DataError(f"{place}: the ID is {cells[0]!r}. Expected one like 3, 3-4 or 3.1.")
    if not re.fullmatch("_|[0-9]{1,9}", cells[6]):
        raise DataError(f"{place}: the HEAD is {cells[6]!r}. Expected a word's number, 0 or _.")
    return found.groups(""), cells


def _check_tree(given: list[int | None], places: list[str]) -> None:
    if all(head is None for head in given):
        return
    heads = [0]
    for head, place in zip(given, places, strict=True):
        if head is None or head > len(given):
            raise DataError(
                f"{place}: the HEAD is {head or '_'}. Expected 0 for the root, or a word's number "
                f"from 1 to {len(given)}."
            )
        heads.append(head)
    roots = [place for head, place in zip(given, places, strict=True) if head == 0]
    if len(roots) > 1:
        raise DataError(f"{roots[1]}: this is the sentence's second root. One word has HEAD 0.")
    rooted = {0}
    for word in range(1, len(heads)):
        path = set()
        while word not in rooted:
            if word in path:
                raise DataError(
                    f"{places[word - 1]}: the heads form a cycle through this word. "
                    "They must make a tree."
                )
            path.add(word)
            word = heads[word]
        rooted |= path
