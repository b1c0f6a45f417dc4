"""`Corpus`, as a problem's `read` uses it."""

import gzip
import shutil
from pathlib import Path

import pytest
from sources.made_up import read, write

from utterset import ConfigError, DataError, NotFoundError, Problem, features
from utterset.sources import Corpus, Fault, fixed_split, verdict

FILES = {"a.txt": "one\n\ntwo\nthree\n", "b.txt": "eins\nzwei\n\ndrei\n", "in/c.txt": "x\ny\n"}


@pytest.fixture(params=["folder", "gztar", "zip", "gztar with a top", "zip with a top"])
def source(request, tmp_path):
    packing, _, top = request.param.partition(" ")
    folder = write(tmp_path / "outer" / "Made-1.0", FILES)
    if packing == "folder":
        return folder
    return shutil.make_archive(tmp_path / "made", packing, folder.parent if top else folder)


@pytest.fixture
def run(tmp_path):
    return lambda reader, source: read(reader, source, scratch=tmp_path / "scratch")


@pytest.fixture
def failure(run, source, tmp_path):
    """The message of the error that a reader ends in, with the corpus's own path left out."""

    def message(reader):
        with pytest.raises(DataError) as caught:
            run(reader, source)
        assert str(tmp_path / "scratch") not in str(caught.value)
        return str(caught.value).replace(f"{source}/", "").replace("Made-1.0/", "")

    return message


def example(name, **more):
    return {"id": name, "split": "train", "inputs": name, "targets": name, **more}


def ends(result):
    return [Path(sample.place).name for sample in result.samples]


def test_paths_are_the_same_however_the_corpus_is_kept(run, source):
    def reader(corpus):
        assert (corpus / "in/c.txt").read_text() == corpus.text("in/c.txt") == "x\ny\n"
        assert sorted(Path(corpus).rglob("*.txt")) == list(corpus.files)
        return [example(path.relative_to(corpus).as_posix()) for path in corpus.files]

    assert list(run(reader, source).splits) == list(FILES)


def test_an_archives_only_folder_may_be_a_part_of_the_layout(run, tmp_path):
    archive = shutil.make_archive(tmp_path / "a", "zip", write(tmp_path / "a", {"wav/x": "x"}))
    result = run(lambda corpus: [example(corpus.text("wav/x") + corpus.text("x"))], archive)
    assert list(result.splits) == ["xx"]


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz", "a.zip"])
def test_one_file_needs_no_name(run, tmp_path, name):
    write(tmp_path, {"a.txt": "one\n", "a.txt.gz": gzip.compress(b"one\n")})
    shutil.make_archive(tmp_path / "a", "zip", tmp_path, "a.txt")
    result = run(lambda corpus: map(example, corpus.lines()), tmp_path / name)
    assert list(result.splits) == ["one"]
    assert type(result.field("inputs")[0]) is str
    assert result.samples[0].place.startswith(str(tmp_path / name))


def test_a_file_for_a_folder_and_a_folder_for_a_file(run, tmp_path):
    write(tmp_path, FILES)
    with pytest.raises(NotFoundError, match=r"a\.txt is one file, so it holds no b\.txt"):
        run(lambda corpus: corpus.lines("b.txt"), tmp_path / "a.txt")
    with pytest.raises(NotFoundError, match=r"holds a\.txt, b\.txt, in/c\.txt\. Give that file"):
        run(lambda corpus: corpus.lines(), tmp_path)


def test_an_example_is_placed_at_the_innermost_open_line(run, source):
    def reader(corpus):
        for outer in corpus.lines("in/c.txt"):
            for inner in corpus.lines("a.txt"):
                yield example(outer + inner)
                if inner == "two":
                    break
            yield example(outer)
        yield example("last")
        yield example("own", found_at=corpus / "b.txt", place="Paris")

    result = run(reader, source)
    inner = ["a.txt:1", "a.txt:3"]
    assert ends(result) == [*inner, "c.txt:1", *inner, "c.txt:2", "Made.read, example 7", "b.txt"]
    assert result.samples[-1].place.startswith(str(source))
    assert result.samples[-1].extras == {"place": "Paris"}


def test_lines_that_are_kept_but_left_lend_no_place(run, source):
    def reader(corpus):
        lines = corpus.lines("a.txt")
        for line in lines:
            yield example(line)
            break
        yield example("after")
        yield example(next(lines))
        yield example("between")
        for line in lines:
            yield example(line)
            yield example(f"{line} again")

    result = run(reader, source)
    unplaced = "Made.read, example {}".format
    assert ends(result) == ["a.txt:1", unplaced(2), "a.txt:3", unplaced(4), "a.txt:4", "a.txt:4"]


def test_files_side_by_side_do_not_slip_at_a_blank_line(run, source, failure):
    def pairs(corpus, **how):
        for a, b in zip(corpus.lines("a.txt", **how), corpus.lines("b.txt", **how), strict=True):
            yield example(f"{a}={b}")

    assert failure(pairs).startswith("a.txt:3 is read side by side with b.txt:2")
    result = run(lambda corpus: pairs(corpus, keep_blank=True), source)
    assert list(result.splits) == ["one=eins", "=zwei", "two=", "three=drei"]


