import json
import os
import re
import shutil
import subprocess
from html import unescape

import pytest
from typer.testing import CliRunner

from autotile.cli import app

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)

INSPECTOR = """
<iframe src="report.html" width="375"></iframe><pre></pre>
<script>
onload = () => {
  const page = frames[0].document, all = selector => [...page.querySelectorAll(selector)];
  document.querySelector("pre").textContent = JSON.stringify({
    title: page.title,
    headings: all("h3").map(heading => heading.firstChild.textContent.trim()),
    images: all("img").map(image => [image.src.split(";")[0], image.naturalWidth > 0]),
    broken_links: all("a").map(link => link.hash).filter(hash => !page.querySelector(hash)),
    overhang: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  });
};
</script>
"""


def report(*arguments):
    return CliRunner().invoke(app, ["report", *map(str, arguments)])


@pytest.fixture(scope="module")
def page(stored, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "report.html"
    result = report("--db", stored.db, "--plots", 2, "-o", path)
    assert (result.exit_code, result.stderr) == (0, "")
    return path


@pytest.mark.slow
@pytest.mark.skipif(not BROWSER, reason="needs Chromium on PATH")
def test_a_browser_shows_every_plot_and_every_name_as_text(page, results, tmp_path):
    inspector = page.with_name("inspector.html")
    inspector.write_text(INSPECTOR)
    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", *offline]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    flags += [f"--user-data-dir={tmp_path}", "--allow-file-access-from-files"]
    command = [BROWSER, *flags, "--dump-dom", inspector.as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=300).stdout.decode()

    seen = json.loads(unescape(re.search(r"<pre>(.*?)</pre>", dom, re.DOTALL)[1]))
    assert seen["title"] == "autotile report"
    assert sorted(seen["headings"]) == sorted(results.workloads["name"])
    assert len(seen["images"]) >= 8
    assert all(image == ["data:image/svg+xml", True] for image in seen["images"])
    assert (seen["broken_links"], seen["overhang"]) == ([], 0)


def test_the_page_refers_to_nothing_outside_itself(page):
    text = page.read_text("utf-8")
    assert set(re.findall(r'(?:src|href)="(#|\w*)', text)) == {"#", "data"}
    assert not re.search(r"<script|url\(|@import|://", text)


def test_the_page_says_how_each_time_was_got(page):
    text = page.read_text("utf-8")
    for words in (
        "9.00 µs measured",
        "20.00 µs modelled",
        ">stale<",
        ">AKG<",
        "UB overflow (2)",
        "up to 8: ",
    ):
        assert words in text
    assert not re.search(r"\b(nan|None)\b", re.sub(r'src="[^"]*"', "", text))


def test_an_empty_database_gives_a_page_that_says_so(empty_db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert report("--db", empty_db).exit_code == 0
    assert "no results" in (tmp_path / "autotile-report.html").read_text("utf-8")


def test_a_missing_database_is_refused_and_not_created(db, tmp_path):
    result = report("-o", tmp_path / "report.html")
    assert result.exit_code == 2
    assert "no such database" in result.stderr
    assert not list(tmp_path.iterdir())


def test_the_page_is_never_written_over_a_database(empty_db):
    before = empty_db.read_bytes()
    result = report("--db", empty_db, "-o", empty_db)
    assert (result.exit_code, empty_db.read_bytes()) == (2, before)
