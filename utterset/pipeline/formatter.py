"""All that a plan or a stream needs of a batch format."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from utterset.pipeline.gather import Spec
from utterset.pipeline.ranks import Batch


def unchanged(entries: dict[str, Any]) -> Any:
    return entries


@dataclass(frozen=True)
class Formatter:
    """A format, fitted to one kind of batch. What the user gets is `nest(convert(batch))`."""

    spec: Mapping[str, Spec]
    """Every entry that `convert` gives."""
    convert: Callable[[Batch], Batch] = unchanged
    nest: Callable[[dict[str, Any]], Any] = unchanged
    """Only regroups the entries, so it takes tensors as well as arrays."""

    def __call__(self, batch: Batch) -> Any:
        return self.nest(self.convert(batch))
