"""Makes a newer built-in's gin name give way to a user's, whichever is registered first.

Gin matches a name against the ends of full names, and refuses one that matches two. It has no
hook for a registration, so its table of names is given a subclass.
"""

import logging
from typing import Any

import gin
from gin.selector_map import SelectorMap

from utterset.registry import catalogue

_log = logging.getLogger(__name__)


class _Selectors(SelectorMap):  # type: ignore[misc]
    yielding: dict[str, str]
    """Each built-in's full name, by the short name that it still answers to."""
    hidden: set[str]
    """The full names that match only when they are written out."""

    def __setitem__(self, selector: str, value: Any) -> None:
        super().__setitem__(selector, value)
        if selector in self.hidden:
            self.hide(selector)
        self.settle(selector.rpartition(".")[2])

    def matching_selectors(self, partial_selector: str) -> list[str]:
        """A name that nothing has may be that of a corpus which is not imported yet."""
        if not super().matching_selectors(partial_selector):
            catalogue.load_class(partial_selector.rpartition(".")[2])
        return list(super().matching_selectors(partial_selector))

    def settle(self, name: str) -> None:
        ours = self.yielding.get(name)
        others = [found for found in self.matching_selectors(name) if found != ours] if ours else []
        if ours and others:
            del self.yielding[name]
            self.hide(ours)
            _log.warning(
                "In gin, %s means your own. utterset has a newer one of that name, which is %s.",
                name,
                ours,
            )

    def hide(self, selector: str) -> None:
        self._selector_map[selector] = self.pop(selector)
        self.hidden.add(selector)

    def minimal_selector(self, selector: str) -> str:
        return selector if selector in self.hidden else str(super().minimal_selector(selector))


_selectors: _Selectors = gin.config._REGISTRY
_selectors.__class__ = _Selectors
_selectors.yielding, _selectors.hidden = {}, set()


def give_way(selector: str) -> None:
    """Keeps the short name for this registered built-in only while nothing else has it."""
    name = selector.rpartition(".")[2]
    _selectors.yielding[name] = selector
    _selectors.settle(name)


def gives_way(selector: str) -> bool:
    return selector in _selectors.hidden or selector in _selectors.yielding.values()


def vacate(selector: str) -> Any:
    """Gin's record of a built-in that gives way, whose full name is then free."""
    _selectors.yielding.pop(selector.rpartition(".")[2], None)
    _selectors.hidden.discard(selector)
    return _selectors[selector]
