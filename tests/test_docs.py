"""The examples in the README and the docs run as written."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from jaxsr.cli import fit
from jaxsr.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def commands(page):
    return re.findall(r"(?:^|bin/)jaxsr (.*)$", "".join(blocks(page, "sh")), re.M)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setattr(fit, "cache_compiled_code", lambda: None)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples(page):
    Path("examples.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    assert "jaxsr" in runpy.run_path("examples.py")


@pytest.mark.parametrize("page", [p for p in PAGES if commands(p)], ids=lambda p: p.name)
def test_commands(page):
    for command in commands(page):
        result = CliRunner().invoke(app, shlex.split(command))
        assert result.exit_code == 0, result.output
        if command.startswith("fit configs/moons.csv"):
            assert "radius_km**(3/2)/sqrt(planet_mass_kg)" in result.stdout.splitlines()[-1]


def test_the_config_of_controls():
    [text] = blocks(ROOT / "docs" / "controls.md", "toml")
    Path("controls.toml").write_text(text, "utf-8")
    command = "fit configs/moons.csv --config controls.toml --time-limit 1"
    result = CliRunner().invoke(app, command.split())
    assert result.exit_code == 0, result.output
    assert "kilometer" in result.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
        anchors = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
        assert not anchor or anchor in anchors
