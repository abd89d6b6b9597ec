"""Every example in the README, the manual and the docstrings runs."""

import doctest
import importlib
import pkgutil
import re
import runpy
from pathlib import Path

import pytest

import skdppca

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    """The headings, spelled as GitHub and MyST spell them in a link."""
    headings = re.findall(r"^#{1,3} (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each local link's file, and its anchor or an empty string."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def test_the_quickstart_prints_what_it_found_and_one_line_of_guarantee(capsys):
    runpy.run_path(str(ROOT / "docs" / "quickstart.py"), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    assert any(line.startswith("PC1 holds") for line in lines)
    assert [line for line in lines if "eps" in line] == [
        "Guarantee: eps = 1, delta = 1e-06, for each row"
    ]
    assert len(lines) <= 20


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_pages_run(page):
    exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_and_their_anchors_resolve(page):
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_lists_every_page_and_every_figure_is_shown():
    listed = {path for path, _ in links(ROOT / "README.md")}
    assert {page.name for page in PAGES if page not in listed} == {"README.md", "index.md"}
    shown = {path for page in PAGES for path, _ in links(page)}
    assert set((ROOT / "docs" / "figures").iterdir()) <= shown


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
