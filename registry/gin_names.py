"""Makes classes known to gin, without letting gin change what Python callers get."""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import gin

from utterset.errors import ConfigError

MODULE = "utterset"
_UNBOUND = re.compile(r"by Gin or caller for arguments: \['(\w+)'.*?configurable '(\w+)'", re.S)


def expose(target: Callable[..., Any], name: str, arguments: list[str] | None = None) -> None:
    """Registers `target` as `name`, in place of any earlier one, as in a notebook run again.

    Bindings reach it only through an `@name` reference or `gin.get_bindings`. So a stored
    vocabulary, which is loaded by a plain call, never picks up the settings of another.
    """
    # Leaving gin's context would switch off an interactive mode that the user switched on.
    replacing = nullcontext() if gin.config._INTERACTIVE_MODE else gin.config.interactive_mode()
    with gin.unlock_config(), replacing:
        gin.external_configurable(target, name=name, module=MODULE, allowlist=arguments)


def make(cls: type, *args: Any, **kwargs: Any) -> Any:
    """An object of the class, with its bindings."""
    with _naming_what_is_unbound():
        return gin.get_configurable(cls)(*args, **kwargs)


def bindings(target: Any) -> dict[str, Any]:
    """What is bound on a name, with each `@Name()` made."""
    with _naming_what_is_unbound():
        return dict(gin.get_bindings(target))


@contextmanager
def _naming_what_is_unbound() -> Iterator[None]:
    try:
        yield
    except TypeError as error:
        if not (unbound := _UNBOUND.search(str(error))):
            raise
        argument, name = unbound.groups()
        raise ConfigError(f"{name} needs {argument}. Bind {name}.{argument} in gin.") from None


def is_exposed(cls: type) -> bool:
    """Whether gin knows this very class, as it does after a user's `@gin.configurable`."""
    return cls in gin.config._INVERSE_REGISTRY


def known_names() -> set[str]:
    return {configurable.name for _, configurable in gin.config._REGISTRY.items()}


def arguments(selector: str) -> list[str]:
    """What can be bound on a name that gin knows."""
    configurable = gin.config._REGISTRY.get_match(selector)
    return list(configurable.allowlist or inspect.signature(configurable.wrapped).parameters)
