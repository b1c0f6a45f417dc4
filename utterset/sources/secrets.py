"""Keeps tokens, passwords and signed addresses out of manifests and messages."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

_SECRET_KEY = re.compile(
    r"token|secret|password|credential|auth|^storage_options$|^download_config$", re.IGNORECASE
)
_USER = re.compile(r"(?<=://)[^/\s]+@")
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s'\"]*=[^\s'\"]*")
_SHORTEST_SECRET = 4


def without_secrets(value: Any) -> Any:
    """Settings as they may be kept. A secret's key goes too, so a new token changes nothing."""
    if isinstance(value, Mapping):
        return {k: without_secrets(v) for k, v in value.items() if not _SECRET_KEY.search(str(k))}
    if isinstance(value, list | tuple):
        return [without_secrets(item) for item in value]
    return scrubbed(value) if isinstance(value, str) else value


def scrubbed(text: str, settings: Any = None) -> str:
    """Without the user and query of any address, or any secret that `settings` hold."""
    text = _QUERY.sub(r"\1", _USER.sub("", text))
    for secret in sorted(set(_secrets(settings, False)), key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "***")
    return text


def _secrets(value: Any, is_secret: bool) -> Iterator[str]:
    if is_secret and hasattr(value, "__dataclass_fields__"):
        value = vars(value)
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _secrets(item, is_secret or bool(_SECRET_KEY.search(str(key))))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _secrets(item, is_secret)
    elif isinstance(value, str) and is_secret:
        yield from (value, value.rpartition(" ")[2])  # As in "Bearer abc".
    elif isinstance(value, str):
        # A library may quote these without the address around them.
        yield from (user.rstrip("@").rpartition(":")[2] for user in _USER.findall(value))
        yield from (match[0].partition("?")[2] for match in _QUERY.finditer(value))
