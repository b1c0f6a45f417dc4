"""The trees of the Penn Treebank, and of other corpora of bracketed trees."""

import os
import re
from collections import Counter
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path

from utterset import DataError, NotFoundError
from utterset.problems.corpora.tree_cutting import cut_trees
from utterset.sources import (
    Corpus,
    Fault,
    Note,
    Sample,
    counted,
    fixed_split,
    named_splits,
    portable,
    split_named,
    verdict,
)
from utterset.sources.trees import bracketed, clean_tree, labelled_brackets, linearize, parse_tree

_ENDINGS = (".mrg", ".ptb", ".trees", ".tree", ".parse")
_WSJ_FILE = re.compile(r"wsj_(\d\d)\d\d\.mrg", re.IGNORECASE)
_STARTS_WITH_TREE = re.compile(r"\s*\(\s*[^\s()]*\s*\(")
_SECTIONS = {**dict.fromkeys(range(2, 22), "train"), 22: "dev", 23: "test"}
_STANDARD_SIZES = {"train": 39832, "dev": 1700, "test": 2416}

_Trees = dict[Path, list[Sample | Fault]]


def read_treebank(
    corpus: Corpus, clean: bool = True, style: str = "t2t"
) -> Iterator[Sample | Fault | Note]:
    """Yields each tree, file by file: its words as `inputs`, and its tags as `targets`.

    An id is the file's name and the tree's number in it, from 1: `wsj_0142#7`. The `style` of the
    tags is `t2t` or `vinyals`, and the tree itself is the extra `tree`.
    """
    files = yield from _choose(corpus)
    is_wsj = all(_WSJ_FILE.fullmatch(path.name) for path in files)
    names = {path: path.stem.lower() for path in files} if is_wsj else _names(files)
    trees = {path: list(_read(corpus, path, names[path], clean, style)) for path in files}
    if not any(trees.values()):
        raise corpus.nothing_found("trees", "bracketed trees such as (S (NP (PRP It)) ...)")
    if empty := [path for path in files if not trees[path]]:
        yield Note(f"No trees are in {counted(len(empty), 'file')}: {corpus.listing(empty)}.")
    if is_wsj:
        stated = yield from _sections(trees)
    else:
        stated, notes = named_splits(corpus, files)
        yield from notes
        trees = {path: trees[path] for path in stated} or trees
    splits = yield from _split_of_each(trees, stated)
    sizes = Counter(splits.values())
    reason = None if clean else "its trees keep their traces, which give the answer away"
    if not is_wsj and not stated:
        reason = "it has no WSJ sections"
    elif sizes != Counter(_STANDARD_SIZES):
        found = ", ".join(f"{sizes[split]:,}" for split in _STANDARD_SIZES)
        reason = (
            f"train, dev and test have {found} trees, "
            "where sections 02-21, 22 and 23 have 39,832, 1,700, 2,416"
        )
    yield verdict("Penn Treebank", reason, _STANDARD_SIZES)
    for items in trees.values():
        for item in items:
            yield item if isinstance(item, Fault) else replace(item, split=splits[item.id])


def _choose(corpus: Corpus) -> Generator[Fault | Note, None, list[Path]]:
    """Returns the files to read. Yields what became of the others."""
    untagged = [path for path in corpus.files if path.suffix.lower() == ".prd"]
    others = [path for path in corpus.files if path.suffix.lower() != ".prd"]
    known = [path for path in others if path.suffix.lower() in _ENDINGS]
    wsj = [path for path in known if _WSJ_FILE.fullmatch(path.name)]
    # Beside files of a known kind, others that hold trees are mostly backups and READMEs.
    files = (
        wsj or known or [path for path in others if corpus.is_one_file or _has_trees(corpus, path)]
    )
    if not files and untagged:
        raise NotFoundError(
            f"{corpus.source} has its trees only in .prd files ({corpus.listing(untagged)}), which "
            "have no part-of-speech tags. Give the .mrg files: the LDC ships them in parsed/mrg "
            "or combined."
        )
    if not files:
        raise corpus.nothing_found(
            "trees",
            f"files that end in {', '.join(_ENDINGS)}, and others that start with a bracketed tree",
        )
    if untagged:
        yield Note(
            f"Passed over {counted(len(untagged), '.prd file')}: "
            "that format has no part-of-speech tags."
        )
    if rest := sorted(
        set(others) - set(files), key=lambda p: (not _has_trees(corpus, p), portable(p.as_posix()))
    ):
        kind = "wsj_SSNN.mrg files" if wsj else "tree files"
        yield Note(
            f"Passed over {counted(len(rest), 'file')} beside the {kind}: {corpus.listing(rest)}."
        )
    return (yield from _one_copy_each(corpus, wsj)) if wsj else files


