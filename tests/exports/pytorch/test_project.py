import importlib.util
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from commands import run
from host_compiler import needs_compiler
from mock_cann import MOCK_CARD, install_cann

import autotile
from autotile.exports.pytorch.project import project_files
from autotile.exports.pytorch.signatures import torch_operators

HERE = Path(__file__).parent
RELU = {"op": "relu", "inputs": {"x": {"shape": [64], "dtype": "float16"}}}
SPLIT = {"up_to": 300, "dims": {"split_k": 2}}
BY_TOKENS = {"pieces": [{"up_to": 4, "dims": {}}, {"up_to": 20, "dims": {"i": 3}}]}
DIMS = {
    "mixed": {"m1": 16, "blocks": 2},
    "ranged": {"pieces": [{"up_to": 8, "dims": {}}, SPLIT]},
    "two sizes": {"pieces": [{"up_to": 16, "dims": {}}, {"up_to": 70, "dims": BY_TOKENS}]},
}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def export(*documents, options=("-o", "out"), status=0):
    Path("op.yaml").write_text(yaml.safe_dump_all(documents, sort_keys=False))
    return run("compile", "op.yaml", "--format", "torch", *options, status=status)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_names_are_distinct_and_stay_text():
    names = "act", "Act", "act", "if", "if op", "name", "层", '"); */\n#error @TABLE@ \\'
    output = export(*(RELU | {"name": name} for name in names), options=("-o", "out", "--json"))
    operators = [one["operator"].rpartition(".")[2] for one in json.loads(output.stdout)]
    assert operators == [
        "act",
        "Act",
        "act_2",
        "if_op",
        "if_op_2",
        "name_op",
        "relu",
        "error_TABLE",
    ]
    assert len({path.name.lower() for path in Path("out/kernels").iterdir()}) == 2 * len(names)
    assert "\n#error" not in Path("out/operators.cpp").read_text()
    for script in Path("out").glob("*.py"):
        compile(script.read_text(), script, "exec")
    described = json.loads(Path("out/operators.json").read_text())
    assert tuple(one["workload"]["name"] for one in described.values()) == names


def test_a_project_is_renewed_and_the_users_files_stay():
    export(RELU, RELU | {"op": "exp"}, RELU | {"op": "abs"})
    kept = [Path("out", name) for name in ("notes.txt", "kernels/mine.asc", "kernels/abs.cce")]
    for path in kept:
        path.write_text("mine")
    export(RELU | {"op": "log"})
    assert [path.read_text() for path in kept] == ["mine"] * 3
    assert sorted(os.listdir("out/kernels")) == ["abs.cce", "log.asc", "log.cce", "mine.asc"]


@pytest.mark.parametrize("is_edited", [False, True])
def test_nothing_is_written_over_a_file_of_the_users(is_edited):
    export(RELU) if is_edited else Path("out").mkdir()
    Path("out/CMakeLists.txt").write_text("mine")
    before = contents("out")
    assert "or edited CMakeLists.txt" in export(RELU | {"op": "exp"}, status=2).stderr
    assert contents("out") == before


TRITON = {"triton": "k.py:f", "target": "910b3", "args": {"n": 1}, "grid": 1}


@pytest.mark.parametrize(
    ("documents", "options", "message"),
    [
        ([RELU], (), "name its folder with -o DIR"),
        ([RELU], ("-o", "op.yaml"), "it is an input"),
        ([RELU], ("-o", "out", "--namespace", "aten"), "'aten' is taken"),
        ([RELU], ("-o", "out", "--namespace", "a-b"), "letters, digits"),
        ([RELU, RELU | {"target": "9391"}], ("-o", "out"), "both ascend910 and ascend910_9391"),
        ([RELU, TRITON], ("-o", "out"), "calls a Triton kernel as it is"),
        (
            [RELU | {"akg_graph": {"op_desc": [], "output_desc": []}}],
            ("-o", "out"),
            "a graph for AKG",
        ),
    ],
)
def test_refusals(documents, options, message):
    Path("k.py").write_text("def f(n): raise SystemExit")
    assert message in export(*documents, options=options, status=2).stderr
    assert not Path("out").exists()


@pytest.mark.slow
@needs_compiler
@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch is not installed")
@pytest.mark.skipif(not shutil.which("cmake"), reason="CMake is not installed")
def test_the_project_builds_and_gives_numpys_results(tmp_path):
    workloads = autotile.load(HERE / "workloads.yaml", target="ascend910_9382")
    kernels = [autotile.compile(one, dims=DIMS.get(one.name)) for one in workloads]
    programs = {one.workload.name: one.program for one in kernels}
    assert programs["mixed"].launches[0].mix
    assert programs["ranged"].workspaces
    project = tmp_path / "my project"
    (project / "kernels").mkdir(parents=True)
    for name, text in project_files(torch_operators(kernels, "autotile_ops")).items():
        (project / name).write_text(text)

    environment = os.environ | install_cann(tmp_path / "cann") | {"PYTHONPATH": str(tmp_path)}
    shutil.copytree(MOCK_CARD / "torch_npu", tmp_path / "torch_npu")
    (tmp_path / "torch_npu/lib").mkdir()
    shutil.copy(tmp_path / "cann/lib64/libruntime.so", tmp_path / "torch_npu/lib/libtorch_npu.so")
    shutil.copy(HERE / "calls.py", project)
    for command in (
        ["sh", "build.sh", "-DCMAKE_BUILD_TYPE=None"],
        [sys.executable, "-m", "pytest", "-q", "test_operators.py", "calls.py"],
    ):
        done = subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    assert "skipped" not in done.stdout

    records = [json.loads(line) for line in (project / "timings.jsonl").read_text().splitlines()]
    assert {one["workload"]["name"] for one in records} >= programs.keys() - {"ranged", "two sizes"}
    arguments = ["calibrate", str(project / "timings.jsonl"), "--only", "launch_us", "--json"]
    result = run(*arguments, "--target", "9382", "-o", "card.yaml")
    assert not json.loads(result.stdout)["skipped"]
