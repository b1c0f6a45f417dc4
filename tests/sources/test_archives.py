import bz2
import gzip
import io
import lzma
import random
import shutil
import stat
import tarfile
import zipfile

import pyarrow
import pytest
from sources.made_up import write

from utterset.errors import DataError, StorageError
from utterset.sources.corpus import name_in, open_corpus

MODIFIED = 1_000_000_000
NOISE = random.Random(0).randbytes(3000)
FILES = {"c/mes données/a.wav": NOISE, "c/b.txt": b"row"}
COMPRESSORS = {
    "tar": bytes,
    "tgz": gzip.compress,
    "tar.bz2": bz2.compress,
    "tar.xz": lzma.compress,
    "tar.lzma": lambda data: lzma.compress(data, lzma.FORMAT_ALONE),
    "tar.zst": lambda data: pyarrow.compress(data, "zstd", asbytes=True),
    "tar.lz4": lambda data: pyarrow.compress(data, "lz4", asbytes=True),
}


def tar(members):
    """A member is its bytes, or (type, target)."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.mtime = MODIFIED
            if isinstance(content, tuple):
                (member.type, member.linkname), content = content, b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            member = zipfile.ZipInfo(name, (2001, 9, 9, 1, 46, 40))
            if isinstance(content, tuple):
                member.external_attr, content = stat.S_IFLNK << 16, content[1]
            archive.writestr(member, content)
    return buffer.getvalue()


def packed(kind):
    return zipped(FILES) if kind == "zip" else COMPRESSORS[kind](tar(FILES))


def link(target):
    return tarfile.SYMTYPE, target


@pytest.fixture
def opened(tmp_path):
    def open_bytes(data, name="corpus"):
        (tmp_path / name).write_bytes(data)
        return open_corpus(tmp_path / name, tmp_path / "scratch")

    return open_bytes


def content(corpus):
    return {name_in(corpus, path): path.read_bytes() for path in corpus.files}


@pytest.mark.parametrize("kind", [*COMPRESSORS, "zip"])
def test_an_archive_is_known_by_content_and_keeps_its_times(opened, kind):
    corpus = opened(packed(kind))
    assert content(corpus) == FILES
    assert {path.stat().st_mtime for path in corpus.files} == {MODIFIED}


@pytest.mark.parametrize("kind", [*COMPRESSORS, "zip"])
@pytest.mark.parametrize("kept", [0, 5, 700, 3000])
def test_a_cut_off_archive_is_an_error_and_leaves_nothing(opened, tmp_path, kind, kept):
    with pytest.raises(DataError, match=f"c.{kind}: the archive is cut off"):
        opened(packed(kind)[:kept], f"c.{kind}")
    assert list((tmp_path / "scratch").iterdir()) == []


def test_a_tar_that_breaks_at_a_header_is_not_taken_for_whole(opened):
    data = tar(FILES)
    second = data.index(b"c/b.txt")
    for damaged in (data[:second], data[:second] + b"?" + data[second + 1 :]):
        with pytest.raises(DataError, match="damaged"):
            opened(damaged)


@pytest.mark.parametrize("kind", ["tgz", "zip"])
def test_a_changed_byte_fails_the_checksum(opened, kind):
    data = bytearray(packed(kind))
    data[1500] ^= 1
    with pytest.raises(DataError, match="damaged"):
        opened(bytes(data))


@pytest.mark.parametrize("pack", [tar, zipped])
@pytest.mark.parametrize(
    "members",
    [
        {"../../../x": b"x"},
        {"a": link("../../../corpus")},
        {"a": link("../../.."), "a/x": b"x"},
        {"a": link("../../.."), "a/x": link("y")},
        {"d/a": link(".."), "b": link("d/a/..")},
    ],
)
def test_nothing_lands_or_points_outside(opened, tmp_path, pack, members):
    with pytest.raises(DataError):
        opened(pack(members))
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["corpus", "scratch"]


def test_absolute_names_stay_inside_and_hard_links_cannot_reach_out(opened, tmp_path):
    outside = tmp_path / "outside"
    outside.write_bytes(b"mine")
    assert list(content(opened(tar({str(outside): b"x"}))).values()) == [b"x"]
    with pytest.raises(DataError, match="link a leads outside"):
        opened(tar({"a": (tarfile.LNKTYPE, str(outside))}))
    assert outside.read_bytes() == b"mine"


def test_links_within_the_archive_work_and_pipes_are_left_out(opened):
    members = {
        "soft": link("d/a"),
        "d/a": b"x",
        "hard": (tarfile.LNKTYPE, "d/a"),
        "pipe": (tarfile.FIFOTYPE, ""),
    }
    assert content(opened(tar(members))) == {"d/a": b"x", "hard": b"x", "soft": b"x"}


def test_zip_names_from_windows_and_macos(opened):
    data = zipped({"a\\b": b"1", "cafXX": b"2"}).replace(b"cafXX", "café".encode())
    assert content(opened(data)) == {"a/b": b"1", "café": b"2"}


def test_one_compressed_file(opened, tmp_path):
    corpus = opened(gzip.compress(b"(NN oar)"), "a.trees.gz")
    assert content(corpus) == {"a.trees": b"(NN oar)"}
    assert corpus.place(corpus.files[0], 1) == f"{tmp_path}/a.trees.gz:1"


def test_a_format_that_is_not_read_is_named(opened):
    with pytest.raises(DataError, match="Unix compress"):
        opened(b"\x1f\x9d\x90", "c.tar.Z")


def test_a_full_disk_is_not_blamed_on_the_archive(opened, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage)
    with pytest.raises(StorageError, match="1,000 bytes free"):
        opened(tar(FILES))


@pytest.mark.parametrize("kind", ["zip", "gztar", "gz"])
def test_an_archive_that_grows_past_the_limit_is_refused(tmp_path, monkeypatch, kind):
    monkeypatch.setattr("utterset.sources.archives._ALWAYS_ALLOWED_BYTES", 1 << 20)
    folder = write(tmp_path / "c", {"zeros": bytes(4 << 20)})
    if kind == "gz":
        archive = write(tmp_path, {"z.gz": gzip.compress(b"a" * (4 << 20))}) / "z.gz"
    else:
        archive = shutil.make_archive(tmp_path / "z", kind, folder)
    with pytest.raises(DataError, match="the limit for its size"):
        open_corpus(archive, tmp_path / "scratch")
    assert not list((tmp_path / "scratch").iterdir())
