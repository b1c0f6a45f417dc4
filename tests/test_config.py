import gin
import pytest

from utterset import Batching, ConfigError, NotFoundError, read_gin, registry
from utterset.registry.gin_files import SHIPPED


def test_every_built_in_problem_has_a_file_that_names_it():
    for name in registry.list_problems():
        if registry.PROBLEMS.get(name).__module__.startswith("utterset."):
            gin.clear_config()
            assert read_gin(f"{name}.gin").problem == name


@pytest.mark.parametrize("path", sorted(SHIPPED.glob("*.gin")), ids=lambda path: path.name)
def test_every_shipped_file_makes_a_problem(path):
    name = read_gin(path).problem
    assert registry.problem(name).name == name
    assert Batching() != Batching(batch_size=None, max_tokens=None, max_seconds=None)


def test_a_later_budget_replaces_an_earlier_one(tmp_path):
    (tmp_path / "base.gin").write_text("Batching.max_tokens = 9\nBatching.seed = 4")
    (tmp_path / "mine.gin").write_bytes(
        b"\xef\xbb\xbfinclude 'base.gin'\r\nBatching.batch_size = 2\r\n"
    )
    read_gin(tmp_path / "mine.gin", ["Batching.epochs = 3"])
    assert vars(Batching()) | {"max_tokens": None} == vars(Batching())
    assert (Batching().batch_size, Batching().seed, Batching().epochs) == (2, 4, 3)
    read_gin(params=["Batching.max_seconds = 5"])
    assert (Batching().batch_size, Batching().max_seconds) == (None, 5)
    assert Batching(batch_size=7).max_seconds is None


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Batchng.seed = 1", "nothing named Batchng. Did you mean Batching"),
        ("Batching.max_second = 1", "no setting max_second. Did you mean max_seconds"),
        ("Problem.sorce = 'a'", "no setting sorce. Did you mean source"),
        ("Problem.targets_encoder = @CharTokeniser()", "Did you mean CharTokenizer"),
        ("Problem.source = /a/b", "needs quotes"),
        ("Problem.source = clips", "not a Python literal.*needs quotes"),
        ("Problem.source = 'a", "needs quotes"),
        ("import no_such_module", "no_such_module"),
    ],
)
def test_a_mistake_is_placed_and_explained(tmp_path, line, message):
    (tmp_path / "mine.gin").write_text(f"include 'speech_to_text.gin'\n\n{line}\n")
    with pytest.raises(ConfigError, match=f"mine.gin:3: .*{message}"):
        read_gin(tmp_path / "mine.gin")
    with pytest.raises(ConfigError, match=f"The gin parameter .*{message}"):
        read_gin(params=[line])


def test_a_missing_file_macro_or_way_out_is_said(tmp_path):
    with pytest.raises(NotFoundError, match=r"Did you mean demo_speech\.gin"):
        read_gin("demo_speach.gin")
    (tmp_path / "a.gin").write_text("include 'b.gin'")
    (tmp_path / "b.gin").write_text("include 'a.gin'")
    with pytest.raises(ConfigError, match="includes itself"):
        read_gin(tmp_path / "a.gin")
    with pytest.raises(ConfigError, match="CORPUS"):
        read_gin(params=["Problem.source = %CORPUS"])
