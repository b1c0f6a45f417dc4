"""Trains the vocabularies that a mixture's members must share."""

import heapq
import itertools
import logging
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from utterset.audio.decoding import Clip, Waveform, decode, stated_length
from utterset.data import preparation, vocabularies
from utterset.data.building import Options
from utterset.data.folder import DataFolder
from utterset.data.training import texts_of
from utterset.encoders import ClassLabelEncoder, LabelEncoder, TokenTextEncoder
from utterset.encoders.identity import is_registered, is_trained, recipe
from utterset.errors import DataError
from utterset.features import Audio
from utterset.features.base import Features
from utterset.pipeline.preprocessing import Preprocessing
from utterset.preparing.rows import Row

Rates = Callable[[Mapping[str, float]], Mapping[str, float]]
"""From the members' sizes to how fast training goes through each, both by label."""

_CHUNK_ROWS = 4096
_log = logging.getLogger(__name__)


@dataclass(eq=False)
class _Corpus:
    """One store's training examples. A problem and its `_rev` are two labels of one corpus."""

    folder: DataFolder
    labels: list[str] = field(default_factory=list)
    features: Features = field(default_factory=dict)
    """Empty if its ids are made by other means than `prepare`."""
    kept: dict[str, Any] | None = None
    """The encoders of prepared data that stays."""
    examples: int = 0
    size: float = 0
    """In the mixture's unit."""
    chunks: list[Path] = field(default_factory=list)
    """Files with the texts of the first `spooled` examples, by feature."""
    spooled: int = 0
    encoded: set[str] = field(default_factory=set)
    """The features that its source gives as ids, with their vocabulary."""


_Group = dict[_Corpus, list[str]]
"""The stored features whose ids must mean the same."""


def shared_encoders(
    mixture: str,
    members: Mapping[str, DataFolder],
    options: Options,
    unit: str,
    rates: Rates,
    most: int | None,
) -> dict[Path, dict[str, Any]]:
    """By store and feature, what to use in place of training. `most` limits the examples."""
    corpora: dict[Path, _Corpus] = {}
    for label, folder in members.items():
        corpora.setdefault(folder.folder, _Corpus(folder)).labels.append(label)
    for corpus in corpora.values():
        corpus.features, corpus.kept = preparation.outlook(corpus.folder, options)
    lent: dict[Path, dict[str, Any]] = {place: {} for place in corpora}
    groups = _groups(members, corpora)
    groups = [group for group in groups if any(corpus.kept is None for corpus in group)]
    if not groups:
        return lent
    beside = next(iter(corpora)).parent
    beside.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".vocabulary-", dir=beside) as scratch:
        for group in groups:
            if (encoder := _kept_encoder(mixture, group)) is None:
                for corpus in group:
                    if not corpus.examples:
                        _spool(corpus, options, unit, Path(tempfile.mkdtemp(dir=scratch)))
                if any(corpus.encoded.intersection(names) for corpus, names in group.items()):
                    continue
                encoder = _trained(mixture, group, rates, most)
            for corpus, names in group.items():
                lent[corpus.folder.folder] |= dict.fromkeys(names, encoder)
    return lent


def _groups(members: Mapping[str, DataFolder], corpora: Mapping[Path, _Corpus]) -> list[_Group]:
    """Those in which several untrained encoders, all set alike, would each learn their own ids."""
    # An encoder belongs with every other that the model sees under one of its names.
    joined: list[tuple[set[Any], dict[tuple[_Corpus, str], Any]]] = []
    for folder in members.values():
        corpus = corpora[folder.folder]
        encoders = vocabularies.encoders_of(corpus.features)
        sources = Preprocessing(folder.spec.reverse, folder.spec.copy).sources(corpus.features)
        for name, encoder in encoders.items():
            ties = {(corpus, id(encoder)), *(seen for seen in sources if sources[seen] == name)}
            found = {(corpus, name): encoder}
            for other in [each for each in joined if each[0] & ties]:
                joined.remove(other)
                ties, found = ties | other[0], other[1] | found
            joined.append((ties, found))
    groups = []
    for _, found in joined:
        if len({(corpus, id(encoder)) for (corpus, _), encoder in found.items()}) < 2:
            continue
        first, *others = found.values()
        trainable = all(is_registered(e) and not is_trained(e) for e in found.values())
        if trainable and all(recipe(other) == recipe(first) for other in others):
            groups.append(group := _Group())
            for corpus, name in found:
                group.setdefault(corpus, []).append(name)
    return groups


def _kept_encoder(mixture: str, group: _Group) -> Any:
    """That of a member which is prepared already, since its ids cannot change."""
    for corpus, names in group.items():
        if corpus.kept is not None:
            _log.warning(
                "%s: %s is prepared already, so its %s vocabulary is given to %s. To train a new "
                "one over all members, run prepare with --overwrite.",
                mixture,
                corpus.labels[0],
                names[0],
                ", ".join(other.labels[0] for other in group if other.kept is None),
            )
            return corpus.kept[names[0]]
    return None


