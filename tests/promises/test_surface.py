"""What a release made public stays. `python tools/reference.py --promise` records additions."""

import importlib
import inspect
import json
from pathlib import Path

import pytest
import reference
import surface

import utterset

PROMISED = json.loads(Path(__file__).with_name("surface.json").read_text())


def broken(before, now):
    """Why a call that fitted the parameters `before` may not fit those `now`, or mean the same."""

    def positional(words):
        starred = (i for i, word in enumerate(words) if word.startswith("*"))
        return [word.partition("=")[0] for word in words[: next(starred, None)]]

    if positional(now)[: len(positional(before))] != positional(before):
        return "the positional arguments differ"
    old, new = ({word.partition("=")[0]: word for word in words} for words in (before, now))
    for name in old.keys() - {"*"}:
        if name not in new or ("=" in old[name] and old[name] != new[name]):
            return f"{old[name]} is gone"
    required = (name for name in new.keys() - old.keys() if new[name].isidentifier())
    return next((f"{name} is new, and required" for name in required), None)


@pytest.mark.parametrize(
    ("now", "breaks"),
    [
        (["a", "b=1", "d=0", "*", "c=2"], False),
        (["b=1", "a", "*", "c=2"], True),
        (["a", "b=5", "*", "c=2"], True),
        (["a", "b=1"], True),
        (["a", "b=1", "*", "c=2", "e"], True),
    ],
)
def test_a_break_is_told_from_an_addition(now, breaks):
    assert bool(broken(["a", "b=1", "*", "c=2"], now)) == breaks


def test_every_promised_name_takes_the_same_calls():
    for name, before in PROMISED["python"].items():
        value = reach(name)
        if isinstance(before, str):
            assert value is reach(before), name
        elif before is not None:
            is_made = isinstance(value, type) and not issubclass(value, tuple)
            assert not broken(before, surface.parameters(value.__init__ if is_made else value)), (
                name
            )


def reach(name):
    module = max((m for m in surface.modules() if name.startswith(f"{m}.")), key=len)
    item, _, member = name.removeprefix(f"{module}.").partition(".")
    value = surface.modules()[module][item]
    if member and not hasattr(value, member):
        assert any(member in inspect.get_annotations(base) for base in value.__mro__), name
        return None
    return getattr(value, member) if member else value


@pytest.mark.parametrize("kind", ["flags", "gin", "registered", "traits"])
def test_every_promised_word_is_still_known(kind):
    now = surface.surface()[kind]
    for owner, words in PROMISED[kind].items():
        assert set(words.split()) <= set(now[owner].split()), owner


def test_constants_and_defaults_keep_their_values():
    now = surface.values()
    assert {name: now.get(name) for name in PROMISED["values"]} == PROMISED["values"]


def test_nothing_becomes_public_unnoticed():
    assert surface.surface() == PROMISED


def test_only_public_modules_say_what_is_public():
    root = Path(utterset.__file__).parent
    files = [*root.glob("*.py"), *(path for part in root.iterdir() for path in part.rglob("*.py"))]
    saying = {path.resolve() for path in files if "\n__all__ = " in path.read_text()}
    public = [importlib.import_module(name) for name in surface.modules()]
    assert saying == {Path(module.__file__).resolve() for module in public}


def test_the_reference_pages_are_current():
    assert [p.name for p, text in reference.pages().items() if p.read_text() != text] == []
