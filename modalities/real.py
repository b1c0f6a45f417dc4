"""Modalities whose values are real numbers."""

from typing import Any, ClassVar

from keras import ops

from utterset import registry
from utterset.errors import ConfigError
from utterset.modalities.base import Modality, unpadded, weighted_sums
from utterset.modalities.names import ModalityType
from utterset.modalities.steps import Batch, Steps, entry, pooled, read_steps


@registry.register_modality(ModalityType.REAL)
@registry.register_modality(ModalityType.REAL_L2_LOSS)
class RealModality(Modality):
    """`vocab_size` numbers at each step, or one. Both ends are linear. The loss is L2."""

    _is_pooled: ClassVar[bool] = False

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.depth = 1 if self.vocab_size is None else self._count("vocab_size", self.vocab_size)
        if self.has_bottom:
            self.expansion = self._dense(self.depth, self.hidden_size)
        if self.has_top:
            self.projection = self._dense(self.hidden_size, self.depth)

    def _is_single(self, values: Any) -> bool:
        """Whether a row is one number or one vector, and so has no axis of steps."""
        return len(values.shape) == 1 or (len(values.shape) == 2 and self.depth > 1)

    def _numbers(self, batch: Batch) -> Steps:
        values = ops.cast(entry(batch, self.feature), "float32")
        shape = list(values.shape)
        if self._is_single(values):
            values = values[:, None]
        if len(values.shape) == 2:
            values = values[..., None]
        if len(values.shape) != 3 or values.shape[2] not in (self.depth, None):
            raise ConfigError(
                f"The hparams give {self.feature} {self.depth} numbers a step, but this batch has "
                f"the shape {shape}. Set vocab_size[{self.feature!r}] to its last size."
            )
        steps = read_steps(batch, self.feature, values)
        return steps.with_values(values)

    def bottom(self, batch: Batch) -> Steps:
        steps = self._numbers(batch)
        return steps.with_values(self.expansion(steps.values))

    def top(self, steps: Steps, batch: Batch | None = None) -> Steps:
        steps = pooled(steps, batch, self.feature) if self._is_pooled else steps
        return steps.with_values(self.projection(steps.values))

    def loss_sums(self, outputs: Steps, batch: Batch) -> tuple[Any, Any]:
        if self._is_single(entry(batch, self.feature)) and outputs.values.shape[1] != 1:
            raise ConfigError(
                f"Each example has one value of {self.feature}, but the model gives one for each "
                "step. Use the modality real_pooled."
            )
        targets = self._numbers(batch)
        # The reshape fails where the steps differ, which broadcasting would hide.
        guesses = ops.reshape(ops.cast(outputs.values, "float32"), ops.shape(targets.values))
        losses = ops.mean(self._errors(guesses, targets.values), axis=-1)
        return weighted_sums(losses, self._weights_of(targets, batch))

    def _errors(self, guesses: Any, targets: Any) -> Any:
        return ops.square(guesses - targets)

    def decode(self, outputs: Steps) -> list[Any]:
        """For each row, `[steps, depth]` numbers."""
        return unpadded(outputs.values, outputs)


@registry.register_modality("real_pooled")
class RealPooledModality(RealModality):
    """One number or vector for a whole example, from the mean of its steps."""

    _is_pooled: ClassVar[bool] = True


@registry.register_modality(ModalityType.REAL_LOG_POISSON_LOSS)
class RealLogPoissonModality(RealModality):
    """Counts. The top gives the logarithm of a rate. The loss omits the constant log(count!)."""

    def _errors(self, guesses: Any, targets: Any) -> Any:
        return ops.exp(guesses) - targets * guesses
