import json
import textwrap

import pytest

from utterset import ConfigError, Problem, UnknownNameError, registry
from utterset.modalities import ModalityType
from utterset.problems import SpaceID
from utterset.registry import plugins

pytestmark = pytest.mark.usefixtures("own_registry")


def test_default_names_are_tensor2tensors(golden):
    cases = list(map(json.loads, (golden / "t2t/name_cases.jsonl").read_text().splitlines()))
    assert [registry.default_name(c["class_name"]) for c in cases] == [c["name"] for c in cases]


def test_constants_suffixes_and_file_names_are_tensor2tensors(golden):
    naming = json.loads((golden / "t2t/naming.json").read_text())
    holders = registry.Modalities, ModalityType, SpaceID
    for key, holder in zip(
        ("modalities_2017", "modalities_2020", "space_ids"), holders, strict=True
    ):
        assert {k: v for k, v in vars(holder).items() if k.isupper()} == naming[key]
    for name, years in naming["suffixes"].items():
        if "error" in years["2020"]:
            with pytest.raises(ValueError, match="twice"):
                registry.problem(name)
        else:
            made = registry.problem(name)
            found = {
                "name": made.name,
                "was_copy": made._was_copy,
                "was_reversed": made._was_reversed,
            }
            assert found == years["2020"]
    problem = registry.problem("parsing_english_ptb8k_rev")
    assert naming["paths_for_parsing_english_ptb8k_rev"] == {
        "train": problem.training_filepaths("d", 100, True)[:2],
        "dev": problem.dev_filepaths("d", 1, True),
        "test": problem.test_filepaths("d", 1, True),
        "unshuffled": problem.training_filepaths("d", 10, False)[:1],
        "pattern": {m: problem.filepattern("d", m) for m in ("train", "eval", "infer", "test")},
    }


def test_a_registration_can_be_run_again():
    def cell(version):
        @registry.register_problem
        class Draft(Problem):
            number = version

    cell(1)
    cell(2)
    assert registry.problem("draft").number == 2


def test_two_classes_under_one_name_are_both_named():
    @registry.register_problem("taken")
    class First(Problem):
        pass

    with pytest.raises(ConfigError, match=r"First.*Second"):

        @registry.register_problem("taken")
        class Second(Problem):
            pass

    assert type(registry.problem("taken")) is First


@pytest.mark.parametrize("name", ["backwards_rev", "twin_copy", ""])
def test_a_name_that_reads_as_a_suffix_is_refused(name):
    with pytest.raises(ConfigError, match="cannot be registered"):
        registry.register_problem(name)(type("Any", (Problem,), {}))


def test_an_unknown_name_offers_the_nearest():
    with pytest.raises(UnknownNameError, match="Did you mean parsing_english_ptb8k"):
        registry.problem("parsing_englsh_ptb8k_rev")


def plug_in(folder, file, cls, before=""):
    folder.mkdir(parents=True, exist_ok=True)
    code = f"""
        from utterset import Problem, registry
        {before}
        @registry.register_problem
        class {cls}(Problem):
            pass
    """
    (folder / file).write_text(textwrap.dedent(code))
    return folder


def test_folders_with_one_base_name_all_load(tmp_path):
    for parent in ("one", "two"):
        folder = plug_in(tmp_path / parent / "mine", "task.py", parent.title(), "import shared_bit")
        (folder / "shared_bit.py").write_text(f"NAME = {parent!r}")
        (folder / "__init__.py").write_text(
            f"from . import task\nassert task.shared_bit.NAME == {parent!r}"
        )
        registry.import_usr_dir(folder)
    assert {"one", "two"} <= set(registry.list_problems())
    assert not plugins.failures


def test_a_broken_file_is_reported_and_hides_nothing(tmp_path, cli):
    plug_in(tmp_path / "mine", "a.py", "Lost", "import no_such_module")
    folder = plug_in(tmp_path / "mine", "b.py", "Found")
    listed = cli("list", f"--usr_dir={folder}")
    assert "found" in listed.out and "speech_to_text" in listed.out
    assert "a.py:3" in listed.err and "no_such_module" in listed.err
    with pytest.raises(UnknownNameError, match="failed to load"):
        registry.problem("lost")


def test_plug_ins_that_claim_one_name_spoil_only_that_name(tmp_path, cli):
    folders = [plug_in(tmp_path / name, "task.py", "Same") for name in ("left", "right")]
    listed = cli("list", *(f"--t2t_usr_dir={folder}" for folder in folders), status=1)
    assert "left/task.py" in listed.err and "right/task.py" in listed.err
    assert "speech_to_text" in listed.out


def test_entry_points_are_loaded(tmp_path, monkeypatch):
    plug_in(tmp_path, "an_installed_plug_in.py", "Installed")
    info = tmp_path / "plug-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: plug\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "[utterset.plugins]\nbad = no_such_module\ngood = an_installed_plug_in\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    plugins.load_entry_points.cache_clear()
    assert "installed" in registry.list_problems()
    assert list(plugins.failures) == ["bad (no_such_module)"]
