"""What a batch format is told about the batches that it will get."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from utterset.encoders.base import Encoder
from utterset.encoders.class_label import ClassLabelEncoder
from utterset.encoders.transcript import TranscriptEncoder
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
    encoder: Encoder | None = field(default=None, compare=False, repr=False)
    """For the vocabulary's size, and the ids of other tokens."""


def tokens_of(way: TranscriptEncoder, vocabulary: str | None = None) -> Tokens:
    special = way.encoder.special_ids
    return Tokens(
        pad_id=way.pad_id,
        bos_id=special.get("bos"),
        eos_id=special.get("eos"),
        has_bos=way.bos_id is not None or way.encoder_adds_bos,
        has_eos=way.eos_id is not None or way.encoder_adds_eos,
        use_start_end_token=way.use_start_end_token,
        is_label=isinstance(way.encoder, ClassLabelEncoder),
        vocabulary=vocabulary,
        encoder=way.encoder,
    )


@dataclass(frozen=True)
class BatchInfo:
    """All that a format knows of the batches to come. Features are named as the model sees them."""

    spec: Mapping[str, Spec]
    """Each entry of a plain batch: its `dtype`, and its `shape` without the batch axis."""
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
    """Whether the mode is `infer`."""

    def ids(self, feature: str) -> Tokens:
        """The feature's `tokens`. One with no encoder is padded with 0, and has no BOS or EOS."""
        return self.tokens.get(feature, _NO_ENCODER)

    def is_packed(self, feature: str) -> bool:
        """Whether a row holds several examples, as `<feature>_segmentation` numbers them."""
        return f"{feature}_segmentation" in self.spec

    def is_sequence(self, feature: str) -> bool:
        """Whether the feature is a flat sequence of ids."""
        spec = self.spec.get(feature)
        flat = spec is not None and spec.dtype.kind in "iu" and len(spec.shape) == 1
        return flat and not self.ids(feature).is_label


_NO_ENCODER = Tokens()
