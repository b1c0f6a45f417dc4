"""A user's class wins over a built-in that is newer than release 1.0.0."""

import subprocess
import sys
from dataclasses import make_dataclass

import gin
import pytest
import surface

from utterset import BatchFormat, ConfigError, Problem, read_gin, registry
from utterset.formats.choosing import resolve
from utterset.registry import built_ins, first_release, gin_names, gin_selectors

pytestmark = pytest.mark.usefixtures("own_registry")
# Imports every built-in now, since what a test registers is forgotten after it.
surface.modules()


@pytest.fixture
def name(request):
    """Gin never forgets a name, so each test has its own."""
    return "".join(filter(str.isalnum, request.node.name)).title()


def sized(name, *bases):
    return make_dataclass(name, [("size", int, 0)], bases=bases, namespace={"__module__": "mine"})


def built_in(name):
    cls = sized(name, BatchFormat)
    cls.__qualname__ = f"built_in.{name}"
    with built_ins.registering(ours=True):
        return registry.register_format(cls)


def both(name, theirs, ours_first):
    if ours_first:
        return built_in(name), theirs()
    own = theirs()
    return built_in(name), own


@pytest.mark.parametrize("ours_first", [True, False])
def test_a_configurable_keeps_its_short_name(name, ours_first, caplog):
    ours, theirs = both(name, lambda: gin.configurable(sized(name)), ours_first)
    read_gin(params=[f"{name}.size = 3", f"utterset.{name}.size = 5"])
    assert (theirs().size, gin_names.make(ours).size) == (3, 5)
    assert {f"{name}.size = 3", f"utterset.{name}.size = 5"} <= {*gin.config_str().splitlines()}
    assert f"In gin, {name} means your own" in caplog.text


@pytest.mark.parametrize("ours_first", [True, False])
def test_a_registered_class_takes_both_names(name, ours_first, caplog):
    ours, theirs = both(
        name, lambda: registry.register_format(sized(name, BatchFormat)), ours_first
    )
    read_gin(params=[f"{name}.size = 3", f"utterset.builtin.{name}.size = 5"])
    assert resolve(theirs.name) == theirs(3)
    assert gin_names.make(ours) == ours(5)
    assert f"format name {theirs.name!r} means your {name}" in caplog.text
    assert f"which is utterset.builtin.{name}" in caplog.text


@pytest.mark.parametrize("ours_first", [True, False])
def test_a_problem_takes_the_gin_name_of_another_kind(name, ours_first):
    ours, theirs = both(
        name, lambda: registry.register_problem(type(name, (Problem,), {})), ours_first
    )
    read_gin(params=[f"{name}.packed_length = 3", f"utterset.{name}.lang = 'tr'"])
    assert (theirs().packed_length, theirs().lang) == (3, "tr")
    assert resolve(ours.name) == ours(0)


def test_alone_a_newer_built_in_has_its_short_name(name, caplog):
    ours = built_in(name)
    read_gin(params=[f"{name}.size = 3"])
    assert resolve(ours.name).size == 3 and not caplog.text


def test_a_second_users_class_and_a_released_name_still_conflict(name):
    taken = built_in(name).name
    registry.register_format(taken)(sized(f"{name}First", BatchFormat))
    for again in taken, "nemo":
        with pytest.raises(ConfigError, match="Two classes claim"):
            registry.register_format(again)(sized(f"{name}Second", BatchFormat))


def test_every_newer_built_in_gives_way():
    """One that is imported on demand must register within `built_ins.registering`."""
    for name in surface.gin_arguments():
        assert first_release.had("gin", name) != gin_selectors.gives_way(f"utterset.{name}"), name
    for table in registry.TABLES.values():
        for name in surface.built_in(table):
            assert first_release.had(table.kind, name) != table._entries[name].gives_way, name


def test_a_configurable_made_before_utterset_is_imported_wins():
    program = """
import gin
@gin.configurable
def Novelty(size=0): return size
from utterset.registry import built_ins, gin_names
with built_ins.registering(ours=True):
    gin_names.expose(lambda size=0: -size, "Novelty")
gin.parse_config("Novelty.size = 3")
print(Novelty())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "3\n", done.stderr
