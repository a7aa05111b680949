"""The manual's links, and the project's mentions of its pages, lead somewhere."""

import re
import shutil
from pathlib import Path

import pytest

import autotile
from autotile._published import HOMES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not resolves(link, page)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_files_that_a_page_names_exist(page):
    paths = re.findall(r"\b(?:autotile|benchmarks|examples|tests)/[\w/.]*[\w/]", prose(page))
    assert [path for path in paths if not (ROOT / path).exists()] == []


@pytest.mark.slow
def test_the_python_examples_run_in_their_order(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AUTOTILE_DB", "autotile.db")
    autotile.tune(*autotile.load("examples/softmax.yaml"))
    page = (ROOT / "docs/python.md").read_text()
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, {})
    assert (tmp_path / "time-map.svg").exists()


def test_the_pages_that_the_code_names_exist():
    files = [
        file
        for folder in ("autotile", "benchmarks", "examples", "search_spaces")
        for pattern in ("*.py", "*.yaml")
        for file in (ROOT / folder).rglob(pattern)
    ]
    named = {name for file in files for name in re.findall(r"docs/[\w-]+\.md", file.read_text())}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_map_names_every_package_and_only_what_exists():
    package = ROOT / "autotile"
    named = set(re.findall(r"`([\w/]+(?:/|\.py))`", prose(ROOT / "docs/map.md")))
    assert {name for name in named if not (package / name).exists()} == {"autotile/", "tests/"}
    assert {f"{file.parent.name}/" for file in package.glob("*/__init__.py")} <= named


def test_the_tables_that_the_map_names_are_in_their_files():
    tables = re.findall(r"`([A-Z_]+)` in `([\w/]+\.py)`", prose(ROOT / "docs/map.md"))
    assert tables
    for name, file in tables:
        assert re.search(rf"^{name}\b", (ROOT / "autotile" / file).read_text(), re.MULTILINE), name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_import_by_the_published_paths(page):
    groups = "|".join(set(HOMES.values()))
    assert re.findall(rf"from autotile\.(?:{groups})\b.*", page.read_text()) == []
