"""What a batch format is told, and what it gives back."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from utterset.encoders.class_label import ClassLabelEncoder
from utterset.encoders.transcript import TranscriptEncoder
from utterset.errors import ConfigError
from utterset.pipeline.gather import Spec
from utterset.pipeline.ranks import Batch


@dataclass(frozen=True)
class Tokens:
    """What the ids of one feature mean."""

    pad_id: int = 0
    bos_id: int | None = None
    """The encoder's, whether or not rows begin with it."""
    eos_id: int | None = None
    has_bos: bool = False
    """Whether rows were encoded with BOS. A crop may still have taken it off."""
    has_eos: bool = False
    use_start_end_token: bool | None = None
    """The problem's setting."""
    is_label: bool = False
    """A row is one class, and not a sequence."""
    vocabulary: str | None = None
    """Equal for two features if their ids mean the same. None is unknown."""

    @classmethod
    def of(cls, way: TranscriptEncoder, vocabulary: str | None = None) -> Self:
        special = way.encoder.special_ids
        return cls(
            way.pad_id,
            special.get("bos"),
            special.get("eos"),
            way.bos_id is not None or way.encoder_adds_bos,
            way.eos_id is not None or way.encoder_adds_eos,
            way.use_start_end_token,
            isinstance(way.encoder, ClassLabelEncoder),
            vocabulary,
        )

    @property
    def start_id(self) -> int:
        """What a decoder is given first."""
        return self.pad_id if self.bos_id is None else self.bos_id


@dataclass(frozen=True)
class Facts:
    """All that a format knows of the batches to come. Features are named as the model sees them."""

    spec: Mapping[str, Spec]
    """Every entry of a plain batch."""
    tokens: Mapping[str, Tokens] = field(default_factory=dict)
    """For each feature that has an encoder."""
    sample_ids: Callable[[Batch], Iterable[str]] | None = None
    """The corpus's own id of each row of a batch, and "" for a filler. None if it has none."""
    is_prepended: bool = False
    """Whether `prepend_mode` has put the inputs before the targets."""
    max_target_length: int = 0
    """Where preprocessing has cut the targets. 0 is nowhere."""
    has_stored_targets: bool = True
    """False if `_rev` or `_copy` has made the targets from the stored inputs."""
    is_inference: bool = False

    def ids(self, feature: str) -> Tokens:
        return self.tokens.get(feature, Tokens())

    def is_packed(self, feature: str) -> bool:
        return f"{feature}_segmentation" in self.spec

    def is_sequence(self, feature: str) -> bool:
        """Whether the feature is a flat sequence of ids."""
        spec = self.spec.get(feature)
        flat = spec is not None and spec.dtype.kind in "iu" and len(spec.shape) == 1
        return flat and not self.ids(feature).is_label


def _flat(entries: dict[str, Any]) -> Any:
    return entries


@dataclass(frozen=True)
class Formatter:
    """A format, fitted to one kind of batch. What the user gets is `nest(convert(batch))`."""

    spec: Mapping[str, Spec]
    """Every entry that `convert` gives."""
    convert: Callable[[Batch], Batch]
    """Pure NumPy. It never writes into its argument, and its shapes follow from the argument's."""
    nest: Callable[[dict[str, Any]], Any] = _flat
    """Only regroups the entries, so it takes tensors as well as arrays."""

    def __call__(self, batch: Batch) -> Any:
        return self.nest(self.convert(batch))


class BatchFormat:
    """Rearranges finished batches for one kind of model. This base leaves them as they are."""

    name: ClassVar[str] = "plain"

    def _bind(self, facts: Facts) -> Formatter:
        """Reads no data. Batches that the format cannot serve are refused here."""
        return Formatter(facts.spec, _flat)

    def _joined_lengths(self, lengths: Mapping[str, Any], is_inference: bool) -> Any:
        """The most ids in the row that the format makes of features of these lengths.

        None if it makes no row longer than they are. The lengths are numbers, arrays or tensors.
        A plan budgets and packs by the result, and its batches then have a `JOINED` entry.
        """
        return None

    def _need_unused(self, facts: Facts, *names: str) -> None:
        for name in names:
            if name in facts.spec:
                raise ConfigError(
                    f"The {self.name} batch format makes its own {name}, and the problem has a "
                    "feature of that name. Rename the feature, or pass batch_format='plain'."
                )

    def _need_sequence(self, facts: Facts, feature: str) -> None:
        if facts.is_sequence(feature):
            return
        spec = facts.spec.get(feature)
        if spec is None:
            found = "these batches have none"
        elif facts.ids(feature).is_label:
            found = "these are class labels"
        else:
            found = f"these are {spec.dtype}, shaped {list(spec.shape)}"
        raise ConfigError(
            f"The {self.name} batch format needs {feature} that are a sequence of ids, but "
            f"{found}. Choose another batch_format."
        )

    def _need_unpacked(self, facts: Facts) -> None:
        if facts.is_packed("targets"):
            raise ConfigError(
                f"The {self.name} batch format holds one example in a row. Switch packing off."
            )