def in_a_loop(corpus):
    for line in corpus.lines("a.txt"):
        yield example({"one": "1"}[line])


def in_a_nested_loop(corpus):
    for _ in corpus.lines("in/c.txt"):
        yield from in_a_loop(corpus)


def in_zipped_files(corpus):
    for line, _ in zip(corpus.lines("a.txt"), corpus.lines("in/c.txt"), strict=False):
        yield int(line)


def under_finally(corpus):
    for line in corpus.lines("a.txt"):
        try:
            yield int(line)
        finally:
            line.strip()


def through_a_helper(corpus):
    for words in (line.split() for line in corpus.lines("a.txt")):
        yield words[1]


def after_an_inner_break(corpus):
    for outer in corpus.lines("in/c.txt"):
        for _ in corpus.lines("a.txt"):
            break
        yield int(outer)


def with_our_error(corpus):
    for line in corpus.lines("a.txt"):
        raise DataError(f"{line} is not in {corpus / 'b.txt'}.")


@pytest.mark.parametrize(
    ("reader", "start"),
    [
        (in_a_loop, "a.txt:3: Made.read failed on this line, with KeyError: 'two'"),
        (in_a_nested_loop, "a.txt:3: Made.read failed on this line (also reading in/c.txt:1)"),
        (under_finally, "a.txt:1: Made.read failed on this line, with ValueError"),
        (through_a_helper, "a.txt:1: Made.read failed on this line, with IndexError"),
        (after_an_inner_break, "in/c.txt:1: Made.read failed on this line, with ValueError"),
        (with_our_error, "a.txt:1: one is not in b.txt."),
        (lambda corpus: corpus.lines("gone"), "gone: the file cannot be read (No such file"),
    ],
)
def test_an_error_names_the_file_and_line(failure, reader, start):
    assert failure(reader).startswith(start)


def test_an_error_names_both_of_two_zipped_files(failure):
    message = failure(in_zipped_files)
    assert "a.txt:1" in message
    assert "in/c.txt:1" in message


def test_an_error_about_a_file_names_no_scratch_path(failure):
    message = failure(lambda corpus: (corpus / "gone").read_text())
    assert message.endswith("FileNotFoundError: [Errno 2] No such file or directory: 'gone'")


def test_a_file_that_was_left_is_not_blamed_for_a_later_error(run, source):
    def reader(corpus):
        header = next(corpus.lines("a.txt"))
        yield {}[header]

    with pytest.raises(KeyError):
        run(reader, source)


def test_bytes_that_do_not_fit_can_spoil_one_line_or_one_file(run, tmp_path):
    file = write(tmp_path, {"a.txt": b"one\ncaf\xe9\ntwo\n"}) / "a.txt"

    def by_line(corpus):
        return (line.fault or example(line) for line in corpus.lines(strict=False))

    def whole(corpus):
        assert corpus.text(strict=False) == corpus.head() == "one\ncaf\udcff\ntwo\n"
        try:
            yield example(corpus.text())
        except DataError as error:
            yield corpus.fault(corpus.files[0], error)

    result = run(by_line, file)
    assert (list(result.splits), result.faults) == (["one", "two"], run(whole, file).faults)
    [fault] = result.faults
    assert (fault.place, fault.reason[:30]) == (f"{file}:2", "this line has bytes that are n")
    with pytest.raises(DataError, match=r"^\S+a\.txt:2: this line has bytes"):
        run(lambda corpus: map(example, corpus.lines()), file)


@pytest.mark.parametrize(
    "use", [Path, str, lambda c: c / "a", lambda c: c.lines("a"), lambda c: c.files, Corpus.text]
)
def test_a_corpus_that_was_not_given_asks_for_a_source(run, use):
    with pytest.raises(ConfigError, match="made needs a source"):
        run(use, None)


class Numbers(Problem):
    def features(self):
        return {"inputs": features.Text(), "targets": features.Label(["x"])}

    def read(self, corpus):
        yield verdict("Numbers", sizes={"train": 1, "test-a": 2, "test-b": 1})
        for line in corpus.lines():
            split, _, text = line.partition(" ")
            yield example(text, split=split, targets="x") if text else Fault(line.place, "no text.")


@pytest.mark.parametrize(
    ("last", "reason"),
    [
        ("test-b four", None),
        ("test-b", "prepare kept 0 of the 1 examples of test-b"),
        ("test-a four", "test-a has 3 examples, where the standard has 2"),
    ],
)
def test_prepare_counts_a_benchmarks_named_splits(tmp_path, last, reason):
    write(tmp_path, {"a.txt": f"train one\ntest-a two\ntest-a three\n{last}\n"})
    summary = Numbers().prepare(tmp_path / "data", tmp_path / "a.txt", workers=1, on_error="skip")
    assert (summary["facts"]["standard"], summary["facts"]["reason"]) == (not reason, reason)


def test_a_fixed_split_must_leave_something_to_train_on():
    with pytest.raises(ConfigError, match="from 2 up, not 1"):
        fixed_split("abc", "speaker", every=1)
