"""What commands write, and what they refuse to write over."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_models import model
from typer.testing import CliRunner

import autotile
from autotile.cli import app

RELU = "op: relu\ninputs: {x: {shape: [4000], dtype: float16}}\n"
COPY = "inputs: {x: {shape: [64], dtype: float16}}\ncompute: y[i] = x[i] + 1\n"
WRITERS = [
    "compile op.yaml -o",
    "compile op.yaml --json -o",
    "export dims op.yaml -o",
    "export records op.yaml -o",
    "report op.yaml --plots 0 -o",
    "explain op.yaml --trace",
    "akg graph op.yaml -o",
]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("base.yaml").write_text("base: ascend910\ncores: 8\n")
    Path("chip.yaml").write_text("base: base.yaml\nclock_mhz: 800\n")
    Path("op.yaml").write_text(RELU + "target: chip.yaml\n")


def run(command, status=0):
    result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def contents():
    return {path: path.read_bytes() for path in Path().iterdir() if ".db" not in path.name}


@pytest.mark.parametrize("command", [one for one in WRITERS if "records" not in one])
def test_no_command_writes_over_what_it_reads(command):
    run("tune op.yaml --trials 1 --no-verify")
    Path("soft").symlink_to("op.yaml")
    os.link("base.yaml", "hard")
    before = contents()
    for output in ("op.yaml", "chip.yaml", "soft", "hard"):
        assert "it is an input" in run(f"{command} {output}", status=2).stderr
    assert contents() == before


@pytest.mark.parametrize("command", [*WRITERS, "schema -o", "init relu -o", "calibrate op.yaml -o"])
def test_the_store_is_kept_free_even_before_it_exists(command):
    Path("link").symlink_to("new.db")
    for output in ("new.db", "new.db-wal", "link"):
        assert "it is a database" in run(f"{command} {output} --db new.db", status=2).stderr
    if not command.startswith("compile"):
        assert "it is a folder" in run(f"{command} new/", status=2).stderr
    assert not list(Path().glob("new*"))


@pytest.mark.parametrize("command", ["calibrate op.yaml", "init relu --force"])
def test_a_given_target_file_is_kept(command):
    assert "it is an input" in run(f"{command} --target chip.yaml -o chip.yaml", status=2).stderr


def test_a_model_and_its_weights_are_kept():
    proto = model("(float[8, 64] x) => (float[8, 64] y)", "y = Add(x, w)", w=np.ones(64, "f"))
    onnx.save(proto, "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
    for output in ("m.onnx", "m.data"):
        assert "it is an input" in run(f"compile m.onnx -o {output}", status=2).stderr


def test_a_json_file_gets_json():
    printed = run("compile op.yaml --json -o x.json").stdout
    assert Path("x.json").read_text() == printed
    run("compile op.yaml --json -o x.cce")
    assert Path("x.cce").read_text() == json.loads(printed)[0]["source"]
    run("init softmax -o start.json")
    assert autotile.load("start.json")[0].op == "softmax"


def functions(source):
    return re.findall(r"void (\w+)\(", source)


def test_every_function_has_its_own_name_in_a_file_and_in_a_folder():
    alike = [f"op: {op}\n{COPY}" for op in ("my-op", "my_op", "My_op", "加法", "减法")]
    Path("ops.yaml").write_text("---\n".join([RELU, RELU.replace("4000", "64"), *alike]), "utf-8")
    names = functions(run("compile ops.yaml").stdout)
    assert len(set(names)) == 7
    assert names[:2] == ["relu_4000_kernel0", "relu_64_kernel0"]
    run("compile ops.yaml -o new/kernels/")
    files = list(Path("new/kernels").iterdir())
    assert len({file.name.lower() for file in files}) == 7
    assert {name for file in files for name in functions(file.read_text("utf-8"))} == set(names)
    assert "relu_64_kernel0" in run("simulate new/kernels/relu_64.cce").stdout
    assert "no folder" in run("compile ops.yaml -o base.yaml/", status=2).stderr


def test_different_operators_keep_their_functions_names():
    Path("ops.yaml").write_text(f"{RELU}name: first\n---\n{RELU.replace('relu', 'exp')}")
    assert functions(run("compile ops.yaml").stdout) == ["relu_kernel0", "exp_kernel0"]


def test_every_operator_has_its_own_table():
    sizes = {"my-op": 16, "my_op": 32, "my_op_2": 48, "加法": 80, "减法": 96}
    documents = (f"op: {op}\n{COPY.replace('64', str(size))}" for op, size in sizes.items())
    Path("ops.yaml").write_text("---\n".join(documents), "utf-8")
    run("tune ops.yaml --trials 1 --no-verify")
    exec(run("export dims").stdout, tables := {})
    for name, size in zip(("my_op_3", *[*sizes][1:]), sizes.values(), strict=True):
        assert list(tables[f"{name}_set_dim_map"]) == [str(((size,), "float16"))]


def test_ctrl_c_during_the_imports_prints_no_traceback():
    program = f"""
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
def interrupt(event, arguments):
    if event == "import" and arguments[0] in ("typer", "numpy"):
        signal.raise_signal({signal.SIGINT})
sys.addaudithook(interrupt)
from autotile.cli import main
main()
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (1, "autotile: interrupted\n")
