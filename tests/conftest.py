import os
from pathlib import Path

import gin
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
        report.longrepr = f"--no-skips forbids this: {report.longrepr[2]}"
    return report


def _reference_folder(name):
    folder = Path(os.environ.get("UTTERSET_REFERENCE_DIR", SHARED)) / name
    if not folder.is_dir():
        pytest.skip(f"the reference files are not at {folder}")
    return folder


@pytest.fixture(scope="session")
def corpora():
    """Real corpora, which may not be redistributed."""
    return _reference_folder("data")


@pytest.fixture(scope="session")
def golden():
    """Right values, from running the original software."""
    return _reference_folder("golden")


@pytest.fixture(autouse=True)
def _clean_gin():
    yield
    gin.clear_config()
