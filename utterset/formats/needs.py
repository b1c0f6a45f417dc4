"""The refusals that several formats share."""

from utterset.errors import ConfigError
from utterset.formats.base import BatchFormat


def need_unused(owner: BatchFormat, name: str) -> None:
    if name in owner.info.spec:
        raise ConfigError(
            f"The {owner.name} batch format makes its own {name}, and the problem has a "
            "feature of that name. Rename the feature, or pass batch_format='plain'."
        )


def need_sequence(owner: BatchFormat, feature: str) -> None:
    if owner.info.is_sequence(feature):
        return
    spec = owner.info.spec.get(feature)
    if spec is None:
        found = "these batches have none"
    elif owner.info.ids(feature).is_label:
        found = "these are class labels"
    else:
        found = f"these are {spec.dtype}, shaped {list(spec.shape)}"
    raise ConfigError(
        f"The {owner.name} batch format needs {feature} that are a sequence of ids, but "
        f"{found}. Choose another batch_format."
    )


def need_unpacked(owner: BatchFormat) -> None:
    if owner.info.is_packed("targets"):
        raise ConfigError(
            f"The {owner.name} batch format holds one example in a row. Switch packing off."
        )


def need_bool(owner: BatchFormat, name: str) -> None:
    if not isinstance(value := getattr(owner, name), bool):
        raise ConfigError(f"{type(owner).__name__}.{name} must be True or False, not {value!r}.")
