"""The batch formats that rearrange a sequence of target ids for one kind of model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from utterset.errors import ConfigError
from utterset.pipeline.formats_base import BatchFormat, Facts, Formatter
from utterset.pipeline.formats_rows import IdRows, missing_frame, real_rows, without_features
from utterset.pipeline.formats_weights import WEIGHTS, Weights
from utterset.pipeline.gather import Spec
from utterset.pipeline.ranks import INDEX, Batch
from utterset.pipeline.view import JOINED

_FLOAT, _INT = np.dtype(np.float32), np.dtype(np.int32)


@dataclass(frozen=True)
class EncoderDecoderFormat(BatchFormat):
    """Adds `decoder_inputs`, which are the targets one step later, and `loss_weights`.

    A decoder starts from BOS, or else from the pad id. So `targets` lose a BOS that they have.
    """

    name: ClassVar[str] = "encoder_decoder"

    def _bind(self, facts: Facts) -> Formatter:
        self._need_sequence(facts, "targets")
        self._need_unused(facts, "decoder_inputs")
        weights, is_packed = Weights(facts), facts.is_packed("targets")
        kept = without_features(facts.spec, WEIGHTS)

        def convert(batch: Batch) -> Batch:
            targets = weights.targets(batch)
            targets = targets.without(targets.bos)
            if facts.is_prepended:
                inputs = IdRows.read(batch, "inputs", targets.tokens)
                targets = targets.weighted(~targets.seam(inputs.without(inputs.bos)))
            taught = _taught(targets, weights.of_ids(batch, targets), is_packed)
            return {name: batch[name] for name in kept} | taught

        return Formatter(kept | _taught_spec(facts.spec["targets"]), convert)


@dataclass(frozen=True)
class DecoderOnlyFormat(BatchFormat):
    """One sequence: `targets` become each example's inputs, if any, and then its targets.

    Adds `decoder_inputs` and `loss_weights`. With inputs, `prefix_mask` marks the steps that hold
    no target yet, which may all attend to one another. In `infer`, the answer is one step of
    padding, so `decoder_inputs` end with the prompt.
    """

    name: ClassVar[str] = "decoder_only"
    loss_on_inputs: bool = False

    def __post_init__(self) -> None:
        _need_bool(self, "loss_on_inputs")

    def _joined_lengths(self, lengths: Mapping[str, Any], is_inference: bool) -> Any:
        if is_inference and WEIGHTS in lengths:
            return lengths.get("inputs", 0) + lengths.get("targets", 0) + 1
        if "inputs" not in lengths:
            return None
        return lengths["inputs"] + (1 if is_inference else lengths.get("targets", 0))

    def _bind(self, facts: Facts) -> Formatter:
        self._need_sequence(facts, "targets")
        self._need_unused(facts, "decoder_inputs")
        weights, has_inputs = Weights(facts), "inputs" in facts.spec
        is_prompt = facts.is_inference and (has_inputs or weights.by_id)
        if has_inputs:
            self._need_joinable(facts)
        if is_prompt:
            self._need_unpacked(facts)
        is_packed = facts.is_packed("targets")
        kept = without_features(facts.spec, "inputs", WEIGHTS, JOINED)
        row = self._row_spec(facts, is_prompt, weights.by_id)
        spec = kept | _taught_spec(row)
        if has_inputs:
            spec["prefix_mask"] = Spec(np.dtype(bool), row.shape)
        if is_packed:
            spec["targets_segmentation"] = spec["targets_position"] = Spec(_INT, row.shape)

        def convert(batch: Batch) -> Batch:
            out, rows = {name: batch[name] for name in kept}, weights.targets(batch)
            rows = rows.without(rows.bos)
            if is_prompt:
                rows = rows.unanswered(real_rows(batch), weights.by_id)
            if has_inputs:
                inputs = IdRows.read(batch, "inputs", facts.ids("inputs"))
                inputs = inputs.without(inputs.bos).weighted(self.loss_on_inputs and not is_prompt)
                width = batch[JOINED].shape[1] if JOINED in batch else None
                rows, given = rows.after(inputs, width)
                out["prefix_mask"] = rows.real & (rows.firsts | np.roll(given, 1, axis=1))
            return out | _taught(rows, weights.of_ids(batch, rows), is_packed)

        return Formatter(spec, convert)

    def _row_spec(self, facts: Facts, is_prompt: bool, is_weighted: bool) -> Spec:
        dtype, widths = facts.spec["targets"]
        if is_prompt:
            widths = (*widths, 1) if is_weighted else (1,)
        if inputs := facts.spec.get("inputs"):
            dtype = np.promote_types(inputs.dtype, dtype)
            widths = facts.spec[JOINED].shape if JOINED in facts.spec else widths + inputs.shape
        return Spec(dtype, (None if None in widths else sum(filter(None, widths)),))

    def _need_joinable(self, facts: Facts) -> None:
        self._need_sequence(facts, "inputs")
        self._need_unused(facts, "prefix_mask")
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
    """`targets` lose BOS and EOS. Adds `loss_weights`, one a row, which are 0 for a filler.

    A problem's own weights for each id stay one for each id.
    """

    name: ClassVar[str] = "ctc"

    def _bind(self, facts: Facts) -> Formatter:
        self._need_sequence(facts, "targets")
        self._need_unpacked(facts)
        weights, kept = Weights(facts), without_features(facts.spec, WEIGHTS)

        def convert(batch: Batch) -> Batch:
            targets = weights.targets(batch)
            labels = targets.without(targets.bos | targets.eos)
            out = {name: batch[name] for name in kept} | labels.entries("targets", False)
            return out | {WEIGHTS: labels.weights if weights.by_id else weights.of_rows(batch)}

        shape = facts.spec["targets"].shape if weights.by_id else ()
        return Formatter(kept | {WEIGHTS: Spec(_FLOAT, shape)}, convert)


class OutputType(NamedTuple):
    dtype: np.dtype[Any]
    axes: tuple[str, ...]
    """B is the batch, and T is time."""


@dataclass(frozen=True)
class NemoFormat(BatchFormat):
    """`audio_signal`, `a_sig_length`, `transcripts` and `transcript_length`, in that order.

    If the problem has `loss_weights` of its own, they come last.
    """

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
        if self.return_sample_id:
            self._need_unused(facts, "sample_id")
        weights, frames = Weights(facts), self.use_start_end_token
        frames = tokens.use_start_end_token is not False if frames is None else frames
        types = self.output_types(facts.sample_ids is not None)
        spec = {name: Spec(entry.dtype, ()) for name, entry in types.items()}
        width, added = text.shape[0], sum(missing_frame(tokens)) if frames else 0
        spec["audio_signal"] = audio
        spec["transcripts"] = Spec(text.dtype, (None if width is None else width + added,))
        if WEIGHTS in facts.spec:
            spec[WEIGHTS] = Spec(_FLOAT, spec["transcripts"].shape if weights.by_id else ())

        def convert(batch: Batch) -> Batch:
            rows = weights.targets(batch)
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
            if WEIGHTS in spec:
                out[WEIGHTS] = rows.weights if weights.by_id else weights.of_rows(batch)
            return out

        return Formatter(spec, convert)


def _taught(targets: IdRows, weights: NDArray[np.float32], is_packed: bool) -> Batch:
    """What teacher forcing needs."""
    added = {"decoder_inputs": targets.shifted(), WEIGHTS: weights}
    return targets.entries("targets", is_packed) | added


def _taught_spec(targets: Spec) -> dict[str, Spec]:
    weights = Spec(_FLOAT, targets.shape)
    return {"targets": targets, "decoder_inputs": targets, WEIGHTS: weights}


def _need_bool(owner: BatchFormat, name: str) -> None:
    if not isinstance(value := getattr(owner, name), bool):
        raise ConfigError(f"{type(owner).__name__}.{name} must be True or False, not {value!r}.")
