"""The batch formats that rearrange a sequence of target ids for one kind of model."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from utterset.errors import ConfigError
from utterset.pipeline.formats_base import BatchFormat, Facts, Formatter
from utterset.pipeline.formats_rows import IdRows, Mask, missing_frame, real_rows
from utterset.pipeline.gather import Spec
from utterset.pipeline.ranks import INDEX, Batch

_FLOAT, _INT = np.dtype(np.float32), np.dtype(np.int32)
_PER_FEATURE = ("", "_length", "_segmentation", "_position")


@dataclass(frozen=True)
class EncoderDecoderFormat(BatchFormat):
    """Adds `decoder_inputs`, which are the targets one step later, and `loss_weights`.

    A decoder starts from BOS, or else from the pad id. So `targets` lose a BOS that they have.
    """

    name: ClassVar[str] = "encoder_decoder"

    def _bind(self, facts: Facts) -> Formatter:
        self._need_sequence(facts, "targets")
        tokens, is_packed = facts.ids("targets"), facts.is_packed("targets")

        def convert(batch: Batch) -> Batch:
            targets = IdRows.read(batch, "targets", tokens)
            targets = targets.without(targets.bos)
            scored = targets.real
            if facts.is_prepended:
                inputs = IdRows.read(batch, "inputs", tokens)
                scored = scored & ~targets.seam(inputs.without(inputs.bos))
            return batch | _taught(targets, scored, is_packed)

        return Formatter({**facts.spec, **_taught_spec(facts.spec["targets"])}, convert)


@dataclass(frozen=True)
class DecoderOnlyFormat(BatchFormat):
    """One sequence: `targets` become each example's inputs, if any, and then its targets.

    Adds `decoder_inputs` and `loss_weights`. With inputs, `prefix_mask` marks the steps that hold
    no target yet, which may all attend to one another.
    """

    name: ClassVar[str] = "decoder_only"
    loss_on_inputs: bool = False

    def __post_init__(self) -> None:
        _need_bool(self, "loss_on_inputs")

    def _bind(self, facts: Facts) -> Formatter:
        self._need_sequence(facts, "targets")
        if "inputs" not in facts.spec:
            return EncoderDecoderFormat()._bind(facts)
        self._need_joinable(facts)
        is_packed = facts.is_packed("targets")
        gone = {f"inputs{suffix}" for suffix in _PER_FEATURE}
        spec = {name: entry for name, entry in facts.spec.items() if name not in gone}
        first, second = facts.spec["inputs"], facts.spec["targets"]
        widths = (first.shape[0], second.shape[0])
        shape = (None if widths[0] is None or widths[1] is None else widths[0] + widths[1],)
        spec |= _taught_spec(Spec(np.promote_types(first.dtype, second.dtype), shape))
        spec["prefix_mask"] = Spec(np.dtype(bool), shape)
        if is_packed:
            spec["targets_segmentation"] = spec["targets_position"] = Spec(_INT, shape)

        def convert(batch: Batch) -> Batch:
            inputs, targets = (IdRows.read(batch, f, facts.ids(f)) for f in ("inputs", "targets"))
            joined, given = targets.without(targets.bos).after(inputs.without(inputs.bos))
            scored = joined.real if self.loss_on_inputs else joined.real & ~given
            prefix = joined.real & (joined.firsts | np.roll(given, 1, axis=1))
            kept = {name: value for name, value in batch.items() if name not in gone}
            return kept | _taught(joined, scored, is_packed) | {"prefix_mask": prefix}

        return Formatter(spec, convert)

    def _need_joinable(self, facts: Facts) -> None:
        self._need_sequence(facts, "inputs")
        if facts.is_prepended:
            raise ConfigError(
                "The decoder_only batch format puts the inputs before the targets, and so does "
                "prepend_mode. Use only one of them."
            )
        if len({facts.ids(f).vocabulary for f in ("inputs", "targets")} - {None}) > 1:
            raise ConfigError(
                "The decoder_only batch format joins inputs and targets, but they have different "
                "vocabularies. Prepare the problem with a shared_encoder."
            )


@dataclass(frozen=True)
class CtcFormat(BatchFormat):
    """`targets` lose BOS and EOS. Adds `loss_weights`, one a row, which are 0 for a filler."""

    name: ClassVar[str] = "ctc"

    def _bind(self, facts: Facts) -> Formatter:
        self._need_sequence(facts, "targets")
        self._need_unpacked(facts)
        tokens = facts.ids("targets")

        def convert(batch: Batch) -> Batch:
            targets = IdRows.read(batch, "targets", tokens)
            labels = targets.without(targets.bos | targets.eos).entries("targets", False)
            return batch | labels | {"loss_weights": real_rows(batch).astype(_FLOAT)}

        return Formatter({**facts.spec, "loss_weights": Spec(_FLOAT, ())}, convert)


class OutputType(NamedTuple):
    dtype: np.dtype[Any]
    axes: tuple[str, ...]
    """B is the batch, and T is time."""


@dataclass(frozen=True)
class NemoFormat(BatchFormat):
    """`audio_signal`, `a_sig_length`, `transcripts` and `transcript_length`, in that order."""

    name: ClassVar[str] = "nemo"
    return_sample_id: bool = False
    """Adds `sample_id`: the corpus's own id as UTF-8 bytes, or else the example's index."""
    use_start_end_token: bool | None = None
    """Whether transcripts have the encoder's BOS and EOS. None: yes, unless the problem says no."""

    def __post_init__(self) -> None:
        _need_bool(self, "return_sample_id")
        if self.use_start_end_token is not None:
            _need_bool(self, "use_start_end_token")

    def output_types(self, own_ids: bool = False) -> dict[str, OutputType]:
        """Each entry's name, type and axes. `own_ids` says that the source has an `id_key`."""
        types = {
            "audio_signal": OutputType(_FLOAT, ("B", "T")),
            "a_sig_length": OutputType(_INT, ("B",)),
            "transcripts": OutputType(_INT, ("B", "T")),
            "transcript_length": OutputType(_INT, ("B",)),
        }
        if self.return_sample_id:
            types["sample_id"] = OutputType(np.dtype(object if own_ids else np.int64), ("B",))
        return types

    def _bind(self, facts: Facts) -> Formatter:
        self._need_sequence(facts, "targets")
        self._need_unpacked(facts)
        audio, text, tokens = facts.spec.get("inputs"), facts.spec["targets"], facts.ids("targets")
        if audio is None or audio.dtype != _FLOAT or len(audio.shape) != 1:
            raise ConfigError(
                "The nemo batch format needs a speech problem, with audio_format='waveform'."
            )
        frames = self.use_start_end_token
        frames = tokens.use_start_end_token is not False if frames is None else frames
        types = self.output_types(facts.sample_ids is not None)
        spec = {name: Spec(entry.dtype, ()) for name, entry in types.items()}
        width, added = text.shape[0], sum(missing_frame(tokens)) if frames else 0
        spec["audio_signal"] = audio
        spec["transcripts"] = Spec(text.dtype, (None if width is None else width + added,))

        def convert(batch: Batch) -> Batch:
            rows = IdRows.read(batch, "targets", tokens)
            rows = rows.framed(real_rows(batch)) if frames else rows.without(rows.bos | rows.eos)
            out = {
                "audio_signal": batch["inputs"],
                "a_sig_length": batch["inputs_length"],
                "transcripts": rows.ids,
                "transcript_length": rows.real.sum(1, dtype=_INT),
            }
            if self.return_sample_id and facts.sample_ids:
                out["sample_id"] = np.array([i.encode() for i in facts.sample_ids(batch)], object)
            elif self.return_sample_id:
                out["sample_id"] = batch[INDEX]
            return out

        return Formatter(spec, convert)


def _taught(targets: IdRows, scored: Mask, is_packed: bool) -> Batch:
    """What teacher forcing needs."""
    added = {"decoder_inputs": targets.shifted(), "loss_weights": scored.astype(_FLOAT)}
    return targets.entries("targets", is_packed) | added


def _taught_spec(targets: Spec) -> dict[str, Spec]:
    weights = Spec(_FLOAT, targets.shape)
    return {"targets": targets, "decoder_inputs": targets, "loss_weights": weights}


def _need_bool(owner: BatchFormat, name: str) -> None:
    if not isinstance(value := getattr(owner, name), bool):
        raise ConfigError(f"{type(owner).__name__}.{name} must be True or False, not {value!r}.")
