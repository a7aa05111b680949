"""A name that a user chose stays text, wherever it is written."""

import ast
import csv
import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import autotile
from autotile.cli import app

NAMES = [
    "=SUM(A1:A9)",
    "x'); DROP TABLE winners; --",
    '"""\nimport marker\n#',
    "*/ marker(); /*",
    "end\\\nmarker();\r#define marker ??/",
    "{0} %s ${x} [/bold] \N{LINE SEPARATOR}marker",
    "\N{CJK UNIFIED IDEOGRAPH-5C42}.0/größe",
]
AS_CODE = r"marker\(|define marker"


def run(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout_bytes.decode()


def without_comments(source):
    """As a C compiler sees it: lines are spliced first."""
    spliced = re.sub(r"(\\|\?\?/)[ \t]*\r?\n", "", source)
    return re.sub(r"//[^\r\n]*|/\*.*?\*/", " ", spliced, flags=re.DOTALL)


@pytest.fixture(params=NAMES, ids=range(len(NAMES)))
def name(request, tmp_path, monkeypatch):
    """It names a tuned workload, its operator, its target and an input."""
    monkeypatch.chdir(tmp_path)
    name, tensor = request.param, {"shape": [512], "dtype": "float16"}
    common = {"name": name, "for": "tilelang", "target": {"base": "ascend910b3", "name": name}}
    documents = [
        common | {"op": "exp", "inputs": {name: tensor}},
        common | {"op": name, "inputs": {"x": tensor}, "compute": "y[i] = -x[i]"},
    ]
    Path("op.json").write_text(json.dumps(documents))
    assert name in run("tune", "op.json", "--trials", "1")
    return name


def test_in_the_database_and_its_exports(name):
    entries = json.loads(run("export", "dims", "--format", "json"))
    assert [entry["workload"]["name"] for entry in entries] == [name, name]

    for row in csv.DictReader(io.StringIO(run("export", "dims", "--format", "csv"), newline="")):
        assert row["name"].removeprefix("'") == name
        assert not any(cell.startswith(("=", "+", "-", "@")) for cell in row.values())

    for consumer in ("python", "triton", "tilelang"):
        tree = ast.parse(run("export", "dims", "--format", consumer))
        assert "marker" not in {getattr(n, "id", getattr(n, "name", "")) for n in ast.walk(tree)}
    assert not re.search(AS_CODE, without_comments(run("export", "dims", "--format", "ascendc")))


def test_in_the_kernel_source(name):
    x = np.linspace(-1, 1, 512, dtype=np.float16)
    for workload, expected in zip(autotile.load("op.json"), (np.exp(x), -x), strict=True):
        source, y = autotile.compile(workload).source, np.zeros_like(x)
        assert not re.search(AS_CODE, without_comments(source))
        autotile.read_cce(source, target="ascend910b3").run(x, y)
        np.testing.assert_allclose(y, expected, rtol=1e-2)
