"""Windows is only simulated here, by the rules of its file calls that differ from POSIX's."""

import errno
import fcntl
import gc
import os
import sys
from pathlib import Path

import psutil
import pytest

from utterset import registry
from utterset.demo import demo_speech
from utterset.store.transaction import sync

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The simulation reads /proc.")


@pytest.fixture
def synced_as_on_windows(monkeypatch):
    """Gives the names of the files that were synced."""
    fsync, unlink, synced = os.fsync, os.unlink, []

    def synced_if_writable(descriptor):
        path = Path(f"/proc/self/fd/{descriptor}").resolve()
        if path.is_dir():
            raise OSError(errno.EACCES, "Permission denied")
        if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
            raise OSError(errno.EBADF, "Bad file descriptor")
        synced.append(path.name)
        fsync(descriptor)

    def unlinked_if_unused(path, *, dir_fd=None):
        folder = "" if dir_fd is None else f"/proc/self/fd/{dir_fd}"
        whole = str(Path(folder, path).resolve())
        is_open = any(file.path == whole for file in psutil.Process().open_files())
        if is_open or f" {whole}\n" in Path("/proc/self/maps").read_text():
            raise OSError(errno.EACCES, "The file is in use", whole)
        unlink(path, dir_fd=dir_fd)

    monkeypatch.setattr(os, "fsync", synced_if_writable)
    monkeypatch.setattr(os, "unlink", unlinked_if_unused)
    return synced


def prepare(folder, **options):
    problem = registry.problem("speech_to_text")
    return problem, Path(problem.prepare(folder, demo_speech(), workers=1, **options)["folder"])


def test_prepare_ends_with_every_file_synced(synced_as_on_windows, tmp_path):
    problem, files = prepare(tmp_path)
    written = {path.name for path in files.rglob("*") if path.is_file()}
    assert written | {"manifest.json"} <= set(synced_as_on_windows)
    assert len(problem.examples("train")) > 0


def test_data_that_a_reader_maps_is_deleted_by_a_later_run(synced_as_on_windows, tmp_path):
    reader, old = prepare(tmp_path)
    first = reader.examples("train")[0]["targets"].tolist()
    problem, _ = prepare(tmp_path, overwrite=True)
    assert old.exists()
    assert problem.examples("train")[0]["targets"].tolist() == first
    del reader
    gc.collect()
    assert prepare(tmp_path)[1] != old and not old.exists()


def test_an_export_ends(synced_as_on_windows, tmp_path):
    prepare(tmp_path / "data")[0].export(tmp_path / "out")
    records = {path.name for path in (tmp_path / "out").glob("*-of-*")}
    assert records and records <= set(synced_as_on_windows)


def test_a_read_only_file_is_passed_over(synced_as_on_windows, tmp_path, monkeypatch):
    (tmp_path / "vocab").touch()
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    sync(tmp_path / "vocab")
    assert synced_as_on_windows == []


@pytest.mark.parametrize(("name", "number"), [("", errno.EIO), ("a", errno.EINVAL)])
def test_a_real_failure_to_sync_is_not_hidden(tmp_path, monkeypatch, name, number):
    def fail(descriptor):
        raise OSError(number, os.strerror(number))

    (tmp_path / "a").touch()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=os.strerror(number)):
        sync(tmp_path / name)
