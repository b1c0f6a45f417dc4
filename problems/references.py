"""A prepared split's references, and the metrics and normalizer that suit it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from utterset.encoders.label_encoder import LabelEncoder
from utterset.encoders.spans import join_spans, read_spans
from utterset.encoders.text_encoder import ClassLabelEncoder, TextEncoder
from utterset.encoders.transcript import TranscriptEncoder
from utterset.errors import ConfigError
from utterset.pipeline.preprocessing import Preprocessing
from utterset.pipeline.view import View
from utterset.problems import loading, vocabularies
from utterset.problems.names import SpaceID
from utterset.scoring import rebuild_tree
from utterset.scoring.normalizers import NamedNormalizer, find_normalizer
from utterset.sources.standard import why_not_standard

if TYPE_CHECKING:
    from utterset.problems.problem import Problem

TREE_SPACES = (SpaceID.PARSE_TOK, SpaceID.PARSE_CHR, SpaceID.ICE_PARSE_TOK)


def reads_as_text(problem: "Problem", encoder: Any) -> bool:
    """The default encoder only stands in, and would give each id less 2."""
    stands_in = type(encoder) is TextEncoder and not problem._overrides("generate_samples")
    return encoder is not None and not stands_in


@dataclass(frozen=True)
class Split:
    """What is to be scored. `targets` is the stored feature that the model predicts."""

    problem: "Problem"
    loader: loading.Loader
    name: str
    targets: str

    @classmethod
    def of(cls, loader: loading.Loader) -> "Split":
        problem, targets = loader.problem, loader.steps.stored_name("targets")
        column = loader.store.manifest.columns.get(targets)
        if column is None or column.kind == "audio":
            found = "no targets" if column is None else f"{column.kind} as its targets"
            raise ConfigError(
                f"score compares text, labels and numbers, but {problem.name} has {found}."
            )
        return cls(problem, loader, loader.split, targets)

    def why_not_standard(self) -> str | None:
        if self.problem._was_reversed or self.problem._was_copy:
            return "the problem is reversed or copied"
        return why_not_standard(self.loader.store.manifest)

    def default_metrics(self) -> list[Any]:
        # A class's own choice is for its own targets, not for those of its `_rev`.
        chosen = self.problem.score_metrics
        if chosen and (
            self.targets == "targets" or "score_metrics" in self.problem._settings.given
        ):
            return list(chosen)
        hparams, columns = self.problem.get_hparams(), self.loader.store.manifest.columns
        if columns[self.targets].kind == "float":
            raise ConfigError(
                f"{self.problem.name} has numbers as its targets, and no metric for them. "
                'Set score_metrics, or name a metric that has compares = "number".'
            )
        encoder = hparams.vocabulary.get("targets")
        is_label = "label" in str(hparams.modality.get("targets"))
        if is_label or isinstance(encoder, ClassLabelEncoder):
            return ["accuracy"]
        if hparams.target_space_id in TREE_SPACES and not self.problem._was_copy:
            return ["evalb"]
        if encoder is None or type(encoder) is TextEncoder:
            return ["accuracy", "wer"]
        hears = "audio" in str(hparams.modality.get("inputs"))
        hears |= any(column.kind == "audio" for column in columns.values())
        if hears or hparams.modality.get("targets") == "ctc_symbol":
            return ["wer", "cer"]
        return ["bleu", "chrf", "accuracy"]

    def references(
        self, kind: str, extras: Sequence[dict[str, Any]], as_written: bool
    ) -> list[Any]:
        """Each example's targets, as the kind of value that a metric `compares`."""
        if self.loader.store.manifest.columns[self.targets].kind == "float":
            if kind not in ("number", "any"):
                raise ConfigError(
                    f"{self.problem.name} has numbers as its targets. "
                    'Name a metric that has compares = "number".'
                )
            read = self._values(self.targets)
            return [row[0] if len(row) == 1 else row for row in map(read, range(len(extras)))]
        if kind == "tree":
            return self.trees(extras)
        texts = self.texts(self.targets, extras, as_written or kind != "text")
        return [text.split() for text in texts] if kind == "labels" else texts

    def metadata(self, extras: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
        """What `by` can name. The extras also hold the features' own text."""
        texts = {*self.loader.store.manifest.columns, "tree"}
        return [
            {k: v for k, v in kept.items() if k not in texts and isinstance(v, str | int | float)}
            for kept in extras
        ]

    def texts(
        self, feature: str, extras: Sequence[dict[str, Any]], as_written: bool = False
    ) -> list[str]:
        """As the encoder was given them, or else as written, wherever the data has kept that."""
        decode, way = None, None if as_written else self._way(feature)
        texts = []
        for row, kept in enumerate(extras):
            text = kept.get(feature)
            is_spans = isinstance(text, list) and text and all(isinstance(s, dict) for s in text)
            if not is_spans and not isinstance(text, str):
                decode = decode or self.decoder(feature)
                texts.append(decode(row))
            elif way:
                texts.append(way.string(kept[feature], kept.get("lang")))
            else:
                texts.append(join_spans(string for string, _ in read_spans(text, None)))
        return texts

    def languages(self, extras: Sequence[dict[str, Any]]) -> list[str | None]:
        """Each example's own, or else the problem's."""
        way = self._way(self.targets)
        default = way.lang if way else None
        return [kept.get("lang") or default for kept in extras]

    def _way(self, feature: str) -> TranscriptEncoder | None:
        encoder = self.problem.get_feature_encoders().get(feature)
        return None if encoder is None else vocabularies.transcript(self.problem, feature, encoder)

    def _values(self, feature: str) -> Callable[[int], list[Any]]:
        view = View(self.loader.stored, self.loader.readings, Preprocessing())
        return lambda row: list(np.ravel(view.batch(np.array([row]))[feature][0]).tolist())

    def decoder(self, feature: str) -> Callable[[int], str]:
        """From a row's number to the text of what is stored for it."""
        problem, read = self.problem, self._values(feature)
        encoder = problem.get_feature_encoders().get(feature)
        is_text = reads_as_text(problem, encoder)

        def decode(row: int) -> str:
            values = read(row)
            if not is_text:
                items = (v.decode(errors="replace") if isinstance(v, bytes) else v for v in values)
                return " ".join(map(str, items))
            return vocabularies.transcript(problem, feature, encoder).decode(values)

        return decode

    def trees(self, extras: Sequence[dict[str, Any]]) -> list[str]:
        """The source's own where they were kept, and otherwise the targets over the inputs."""
        if all("tree" in kept for kept in extras):
            return [kept["tree"] for kept in extras]
        inputs = self.loader.steps.stored_name("inputs")
        column = self.loader.store.manifest.columns.get(inputs)
        if column is None or column.kind != "int":
            raise ConfigError(f"evalb needs words as inputs, which {self.problem.name} lacks.")
        sides = (self.texts(side, extras, as_written=True) for side in (self.targets, inputs))
        return [self._tree(row, *pair) for row, pair in enumerate(zip(*sides, strict=True))]

    def _tree(self, row: int, targets: str, words: str) -> str:
        tree = rebuild_tree(targets, words)
        if tree.repairs:
            raise ConfigError(
                f"The targets of {self.loader.stored.id(row)} are not a tree over its inputs "
                f"({', '.join(tree.repairs).replace('_', ' ')}). Choose another metric than evalb."
            )
        return tree.text

    def own_normalizer(self) -> NamedNormalizer:
        """What the problem does to its text on purpose. What its encoder loses is not in this."""
        if (way := self._way(self.targets)) is None:
            return find_normalizer("none")
        encoder, symbols = way.encoder, "".join(way.symbols_to_keep or "")
        steps: dict[str, Callable[[str], str]] = {}
        if way.normalize_text:
            name = f"normalize_text({symbols!r})" if symbols else "normalize_text"
            steps[name] = lambda text: " ".join(text.split())
        if isinstance(encoder, LabelEncoder) and encoder.options()["normalize"]:
            steps[f"parser({encoder.options()['parser']})"] = encoder._parsed

        def normalize(text: str, lang: str | None = None) -> str:
            text = way.string(text, lang)
            for step in steps.values():
                text = step(text)
            return text

        return NamedNormalizer("+".join(steps), normalize) if steps else find_normalizer("none")

    def elsewhere(self, example_id: str) -> str | None:
        """The split that has this id."""
        store = self.loader.store
        for name in store.manifest.splits:
            stored = store.split(name)
            if example_id in map(stored.id, range(len(stored))):
                return name
        return None
