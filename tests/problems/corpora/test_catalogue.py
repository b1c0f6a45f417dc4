"""What holds for every problem of the catalogue."""

import socket

import pytest
from catalogue_cases import all_cases, go_through, source_of

from utterset import ConfigError, registry
from utterset.registry import catalogue

NAMES = [name for name in catalogue.problems() if registry.problem(name).benchmark()]


@pytest.fixture(autouse=True)
def _no_connections(monkeypatch):
    tried = []

    def refuse(*arguments, **_):
        tried.append(arguments)
        raise OSError("this test allows no connection")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    yield
    assert tried == []


@pytest.mark.parametrize("case", all_cases(), ids=lambda c: f"{c.problem}-{c.make.__name__}")
def test_it_prepares_batches_checks_and_scores(case, tmp_path, request):
    source = source_of(case, tmp_path / "source", lambda: request.getfixturevalue("corpora"))
    go_through(case, source, tmp_path / "data")


def test_every_problem_has_a_case():
    assert {case.problem for case in all_cases()} == set(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_without_a_source_it_says_how_to_get_the_corpus(name, tmp_path):
    problem = registry.problem(name)
    with pytest.raises(ConfigError, match="--source") as raised:
        problem.prepare(tmp_path)
    benchmark = problem.benchmark()
    assert benchmark.licence and benchmark.citation
    assert (benchmark.access or benchmark.files[0].url) in str(raised.value)


def test_the_index_has_what_the_modules_register():
    for module in catalogue._texts():
        __import__(module)
    classes = {name: entry.cls for name, entry in registry.PROBLEMS._entries.items()}
    registered = {name: cls.__module__ for name, cls in classes.items() if catalogue.holds(cls)}
    assert registered == catalogue.problems()
