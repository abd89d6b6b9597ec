"""Every example in the README, the manual and the docstrings runs."""

import doctest
import importlib
import pkgutil
import re
import runpy
from pathlib import Path

import pytest

import skdppca

ROOT = Path(__file__).parents[1]
SCRIPTS = [ROOT / "docs" / "quickstart.py", *sorted((ROOT / "docs" / "examples").glob("*.py"))]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.name)
def test_scripts_run_and_report_their_privacy(script, capsys):
    runpy.run_path(str(script), run_name="__main__")
    assert "PrivacyReport: eps=" in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_pages_run_and_their_links_resolve(page):
    text = page.read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    links = re.findall(r"\]\((?!http)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_api_reference_has_every_public_name():
    listed = re.findall(r":: skdppca\.(\w+)", (ROOT / "docs" / "api.md").read_text("utf-8"))
    assert sorted(listed) == sorted(skdppca.__all__)


def test_the_citation_has_this_version():
    assert f"\nversion: {skdppca.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")


def test_docstring_examples():
    modules = pkgutil.walk_packages(skdppca.__path__, "skdppca.")
    results = [doctest.testmod(importlib.import_module(module.name)) for module in modules]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0