def _has_trees(corpus: Corpus, path: Path) -> bool:
    lines = corpus.head(path).splitlines()
    # A file that is named for a split still counts when its first tree is damaged.
    starts = range(len(lines) if split_named(path.name) else 1)
    return any(_STARTS_WITH_TREE.match("\n".join(lines[start:])) for start in starts)


def _one_copy_each(corpus: Corpus, files: list[Path]) -> Generator[Fault | Note, None, list[Path]]:
    chosen: dict[str, Path] = {}
    copies = []
    for path in files:
        first = chosen.setdefault(path.name.lower(), path)
        if first == path:
            continue
        try:
            if corpus.text(first, strict=False).split() != corpus.text(path, strict=False).split():
                raise DataError(f"this file differs from {corpus.place(first)}, of the same name.")
            copies.append(path)
        except DataError as error:
            yield corpus.fault(path, error)
    if copies:
        yield Note(
            f"Passed over {counted(len(copies), 'file')} that another folder has too: "
            f"{corpus.listing(copies)}."
        )
    return [path for _, path in sorted(chosen.items())]


def _names(files: list[Path]) -> dict[Path, str]:
    """Each file's path below the folder that all share, without its ending if that will do."""
    shared = os.path.commonpath([path.parent for path in files])
    paths = {path: path.relative_to(shared) for path in files}
    short = {path: portable(name.with_suffix("").as_posix()) for path, name in paths.items()}
    uses = Counter(short.values())
    return {p: short[p] if uses[short[p]] == 1 else portable(paths[p].as_posix()) for p in files}


def _read(
    corpus: Corpus, path: Path, name: str, clean: bool, style: str
) -> Iterator[Sample | Fault]:
    """Yields the trees of one file, with their split left empty."""
    try:
        content, misfit = _text(corpus, path)
    except DataError as error:
        yield corpus.fault(path, error)
        return
    number, file = 0, corpus.place(path)
    for line, text in cut_trees(content):
        # Stray text takes no number, so that deleting it changes no id.
        is_tree = "(" in text
        number += is_tree
        tree_id, place = f"{name}#{number}", f"{file}:{line}"
        try:
            if "\udcff" in text:
                raise DataError(misfit.replace("this line", "this tree", 1))
            tree = clean_tree(parse_tree(text)) if clean else parse_tree(text)
            words, tags = linearize(tree)
            if not words:
                raise DataError("this tree has only -NONE- leaves, so cleaning leaves no words.")
        except DataError as error:
            yield Fault(place, str(error), tree_id if is_tree else None)
        else:
            targets = labelled_brackets(tree) if style == "vinyals" else tags
            fields = {"inputs": words, "targets": targets}
            yield Sample(tree_id, "", fields, place, extras={"tree": bracketed(tree)})


def _text(corpus: Corpus, path: Path) -> tuple[str, str]:
    """The text, and what is wrong with any bytes of it, since those spoil only their own tree."""
    try:
        return corpus.text(path), ""
    except DataError as error:
        return corpus.text(path, strict=False), corpus.fault(path, error).reason


def _sections(trees: _Trees) -> Generator[Note, None, dict[Path, str]]:
    """Returns the split of each file that its section decides. Drops unused files from `trees`."""
    by_section = {path: _SECTIONS.get(int(path.name[4:6])) for path in trees}
    present = {by_section[path] for path, items in trees.items() if _ids(items)}
    if {"train", "dev"} <= present:
        yield Note("Standard splits: train is sections 02-21, dev is 22 and test is 23.")
        if unused := [path for path, split in by_section.items() if split is None]:
            count = sum(len(trees.pop(path)) for path in unused)
            sections = ", ".join(sorted({path.name[4:6] for path in unused}))
            yield Note(
                f"Passed over {counted(count, 'tree')} in sections that the standard splits "
                f"leave out: {sections}."
            )
        return {path: split for path, split in by_section.items() if split}
    lacking = "the dev section, 22" if "train" in present else "the training sections, 02-21"
    yield Note(f"This is a partial corpus: it lacks {lacking}.")
    if "test" not in present or len(present) == 1:
        return {}
    yield Note("Section 23 is test, and the other sections are split.")
    return {path: split for path, split in by_section.items() if split == "test"}


def _split_of_each(trees: _Trees, stated: dict[Path, str]) -> Generator[Note, None, dict[str, str]]:
    """Returns the split of each id: that of its file if stated, and otherwise the fixed one."""
    ids = {path: found for path, items in trees.items() if (found := _ids(items))}
    free = [path for path in ids if path not in stated]
    splits: dict[str, str] = {}
    if len(free) == 1:
        splits, note = fixed_split(ids.pop(free[0]), "tree")
        yield note
    elif free:
        by_file, note = fixed_split(free, "file")
        stated = stated | by_file
        yield note
    return splits | {tree_id: stated[path] for path, found in ids.items() for tree_id in found}


def _ids(items: list[Sample | Fault]) -> list[str]:
    return [item.id for item in items if isinstance(item, Sample)]
