"""A plug-in's source can do all that a built-in one does, with public names."""

import pytest
from sources.made_up import PROSE, recognised, write

from utterset import registry
from utterset.encoders.text_encoder import ByteTextEncoder
from utterset.errors import ConfigError, DataError, NotFoundError
from utterset.sources import (
    CsvSource,
    HuggingFaceSource,
    JsonLinesSource,
    Omission,
    PlainTextSource,
    Sample,
    Shard,
    ShardedSource,
    Source,
    TfdsSource,
)
from utterset.sources.choose import Opened

pytestmark = pytest.mark.usefixtures("own_registry")


def language_model(**settings):
    return registry.problem("language_model", targets_encoder=ByteTextEncoder(), **settings)


def line(name, text, split="train"):
    return Sample(name, split, {"targets": text}, name)


class Verses(Source):
    def recognises(self, corpus, wanted):
        return any(path.suffix == ".verses" for path in corpus.files)

    def read(self, corpus, wanted):
        raise DataError(f"{corpus.place(corpus.files[0])} has no verses.")


def test_advice_is_part_of_the_error_for_files_that_no_source_reads(tmp_path):
    @registry.register_source("advising")
    class Advising(Verses):
        def advice(self, corpus, wanted):
            return f"Rename {corpus.files[0].name}."

    with pytest.raises(NotFoundError, match=r"Rename a\.poem\."):
        recognised(write(tmp_path, {"a.poem": "so"}), PROSE)


def test_files_that_resemble_a_layout_are_read_only_if_no_source_recognises_them(tmp_path):
    @registry.register_source("resembling")
    class Resembling(Verses):
        def resembles(self, corpus, wanted):
            return True

    with pytest.raises(DataError, match=r"a\.poem has no verses"):
        recognised(write(tmp_path, {"a.poem": "so"}), PROSE)
    assert recognised(write(tmp_path, {"b.txt": "so"}), PROSE).field("targets") == ["so"]


def test_a_released_subclass_may_use_a_hook_s_name_for_something_else(tmp_path):
    @registry.register_source("older")
    class Older(Verses):
        advice = "Be brief."

        def resembles(self, other):
            return True

    class OlderText(PlainTextSource):
        advice = None

    write(tmp_path, {"a.poem": "so"})
    with pytest.raises(NotFoundError, match="Check that --source names the corpus"):
        recognised(tmp_path, PROSE)
    with pytest.raises(NotFoundError, match="No text found"):
        recognised(tmp_path, PROSE, OlderText())


class Numbered(ShardedSource):
    name = "numbered"

    def __init__(self):
        self.opened = []

    def shards(self, where, wanted, streaming):
        yield Omission("Passed over the third shard.")
        for split in ("train", "dev"):
            yield Shard(split, lambda split=split: self.lines(split))

    def lines(self, split):
        self.opened.append(split)
        return (line(f"{split}{n}", f"{split} {n}", split) for n in range(3))


def test_a_stream_opens_only_the_shards_of_its_split(caplog):
    source = Numbered()
    batches = list(language_model().stream("eval", source))
    assert sum(len(batch["targets"]) for batch in batches) == 3
    assert set(source.opened) == {"dev"}
    assert "Passed over the third shard." in caplog.text


def test_prepare_reads_every_shard(tmp_path):
    summary = language_model().prepare(tmp_path, Numbered())
    assert {name: split["examples"] for name, split in summary["splits"].items()} == {
        "train": 3,
        "dev": 3,
    }


def test_a_subclass_may_count_its_own_shards():
    class Counting(Numbered):
        shards = 8

    assert len(recognised(Counting(), PROSE).samples) == 6


def test_a_sharded_source_must_define_its_shards():
    class Empty(ShardedSource):
        name = "empty"

    with pytest.raises(ConfigError, match=r"Empty must define shards"):
        recognised(Empty(), PROSE)


def test_a_named_set_is_told_the_problem_s_encoding(tmp_path):
    class Legacy(Source):
        name = "legacy"

        def read_named(self, name, wanted):
            yield line("a", b"caf\xe9".decode(self.problem_encoding))

    source = Legacy()
    problem = language_model(encoding="cp1252")
    problem.prepare(tmp_path, source)
    assert problem.examples("train").extras(0)["targets"] == "café"
    assert source.problem_encoding is None


def test_a_repeated_id_names_the_source_s_own_option(tmp_path):
    @registry.register_source("twice")
    class Twice(Source):
        def __init__(self, *, id_key=None):
            self.id_key = id_key

        def read_named(self, name, wanted):
            return iter([line("a", "one"), line("a", "two")])

    with pytest.raises(DataError, match=r"Twice\.id_key = ''"):
        language_model().prepare(tmp_path, "twice:")


@pytest.mark.parametrize(
    ("source", "setting"),
    [
        (CsvSource(), "TableSource.id_key"),
        (JsonLinesSource(), "TableSource.id_key"),
        (HuggingFaceSource(), "HuggingFaceSource.id_key"),
        (TfdsSource(), "TfdsSource.id_key"),
        (PlainTextSource(), ""),
    ],
)
def test_each_built_in_source_has_its_setting_for_ids(source, setting):
    assert Opened(source, None, None).id_setting == setting
