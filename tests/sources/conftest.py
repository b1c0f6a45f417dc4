import pytest
from hub_sets import keep_local


@pytest.fixture
def only_this_machine(monkeypatch, tmp_path_factory):
    asked = keep_local(monkeypatch, tmp_path_factory.mktemp("cache"))
    yield
    assert not asked
