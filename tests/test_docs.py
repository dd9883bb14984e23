import re
import runpy

import pytest
from vehicles import ROOT

import vmsim as vm
from vmsim.studies.study_file import load_study
from vmsim.studies.varying.sampling import Draws, make_inputs

pytestmark = pytest.mark.optimized

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_examples_run_and_print_what_they_say(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(blocks(page, "python"))
    exec(code, {"__name__": "__main__"})
    prints = re.findall(r"^print\(.*?\)(?:  # (-?[\d.]+).*)?$", code, re.MULTILINE)
    for stated, line in zip(prints, capsys.readouterr().out.splitlines(), strict=True):
        if stated:
            assert round(float(line), len(stated.partition(".")[2])) == float(stated)


def test_the_example_file_equals_its_python_form(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, names = ROOT / "docs" / "scenarios.md", {}
    (tmp_path / "shown.toml").write_text(blocks(page, "toml")[0])
    exec(blocks(page, "python")[0], names)
    assert vm.load("shown.toml") == names["rocket"]


def test_the_page_of_keys_is_current():
    writer = runpy.run_path(str(ROOT / "docs" / "write_keys.py"))
    assert writer["PAGE"].read_text() == writer["page"](), "Run docs/write_keys.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_the_example_study_is_read(tmp_path):
    (tmp_path / "study.toml").write_text(blocks(ROOT / "docs" / "sweeps.md", "toml")[0])
    study = load_study(tmp_path / "study.toml")
    draws = Draws(study.runs, study.seed, study.method, study.correlations).checked()
    assert make_inputs(vm.reference_burn(), study.vary, draws)["engine.isp"].min() > 228