def _spool(corpus: _Corpus, options: Options, unit: str, scratch: Path) -> None:
    """Puts the texts aside, since no share is known until every member has been measured."""
    most = corpus.folder.spec.max_samples_for_vocab
    texts = {name: corpus.features[name] for name in vocabularies.encoders_of(corpus.features)}
    with preparation.survey(corpus.folder, options) as scan:
        rows, corpus.encoded = scan.rows("train"), set(scan.vocabularies)
        while chunk := list(itertools.islice(rows, _CHUNK_ROWS)):
            found = [{n: list(texts_of([row], {n: f})) for n, f in texts.items()} for row in chunk]
            corpus.examples += len(chunk)
            if unit == "hours":
                corpus.size += sum(_seconds(row, corpus.features) for row in chunk)
            elif unit == "tokens":
                # Characters stand for tokens, which there are none of yet.
                every = (text for row in found for own in row.values() for text in own)
                corpus.size += sum(len(string) for text in every for _, string in _spans(text))
            else:
                corpus.size += len(chunk)
            if found := found[: None if most is None else most - corpus.spooled]:
                corpus.chunks.append(scratch / str(len(corpus.chunks)))
                corpus.chunks[-1].write_bytes(pickle.dumps(found))
                corpus.spooled += len(found)


def _seconds(row: Row, features: Features) -> float:
    audio = {name: each for name, each in features.items() if isinstance(each, Audio)}
    return sum(_duration(row.fields[name], each) for name, each in audio.items())


def _duration(value: Clip | Waveform, feature: Audio) -> float:
    if isinstance(value, Clip):
        if value.duration_seconds:
            return value.duration_seconds
        try:
            if stated := stated_length(value):
                return stated[0] / stated[1]
            value = decode(value, feature.raw_sample_rate)
        except (DataError, OSError):
            return 0.0  # Preparing the member will say what is wrong.
    return len(value.samples) / value.sample_rate if value.sample_rate > 0 else 0.0


def _trained(mixture: str, group: _Group, rates: Rates, most: int | None) -> Any:
    first, names = next(iter(group.items()))
    encoder = first.features[names[0]].encoder
    if not (corpora := [corpus for corpus in group if corpus.examples]):
        raise DataError(
            f"No member of {mixture} has training examples to learn the {names[0]} vocabulary "
            f"from. Add a training split, or give {names[0]}_encoder a vocabulary."
        )
    speeds = rates({label: corpus.size for corpus in corpora for label in corpus.labels})
    drawn = [corpus.examples * sum(map(speeds.__getitem__, corpus.labels)) for corpus in corpora]
    total = sum(corpus.spooled for corpus in corpora)
    scale = min(total, most or total) / (sum(drawn) or 1)
    parts = [
        _sample(corpus, group[corpus], round(count * scale), _symbols_for(encoder))
        for corpus, count in zip(corpora, drawn, strict=True)
    ]
    # Mixed all the way through, for an encoder that reads only so much.
    return encoder.train(text for _, text in heapq.merge(*parts, key=lambda pair: pair[0]))


def _sample(
    corpus: _Corpus, names: Sequence[str], count: int, symbols: Callable[[Any], Iterable[Any]]
) -> Iterator[tuple[float, Any]]:
    """The texts of `count` evenly spaced examples, each with how far through the corpus it is.

    Any other text that has a new symbol is added, or a small share could not be encoded.
    """
    seen, total = set[Any](), corpus.spooled
    rows = (row for chunk in corpus.chunks for row in pickle.loads(chunk.read_bytes()))
    for i, row in enumerate(rows):
        times = -i * count // total - -(i + 1) * count // total
        texts = [text for name in names for text in row[name]]
        for turn in range(times):
            yield from (((i + turn / times) / total, text) for text in texts)
        for text in texts if count < total else ():
            known = len(seen)
            seen.update(symbols(text))
            if not times and len(seen) > known:
                yield i / total, text


def _symbols_for(encoder: Any) -> Callable[[Any], Iterable[Any]]:
    """What the encoder cannot encode unless it has seen it."""
    if isinstance(encoder, ClassLabelEncoder):
        return lambda text: [text]
    cut = str.split if isinstance(encoder, TokenTextEncoder | LabelEncoder) else set
    return lambda text: ((lang, each) for lang, string in _spans(text) for each in cut(string))


def _spans(text: Any) -> list[tuple[str | None, str]]:
    if isinstance(text, list):
        return [(span["lang"], span["str"]) for span in text]
    return [(None, str(text))]
